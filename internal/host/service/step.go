package service

import (
	"context"

	"github.com/harnessd/harness/protocol"
)

// maxTimeoutSeconds is a year, which keeps a timeout well inside a time.Duration.
const maxTimeoutSeconds = 365 * 24 * 60 * 60

// Step takes a turn of conversation if params has a prompt, else an iteration on a task.
func (s *Service) Step(ctx context.Context, params protocol.StepParams) (Pending[protocol.StepResult], error) {
	session, release, err := s.takeUp(params.SessionID)
	defer release()
	if err != nil {
		return nil, err
	}
	if err := checkWork(params.WorkParams); err != nil {
		return nil, err
	}
	if params.Prompt == nil && params.OutputSchema != nil && string(params.OutputSchema) != "null" {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "outputSchema: it is for the answer to a prompt, and a task has none")
	}
	if params.Prompt == nil {
		return s.stepTask(ctx, session, params)
	}
	if params.TaskID != "" || len(params.Race) > 0 {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "prompt: it can't go with taskId or race, which are for tasks")
	}
	return turnOf(session.Prompt(params))
}

// Compact takes a turn in which a session's agent shortens its context.
func (s *Service) Compact(_ context.Context, params protocol.CompactParams) (Pending[protocol.StepResult], error) {
	session, release, err := s.takeUp(params.SessionID)
	defer release()
	if err != nil {
		return nil, err
	}
	return turnOf(session.Compact(params))
}

// ApprovePlan takes a session out of the mode plan, and has its agent carry out what it has planned.
func (s *Service) ApprovePlan(ctx context.Context, params protocol.ApprovePlanParams) (Pending[protocol.StepResult], error) {
	session, release, err := s.takeUp(params.SessionID)
	defer release()
	if err != nil {
		return nil, err
	}
	return turnOf(session.ApprovePlan(ctx, params))
}

func turnOf(take func() protocol.StepResult, err error) (Pending[protocol.StepResult], error) {
	if err != nil {
		return nil, err
	}
	return func() (protocol.StepResult, error) { return take(), nil }, nil
}

func checkWork(params protocol.WorkParams) error {
	if params.TimeoutSeconds < 0 || params.TimeoutSeconds > maxTimeoutSeconds {
		return protocol.Errorf(protocol.ErrInvalidParams, "timeoutSeconds: it must be from 0 to %d", maxTimeoutSeconds)
	}
	return nil
}
