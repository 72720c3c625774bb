// Package mcpclient gives the built-in agent the tools of MCP servers.
package mcpclient

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/protocol"
)

const (
	startTimeout = time.Minute
	callTimeout  = 10 * time.Minute
)

// A Pool is the servers of one conversation. It starts none until Start.
// Each then has a goroutine that keeps its list of tools, until Close.
type Pool struct {
	servers []*server
	started sync.Once
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	tools    [][]tool.Tool // by server
	notes    []string      // what each server says of how to use them
	problems []string
}

// NewPool returns a pool of servers whose commands run in dir, in env.
func NewPool(configs []protocol.MCPServer, dir string, env []string) *Pool {
	p := &Pool{tools: make([][]tool.Tool, len(configs)), notes: make([]string, len(configs))}
	p.ctx, p.stop = context.WithCancel(context.Background())
	for _, config := range configs {
		p.servers = append(p.servers, &server{config: config, dir: dir, env: env})
	}
	return p
}

// AskWith lets the servers ask things of the user. It is called before Start.
func (p *Pool) AskWith(ask Asker) {
	for _, s := range p.servers {
		s.ask = ask
	}
}

// Start starts the servers, the first time, and waits for them for up to patience. A slower one's tools come later.
func (p *Pool) Start(ctx context.Context, patience time.Duration) {
	p.started.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		listed := make([]chan struct{}, len(p.servers))
		p.mu.Lock() // so that Close sees all of the goroutines or none
		for i := range p.servers {
			if listed[i] = make(chan struct{}); p.ctx.Err() == nil {
				p.running.Go(func() { p.follow(i, sync.OnceFunc(func() { close(listed[i]) })) })
			}
		}
		p.mu.Unlock()
		for i, s := range p.servers {
			select {
			case <-listed[i]:
			case <-ctx.Done():
			}
			select {
			case <-listed[i]:
			default:
				p.report("The MCP server %s is slow to start. Its tools will be added when it is ready.", s.config.Name)
			}
		}
	})
}

func (p *Pool) follow(i int, listed func()) {
	s, stale := p.servers[i], make(chan struct{}, 1)
	s.changed = func() {
		select {
		case stale <- struct{}{}:
		default:
		}
	}
	defer s.close()
	for {
		if tools, notes, err := s.list(p.ctx); err != nil {
			p.report("The MCP server %s is left out: %v", s.config.Name, err)
		} else {
			p.mu.Lock()
			p.tools[i], p.notes[i] = tools, notes
			p.mu.Unlock()
		}
		listed()
		select {
		case <-stale:
		case <-p.ctx.Done():
			return
		}
	}
}

func (p *Pool) report(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.problems = append(p.problems, fmt.Sprintf(format, args...))
}

// Problems returns what has gone wrong since it was last called.
func (p *Pool) Problems() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	problems := p.problems
	p.problems = nil
	return problems
}

// Tools returns the tools of the servers that have answered, in a stable order.
func (p *Pool) Tools() []tool.Tool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Concat(p.tools...)
}

// Instructions returns what the servers say of their tools, for those of which the model has some tool.
func (p *Pool) Instructions(has func(tool string) bool) (sections []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, notes := range p.notes {
		if notes != "" && slices.ContainsFunc(p.tools[i], func(t tool.Tool) bool { return has(t.Name) }) {
			sections = append(sections, fmt.Sprintf("The MCP server %s says of its tools:\n\n%s", p.servers[i].config.Name, notes))
		}
	}
	return sections
}

// Check starts a server, counts its tools, and ends it.
func Check(ctx context.Context, config protocol.MCPServer, dir string, env []string) (int, error) {
	s := &server{config: config, dir: dir, env: env, changed: func() {}}
	defer s.close()
	tools, _, err := s.list(ctx)
	return len(tools), err
}

// Close ends the servers.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.running.Wait()
}
