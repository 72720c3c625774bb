package acp

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/protocol"
)

// A session has a service and a feed to itself, so one that the client is slow to read holds up no other.
type session struct {
	id      acp.SessionId
	dir     string
	conn    *acp.AgentSideConnection
	service *local.Service
	modes   *acp.SessionModeState
	can     protocol.Capabilities
	models  []protocol.Model
	buffers buffers

	prompting     sync.Mutex                       // guards the rest
	seq           int64                            // of the last event that was passed on, or that is history
	diffs         map[string][]acp.ToolCallContent // of the open tool calls, by id
	gates         map[string]string                // the tool call that stands for each worker's gate
	printed       map[string]string                // the end of each open command's output, by id
	tally         tally
	plan          *protocol.PlanProposed // of the turn under way
	stopListening func()                 // ends what passes events on between prompts; nil before the first
	running       bool                   // a run's tasks are the plan
	warning       string                 // for the first prompt
}

func (s *server) open(ctx context.Context, params protocol.OpenParams, servers []acp.McpServer) (*session, error) {
	if !filepath.IsAbs(params.Cwd) {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "cwd: it must be an absolute path")
	}
	<-s.ready
	opened := &session{
		dir: params.Cwd, conn: s.conn,
		diffs: map[string][]acp.ToolCallContent{}, gates: map[string]string{}, printed: map[string]string{},
	}
	s.mu.Lock()
	opened.buffers = buffers{opened, s.files}
	s.mu.Unlock()
	opened.service = local.StartWith(service.Options{Scope: s.options.Scope.In(params.Cwd), Agents: s.options.Agents, Buffers: opened.buffers})
	if err := opened.start(ctx, params, servers); err != nil {
		return nil, errors.Join(err, opened.service.Close())
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions == nil {
		return nil, errors.Join(errors.New("the connection has ended"), opened.service.Close())
	}
	s.sessions[opened.id] = opened
	return opened, nil
}

func (s *session) start(ctx context.Context, params protocol.OpenParams, servers []acp.McpServer) (err error) {
	if params.MCPServers, err = mcpServers(servers); err != nil {
		return err
	}
	params.Events = []protocol.Tier{protocol.TierNeutral}
	info, err := s.service.Open(ctx, params)
	if err != nil && strings.HasPrefix(err.Error(), "addDirs:") {
		params.AddDirs, s.warning = []string{}, "The editor's other folders are left out. "+err.Error()+"\n"
		info, err = s.service.Open(ctx, params)
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Code == protocol.ErrInvalidParams && len(servers) > 0 {
		// An editor sends its servers to every agent, so refusing would lock out those that take none.
		params.MCPServers, s.warning = nil, s.warning+"The editor's MCP servers are not connected. "+refusal.Message
		info, err = s.service.Open(ctx, params)
	}
	if err != nil {
		return err
	}
	s.can, err = s.service.Capabilities(info.Agent)
	s.id, s.seq, s.modes = acp.SessionId(info.SessionID), info.LastSeq, modes(info.PermissionMode, s.can.PermissionModes)
	s.learnModels(ctx, info.Agent)
	return errors.Join(err, s.service.ReplayBills(ctx, info, func(earlier protocol.Envelope) { s.tally.count(earlier) }))
}

func (s *session) params() protocol.SessionParams {
	return protocol.SessionParams{SessionID: string(s.id)}
}

func (s *session) prompt(ctx context.Context, blocks []acp.ContentBlock) (acp.PromptResponse, error) {
	s.prompting.Lock()
	defer s.prompting.Unlock()
	defer s.pauseListening()()
	text, attachments, err := promptOf(blocks)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	if s.warning != "" {
		s.remark(ctx, s.warning)
		s.warning = ""
	}
	if run := s.command(text); run != nil {
		return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, run(ctx)
	}

	s.plan = nil
	result, err := s.turnTaker(ctx)(s.service.Step(ctx, protocol.StepParams{
		WorkParams: protocol.WorkParams{SessionParams: s.params()}, Prompt: &text, Attachments: append(attachments, s.buffers.unsaved(ctx, blocks)...),
	}))
	usage := result.Usage
	if s.plan != nil && result.Status == protocol.StatusSucceeded {
		if mode := s.offerPlan(ctx, *s.plan); mode != "" {
			result, err = s.turnTaker(ctx)(s.service.ApprovePlan(ctx, protocol.ApprovePlanParams{SessionParams: s.params(), PermissionMode: mode}))
			usage = usage.Plus(result.Usage)
		}
	}
	response := acp.PromptResponse{StopReason: acp.StopReasonEndTurn, Usage: usageOf(usage)}
	if result.Status == protocol.StatusCancelled { // as by a stricter mode, which is no fault
		response.StopReason = acp.StopReasonCancelled
	} else if err == nil && result.Error != nil {
		err = result.Error
	}
	return response, err
}

// turnTaker returns the function that takes a turn, unless it was refused, and passes its events on.
func (s *session) turnTaker(ctx context.Context) func(service.Pending[protocol.StepResult], error) (protocol.StepResult, error) {
	return func(take service.Pending[protocol.StepResult], refusal error) (result protocol.StepResult, err error) {
		if refusal != nil {
			return result, refusal
		}
		defer s.service.StopWhenDone(ctx, s.params())()
		s.service.During(func() { result, err = take() }, func(envelope protocol.Envelope) { s.pass(ctx, envelope) })
		return result, err
	}
}

// pauseListening takes the events over from what passes them on between prompts, when the
// agent may go back to work by itself. It needs s.prompting, as does the function that it returns.
func (s *session) pauseListening() (resume func()) {
	if s.stopListening != nil {
		s.stopListening()
	}
	return func() {
		ctx, cancel := context.WithCancel(context.Background())
		var listening sync.WaitGroup
		listening.Go(func() {
			for ctx.Err() == nil {
				envelope, err := s.service.Next(ctx)
				if err != nil {
					return
				}
				s.pass(context.WithoutCancel(ctx), envelope) // a request stays open until the user answers it
			}
		})
		s.stopListening = func() {
			cancel()
			listening.Wait()
		}
	}
}

// pass gives the client an event, unless it is history, and reports whether it did.
func (s *session) pass(ctx context.Context, envelope protocol.Envelope) bool {
	if envelope.Seq != 0 && envelope.Seq <= s.seq {
		return false
	}
	s.seq = max(s.seq, envelope.Seq)
	switch e := envelope.Event.(type) {
	case protocol.PermissionRequested:
		s.askPermission(ctx, e)
	case protocol.QuestionRequested:
		s.askQuestions(ctx, e)
	case protocol.PlanProposed:
		s.plan = &e
	case protocol.CommandsUpdated:
		s.offerCommands(ctx, e.Commands)
	case protocol.SessionConfigured:
		s.send(ctx,
			acp.SessionUpdate{CurrentModeUpdate: &acp.SessionCurrentModeUpdate{SessionUpdate: "current_mode_update", CurrentModeId: acp.SessionModeId(e.PermissionMode)}},
			acp.SessionUpdate{ConfigOptionUpdate: &acp.SessionConfigOptionUpdate{SessionUpdate: "config_option_update", ConfigOptions: s.options(ctx)}})
	case protocol.ToolOutput:
		s.send(ctx, s.printing(e))
	default:
		s.send(context.WithoutCancel(ctx), append(s.updatesFor(envelope), s.tally.count(envelope)...)...)
	}
	return true
}

// follow passes events on to the client up to one of type Last. If ctx ends, it stops the session and reads on.
func follow[Last protocol.Event](ctx context.Context, s *session, also func(protocol.Event)) (last Last, err error) {
	uncancelled := context.WithoutCancel(ctx)
	defer s.service.StopWhenDone(ctx, s.params())()
	for {
		envelope, err := s.service.Next(uncancelled)
		if err != nil {
			return last, err
		}
		if !s.pass(ctx, envelope) {
			continue
		}
		if last, isLast := envelope.Event.(Last); isLast {
			return last, nil
		}
		also(envelope.Event)
	}
}

// replay sends the session's history, the user's side too.
func (s *session) replay(ctx context.Context) error {
	s.prompting.Lock()
	defer s.prompting.Unlock()
	defer s.pauseListening()()
	onTask := false // the loop's prompts are not the user's words
	return s.service.Replay(ctx, string(s.id), func(envelope protocol.Envelope) {
		switch e := envelope.Event.(type) {
		case protocol.IterationStarted:
			onTask = e.TaskID != nil
		case protocol.UserMessage:
			if !onTask && envelope.ParentToolID == "" {
				s.send(ctx, acp.UpdateUserMessageText(e.Text))
			}
		}
		s.send(ctx, s.updatesFor(envelope)...)
	})
}

// send drops an update that can't be written: the client is then gone, which ends [Serve].
func (s *session) send(ctx context.Context, updates ...acp.SessionUpdate) {
	for _, update := range updates {
		_ = s.conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: s.id, Update: update})
	}
}

func (s *session) remark(ctx context.Context, text string) { s.send(ctx, aside(text)) }
