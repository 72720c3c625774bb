package sessions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// builtinAgent is the name of our own agent.
const builtinAgent = "harness"

// idleAfter is how long a warm agent is kept without a turn. The next turn resumes it.
const idleAfter = 10 * time.Minute

// A Session is a folder, an agent with its conversation, and a journal of numbered events.
type Session struct {
	manager *Manager
	store   *store
	stream  *stream
	params  protocol.OpenParams // for what is not stored: variables, MCP servers, tools and the terminal's size
	env     atomic.Pointer[[]string]
	nextEnv atomic.Pointer[[]string] // of the client that spoke last, for a message of its own that must wait
	writes  writes
	folders []*folder // the one that holds its own is first

	tools     []clientTool
	toolToken string

	warned sync.Map // the warnings about the sandbox that the user has had
	tidied tidied

	news string // what the agent should know before the next prompt; it belongs to the activity

	choosing sync.Mutex // held while a change of agent, model, effort or mode is stored; taken before mu

	mu            sync.Mutex
	agent         agents.Agent // nil in the default session
	link          *link        // the session's own conversation, while one is open
	idle          *time.Timer  // puts link away
	activity      *Activity
	steerable     *link // the conversation that a steer goes to, during its turn
	queued        []userInput
	requests      map[string]*request               // approvals, questions and calls of tools that wait for a client
	alwaysAllowed map[grant]protocol.PermissionMode // with the mode in which each was given
	working       map[*turn]protocol.PermissionMode // the turns under way
	iteration     int                               // the highest so far
	commands      []protocol.Command                // nil until the agent has named them
	closed        bool
}

func (m *Manager) newSession(st *store, params protocol.OpenParams) *Session {
	env := proc.MergeEnv(m.options.Env, params.Env)
	s := &Session{
		manager: m, store: st, params: params,
		requests: map[string]*request{}, alwaysAllowed: map[grant]protocol.PermissionMode{}, working: map[*turn]protocol.PermissionMode{},
	}
	for _, root := range st.settings.roots() {
		s.folders = append(s.folders, &folder{root: root, store: snapshot.Open(m.options.Home, root, env)})
	}
	s.env.Store(&env)
	secrets := slices.Concat(m.options.Env, env)
	for _, server := range params.MCPServers {
		secrets = slices.Concat(secrets, proc.MergeEnv(nil, server.Env), proc.MergeEnv(nil, server.Headers))
	}
	s.stream = &stream{store: st, listener: m.options.Listen, broken: s.journalBroke}
	s.stream.hidden.Store(new(redact.FromEnv(secrets)))
	s.stream.setTiers(st.settings.Events)
	return s
}

// ID returns the session's id.
func (s *Session) ID() string { return s.store.id }

// Dir returns the session's folder.
func (s *Session) Dir() string { return s.store.get().Cwd }

// Env returns the environment of what the session starts.
func (s *Session) Env() []string { return slices.Clone(*s.env.Load()) }

// UseEnv puts another environment under the session's own variables, for the work that is begun or queued next.
// A warm agent is started again with it. The work under way, and a terminal, keep what they have.
func (s *Session) UseEnv(base []string) {
	env := proc.MergeEnv(base, s.params.Env)
	if !slices.Equal(env, *s.env.Load()) {
		s.stream.hide(redact.FromEnv(slices.Concat(base, env)))
	}
	s.nextEnv.Store(&env)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.activity == nil {
		s.adoptEnv(&env)
	}
}

// adoptEnv needs s.mu.
func (s *Session) adoptEnv(env *[]string) {
	if env != nil && (s.link == nil || s.link.terminal() == nil) {
		s.env.Store(env)
	}
}

// OpenedWith returns the params that opened the session.
func (s *Session) OpenedWith() protocol.OpenParams { return s.params }

// Secrets returns the values that are masked in the session's events, and belong in no record.
func (s *Session) Secrets() []string {
	return slices.Clone(s.stream.secrets().With(s.manager.options.Secrets(s.Env())...))
}

// Info returns what session/open answers. The default session has no agent.
func (s *Session) Info() protocol.OpenResult {
	st := s.store.get()
	return protocol.OpenResult{SessionID: s.ID(), PermissionMode: st.PermissionMode, Agent: st.Agent, LastSeq: s.stream.seq.Load()}
}

// LastIteration returns the highest number that a turn or an iteration of the session has had, or 0.
func (s *Session) LastIteration() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.iteration
}

// Emit numbers, journals and sends an event.
func (s *Session) Emit(event protocol.Event) { s.EmitAs("", event) }

// EmitAs is [Session.Emit] for an event of one of several workers.
func (s *Session) EmitAs(worker string, event protocol.Event) {
	if span, ok := event.(snapshot.Span); ok {
		s.remember(turnRecord{
			folderRecord: folderRecord{Root: span.Root, Before: span.Before, After: span.After, Doubts: span.Doubts},
			Iteration:    span.Iteration, Task: s.stream.secrets().String(span.Task), Commits: span.Commits,
		})
		return
	}
	if turn, ok := event.(*snapshot.Turn); ok {
		s.writes.follow(turn)
		return
	}
	s.mu.Lock()
	if started, ok := event.(protocol.IterationStarted); ok {
		s.iteration = max(s.iteration, started.Iteration)
	}
	if s.activity != nil && s.activity.endsWith(event) {
		s.activity.ending = true
	}
	s.mu.Unlock()
	s.stream.emit(origin{worker: worker}, event)
}

func (s *Session) notice(level protocol.Level, format string, args ...any) {
	s.Emit(protocol.Notice{Level: level, Message: fmt.Sprintf(format, args...)})
}

func (s *Session) isDefault() bool { return s == s.manager.defaultSession }

func (s *Session) currentAgent() agents.Agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agent
}

func (s *Session) state() protocol.SessionState {
	running := s.Activity() != nil
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.requests) > 0:
		return protocol.SessionWaiting
	case running:
		return protocol.SessionRunning
	default:
		return protocol.SessionIdle
	}
}

// conversation returns the session's own conversation. It opens one if there is
// none, or if the settings have changed since. Calls never overlap.
func (s *Session) conversation(ctx context.Context) (*link, error) {
	if err := s.settleFork(); err != nil {
		return nil, err
	}
	config := s.store.get().config(s.Env(), s.params)
	s.mu.Lock()
	current, agent := s.link, s.agent
	s.mu.Unlock()
	if current != nil && current.serves(agent, config) && current.isConfinedEnough() {
		return current, nil
	}
	s.putAway()
	opened, err := s.connect(ctx, agent, config, Job{}, origin{}, true)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	closed := s.closed
	if !closed {
		s.link = opened
	}
	s.mu.Unlock()
	if closed {
		opened.close()
		return nil, noSession(s.ID())
	}
	return opened, nil
}

// putAway ends the agent's program. The conversation goes on from its saved state.
func (s *Session) putAway() {
	s.mu.Lock()
	current := s.link
	s.link = nil
	s.mu.Unlock()
	if current != nil {
		current.close()
	}
}

// restartIdleTimer needs s.mu.
func (s *Session) restartIdleTimer() {
	if s.idle != nil {
		s.idle.Stop()
	}
	current := s.link
	if current == nil || current.terminal() != nil || !current.agent.Capabilities.Resume {
		return
	}
	s.idle = time.AfterFunc(idleAfter, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.activity == nil && s.link == current {
			s.link = nil
			s.manager.background.Go(current.close)
		}
	})
}

// Terminal returns the terminal of a PTY session.
func (s *Session) Terminal() (agents.Terminal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil || s.link.terminal() == nil {
		return nil, invalid("sessionId: session %s has no terminal; open one with transport pty", s.ID())
	}
	return s.link.terminal(), nil
}

// Resize changes the size of a PTY session's terminal.
func (s *Session) Resize(cols, rows int) error {
	terminal, err := s.Terminal()
	if err != nil {
		return err
	}
	if err := checkSize(cols, rows); err != nil {
		return err
	}
	return terminal.Resize(cols, rows)
}

func (s *Session) close() error {
	s.mu.Lock()
	s.closed = true
	activity := s.activity
	if activity != nil {
		activity.cancel(nil)
	}
	s.mu.Unlock()
	// The agent is ended while the stop goes on, rather than asked first: a daemon has little time to exit.
	s.putAway()
	if activity != nil {
		<-activity.ended
	}

	s.mu.Lock()
	s.restartIdleTimer()
	s.mu.Unlock()
	s.stream.close()
	var err error
	if s.store.get().Ephemeral {
		err = s.manager.remove(s.store) // with the lock still held, or a sweep could remove it first
	}
	err = errors.Join(err, s.store.close())
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if s.manager.open[s.ID()] == s {
		delete(s.manager.open, s.ID())
	}
	if s.isDefault() {
		delete(s.manager.defaults, s.ID())
	}
	return err
}
