package toolset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// outputKept is how much of the end of each of a command's two streams goes to the agent.
const outputKept = 256 << 10

// A Set serves tools to the sessions of one service. Each call has a goroutine, which its resolution or [Set.Close] ends.
type Set struct {
	Service *local.Service
	Tools   []Tool
	Timeout time.Duration // of a call, during which the turn's own clock stands still; zero for none

	cancels map[string]context.CancelFunc
	running sync.WaitGroup
}

// Opened is a session, and a warning if it has an agent that takes no tools.
type Opened struct {
	protocol.OpenResult
	Warning string
}

// Open starts, resumes or forks a session, with the tools for whichever of its agents take any.
func (s *Set) Open(ctx context.Context, params protocol.OpenParams) (Opened, error) {
	return s.offer(&params, func() (protocol.OpenResult, error) { return s.Service.Open(ctx, params) })
}

// Import is [Set.Open] for a conversation that was begun in the agent's own CLI.
func (s *Set) Import(ctx context.Context, params protocol.ImportParams) (Opened, error) {
	return s.offer(&params.OpenParams, func() (protocol.OpenResult, error) { return s.Service.Import(ctx, params) })
}

func (s *Set) offer(params *protocol.OpenParams, open func() (protocol.OpenResult, error)) (Opened, error) {
	for _, tool := range s.Tools {
		params.Tools = append(params.Tools, tool.ClientTool)
	}
	session, err := open()
	if refusal, ok := errors.AsType[*protocol.Error](err); !ok || !strings.Contains(refusal.Message, "takes no MCP servers") {
		return Opened{OpenResult: session}, err
	}
	params.ToolsOptional = true
	session, err = open()
	return Opened{session, session.Agent + " can't be given tools, so it works without those of --tools"}, err
}

// See starts a command in dir when the agent calls its tool, and ends it when nobody waits for it any more.
// It is called from one goroutine, with live events.
func (s *Set) See(ctx context.Context, dir string, envelope protocol.Envelope) {
	switch call := envelope.Event.(type) {
	case protocol.ToolCallRequested:
		if s.cancels == nil {
			s.cancels = map[string]context.CancelFunc{}
		}
		ctx, s.cancels[call.CallID] = context.WithCancel(ctx)
		s.running.Go(func() {
			response := protocol.ToolResponseParams{SessionParams: protocol.SessionParams{SessionID: envelope.SessionID}, CallID: call.CallID}
			output, ok := s.run(ctx, dir, envelope.SessionID, call)
			response.Output, response.IsError = redact.FromEnv(s.Service.Scope().Env).String(output), !ok
			_, _ = s.Service.RespondToTool(ctx, response) // it fails only if the turn has stopped waiting
		})
	case protocol.ToolCallResolved:
		if cancel := s.cancels[call.CallID]; cancel != nil {
			cancel()
			delete(s.cancels, call.CallID)
		}
	}
}

func (s *Set) run(ctx context.Context, dir, sessionID string, call protocol.ToolCallRequested) (output string, ok bool) {
	if s.Service.IsSandboxed(sessionID) { // the agent could rewrite the tool's script, and so get out
		return "This session is in the sandbox and the tool's command would be outside it, so it was not run.", false
	}
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Timeout)
		defer cancel()
	}
	tool := s.Tools[slices.IndexFunc(s.Tools, func(tool Tool) bool { return tool.Name == call.Name })]
	stdout, stderr := proc.NewTail(outputKept), proc.NewTail(outputKept)
	code, err := proc.Run(ctx, proc.Command{Argv: tool.Command, Dir: dir, Env: s.Service.Scope().Env}, call.Input, stdout, stderr)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("The tool was ended after %s.", s.Timeout), false
	case err != nil:
		return err.Error(), false
	case code != 0:
		return fmt.Sprintf("The tool failed with exit code %d.\n%s%s", code, stdout, stderr), false
	}
	return stdout.String(), true
}

// Close ends the commands that are still running, and waits until they are gone.
func (s *Set) Close() {
	for _, cancel := range s.cancels {
		cancel()
	}
	s.running.Wait()
}
