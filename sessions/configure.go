package sessions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

// Configure changes the model, effort or permission mode from the next turn on, and returns all three.
// A turn under way takes the mode if its agent can. A stricter mode holds as soon as it returns: a turn that could not take it has been stopped.
func (s *Session) Configure(ctx context.Context, change protocol.ConfigureParams) (protocol.ConfigureResult, error) {
	before := s.store.get()
	usual := before.UsualModel
	if change.Model != nil && *change.Model == "" && before.Model != "" && before.State != "" {
		usual = s.usualModel(ctx)
	}
	apply := func(st *settings) {
		st.UsualModel = usual
		st.Model = *cmp.Or(change.Model, &st.Model)
		st.Effort = *cmp.Or(change.Effort, &st.Effort)
		st.PermissionMode = *cmp.Or(change.PermissionMode, &st.PermissionMode)
	}
	after := before
	apply(&after)
	result := protocol.ConfigureResult{
		SessionID: s.ID(), Model: protocol.NonZero(after.Model), Effort: protocol.NonZero(after.Effort), PermissionMode: &after.PermissionMode,
	}
	switch {
	case after.Model == before.Model && after.Effort == before.Effort && after.PermissionMode == before.PermissionMode:
		return result, nil
	case s.isDefault():
		return result, invalid("sessionId: the default session has no settings to keep; name an opened one")
	case before.Transport == protocol.TransportPTY:
		return result, invalid("sessionId: a terminal's program is configured in its own interface; or resume the session with the new values")
	}
	if err := s.try(ctx, s.currentAgent(), after); err != nil {
		return result, err
	}
	err := s.unlessReconfigured(before, func() error { return s.store.update(apply) })
	if errors.Is(err, errReconfigured) {
		return s.Configure(ctx, change)
	}
	s.announceSettings()
	if after.PermissionMode != before.PermissionMode {
		result.MidTurn = s.switchMode(ctx, after.PermissionMode)
	}
	if exceeds(before.PermissionMode, after.PermissionMode) {
		s.tighten(after.PermissionMode)
	}
	return result, err
}

var errReconfigured = errors.New("the session was configured meanwhile")

// unlessReconfigured calls keep if the agent, model, effort and mode are still as before.
// Trying a change takes time, and what another request has chosen meanwhile must be tried with it.
func (s *Session) unlessReconfigured(before settings, keep func() error) error {
	s.choosing.Lock()
	defer s.choosing.Unlock()
	now := s.store.get()
	if now.Agent != before.Agent || now.Model != before.Model || now.Effort != before.Effort || now.PermissionMode != before.PermissionMode {
		return errReconfigured
	}
	return keep()
}

// usualModel returns the model that a new conversation would have, for an agent that keeps its own record of conversations.
func (s *Session) usualModel(ctx context.Context) (id string) {
	const patience = 20 * time.Second
	agent := s.currentAgent()
	lister, lists := agent.(agents.ModelLister)
	if !lists || !agent.Describe().Capabilities.Import {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = contain(func() error { // with no list, the choice is left to the agent
		models, err := lister.Models(ctx, proc.Setenv(s.Env(), "PWD="+s.Dir()))
		if i := slices.IndexFunc(models, func(model protocol.Model) bool { return model.Default }); i >= 0 {
			id = models[i].ID
		}
		return err
	})
	return id
}

// announceSettings keeps any other client from showing a mode that no longer holds.
func (s *Session) announceSettings() {
	st := s.store.get()
	s.Emit(protocol.SessionConfigured{Model: protocol.NonZero(st.Model), Effort: protocol.NonZero(st.Effort), PermissionMode: st.PermissionMode})
}

// try finds out whether agent would take the settings, with no effect on the conversation.
func (s *Session) try(ctx context.Context, agent agents.Agent, st settings, env ...string) error {
	config := st.config(proc.Setenv(s.Env(), env...), s.paramsFor(agent.Describe()))
	if err := checkOptions(agent.Describe(), config); err != nil || st.Transport == protocol.TransportPTY {
		return err
	}
	trial, err := s.connect(ctx, agent, config, Job{}, origin{}, false)
	if err != nil {
		return err
	}
	trial.close()
	return nil
}
