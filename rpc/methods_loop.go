package rpc

import (
	"github.com/harnessd/harness/internal/host/doctor"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/protocol"
)

func loopMethods() []method {
	return []method{
		handle("status", (*service.Service).Status),
		declare[protocol.RunParams, protocol.RunResult]("run", func(s *server, c *call, params protocol.RunParams) (any, error) {
			return s.service.Run(s.ctx, params, c.line.answered)
		}),
		handle("pause", (*service.Service).Pause),
		handle("resume", (*service.Service).Resume),
		handle("run/list", (*service.Service).Runs).ordered(afterAll),
		handle("run/tell", (*service.Service).Tell),
		handle("run/report", (*service.Service).Report).withLargeReply(),
		handle("project/list", (*service.Service).Projects).ordered(alone).withLargeReply(),
		handle("project/init", (*service.Service).Init),
		handleLong("project/plan", (*service.Service).BeginPlan),
		handle("project/doctor", doctor.Report).ordered(alone),
		handle("project/trust", (*service.Service).Trust),
		handle("tasks/list", (*service.Service).Tasks).withLargeReply(),
		handle("tasks/add", (*service.Service).Add),
		handle("tasks/diff", (*service.Service).TaskDiff).withLargeReply(),
		handle("tasks/history", (*service.Service).TaskHistory).withLargeReply(),
		handle("tasks/accept", (*service.Service).Accept),
		handle("tasks/reject", (*service.Service).Reject),
		handle("tasks/publish", (*service.Service).Publish).ordered(alone), // it may run gates
		handle("tasks/unblock", (*service.Service).Unblock),
	}
}
