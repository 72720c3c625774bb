// Package builtin is the agent "harness": a whole coding agent for any model that
// package chat can reach. docs/BUILTIN.md is its manual.
//
// The daemon and package harness already have it. Use this package to give it a
// [Tool], a [Hook] or a [SubAgent] written in Go: through the options of package
// harness, or by passing what [New] returns to rpc.Serve.
package builtin

import (
	"context"
	"errors"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/protocol"
)

// Name is the agent's name.
const Name = "harness"

type agent struct{ options Options }

// New returns the agent, which is also an [agents.ModelLister], an [agents.ModelChecker] and an [agents.CommandLister]. It does no work.
func New(options Options) agents.Agent { return agent{options} }

func (agent) Describe() agents.Description {
	return agents.Description{
		Name:       Name,
		Transports: []protocol.Transport{protocol.TransportPipe},
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Approvals: true, Questions: true, Steering: true, Resume: true, Fork: true, Warm: true,
			Images: true, Usage: true, Cost: true, Model: true, Effort: true, SystemPrompt: true, MaxTurns: true, MCP: true,
			ToolOutput: true, Context: true, Commands: true, Compact: true, Plans: true, SwitchMode: true, EditInput: true, Elicitation: true,
			Rewind: true, AddDirs: true, ReplaceSystemPrompt: true,
			PermissionModes: []protocol.PermissionMode{protocol.ModePlan, protocol.ModeAsk, protocol.ModeAcceptEdits, protocol.ModeBypass},
		},
	}
}

func (a agent) settings(dir string) (s *settings.Settings, homeDir string, err error) {
	at := scope.Scope{Home: a.options.Home, Dir: dir}
	if at.Home == "" {
		at, err = scope.FromProcess(dir) //nolint:forbidigo // Options.Home promises this default.
	}
	if err == nil {
		s, err = settings.Resolve(at).User()
	}
	return s, at.Home, err
}

// Probe takes having a model that can be reached for being logged in.
func (a agent) Probe(ctx context.Context, env []string) agents.Readiness {
	s, _, err := a.settings("")
	if err == nil {
		_, err = chooseModel(ctx, s, catalog.Index{}, "", env)
	}
	readiness := agents.Readiness{Installed: true, LoggedIn: new(err == nil)}
	if err != nil {
		readiness.Hint = err.Error()
	}
	return readiness
}

func (a agent) Open(ctx context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	s, homeDir, err := a.settings(config.Dir)
	if err != nil {
		return nil, badSettings(err)
	}
	c, err := newConversation(ctx, a.options, s, homeDir, config, host)
	if err != nil {
		if _, ok := errors.AsType[*protocol.Error](err); !ok {
			err = badSettings(err)
		}
		return nil, err
	}
	return c, nil
}

func badSettings(err error) error {
	return &protocol.Error{Code: protocol.ErrProject, Message: err.Error(), Data: &protocol.ErrorData{Reason: "bad_config"}}
}

// forkPoint reads the one argument that the agent takes.
func forkPoint(args []string) (string, error) {
	joined := strings.Join(args, "=")
	from, ok := strings.CutPrefix(joined, "--from=")
	if !ok && joined != "" {
		return "", protocol.Errorf(protocol.ErrInvalidParams, "args: %s takes only --from=ID, the messageId or toolId after which a fork begins", Name)
	}
	return from, nil
}
