package service

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/loop"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// loops is the state of the task loops. Its zero value is ready.
type loops struct {
	mu       sync.Mutex
	projects map[string]*loop.Project
	runs     map[*sessions.Session]*loop.Run // lone steps too
}

func (s *Service) project(session *sessions.Session) *loop.Project { return s.projectIn(session.Dir()) }

func (s *Service) projectIn(dir string) *loop.Project {
	s.loops.mu.Lock()
	defer s.loops.mu.Unlock()
	if s.loops.projects == nil {
		s.loops.projects = map[string]*loop.Project{}
	}
	if s.loops.projects[dir] == nil {
		s.loops.projects[dir] = loop.NewProject(dir, s.scope.Home)
	}
	return s.loops.projects[dir]
}

// track notes a session's run, and returns the function that ends its activity.
func (l *loops) track(session *sessions.Session, activity *sessions.Activity, run *loop.Run) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.runs == nil {
		l.runs = map[*sessions.Session]*loop.Run{}
	}
	l.runs[session] = run
	return func() {
		l.mu.Lock()
		delete(l.runs, session)
		l.mu.Unlock()
		activity.End()
	}
}

// runOf returns a session, and its run or task step if it has one.
func (s *Service) runOf(sessionID string) (*sessions.Session, *loop.Run, error) {
	session, err := s.sessions.Get(sessionID)
	if err != nil || session.Activity() == nil {
		return session, nil, err
	}
	s.loops.mu.Lock()
	defer s.loops.mu.Unlock()
	return session, s.loops.runs[session], nil
}

// loopHost gives the loop a session's agents. Asking for a task step or a run is consent to the project's runners.
func (s *Service) loopHost(session *sessions.Session, resolved *settings.Resolved) loop.Host {
	// The loop takes the session's secrets before it asks for an agent. Bad settings are refused then.
	if user, err := resolved.User(); err == nil {
		s.keys.learn(user, nil)
	}
	return loop.Host{
		Session: session, Quotas: s.sessions.Quotas, Record: s.ledger.Add,
		// The loop reads its settings again for each iteration, so the runners that it names may be new.
		Agent: func(name string) (agents.Agent, error) {
			return s.agent(cmp.Or(name, session.Info().Agent), s.settingsOf(session), consentToAll)
		},
		Settle: func(id string) {
			if release, free := s.locks.tryTake(id); free {
				defer release()
				_ = s.sessions.Settle(id) // one that is open has been settled, and one that is deleted has no bill left
			}
		},
		Unusable: func(ctx context.Context, agent agents.Agent, model string) error {
			if opened := session.OpenedWith(); len(opened.Args) > 0 || opened.Resume != "" { // its arguments may name another provider
				return nil
			}
			return unusable(ctx, agent, resolved.Scope, model)
		},
		Priced: func(model string) bool {
			return pricesOf(resolved)("", model, protocol.Usage{InputTokens: new(int64(1))}.Totalled()) != nil
		},
	}
}

func (s *Service) modelForLoop(session *sessions.Session, resolved *settings.Resolved, agent, model string) string {
	if model != "" || session.Info().Agent != "" {
		return model
	}
	return s.preferredModel(agent, resolved)
}

func (s *Service) stepTask(_ context.Context, session *sessions.Session, params protocol.StepParams) (Pending[protocol.StepResult], error) {
	activity, err := session.BeginStep(params.Events)
	if err != nil {
		return nil, err
	}
	resolved := s.settingsOf(session)
	params.Model = s.modelForLoop(session, resolved, params.Agent, params.Model)
	run, err := s.project(session).BeginStep(activity.Context(), s.loopHost(session, resolved), params)
	if err != nil {
		activity.End()
		return nil, err
	}
	end := s.loops.track(session, activity, run)
	s.announce(session, run)
	return func() (protocol.StepResult, error) {
		defer end()
		return run.Step(s.traced(activity.Context(), session, run, params.Traceparent)), nil
	}, nil
}

// Run starts a run, which goes on by itself until it sends run_stopped. If replied is
// not nil, run_started waits until it is closed, so that a front can send its reply first.
func (s *Service) Run(_ context.Context, params protocol.RunParams, replied <-chan struct{}) (protocol.RunResult, error) {
	session, release, err := s.takeUp(params.SessionID)
	defer release()
	if err == nil {
		err = checkWork(params.WorkParams)
	}
	if err != nil {
		return protocol.RunResult{}, err
	}
	activity, err := session.BeginRun(params.Events)
	if err != nil {
		return protocol.RunResult{}, err
	}
	resolved := s.settingsOf(session)
	if !params.Resume {
		params.Model = s.modelForLoop(session, resolved, params.Agent, params.Model)
	}
	ctx := activity.Context()
	run, err := s.project(session).BeginRun(ctx, s.loopHost(session, resolved), params)
	if err != nil {
		activity.End()
		return protocol.RunResult{}, err
	}
	end := s.loops.track(session, activity, run)
	s.announce(session, run)
	var unreachable error
	if s.onRun != nil {
		unreachable = s.onRun()
	}
	go func() {
		defer end()
		if replied != nil {
			select {
			case <-replied:
			case <-ctx.Done(): // a stop in the same batch holds the reply back until the run has ended
			}
		}
		if unreachable != nil && !errors.Is(unreachable, errors.ErrUnsupported) {
			run.Warn("this run can't be controlled from another terminal: %v", unreachable)
		}
		if user, err := resolved.User(); err == nil {
			for _, warning := range user.Warnings { // a misspelt table may be the one that was to turn the sandbox on
				run.WarnInReport("%v", warning)
			}
		}
		run.Work(s.traced(ctx, session, run, params.Traceparent))
	}()
	return protocol.RunResult{RunID: run.ID()}, nil
}

func (s *Service) traced(ctx context.Context, session *sessions.Session, run *loop.Run, traceparent string) context.Context {
	ctx, err := s.traces.Trace(ctx, session.Env(), traceparent)
	if err != nil {
		run.Warn("%v", err)
	}
	return ctx
}

// Interrupt ends what a session is doing as its client's going away does, so that a run can be resumed.
func (s *Service) Interrupt(sessionID string) {
	if session, err := s.sessions.Get(sessionID); err == nil {
		session.Stop()
	}
}

// Status describes a session's project and what the session is doing.
func (s *Service) Status(ctx context.Context, params protocol.SessionParams) (protocol.StatusResult, error) {
	session, run, err := s.runOf(params.SessionID)
	if err != nil {
		return protocol.StatusResult{}, err
	}
	status := s.project(session).Status(ctx, session.Env(), run)
	status.Version, status.Cwd, status.SessionID = version.Number, session.Dir(), session.ID()
	status.Agents, status.Quotas = s.agentNames(s.settingsOf(session)), append([]protocol.Quota{}, s.sessions.Quotas()...)
	status.Running = run != nil || session.Activity() != nil
	if run != nil && !run.IsStep() {
		status.ActiveRunID, status.Paused = new(run.ID()), run.Paused()
	}
	if run != nil {
		status.Run = new(run.Info())
	} else if status.OtherRun != nil {
		status.Run = s.describe(ctx, status.OtherRun.RunID)
	}
	return status, nil
}

// Tasks describes every task of a session's project.
func (s *Service) Tasks(ctx context.Context, params protocol.SessionParams) (protocol.TasksResult, error) {
	session, err := s.sessions.Get(params.SessionID)
	if err != nil {
		return protocol.TasksResult{}, err
	}
	infos, err := s.project(session).Tasks(ctx, session.Env())
	return protocol.TasksResult{Tasks: infos}, err
}

// Report tells what a run did.
func (s *Service) Report(ctx context.Context, params protocol.ReportParams) (protocol.ReportResult, error) {
	session, err := s.sessions.Get(params.SessionID)
	if err != nil {
		return protocol.ReportResult{}, err
	}
	return s.project(session).Report(ctx, session.Env(), params.RunID)
}
