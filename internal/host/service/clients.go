package service

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/host/feed"
	"github.com/harnessd/harness/internal/host/traces"
	"github.com/harnessd/harness/internal/loop"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/store/ledger"
	"github.com/harnessd/harness/sessions"
)

// A host is what the services of all a process's clients have in common.
type host struct {
	extra  []agents.Agent
	ledger *ledger.Ledger
	loops  loops
	keys   keyring
	hub    feed.Hub
	traces traces.Senders
	locks  sessionLocks
	onRun  func() error

	rostering sync.Once
	roster    []agents.Agent

	ctx        context.Context // ends with the host
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu      sync.Mutex
	clients map[*Service]bool // those that are there to be asked
	care    map[*sessions.Session]*care
}

// A care is what [Service.Tend] needs to know of a session while no client follows it.
type care struct {
	onEvent    string    // loop.on_event as it was when its work began, since the agent can change the file
	unfollowed time.Time // since when; zero while it is followed
	idle       time.Time // the same, and doing nothing
	told       []string  // the requests of which the user has been told
}

// A Guest is a client that joins a host.
type Guest struct {
	Scope      scope.Scope
	Feed       *feed.Feed
	Controls   bool // it comes from another host's client, so its requests are for this host's runs alone
	Unattended bool // nobody answers what its sessions ask
}

// Join returns the service for a further client. It shares the sessions and the runs of s, and closing it ends none of them.
func (s *Service) Join(guest Guest) *Service {
	joined := &Service{host: s.host, scope: guest.Scope, feed: guest.Feed, guest: &guest}
	joined.begin(s.sessions.Join(joined.sessionOptions()))
	if guest.Unattended {
		joined.sessions.Drain()
	}
	return joined
}

func (s *Service) begin(manager *sessions.Manager) {
	s.sessions = manager
	s.hub.Follow(s.feed, s.DefaultSessionID())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feed != nil {
		s.clients[s] = true
	}
}

// depart says that the client will send nothing more.
func (s *Service) depart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, s)
}

func (s *Service) leave() error {
	s.depart()
	s.hub.Drop(s.feed)
	id := s.DefaultSessionID()
	defer s.locks.take(id)()
	if _, busy := s.Progress(id); busy {
		return nil
	}
	return s.sessions.CloseSession(id)
}

// OnRun has a function called as each run begins. Its error is a warning of that run's.
func (s *Service) OnRun(call func() error) { s.onRun = call }

// Load counts the host's clients that have come to work, and its sessions that are doing something.
func (s *Service) Load() (clients, busy int) {
	for _, client := range s.present() {
		if !client.controls() {
			clients++
		}
	}
	for _, session := range s.sessions.Opened() {
		if session.Activity() != nil {
			busy++
		}
	}
	return clients, busy
}

func (s *Service) controls() bool { return s.guest != nil && s.guest.Controls }

func (h *host) present() []*Service {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.clients))
}

func (h *host) isFollowed(sessionID string) bool {
	return slices.ContainsFunc(h.present(), func(client *Service) bool { return h.hub.Follows(client.feed, sessionID) })
}

// takeUp readies a session for work that this client begins. Until it is released, no other client can come between.
func (s *Service) takeUp(sessionID string) (session *sessions.Session, release func(), err error) {
	sessionID = s.orDefault(sessionID)
	release = s.locks.take(sessionID)
	if session, err = s.sessions.Get(sessionID); err != nil {
		return nil, release, err
	}
	s.hub.Follow(s.feed, sessionID)
	if session.Activity() == nil && s.guest != nil {
		s.noteOnEvent(session)
	}
	session.UseEnv(s.scope.Env)
	return session, release, nil
}

func (s *Service) noteOnEvent(session *sessions.Session) {
	line, resolved := "", s.settingsOf(session)
	if project, err := resolved.Loop(); err == nil && project.Loop.OnEvent != "" && settings.Trusted(resolved.Scope) {
		line = project.Loop.OnEvent
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if line == "" {
		delete(s.care, session)
	} else {
		s.care[session] = &care{onEvent: line}
	}
}

// Tend looks after the sessions that no client follows. It closes those that have
// done nothing for a time, and tells the user of the requests that wait in the others.
func (s *Service) Tend(idle time.Duration) {
	open := s.sessions.Opened()
	s.mu.Lock()
	maps.DeleteFunc(s.care, func(session *sessions.Session, _ *care) bool { return !slices.Contains(open, session) })
	s.mu.Unlock()
	for _, session := range open {
		if session.ID() == s.DefaultSessionID() {
			continue
		}
		if release, free := s.locks.tryTake(session.ID()); free {
			s.tend(session, idle)
			release()
		}
	}
}

// tend needs the session's lock, which also guards its care.
func (s *Service) tend(session *sessions.Session, idle time.Duration) {
	const reload = 3 * time.Second // an editor's window is back by then
	s.mu.Lock()
	if s.care[session] == nil {
		s.care[session] = &care{}
	}
	c := s.care[session]
	s.mu.Unlock()

	unfollowed := !s.isFollowed(session.ID()) && !s.isAClientsDefault(session.ID())
	c.unfollowed, c.idle = since(c.unfollowed, unfollowed), since(c.idle, unfollowed && session.Activity() == nil)
	if !c.idle.IsZero() && time.Since(c.idle) >= idle {
		_ = s.sessions.CloseSession(session.ID()) // there is nobody to tell, and it can be resumed all the same
	}
	if !unfollowed || time.Since(c.unfollowed) < reload {
		return
	}
	waiting := session.Waiting()
	if slices.ContainsFunc(waiting, func(id string) bool { return !slices.Contains(c.told, id) }) && len(session.Requests()) > 0 { // a tool's call needs no person
		s.tellOfApproval(session, c.onEvent)
	}
	c.told = waiting
}

// since returns when a condition began to hold, given what it returned the last time. It is zero if the condition does not hold.
func since(began time.Time, holds bool) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return time.Now()
	}
	return began
}

func (s *Service) tellOfApproval(session *sessions.Session, line string) {
	news := loop.News{Kind: loop.NewsApproval, Message: "an agent waits for your answer: run `harness approvals`, or open the folder in your editor"}
	if _, run, _ := s.runOf(session.ID()); run != nil {
		line, news.RunID, news.Confined = run.OnEvent(), run.ID(), run.Confined()
	}
	s.background.Go(func() { s.project(session).Announce(s.ctx, session, line, news) })
}

func (h *host) isAClientsDefault(sessionID string) bool {
	return slices.ContainsFunc(h.present(), func(client *Service) bool { return client.DefaultSessionID() == sessionID })
}
