package contract

import (
	"context"
	"sync"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// A Play is what a [Puppet] does in one turn.
type Play func(ctx context.Context, host agents.Host, prompt string) agents.Outcome

// A Puppet is an agent, named "puppet", and its one conversation. It takes every steer, and can be made to go on by itself.
type Puppet struct {
	Play Play // for each prompt
	// Refuse, if set, says in which conversations a turn fails before the puppet has taken it up.
	Refuse func(agents.Config) bool

	mu       sync.Mutex
	host     agents.Host
	config   agents.Config
	own      Play
	released chan struct{}
}

// Describe implements [agents.Agent].
func (*Puppet) Describe() agents.Description {
	return agents.Description{Name: "puppet", Transports: []protocol.Transport{protocol.TransportPipe}, Capabilities: protocol.Capabilities{
		Approvals: true, Steering: true, Resume: true, Fork: true, MCP: true, AddDirs: true,
		PermissionModes: []protocol.PermissionMode{protocol.ModePlan, protocol.ModeAsk, protocol.ModeAcceptEdits, protocol.ModeBypass},
	}}
}

// Probe implements [agents.Agent].
func (*Puppet) Probe(context.Context, []string) agents.Readiness {
	return agents.Readiness{Installed: true}
}

// Open implements [agents.Agent].
func (p *Puppet) Open(_ context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.config, p.host = config, host
	return p, nil
}

// Config returns what the puppet was last opened with.
func (p *Puppet) Config() agents.Config {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.config
}

// Turn implements [agents.Conversation].
func (p *Puppet) Turn(ctx context.Context, prompt agents.Prompt) (agents.Outcome, error) {
	p.mu.Lock()
	host := p.host
	p.mu.Unlock()
	if p.Refuse != nil && p.Refuse(p.Config()) {
		return agents.Outcome{Failure: protocol.NewFailure(protocol.CodeInvalidRequest, "No.")}, nil
	}
	host.Emit(protocol.AgentStarted{})
	host.SaveState("state")
	return p.Play(ctx, host, prompt.Text), nil
}

// Wake has the puppet begin play by itself.
func (p *Puppet) Wake(play Play) {
	p.mu.Lock()
	host, released := p.host, make(chan struct{})
	p.own, p.released = play, released
	p.mu.Unlock()
	host.(agents.Waker).Wake(released)
}

// Follow implements [agents.Follower].
func (p *Puppet) Follow(ctx context.Context) (agents.Outcome, error) {
	p.mu.Lock()
	host, play := p.host, p.own
	close(p.released)
	p.mu.Unlock()
	return play(ctx, host, ""), nil
}

// Steer implements [agents.Steerer].
func (*Puppet) Steer(context.Context, agents.Prompt) error { return nil }

// Close implements [agents.Conversation].
func (*Puppet) Close() error { return nil }
