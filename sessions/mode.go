package sessions

import (
	"context"
	"maps"
	"slices"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// exceeds reports whether an agent may do more in one mode than in another.
func exceeds(mode, other protocol.PermissionMode) bool {
	return slices.Index(modesByReach(), mode) > slices.Index(modesByReach(), other)
}

// watchMode lets a stricter mode stop the turn, until the function returned is called.
func (t *turn) watchMode(mode protocol.PermissionMode) (release func()) {
	s := t.session
	s.mu.Lock()
	s.working[t] = mode
	s.mu.Unlock()
	// The mode may have changed while the agent was being opened.
	if t.job.PermissionMode == "" && exceeds(mode, s.store.get().PermissionMode) {
		s.cancelActivity()
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.working, t)
	}
}

// switchMode offers a mode to the turns under way that have the session's, and reports whether there were some and all took it.
// None is offered plan, in which even a command that has begun must not write.
func (s *Session) switchMode(ctx context.Context, mode protocol.PermissionMode) bool {
	s.mu.Lock()
	turns := slices.Collect(maps.Keys(s.working))
	s.mu.Unlock()
	turns = slices.DeleteFunc(turns, func(t *turn) bool { return t.job.PermissionMode != "" })
	all := len(turns) > 0
	for _, t := range turns {
		switcher, can := t.link.conversation.(agents.ModeSwitcher)
		switched := false
		if can && mode != protocol.ModePlan {
			_ = contain(func() error { // an adapter that panics has not switched
				switched = switcher.SwitchMode(ctx, mode)
				return nil
			})
		}
		if all = all && switched; !switched {
			continue
		}
		t.link.switched.Store(&mode)
		s.mu.Lock()
		if _, working := s.working[t]; working {
			s.working[t] = mode
		}
		s.mu.Unlock()
	}
	return all
}

// tighten ends whatever still runs with more rights than mode gives.
func (s *Session) tighten(mode protocol.PermissionMode) {
	s.mu.Lock()
	stop := false
	for _, current := range s.working {
		stop = stop || exceeds(current, mode)
	}
	warm := s.link
	s.mu.Unlock()
	if stop {
		s.notice(protocol.LevelWarning, "The turn is stopped, since it began in a mode that allows more than %s.", mode)
		s.Stop()
	}
	// Between turns the agent may have commands in the background, and go back to work when they end.
	if warm != nil && exceeds(warm.mode(), mode) {
		warm.discard()
	}
}
