// Package cli runs an agent that is a program printing JSON lines, whether once
// for each turn or kept warm. An agent's own package gives a [Spec] and a [Grammar].
package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

// A Spec is what is particular to one agent. Its functions may be nil, but for Open and Read.
type Spec struct {
	Name         string
	Programs     []string // the names that it is installed under, the likeliest first
	Package      string   // on npm, if it is there
	InstallHint  string
	LoginHint    string
	LoginArgs    []string // nil if it has no login to run
	Capabilities protocol.Capabilities
	Phrases      report.Phrases

	// OwnFlags are the arguments of a runner that the adapter replaces, and how many values each takes.
	OwnFlags map[string]int
	// ModeFlags are those that set permissions. A runner's count only where nobody chose a mode.
	ModeFlags map[string]int

	LoggedIn func(ctx context.Context, program Program) *bool
	Models   func(ctx context.Context, program Program) ([]protocol.Model, error)
	Open     func(c *Conversation) (agents.Conversation, error)
	Terminal func(c *Conversation) (agents.Conversation, error) // Open, for a PTY
	Read     func(c *Conversation) Grammar                      // of its one-shot lines

	// These run nothing of the project, which may not be trusted.
	Commands      func(ctx context.Context, program Program, config agents.Config) ([]protocol.Command, error)
	CheckModel    func(ctx context.Context, program Program, model string) protocol.Compatibility
	Conversations func(ctx context.Context, program Program, dir string) ([]protocol.AgentConversation, error)

	Messages func(ctx context.Context, program Program, dir, id string) ([]agents.Message, error)
}

// An Agent is a [Spec], started in its usual way or in a runner's.
type Agent struct {
	spec   Spec
	runner agents.Runner
	family string // the usual name of its program, if it is a known agent
}

// New returns the agent of spec. The zero runner starts it in its usual way.
func New(spec Spec, runner agents.Runner) agents.Agent {
	var family string
	if len(spec.Programs) > 0 {
		family = spec.Programs[0]
	}
	if runner.Verbatim {
		has := spec.Capabilities
		spec = Spec{Name: spec.Name, LoginHint: spec.LoginHint, Phrases: spec.Phrases, Read: spec.Read, Open: openVerbatim, Capabilities: protocol.Capabilities{
			Streaming: has.Streaming, Thinking: has.Thinking, Tools: has.Tools, Usage: has.Usage, Cost: has.Cost,
			PermissionModes: []protocol.PermissionMode{protocol.ModeDefault, protocol.ModeUnattended, protocol.ModeBypass},
		}}
	}
	if len(runner.Argv) > 0 {
		if !slices.Contains(spec.Programs, runner.Argv[0]) {
			spec.InstallHint = fmt.Sprintf("Install it, or give its path as argv in [runners.%s].", runner.Name)
		}
		spec.Programs = runner.Argv[:1]
	}
	spec.Name = cmp.Or(runner.Name, spec.Name)
	return &Agent{spec: spec, runner: runner, family: family}
}

// Describe implements [agents.Agent].
func (a *Agent) Describe() agents.Description {
	transports := []protocol.Transport{protocol.TransportPipe}
	if a.spec.Terminal != nil {
		transports = append(transports, protocol.TransportPTY)
	}
	if a.runner.Transport == protocol.TransportPTY {
		slices.Reverse(transports)
	}
	return agents.Description{Name: a.spec.Name, Transports: transports, Capabilities: a.spec.Capabilities}
}

// Probe implements [agents.Agent]. A runner's program is looked for but not run, as it may be the project's.
func (a *Agent) Probe(ctx context.Context, env []string) agents.Readiness {
	program, err := a.find("", env)
	if err != nil {
		return agents.Readiness{Hint: err.Error()}
	}
	ready := agents.Readiness{Installed: true}
	if len(a.runner.Argv) > 0 || len(a.runner.Env) > 0 || ctx.Err() != nil {
		return ready
	}
	var probes sync.WaitGroup
	if ready.Version = program.packageVersion(a.spec.Package); ready.Version == "" {
		probes.Go(func() { ready.Version = program.Version(ctx) })
	}
	if a.spec.LoggedIn != nil {
		ready.LoggedIn = a.spec.LoggedIn(ctx, program)
	}
	probes.Wait()
	if ready.LoggedIn != nil && !*ready.LoggedIn {
		ready.Hint = a.spec.LoginHint
	}
	return ready
}

// Open implements [agents.Agent].
func (a *Agent) Open(_ context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	open := a.spec.Open
	switch transport := cmp.Or(config.Transport, a.runner.Transport, protocol.TransportPipe); {
	case transport == protocol.TransportPTY && a.spec.Terminal != nil:
		open = a.spec.Terminal
	case transport != protocol.TransportPipe:
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "transport: %s has no %s transport", a.spec.Name, transport)
	}
	if mode := config.PermissionMode; mode != "" && mode != protocol.ModeDefault && mode != protocol.ModeUnattended && !slices.Contains(a.spec.Capabilities.PermissionModes, mode) {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "permissionMode: %s can't honour %s; it has %v", a.spec.Name, mode, a.spec.Capabilities.PermissionModes)
	}
	program, err := a.find(config.Dir, config.Env)
	if err != nil {
		return nil, err
	}
	c := newConversation(a, program, config, host)
	if !a.runner.Verbatim && len(a.runner.Argv) > 1 {
		c.adopt(a.runner.Argv[1:])
	}
	return open(c)
}

// Models implements [agents.ModelLister]. An agent that can't name them has none.
func (a *Agent) Models(ctx context.Context, env []string) ([]protocol.Model, error) {
	if a.spec.Models == nil {
		return nil, nil
	}
	program, err := a.find("", env)
	if err != nil {
		return nil, err
	}
	models, err := a.spec.Models(ctx, program)
	if err != nil {
		return nil, protocol.Errorf(protocol.ErrAgentUnavailable, "%s did not list its models: %v", a.spec.Name, err)
	}
	return models, nil
}

// LoginCommand implements [agents.LoginCommander].
func (a *Agent) LoginCommand(env []string) ([]string, error) {
	if a.spec.LoginArgs == nil {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "agent: %s has no login to run", a.spec.Name)
	}
	program, err := a.find("", env)
	if err != nil {
		return nil, err
	}
	return append([]string{program.Path}, a.spec.LoginArgs...), nil
}

func (a *Agent) find(dir string, env []string) (Program, error) {
	if len(a.spec.Programs) == 0 {
		return Program{}, protocol.Errorf(protocol.ErrAgentUnavailable, "runner %s: it names no program; give it an argv", a.spec.Name)
	}
	env = proc.AgentEnv(env, a.runner.Env)
	var first error
	for _, name := range a.spec.Programs {
		path, err := proc.LookPathFrom(dir, name, env)
		if err == nil {
			return Program{Path: path, Env: env}, nil
		}
		first = cmp.Or(first, err)
	}
	return Program{}, protocol.Errorf(protocol.ErrAgentUnavailable, "%s is not installed: %s. %s", a.spec.Name,
		strings.TrimPrefix(fmt.Sprint(first), proc.ErrNotFound.Error()+": "), a.spec.InstallHint)
}
