// Package text runs a user's own program as an agent: it is given the prompt,
// and what it prints is the answer.
package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/terminal"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

const placeholder = "{prompt}"

// New returns the agent that runner starts. Its Argv is always taken as [agents.Runner.Verbatim]
// says, except that in a terminal a program without "{prompt}" stays open, and each prompt is typed.
func New(runner agents.Runner) agents.Agent { return agent{runner} }

type agent struct{ agents.Runner }

func (a agent) Describe() agents.Description {
	transports := []protocol.Transport{protocol.TransportPipe, protocol.TransportPTY}
	if a.Transport == protocol.TransportPTY {
		slices.Reverse(transports)
	}
	return agents.Description{Name: a.Name, Transports: transports, Capabilities: protocol.Capabilities{
		Streaming: true,
		Warm:      a.Transport == protocol.TransportPTY && !a.hasPlaceholder(),
		// What the program may do is for its own arguments to say.
		PermissionModes: []protocol.PermissionMode{protocol.ModeDefault, protocol.ModeUnattended, protocol.ModeBypass},
	}}
}

func (a agent) hasPlaceholder() bool {
	return slices.ContainsFunc(a.Argv, func(arg string) bool { return strings.Contains(arg, placeholder) })
}

func (a agent) Probe(_ context.Context, env []string) agents.Readiness {
	if err := a.find("", proc.AgentEnv(env, a.Env)); err != nil {
		return agents.Readiness{Hint: err.Error()}
	}
	return agents.Readiness{Installed: true}
}

func (a agent) find(dir string, env []string) error {
	if len(a.Argv) == 0 || a.Argv[0] == "" {
		return a.unavailable(errors.New("it names no program"))
	}
	if _, err := proc.LookPathFrom(dir, a.Argv[0], env); err != nil {
		return a.unavailable(err)
	}
	return nil
}

func (a agent) unavailable(cause error) error {
	cure := fmt.Sprintf("install the program, or correct argv in [runners.%s]", a.Name)
	if errors.Is(cause, proc.ErrTooLong) {
		cure = fmt.Sprintf(`shorten the prompt, or put "-" in the argv of [runners.%s] to send it on stdin`, a.Name)
	}
	return protocol.Errorf(protocol.ErrAgentUnavailable, "runner %s: %v; %s", a.Name, cause, cure)
}

func (a agent) Open(ctx context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	config.Env = proc.AgentEnv(config.Env, a.Env)
	if err := a.find(config.Dir, config.Env); err != nil {
		return nil, err
	}
	if cmp.Or(config.Transport, a.Transport) == protocol.TransportPTY {
		return terminal.Open(a.terminalProfile(config.Args), config, host)
	}
	closed, cancel := context.WithCancel(context.WithoutCancel(ctx))
	return &conversation{agent: a, config: config, host: host, closed: closed, close: cancel}, nil
}

func (a agent) terminalProfile(extra []string) terminal.Profile {
	return terminal.Profile{
		Name: a.Name, PromptInArgv: a.hasPlaceholder(), Interrupt: terminal.CtrlC,
		Argv: func(prompt string) ([]string, error) {
			if !a.hasPlaceholder() {
				return slices.Concat(a.Argv, extra), nil
			}
			argv, _ := a.command(extra, prompt)
			return argv, nil
		},
	}
}

// command returns the command line and the standard input for a prompt.
func (a agent) command(extra []string, prompt string) (argv []string, stdin []byte) {
	argv = slices.Concat(a.Argv, extra)
	onStdin := slices.Contains(a.Argv[1:], "-")
	if onStdin {
		stdin = []byte(prompt)
	}
	if !onStdin && !a.hasPlaceholder() {
		return append(argv, prompt), nil
	}
	for i := 1; i < len(a.Argv); i++ {
		argv[i] = strings.ReplaceAll(argv[i], placeholder, prompt)
	}
	return argv, stdin
}
