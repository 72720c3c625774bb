// Package sessions runs agents and writes their events to journals, which every front reads.
//
// A [Session] does one thing at a time: its [Activity]. That is a turn of its own
// conversation ([Session.Prompt]) or any number of turns in fresh contexts
// ([Session.Work]), as the task loop makes them. Refusals are *protocol.Error.
//
// Most programs want package harness, which adds the user's settings, every agent and the
// ledger. This one is for a program that brings its own, and so links no model SDK or database.
package sessions

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// maxOpen is how many sessions one manager keeps open.
const maxOpen = 256

// Options tie a [Manager] to the program around it. Of the functions, only Agent or FindAgent is required.
type Options struct {
	Home string   // sessions are stored under it
	Dir  string   // the default session's folder
	Env  []string // what each session's own variables are added to
	// Folder, if it is set, holds the sessions in place of Home. Their snapshots are still under Home.
	Folder string

	// Agent finds the agent that the client names for a conversation in dir. An empty name asks for the default.
	Agent func(name, dir string) (agents.Agent, error)
	// SubAgent is Agent for a name that an agent chose, which is not the user's consent to run it.
	SubAgent func(name, dir string) (agents.Agent, error)
	// FindAgent takes the place of both, for a program whose agents depend on the session's environment.
	FindAgent func(name, dir string, env []string, subAgent bool) (agents.Agent, error)
	// Listen is given each session's events in order. It must not block.
	Listen func(Batch)
	// Prices returns the prices that hold in dir. It is called at most once a turn.
	Prices func(dir string) Pricer
	// HighestPrices is Prices for the work that has no price, at the most that its provider charges. Only budgets count it.
	HighestPrices func(dir string) Pricer
	// Secrets returns the values to mask besides those of env that are secret by their names.
	Secrets func(env []string) []string
	// Sandbox returns the rules of the sandbox that hold in dir.
	Sandbox func(dir string, env []string) (SandboxRules, error)
	// Trusted reports whether an agent may obey what is set up in dir, such as hooks. Without it every folder is trusted.
	Trusted func(dir string) bool
	// CanAnswer reports whether any client may yet answer a call of a session's tool. Without it one always may.
	CanAnswer func(session *Session, callID string) bool
	// Record enters an attempt in the ledger.
	Record func(protocol.Attempt) error
	// Buffers are those of the client's editor, if it shares them.
	Buffers agents.Buffers
	// Trace returns the context in which a turn is traced. Its error becomes a notice.
	Trace func(ctx context.Context, env []string, traceparent string) (context.Context, error)
}

// A Pricer estimates a cost, or returns nil if the model's price is unknown.
type Pricer func(provider, model string, usage *protocol.Usage) *protocol.Cost

func noPrices(string) Pricer {
	return func(string, string, *protocol.Usage) *protocol.Cost { return nil }
}

func (o Options) withDefaults() Options {
	if o.SubAgent == nil {
		o.SubAgent = func(string, string) (agents.Agent, error) { return nil, invalid("this program has no sub-agents") }
	}
	if o.FindAgent == nil {
		o.FindAgent = func(name, dir string, _ []string, subAgent bool) (agents.Agent, error) {
			if subAgent {
				return o.SubAgent(name, dir)
			}
			return o.Agent(name, dir)
		}
	}
	if o.Listen == nil {
		o.Listen = func(Batch) {}
	}
	if o.Prices == nil {
		o.Prices = noPrices
	}
	if o.HighestPrices == nil {
		o.HighestPrices = noPrices
	}
	if o.Secrets == nil {
		o.Secrets = func([]string) []string { return nil }
	}
	if o.Trace == nil {
		o.Trace = func(ctx context.Context, _ []string, _ string) (context.Context, error) { return ctx, nil }
	}
	if o.Record == nil {
		o.Record = func(protocol.Attempt) error { return nil }
	}
	return o
}

// A Manager owns the open sessions, and reads the stored ones.
type Manager struct {
	*shared
	options        Options
	defaultSession *Session
	joined         bool
	unattended     atomic.Bool // the client has gone, so nobody can be asked
}

// shared is what the managers of several clients have in common.
type shared struct {
	pruning    sync.Once
	background sync.WaitGroup

	mu       sync.Mutex
	open     map[string]*Session
	defaults map[string]*Session
	closed   bool
	quotas   map[[2]string]protocol.Quota // by agent and window
}

// NewManager returns a manager that has only its default session. It touches no file.
func NewManager(options Options) *Manager {
	return newManager(options, &shared{open: map[string]*Session{}, defaults: map[string]*Session{}, quotas: map[[2]string]protocol.Quota{}})
}

// Join returns a manager for another client, with its own options and default session but the same Home.
// Each of the two finds the sessions that the other has open, and closing either closes both.
func (m *Manager) Join(options Options) *Manager {
	options.Home, options.Folder = m.options.Home, m.options.Folder
	joined := newManager(options, m.shared)
	joined.joined = true
	return joined
}

func newManager(options Options, all *shared) *Manager {
	m := &Manager{shared: all, options: options.withDefaults()}
	m.defaultSession = m.newSession(m.newStore(settings{
		Cwd: options.Dir, PermissionMode: protocol.ModeUnattended, Events: []protocol.Tier{protocol.TierNeutral},
	}), protocol.OpenParams{})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.defaults[m.defaultSession.ID()], m.defaultSession.closed = m.defaultSession, m.closed
	return m
}

func (m *Manager) root() string     { return cmp.Or(m.options.Folder, m.homeRoot()) }
func (m *Manager) homeRoot() string { return filepath.Join(m.options.Home, "sessions") }

func (m *Manager) newStore(initial settings) *store {
	id := newID("s")
	return &store{id: id, dir: filepath.Join(m.root(), id), settings: initial}
}

func newID(kind string) string { return kind + "-" + strings.ToLower(rand.Text()[:16]) }

// Get returns an open session. The empty id names the default session.
func (m *Manager) Get(id string) (*Session, error) {
	if id == "" || id == m.defaultSession.ID() {
		return m.defaultSession, nil
	}
	m.mu.Lock()
	s := cmp.Or(m.open[id], m.defaults[id])
	m.mu.Unlock()
	if s != nil {
		return s, nil
	}
	if _, err := m.load(id); err != nil {
		return nil, err
	}
	return nil, protocol.Errorf(protocol.ErrNoSession, "session %s is not open: give it to session/open as resume", id)
}

func (m *Manager) add(s *Session) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return protocol.Errorf(protocol.ErrBusy, "the daemon is shutting down")
	}
	if len(m.open) >= maxOpen {
		err := protocol.Errorf(protocol.ErrBusy, "%d sessions are open, which is the limit: close one first", maxOpen)
		err.Data = &protocol.ErrorData{Reason: "session_limit"}
		return err
	}
	m.open[s.ID()] = s
	return nil
}

// Opened returns the sessions that are open, the default ones too.
func (m *Manager) Opened() []*Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.AppendSeq(slices.Collect(maps.Values(m.open)), maps.Values(m.defaults))
}

// CloseSession stops a session and ends its agent. It can be resumed. Closing a closed one does nothing.
func (m *Manager) CloseSession(id string) error {
	s, err := m.Get(id)
	if err != nil {
		_, err = m.load(id)
		return err
	}
	if s.isDefault() && !s.manager.joined {
		return protocol.Errorf(protocol.ErrInvalidParams, "sessionId: the default session ends with its daemon; name an opened one")
	}
	return s.close()
}

// Drain is for a client that has gone. In the sessions that m opened it stops runs, denies whatever
// agents ask from now on, and waits for the steps that are under way.
func (m *Manager) Drain() {
	m.unattended.Store(true)
	all := slices.DeleteFunc(m.Opened(), func(s *Session) bool { return s.manager != m })
	for _, s := range all {
		s.abandon()
	}
	for _, s := range all {
		for activity := s.Activity(); activity != nil; activity = s.Activity() {
			<-activity.ended
		}
	}
}

// Close stops every session at once, and returns when their agents are gone.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	all := m.Opened()
	errs := make([]error, len(all))
	var closing sync.WaitGroup
	for i, s := range all {
		closing.Go(func() { errs[i] = s.close() })
	}
	closing.Wait()
	m.background.Wait()
	return errors.Join(errs...)
}

// Quotas returns what the agents last said of their usage limits.
func (m *Manager) Quotas() []protocol.Quota {
	m.mu.Lock()
	defer m.mu.Unlock()
	quotas := slices.AppendSeq([]protocol.Quota{}, maps.Values(m.quotas))
	slices.SortFunc(quotas, func(a, b protocol.Quota) int {
		return cmp.Or(strings.Compare(a.Agent, b.Agent), strings.Compare(a.Window, b.Window))
	})
	return quotas
}

func (m *Manager) reportQuota(quota protocol.Quota) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.quotas[[2]string{quota.Agent, quota.Window}] = quota
}
