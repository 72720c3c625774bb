package sessions

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

// A Job is one turn of an agent that knows nothing of the session's conversation.
type Job struct {
	Agent          agents.Agent
	Dir            string                  // empty for the session's
	Model          string                  // empty for the session's if it is the same agent, else the agent's own
	PermissionMode protocol.PermissionMode // empty for the session's
	Prompt         string
	Attachments    []protocol.Attachment
	Timeout        time.Duration // 0 for none
	Env            []string      // NAME=value entries, added to the session's

	RunID, TaskID string // for the ledger
	Worker        string // marks its events, where several jobs run at once

	// Enough may be nil. Once it has ended, the turn is stopped at any tool call, and else has a moment to end by itself.
	Enough context.Context

	Log     io.Writer                   // gets the program's output, with secrets masked
	OnUsage func(protocol.UsageUpdated) // gets the job's total whenever it changes
	OnTool  func(protocol.ToolStarted)  // gets each of the agent's tool calls, unmasked

	// These count only in the sandbox.
	Files         []string          // that the agent edits and the caller then uses: they are writable, and can't be made links
	OnRefusedHost func(host string) // takes the place of the session's notice
}

// A Result is how a turn ended.
type Result struct {
	protocol.Outcome
	ReturnCode int
	AssumedUSD *float64 // as in [protocol.UsageUpdated]
	Question   string   // what the agent asked with a tool while nobody was there, if anything
	mark       string
}

// Check returns the refusal that [Session.Work] would give, and starts nothing.
func (s *Session) Check(ctx context.Context, job Job) error {
	if _, err := s.input(job.Agent.Describe(), job.Prompt, job.Attachments); err != nil {
		return err
	}
	st, _ := s.settingsOf(job, true)
	return s.try(ctx, job.Agent, st, job.Env...)
}

// Work runs a job to its end, and ends all that it started. It is called during
// an [Activity], from any number of goroutines. The error is for an agent that never ran.
func (s *Session) Work(ctx context.Context, job Job) (Result, error) {
	input, err := s.input(job.Agent.Describe(), job.Prompt, job.Attachments)
	if err != nil {
		return Result{}, err
	}
	t := s.newTurn(job, origin{worker: job.Worker})
	t.attended = !s.isDefault()
	return s.runFresh(ctx, t, input)
}

func (s *Session) runFresh(ctx context.Context, t *turn, input userInput) (Result, error) {
	agent := t.job.Agent.Describe()
	// A sub-agent never gets more than its parent, so for one a mode that it lacks is a refusal.
	st, lacking := s.settingsOf(t.job, t.parent == nil)
	config := st.config(proc.Setenv(s.Env(), t.job.Env...), s.paramsFor(agent))
	config.Unattended, config.OneTurn, config.Timeout = !t.canAsk(), true, t.job.Timeout
	if err := checkOptions(agent, config); err != nil {
		return Result{}, err
	}
	l, err := s.connect(ctx, t.job.Agent, config, t.job, t.from, false)
	if err != nil {
		return Result{}, err
	}
	defer l.close()
	if lacking != "" {
		s.notice(protocol.LevelWarning, "%s has no %s mode, so it runs as it does by default.", agent.Name, lacking)
	}
	t.meter.setModel(st.Model)
	return t.run(ctx, l, input)
}

// settingsOf returns the settings for a job. If lenient, a mode that the job itself
// asks for and the agent lacks gives way to the default, and is returned as lacking.
func (s *Session) settingsOf(job Job, lenient bool) (st settings, lacking protocol.PermissionMode) {
	agent := job.Agent.Describe()
	st = s.store.get()
	if st.Agent != agent.Name {
		st = settings{Cwd: st.Cwd, PermissionMode: st.PermissionMode, AddDirs: st.AddDirs}
	}
	if !agent.Capabilities.AddDirs {
		st.AddDirs = nil
	}
	st.Transport, st.State, st.Fork = agent.Transports[0], "", nil
	st.Cwd, st.Model = cmp.Or(job.Dir, st.Cwd), cmp.Or(job.Model, st.Model)
	st.PermissionMode = cmp.Or(job.PermissionMode, st.PermissionMode)
	if lenient && job.PermissionMode != "" && !hasMode(agent, job.PermissionMode) {
		st.PermissionMode, lacking = protocol.ModeDefault, job.PermissionMode
	}
	return st, lacking
}

// paramsFor keeps the session's MCP servers from a job's agent that can't take them.
func (s *Session) paramsFor(agent agents.Description) protocol.OpenParams {
	params := s.params
	if agent.Name != s.store.get().Agent && !agent.Capabilities.MCP {
		params.MCPServers = nil
	}
	return params
}
