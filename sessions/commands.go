package sessions

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// Commands returns the agent's own commands and skills. If no turn has named them yet, the agent is asked.
func (s *Session) Commands(ctx context.Context) (commands []protocol.Command, err error) {
	s.mu.Lock()
	agent, known := s.agent, s.commands
	s.mu.Unlock()
	lister, lists := agent.(agents.CommandLister)
	if known != nil || !lists {
		return append([]protocol.Command{}, known...), nil
	}
	err = contain(func() (err error) {
		config := s.store.get().config(s.Env(), s.params)
		config.Untrusted = s.untrusted(config)
		commands, err = lister.Commands(ctx, config)
		return err
	})
	return append([]protocol.Command{}, commands...), err
}

// learnCommands reports whether they are news to the client.
func (h host) learnCommands(commands []protocol.Command) bool {
	s := h.link.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !h.link.own || h.sub || s.commands != nil && slices.Equal(s.commands, commands) {
		return false
	}
	s.commands = append([]protocol.Command{}, commands...)
	return true
}

// Compact is [Session.Prompt] for a turn in which the agent shortens its context.
func (s *Session) Compact(params protocol.CompactParams) (take func() protocol.StepResult, err error) {
	agent, st := s.currentAgent(), s.store.get()
	switch {
	case agent == nil:
		return nil, invalid("sessionId: the default session keeps no conversation to compact; name an opened one")
	case !agent.Describe().Capabilities.Compact:
		return nil, invalid("sessionId: %s can't be told to compact its context; fork the session to another agent, or begin a new one", st.Agent)
	case st.State == "" || st.Handoff:
		return nil, invalid("sessionId: %s has nothing to compact yet; send a prompt first", st.Agent)
	}
	return s.Prompt(protocol.StepParams{Prompt: new(strings.TrimSpace("/compact " + params.Instructions))})
}

// ApprovePlan leaves the mode plan, and is then [Session.Prompt] for the turn that carries out what the agent has planned.
func (s *Session) ApprovePlan(ctx context.Context, params protocol.ApprovePlanParams) (take func() protocol.StepResult, err error) {
	agent, st := s.currentAgent(), s.store.get()
	switch {
	case agent == nil || st.PermissionMode != protocol.ModePlan:
		return nil, invalid("sessionId: the session is not in the mode plan, so no plan waits; it may be approved already")
	case params.PermissionMode == protocol.ModePlan:
		return nil, invalid("permissionMode: nothing can be carried out in the mode plan; to change the plan, send a prompt")
	case s.Activity() != nil:
		return nil, protocol.Errorf(protocol.ErrBusy, "session %s is still at work: approve its plan when the turn has ended", s.ID())
	}
	answered := false
	if err := s.store.eachLiveTurn(func(record turnRecord) { answered = answered || record.Text != "" }); err != nil || !answered {
		return nil, cmp.Or(err, invalid("sessionId: the conversation has no plan yet; send a prompt first"))
	}
	mode := cmp.Or(params.PermissionMode, defaultMode(agent.Describe()))
	if _, err := s.Configure(ctx, protocol.ConfigureParams{PermissionMode: &mode}); err != nil {
		return nil, err
	}
	prompt := strings.TrimSpace("I approve the plan. You may now change files: carry it out.\n\n" + params.Message)
	if take, err = s.Prompt(protocol.StepParams{Prompt: &prompt}); err != nil {
		_, _ = s.Configure(ctx, protocol.ConfigureParams{PermissionMode: &st.PermissionMode}) // the refusal says what matters
	}
	return take, err
}
