package service

import (
	"context"
	"maps"
	"reflect"

	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// Open starts, resumes or forks a session, which the client then follows.
func (s *Service) Open(ctx context.Context, params protocol.OpenParams) (result protocol.OpenResult, err error) {
	if params.Resume != "" && !params.Fork {
		result, err = s.resume(ctx, params)
		return result, s.Masked(err, params.Env)
	}
	if params.Resume == "" && params.Model == "" {
		resolved := s.resolve(config.Resolve(s.scope.Dir, params.Cwd), proc.MergeEnv(s.scope.Env, params.Env))
		params.Model = s.preferredModel(params.Agent, resolved)
	}
	session, err := s.sessions.Open(ctx, params)
	if err != nil {
		return result, s.Masked(err, params.Env)
	}
	return s.followNew(session, params)
}

// Import is [Service.Open] for a conversation that was begun in the agent's own CLI.
func (s *Service) Import(ctx context.Context, params protocol.ImportParams) (protocol.OpenResult, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	session, err := s.sessions.Import(ctx, params)
	if err != nil {
		return protocol.OpenResult{}, s.Masked(err, params.Env)
	}
	return s.followNew(session, params.OpenParams)
}

// followNew also gives the client what the session has said while it opened.
func (s *Service) followNew(session *sessions.Session, params protocol.OpenParams) (protocol.OpenResult, error) {
	info := session.Info()
	s.noteOpened(session, params)
	path, _, err := s.sessions.Journal(session.ID())
	if err == nil {
		err = s.hub.CatchUp(s.feed, session.ID(), path, 0)
	}
	return info, err
}

func (s *Service) resume(ctx context.Context, params protocol.OpenParams) (result protocol.OpenResult, err error) {
	defer s.locks.take(params.Resume)()
	isNew := s.hub.Follow(s.feed, params.Resume)
	session, err := s.sessions.Get(params.Resume)
	if own, _ := s.opened.Load(params.Resume); err == nil && own != session && params.Resume != s.DefaultSessionID() {
		err = s.share(ctx, session, params)
	} else {
		s.askBack(ctx, params.Resume)
		session, err = s.sessions.Open(ctx, params)
	}
	if err == nil {
		s.noteOpened(session, params)
		return session.Info(), nil
	}
	if isNew {
		s.hub.Unfollow(s.feed, params.Resume)
	}
	return result, err
}

// share gives a session that another client has opened what it can of params, and refuses the rest.
func (s *Service) share(ctx context.Context, session *sessions.Session, params protocol.OpenParams) error {
	fixed := params.Transport != "" || params.Events != nil || params.Args != nil || params.SystemPrompt != "" || params.MaxTurns != 0
	own := session.OpenedWith()
	if rules, _ := session.Sandbox(); !rules.On && (params.Sandbox || sandbox.Asked(s.scope.Env)) {
		return protocol.Errorf(protocol.ErrBusy, "session %s is already open, and not in the sandbox: close it first, or fork it", session.ID())
	}
	fixed = fixed || len(params.Env) > 0 && !maps.Equal(params.Env, own.Env) || len(params.MCPServers) > 0 && !reflect.DeepEqual(params.MCPServers, own.MCPServers)
	fixed = fixed || params.AddDirs != nil || params.ReplaceSystemPrompt || params.Ephemeral || len(params.Tools) > 0 && !reflect.DeepEqual(params.Tools, own.Tools)
	elsewhere := params.Cwd != "" && config.Resolve(s.scope.Dir, params.Cwd) != session.Dir()
	if fixed || elsewhere || params.Agent != "" && params.Agent != session.Info().Agent {
		return protocol.Errorf(protocol.ErrBusy, "session %s is already open, so only its model, effort and permissionMode can be set: close it first, or fork it", session.ID())
	}
	change := protocol.ConfigureParams{Model: protocol.NonZero(params.Model), Effort: protocol.NonZero(params.Effort), PermissionMode: protocol.NonZero(params.PermissionMode)}
	if change == (protocol.ConfigureParams{}) {
		return nil
	}
	_, err := session.Configure(ctx, change)
	return err
}

// Subscribe sends a session's stored events after a number, and then its live ones.
func (s *Service) Subscribe(_ context.Context, params protocol.SubscribeParams) (protocol.OKResult, error) {
	id := s.orDefault(params.SessionID)
	defer s.locks.take(id)() // a session that another client is opening looks like another daemon's
	path, elsewhere, err := s.sessions.Journal(id)
	if err != nil {
		return ok(err)
	}
	if elsewhere {
		return ok(protocol.Errorf(protocol.ErrBusy, "session %s is open in another daemon, which alone has its live events: read it with session/events", id))
	}
	last, err := journal.LastSeq(path)
	if err != nil {
		return ok(err)
	}
	if params.AfterSeq < 0 || params.AfterSeq > last {
		return ok(protocol.Errorf(protocol.ErrInvalidParams, "afterSeq: it must be from 0 to %d, the session's last event", last))
	}
	return ok(s.hub.CatchUp(s.feed, id, path, params.AfterSeq))
}

// Unsubscribe sends no more of a session's events. Its work goes on.
func (s *Service) Unsubscribe(_ context.Context, params protocol.SessionParams) (protocol.OKResult, error) {
	s.hub.Unfollow(s.feed, s.orDefault(params.SessionID))
	return ok(nil)
}

// CloseSession ends a session's agent. The session can be resumed.
func (s *Service) CloseSession(_ context.Context, params protocol.SessionParams) (protocol.OKResult, error) {
	if s.controls() {
		return ok(s.letGo(params.SessionID))
	}
	return s.end(params.SessionID, s.sessions.CloseSession)
}

// DeleteSession closes a session and removes its journal.
func (s *Service) DeleteSession(ctx context.Context, params protocol.SessionParams) (protocol.OKResult, error) {
	s.askBack(ctx, params.SessionID)
	return s.end(params.SessionID, s.sessions.Delete)
}

func (s *Service) end(sessionID string, how func(id string) error) (protocol.OKResult, error) {
	if id := s.orDefault(sessionID); id == s.DefaultSessionID() || s.isAClientsDefault(id) {
		return ok(protocol.Errorf(protocol.ErrInvalidParams, "sessionId: the default session ends with its daemon; name an opened one"))
	}
	defer s.locks.take(sessionID)()
	err := how(sessionID)
	if err == nil {
		s.forgetOpened(sessionID)
		s.hub.Unfollow(s.feed, sessionID)
	}
	return ok(err)
}

// askBack asks other hosts for a session that one of them may only be keeping for a window that has closed.
func (s *Service) askBack(ctx context.Context, id string) {
	if _, elsewhere, _ := s.sessions.Journal(id); elsewhere {
		remote.AskToClose(ctx, s.scope.Home, id)
	}
}

// letGo closes a session for another host, unless it is at work or somebody follows it.
func (s *Service) letGo(id string) error {
	release, free := s.locks.tryTake(id)
	if !free {
		return nil
	}
	defer release()
	if _, busy := s.Progress(id); busy || s.isFollowed(id) || s.isAClientsDefault(id) {
		return nil
	}
	return s.sessions.CloseSession(id)
}
