package sessions

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// A link is an open conversation, with what the session knows about it.
type link struct {
	session      *Session
	agent        agents.Description
	config       agents.Config
	conversation agents.Conversation
	cell         *cell
	env          []string // that the agent was given: that of config, or the sandbox's
	own          bool     // the session's own conversation, whose state is saved
	turn         atomic.Pointer[turn]
	opened       chan struct{}                           // closed once Open has returned
	broken       atomic.Bool                             // its adapter has panicked
	switched     atomic.Pointer[protocol.PermissionMode] // in place of the mode that it was opened in
	toolServer   *http.Server                            // nil unless the client has tools
	closing      sync.Once
	woken        <-chan struct{} // open while the agent waits for a turn of its own; guarded by session.mu

	mu    sync.Mutex
	early []protocol.Event // from between turns; the next opens with them
}

func (s *Session) connect(ctx context.Context, agent agents.Agent, config agents.Config, job Job, from origin, own bool) (*link, error) {
	s.stream.hide(s.manager.options.Secrets(s.Env()))
	config.Secrets = s.Secrets()
	config.StoreDir, config.Lasting = filepath.Join(s.store.dir, "agent"), own
	if job.TaskID == "" { // to ask for a task is consent to what its project runs
		config.Untrusted = s.untrusted(config)
	}
	if editor := s.manager.options.Buffers; editor != nil && config.Dir == s.Dir() { // a worktree's files are not those that the editor has open
		config.Buffers = watchedBuffers{editor, &s.writes}
	}
	l := &link{session: s, agent: agent.Describe(), config: config, own: own, opened: make(chan struct{})}
	defer close(l.opened)
	if err := (host{link: l, from: from}).serveTools(ctx); err != nil {
		return nil, err
	}
	err := contain(func() (err error) {
		config := l.config // which stays as it was asked for, to be compared with the next
		if l.cell, err = s.confine(agent, &config, job, from); err != nil {
			return err
		}
		l.env = config.Env
		conversation, err := agent.Open(ctx, config, host{link: l, from: from})
		if err == nil {
			l.conversation = conversation
		}
		return err
	})
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (s *Session) untrusted(config agents.Config) []string {
	if s.manager.options.Trusted == nil {
		return nil
	}
	return slices.DeleteFunc(append([]string{config.Dir}, config.AddDirs...), s.manager.options.Trusted)
}

func (l *link) serves(agent agents.Agent, config agents.Config) bool {
	return !l.broken.Load() && l.agent.Name == agent.Describe().Name && l.config.Model == config.Model && l.config.Effort == config.Effort &&
		l.config.PermissionMode == config.PermissionMode && l.mode() == config.PermissionMode && slices.Equal(l.config.Env, config.Env) &&
		(l.terminal() != nil || slices.Equal(l.config.Untrusted, l.session.untrusted(config)))
}

func (l *link) mode() protocol.PermissionMode {
	return *cmp.Or(l.switched.Load(), &l.config.PermissionMode)
}

func (l *link) terminal() agents.Terminal {
	terminal, _ := l.conversation.(agents.Terminal)
	return terminal
}

func (l *link) keepForNextTurn(event protocol.Event) {
	const maxEarly = 32
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.early) < maxEarly {
		l.early = append(l.early, event)
	}
}

func (l *link) takeEarly() []protocol.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	early := l.early
	l.early = nil
	return early
}
