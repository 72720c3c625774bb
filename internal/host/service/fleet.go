package service

import (
	"context"

	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/protocol"
)

// Serve carries out a fleet's order in the service's folder, in a session like that of the run which it comes from.
func (s *Service) Serve(ctx context.Context, courier *fleet.Courier, slot fleet.Slot) (work string, report fleet.Report, err error) {
	id := ""
	if params := courier.Order.Session; params.Agent != "" && courier.Order.Check == nil {
		if params.Agent != courier.Order.Spec.Agent { // a fallback keeps the mode, and not what was meant for the other agent
			params.Agent, params.Model, params.Effort, params.MaxTurns = courier.Order.Spec.Agent, "", "", 0
			params.SystemPrompt, params.ReplaceSystemPrompt = "", false
		}
		params.Ephemeral = true
		opened, err := s.Open(ctx, params)
		if err != nil {
			return "", report, err
		}
		id = opened.SessionID
		s.Drain() // nobody is there to ask
	}
	session, err := s.sessions.Get(id)
	if err != nil {
		return "", report, err
	}
	activity, err := session.BeginStep(nil)
	if err != nil {
		return "", report, err
	}
	defer activity.End()
	return s.project(session).Serve(ctx, s.loopHost(session, s.settingsOf(session)), courier, slot)
}

// Quotas returns what the agents last said of their usage limits.
func (s *Service) Quotas() []protocol.Quota { return s.sessions.Quotas() }

// recall is for a stop that names a run of this folder which has no host any more, and whose attempts go on at its workers.
func (s *Service) recall(ctx context.Context, params protocol.StopParams) (bool, error) {
	if params.RunID == "" || params.AfterIteration || s.controls() {
		return false, nil
	}
	session, err := s.sessions.Get(params.SessionID)
	if err != nil || !s.project(session).HasLeft(params.RunID) {
		return false, nil //nolint:nilerr // a run that is named needs no session
	}
	activity, err := session.BeginRun(nil)
	if err != nil {
		return false, err
	}
	defer activity.End()
	err = s.project(session).Recall(ctx, s.loopHost(session, s.settingsOf(session)))
	return err == nil, err
}
