package rpc

import (
	"maps"
	"slices"

	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/protocol"
)

// methods is the whole protocol.
func methods() []method {
	return slices.Concat([]method{
		declare[struct{}, protocol.PingResult]("ping", (*server).ping).ordered(onReader),
		handleLong("step", (*service.Service).Step),
		handle("stop", (*service.Service).Stop).asBrake(), // a flood must not block the brake

		handle("agents/list", (*service.Service).Agents).ordered(alone),
		handle("agents/models", (*service.Service).Models).ordered(alone),
		handle("agents/compatibility", (*service.Service).Compatibility).ordered(alone),
		handle("agents/conversations", (*service.Service).Conversations).ordered(alone),
		handle("agents/login", (*service.Service).Login).ordered(alone),

		handle("session/open", (*service.Service).Open).inLaneOf("resume"),
		handle("session/import", (*service.Service).Import).ordered(alone),
		handle("session/rename", (*service.Service).Rename),
		handle("session/commands", (*service.Service).Commands).ordered(alone), // it may start the agent, and must not hold up a stop
		handle("session/configure", (*service.Service).Configure),
		handle("session/list", (*service.Service).List).ordered(afterAll).withLargeReply(),
		handle("session/close", (*service.Service).CloseSession),
		handle("session/delete", (*service.Service).DeleteSession),
		handle("session/events", (*service.Service).Events).unmetered().withLargeReply(),
		handle("session/subscribe", (*service.Service).Subscribe).unmetered(),
		handle("session/unsubscribe", (*service.Service).Unsubscribe).unmetered(),
		handle("session/steer", (*service.Service).Steer),
		handle("session/diff", (*service.Service).Diff).withLargeReply().without("paths"),
		handle("session/undo", (*service.Service).Undo),
		handle("session/redo", (*service.Service).Redo),
		handle("session/rewind", (*service.Service).Rewind),
		handleLong("session/compact", (*service.Service).Compact),
		handleLong("plan/approve", (*service.Service).ApprovePlan),

		handle("permission/list", (*service.Service).Pending).ordered(afterAll),
		handle("permission/respond", (*service.Service).RespondToPermission).unmetered(),
		handle("question/respond", (*service.Service).RespondToQuestion).unmetered(),
		handle("tool/respond", (*service.Service).RespondToTool).unmetered(),
		handle("tool/decline", (*service.Service).DeclineTool).unmetered(),

		handle("terminal/write", (*service.Service).Write).unmetered(),
		handle("terminal/resize", (*service.Service).Resize).unmetered(),
		handle("terminal/screen", (*service.Service).Screen).unmetered().withLargeReply(),
	}, loopMethods(), chatMethods())
}

func (s *server) ping(_ *call, params struct{}) (any, error) {
	result, err := s.service.Ping(s.ctx, params)
	result.Methods = slices.Sorted(maps.Keys(s.methods))
	return result, err
}
