// Package service holds every method of the protocol, once, and the one wiring of
// agents, sessions, the loop and the ledger. Fronts only translate.
//
// Each method takes a context and its params. One that may take long checks and
// claims at once, so that requests take effect in order, and returns the rest as [Pending].
package service

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/host/feed"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/store/ledger"
	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// Pending is the long part of an admitted request. It must be called, once.
type Pending[R any] func() (R, error)

// Options say where a [Service] works and who listens to it.
type Options struct {
	Scope  scope.Scope    // its folder is the default session's
	Agents []agents.Agent // added to the built-in ones, or in place of those with the same names
	Feed   *feed.Feed     // gets the events of the sessions that the client follows; nil if there is no client

	Sessions string         // the folder that holds them, if not the home's
	Buffers  agents.Buffers // of the client's editor, if it shares them

	Record func(protocol.Attempt) error // takes the place of the ledger for the sessions, unless it is nil
}

// A Service is all that the daemon does for one client, with no wire.
type Service struct {
	*host
	scope    scope.Scope
	sessions *sessions.Manager
	feed     *feed.Feed
	guest    *Guest   // nil for the client with which the host ends
	opened   sync.Map // the sessions that this client has opened, by id
	chats    sync.Map // the cancel function of each running chat call, by its requestId

	offers map[string]*offer // by the session's id; guarded by mu
}

// New returns the service of a new host. It starts nothing and reads no file.
func New(options Options) *Service {
	h := &host{extra: options.Agents, ledger: ledger.New(options.Scope.Home), clients: map[*Service]bool{}, care: map[*sessions.Session]*care{}}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	s := &Service{host: h, scope: options.Scope, feed: options.Feed}
	own := s.sessionOptions()
	own.Folder, own.Buffers = options.Sessions, options.Buffers
	if options.Record != nil {
		own.Record = options.Record
	}
	s.begin(sessions.NewManager(own))
	return s
}

func (s *Service) sessionOptions() sessions.Options {
	return sessions.Options{
		Home: s.scope.Home, Dir: s.scope.Dir, Env: s.scope.Env, Listen: s.hub.Listen, Record: s.ledger.Add, Secrets: s.keys.secrets,
		FindAgent: s.findAgent, Prices: s.prices, HighestPrices: s.highestPrices, Trace: s.traces.Trace, Sandbox: s.sandboxRules,
		CanAnswer: s.canAnswer,
		Trusted:   func(dir string) bool { return settings.Trusted(s.scope.In(dir)) },
	}
}

// Scope returns where the client is.
func (s *Service) Scope() scope.Scope { return s.scope }

// resolve returns the settings of a request. A session chooses its folder and its variables, but never the home.
func (s *Service) resolve(dir string, env []string) *settings.Resolved {
	return settings.Resolve(scope.Scope{Home: s.scope.Home, Dir: dir, Env: env})
}

func (s *Service) settingsOf(session *sessions.Session) *settings.Resolved {
	return s.resolve(session.Dir(), session.Env())
}

// Ping says that the service is there.
func (s *Service) Ping(context.Context, struct{}) (protocol.PingResult, error) {
	return protocol.PingResult{OK: true, Version: version.Number, Cwd: s.scope.Dir, Time: time.Now().UTC().Truncate(time.Millisecond)}, nil
}

// DefaultSessionID returns the id of the session that requests go to when they name none.
func (s *Service) DefaultSessionID() string {
	session, _ := s.sessions.Get("") // the default session always exists
	return session.ID()
}

func (s *Service) orDefault(sessionID string) string { return cmp.Or(sessionID, s.DefaultSessionID()) }

// Drain is for a client that has gone: runs stop, and steps finish with nobody to ask. A guest's work goes on as it is.
func (s *Service) Drain() {
	if s.guest != nil {
		s.depart()
		return
	}
	s.sessions.Drain()
}

// Abort is the first part of [Service.Close], after which the requests under way are answered. A guest still gets their events.
func (s *Service) Abort() error {
	if s.guest != nil {
		s.depart()
		return nil
	}
	return s.Close()
}

// Close stops everything at once, and returns when no agent is left. A guest only leaves.
func (s *Service) Close() error {
	if s.guest != nil {
		return s.leave()
	}
	s.cancel()
	s.background.Wait()
	defer s.traces.Close()
	return errors.Join(s.sessions.Close(), s.ledger.Close())
}
