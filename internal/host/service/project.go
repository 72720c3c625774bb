package service

import (
	"context"
	"errors"
	"strings"

	"github.com/harnessd/harness/internal/host/scaffold"
	"github.com/harnessd/harness/internal/loop"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// ScopeOf returns the folder and the environment of a session.
func (s *Service) ScopeOf(params protocol.SessionParams) (scope.Scope, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (scope.Scope, error) { return s.settingsOf(session).Scope, nil })
}

// Init gives a session's project the files that it lacks. After an error, the result has those that were written.
func (s *Service) Init(ctx context.Context, params protocol.SessionParams) (protocol.InitResult, error) {
	at, err := s.ScopeOf(params)
	if err != nil {
		return protocol.InitResult{}, err
	}
	result := protocol.InitResult{Gates: append([]string{}, scaffold.Gates(at.Dir)...)}
	if result.Files, err = scaffold.Write(at, result.Gates); err != nil {
		return result, records.Refuse(records.ReasonBadConfig, err)
	}
	status, err := s.Status(ctx, params)
	result.Plans = append([]protocol.FoundPlan{}, scaffold.Plans(at.Dir, status.PRD)...)
	return result, err
}

// Trust says whether a session's project is trusted, after it has made any change that is asked for.
func (s *Service) Trust(_ context.Context, params protocol.TrustParams) (protocol.TrustResult, error) {
	at, err := s.ScopeOf(params.SessionParams)
	if err != nil {
		return protocol.TrustResult{}, err
	}
	if protocol.OrZero(params.Trusted) {
		if err := settings.AcceptChanges(at); err != nil {
			return protocol.TrustResult{}, records.Refuse(records.ReasonRecords, err)
		}
	}
	// Settings that can't be read can't be vouched for, but their trust can be taken back.
	if user, err := settings.Resolve(at).User(); err == nil {
		at = at.In(user.Project)
	} else if protocol.OrZero(params.Trusted) {
		return protocol.TrustResult{}, records.Refuse(records.ReasonBadConfig, err)
	}
	if params.Trusted != nil {
		err = records.Refuse(records.ReasonRecords, settings.SetTrusted(at.Home, at.Dir, *params.Trusted))
	}
	return protocol.TrustResult{Path: at.Dir, Trusted: settings.Trusted(at)}, err
}

// BeginPlan admits a request that an agent write the task list of a session's project.
func (s *Service) BeginPlan(ctx context.Context, params protocol.PlanParams) (Pending[protocol.PlanResult], error) {
	at, err := s.ScopeOf(params.SessionParams)
	if err = errors.Join(err, checkWork(protocol.WorkParams{TimeoutSeconds: params.TimeoutSeconds})); err != nil {
		return nil, err
	}
	if strings.TrimSpace(params.Goal) == "" && !scaffold.HasSpecs(at) {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "goal: there is nothing to plan from; give one, or write a spec in .ralph/specs")
	}
	request := loop.PlanRequest{Agent: params.Agent, Model: params.Model, Goal: params.Goal, Timeout: config.Seconds(params.TimeoutSeconds).Duration()}
	return s.beginPlan(ctx, params.SessionParams, request)
}

// Plan has an agent write the task list of a session's project. It ends early with ctx.
func (s *Service) Plan(ctx context.Context, params protocol.SessionParams, request loop.PlanRequest) (protocol.PlanResult, error) {
	rest, err := s.beginPlan(ctx, params, request)
	if err != nil {
		return protocol.PlanResult{}, err
	}
	return rest()
}

func (s *Service) beginPlan(ctx context.Context, params protocol.SessionParams, request loop.PlanRequest) (Pending[protocol.PlanResult], error) {
	session, release, err := s.takeUp(params.SessionID)
	defer release()
	if err != nil {
		return nil, err
	}
	activity, err := session.BeginStep(nil)
	if err != nil {
		return nil, err
	}
	return func() (protocol.PlanResult, error) {
		defer activity.End()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(activity.Context(), cancel)()
		resolved := s.settingsOf(session)
		request.Model = s.modelForLoop(session, resolved, request.Agent, request.Model)
		return s.project(session).Plan(ctx, s.loopHost(session, resolved), request)
	}, nil
}
