package service

import (
	"context"
	"errors"

	"github.com/harnessd/harness/internal/loop"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// change gives a change of the task list to the run that holds the project, in any host, or else takes the lock.
// Another host is sent method and params. session points into params, so that the run's own session can be named there.
func change[R any](ctx context.Context, s *Service, c loop.Change[R], method string, params any, session *protocol.SessionParams) (result R, err error) {
	own, run, err := s.runOf(session.SessionID)
	if err != nil {
		return result, err
	}
	if run != nil {
		return c.During(ctx, run)
	}
	result, err = c.AtRest(ctx, s.project(own), s.loopHost(own, s.settingsOf(own)))
	if refusal, refused := errors.AsType[*protocol.Error](err); !refused || protocol.OrZero(refusal.Data).Reason != records.ReasonLocked || s.controls() {
		return result, err
	}
	holder := s.describe(ctx, protocol.OrZero(s.project(own).Status(ctx, own.Env(), nil).OtherRun).RunID)
	if holder == nil || holder.Cwd != own.Dir() {
		return result, err
	}
	session.SessionID = holder.SessionID
	return control(ctx, s, target{runID: holder.RunID, method: method, params: params}, func(_ *sessions.Session, run *loop.Run) (R, error) {
		return c.During(ctx, run)
	})
}

// Unblock opens a blocked task again.
func (s *Service) Unblock(ctx context.Context, params protocol.UnblockParams) (protocol.OKResult, error) {
	return change(ctx, s, loop.Unblock(params), "tasks/unblock", &params, &params.SessionParams)
}

// Add appends a task to the list.
func (s *Service) Add(ctx context.Context, params protocol.AddParams) (protocol.AddResult, error) {
	return change(ctx, s, loop.Add(params), "tasks/add", &params, &params.SessionParams)
}

// Accept notes that the user keeps a finished task.
func (s *Service) Accept(ctx context.Context, params protocol.TaskParams) (protocol.OKResult, error) {
	return change(ctx, s, loop.Accept(params), "tasks/accept", &params, &params.SessionParams)
}

// Reject takes a finished task's work back, and opens it again.
func (s *Service) Reject(ctx context.Context, params protocol.RejectParams) (protocol.RejectResult, error) {
	return change(ctx, s, loop.Reject(params), "tasks/reject", &params, &params.SessionParams)
}

// TaskDiff returns a finished task's own change.
func (s *Service) TaskDiff(ctx context.Context, params protocol.TaskParams) (protocol.TaskDiff, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.TaskDiff, error) {
		return s.project(session).Diff(ctx, session.Env(), params)
	})
}

// TaskHistory returns what a task asks for, and every attempt at it.
func (s *Service) TaskHistory(ctx context.Context, params protocol.TaskParams) (protocol.TaskHistory, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.TaskHistory, error) {
		return s.project(session).History(ctx, session.Env(), params)
	})
}

// Publish opens pull requests for finished tasks.
func (s *Service) Publish(ctx context.Context, params protocol.PublishParams) (protocol.PublishResult, error) {
	return change(ctx, s, loop.Publish(params), "tasks/publish", &params, &params.SessionParams)
}
