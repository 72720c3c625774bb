package cli

import (
	"context"
	"strings"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// Commands implements [agents.CommandLister]. An agent that can't be asked has none until its first turn.
func (a *Agent) Commands(ctx context.Context, config agents.Config) ([]protocol.Command, error) {
	if a.spec.Commands == nil {
		return nil, nil
	}
	program, err := a.find("", config.Env)
	if err != nil {
		return nil, err
	}
	commands, err := a.spec.Commands(ctx, program, config)
	if err != nil {
		return nil, protocol.Errorf(protocol.ErrAgentUnavailable, "%s did not list its commands: %v", a.spec.Name, err)
	}
	return commands, nil
}

// CheckModel implements [agents.ModelChecker].
func (a *Agent) CheckModel(ctx context.Context, env []string, model string) protocol.Compatibility {
	program, err := a.find("", env)
	switch {
	case err != nil:
		return Unsure(err.Error())
	case len(a.runner.Argv) > 1:
		return Unsure("The arguments of the runner " + a.spec.Name + " may change which models it has.")
	case a.spec.CheckModel != nil:
		return a.spec.CheckModel(ctx, program, model)
	default:
		return protocol.Compatibility{}
	}
}

// Unsure is the answer for a model that may or may not work.
func Unsure(reason string) protocol.Compatibility {
	return protocol.Compatibility{Status: protocol.SupportUnknown, Reason: reason}
}

// Conversations implements [agents.Importer].
func (a *Agent) Conversations(ctx context.Context, dir string, env []string) ([]protocol.AgentConversation, error) {
	program, err := a.importFrom(env)
	if err != nil {
		return nil, err
	}
	found, err := a.spec.Conversations(ctx, program, dir)
	if err != nil {
		return nil, protocol.Errorf(protocol.ErrAgentUnavailable, "%s did not list its conversations: %v", a.spec.Name, err)
	}
	return found, nil
}

// Messages implements [agents.Importer].
func (a *Agent) Messages(ctx context.Context, dir string, env []string, id string) ([]agents.Message, error) {
	const cure = "agents/conversations lists those of a folder"
	if id == "" || strings.ContainsAny(id[:1], "-{") || strings.ContainsAny(id, `/\*?[`) {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "agentSessionId: %.80q is not the id of a conversation; %s", id, cure)
	}
	program, err := a.importFrom(env)
	if err != nil {
		return nil, err
	}
	messages, err := a.spec.Messages(ctx, program, dir, id)
	if err != nil {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "agentSessionId: %s can't give the conversation %.80q in %s: %v; %s", a.spec.Name, id, dir, err, cure)
	}
	return messages, nil
}

func (a *Agent) importFrom(env []string) (Program, error) {
	if !a.spec.Capabilities.Import {
		return Program{}, protocol.Errorf(protocol.ErrInvalidParams, "agent: %s has no conversations to import", a.spec.Name)
	}
	return a.find("", env)
}

// SwitchMode implements [agents.ModeSwitcher]. The other modes need other arguments, and so another process.
func (c *Conversation) SwitchMode(ctx context.Context, mode protocol.PermissionMode) bool {
	const patience = 5 * time.Second
	asks := func(mode protocol.PermissionMode) bool {
		return mode == protocol.ModeAsk || mode == protocol.ModeAcceptEdits
	}
	switched := make(chan bool, 1)
	var ended <-chan struct{}
	c.Locked(func() {
		ended = c.turn.Done()
		var switcher Switcher
		if c.process != nil {
			switcher, _ = c.process.Grammar.(Switcher)
		}
		if switcher == nil || c.turn.Ended() || !asks(mode) || !asks(c.Config.PermissionMode) {
			switched <- false
			return
		}
		switcher.SwitchMode(mode, func(ok bool) { switched <- ok })
	})
	select {
	case ok := <-switched:
		return ok
	case <-ended:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	return len(switched) > 0 && <-switched
}
