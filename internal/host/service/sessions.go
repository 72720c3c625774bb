package service

import (
	"context"
	"slices"
	"time"

	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// steerTimeout bounds how long a steer can hold up its session's later requests, such as a stop.
const steerTimeout = 3 * time.Second

// inSession calls do with the open session that id names.
func inSession[R any](s *Service, id string, do func(*sessions.Session) (R, error)) (R, error) {
	session, err := s.sessions.Get(id)
	if err != nil {
		var none R
		return none, err
	}
	return do(session)
}

func ok(err error) (protocol.OKResult, error) { return protocol.OKResult{OK: err == nil}, err }

// Configure changes a session's model, effort or permission mode.
func (s *Service) Configure(ctx context.Context, params protocol.ConfigureParams) (protocol.ConfigureResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.ConfigureResult, error) {
		return session.Configure(ctx, params)
	})
}

// List describes the stored sessions.
func (s *Service) List(_ context.Context, params protocol.SessionListParams) (protocol.SessionListResult, error) {
	infos, err := s.sessions.Search(params.Cwd, params.Query)
	return protocol.SessionListResult{Sessions: infos}, err
}

// Events replays a session's events.
func (s *Service) Events(_ context.Context, params protocol.EventsParams) (protocol.EventsResult, error) {
	return s.sessions.Events(params)
}

// Steer speaks to a session's agent during its turn.
func (s *Service) Steer(ctx context.Context, params protocol.SteerParams) (protocol.SteerResult, error) {
	ctx, cancel := context.WithTimeout(ctx, steerTimeout)
	defer cancel()
	session, release, err := s.takeUp(params.SessionID) // if no turn is under way, it begins one
	defer release()
	if err != nil {
		return protocol.SteerResult{}, err
	}
	queued, err := session.Steer(ctx, params)
	return protocol.SteerResult{OK: true, Queued: queued}, err
}

// Progress returns the number of an open session's last event, and whether it is doing something.
func (s *Service) Progress(sessionID string) (lastSeq int64, busy bool) {
	session, err := s.sessions.Get(sessionID)
	if err != nil {
		return 0, false
	}
	busy = session.Activity() != nil
	return session.Info().LastSeq, busy
}

// Diff returns what a turn changed, or all of them.
func (s *Service) Diff(ctx context.Context, params protocol.ChangesParams) (protocol.ChangesResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.ChangesResult, error) {
		if params.All && params.Iteration != 0 {
			return protocol.ChangesResult{}, protocol.Errorf(protocol.ErrInvalidParams, "all: it can't go with iteration, which names one turn")
		}
		if params.All {
			return session.DiffAll(ctx)
		}
		return session.Diff(ctx, params.Iteration)
	})
}

func errOneTurn() error {
	return protocol.Errorf(protocol.ErrInvalidParams, "all: undo and redo take one turn at a time; session/rewind takes back several")
}

// Undo takes back what a turn changed.
func (s *Service) Undo(ctx context.Context, params protocol.ChangesParams) (protocol.ChangesResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.ChangesResult, error) {
		if params.All {
			return protocol.ChangesResult{}, errOneTurn()
		}
		return session.UndoPaths(ctx, params.Iteration, params.Paths)
	})
}

// Redo puts back what was undone.
func (s *Service) Redo(ctx context.Context, params protocol.ChangesParams) (protocol.ChangesResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.ChangesResult, error) {
		if params.All {
			return protocol.ChangesResult{}, errOneTurn()
		}
		return session.RedoPaths(ctx, params.Iteration, params.Paths)
	})
}

// Rewind takes a session's conversation and files back to before a turn.
func (s *Service) Rewind(ctx context.Context, params protocol.RewindParams) (protocol.RewindResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.RewindResult, error) {
		return session.Rewind(ctx, params)
	})
}

// Rename gives a session another title.
func (s *Service) Rename(ctx context.Context, params protocol.RenameParams) (protocol.OKResult, error) {
	s.askBack(ctx, params.SessionID)
	defer s.locks.take(s.orDefault(params.SessionID))()
	return ok(s.sessions.Rename(params.SessionID, params.Title))
}

// Commands lists the commands and skills of a session's agent.
func (s *Service) Commands(ctx context.Context, params protocol.SessionParams) (protocol.CommandsResult, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.CommandsResult, error) {
		commands, err := session.Commands(ctx)
		return protocol.CommandsResult{Commands: commands}, err
	})
}

// Pending lists the approvals and questions that wait in this host's sessions.
func (s *Service) Pending(context.Context, struct{}) (protocol.PendingListResult, error) {
	requests := []protocol.PendingRequest{}
	for _, session := range s.sessions.Opened() {
		requests = append(requests, session.Requests()...)
	}
	slices.SortFunc(requests, func(a, b protocol.PendingRequest) int { return a.Since.Compare(b.Since) })
	return protocol.PendingListResult{Requests: requests}, nil
}

// RespondToPermission allows or denies a tool call.
func (s *Service) RespondToPermission(_ context.Context, params protocol.PermissionParams) (protocol.OKResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.OKResult, error) {
		return ok(session.RespondToPermission(params))
	})
}

// RespondToQuestion answers an agent's questions.
func (s *Service) RespondToQuestion(_ context.Context, params protocol.QuestionParams) (protocol.OKResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.OKResult, error) {
		return ok(session.RespondToQuestion(params))
	})
}

// Write types into a PTY session.
func (s *Service) Write(_ context.Context, params protocol.TerminalWriteParams) (protocol.OKResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.OKResult, error) {
		terminal, err := session.Terminal()
		if err != nil {
			return ok(err)
		}
		return ok(terminal.Write(params.Data))
	})
}

// Resize changes the size of a PTY session's terminal.
func (s *Service) Resize(_ context.Context, params protocol.TerminalResizeParams) (protocol.OKResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.OKResult, error) {
		return ok(session.Resize(params.Cols, params.Rows))
	})
}

// Screen returns what a PTY session shows.
func (s *Service) Screen(_ context.Context, params protocol.SessionParams) (protocol.ScreenUpdated, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.ScreenUpdated, error) {
		terminal, err := session.Terminal()
		if err != nil {
			return protocol.ScreenUpdated{}, err
		}
		return terminal.Screen(), nil
	})
}
