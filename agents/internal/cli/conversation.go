package cli

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// A cancelled turn returns within two seconds: these two, and one more for what ignores SIGTERM.
const (
	interruptPatience = 600 * time.Millisecond
	leavePatience     = 300 * time.Millisecond
)

// exitPatience is how long a program that has done its work is given to save it and exit.
const exitPatience = time.Second

var (
	errClosed          = errors.New("the conversation is closed")
	errNothingToFollow = errors.New("the agent has begun nothing by itself")
)

// A Launch says how to start the program.
type Launch struct {
	Args    []string
	Env     []string // NAME=value, set over the session's
	Stdin   string   // all the input of a program that is not a [Talker]
	Grammar Grammar
	// Lingers is how long a one-shot program may need after its result, if that is over a second.
	Lingers time.Duration
	Hasty   bool // the program has nothing to save, so it need not be left time to exit
}

// A Conversation starts an agent's program whenever a turn needs it. While that
// runs, one goroutine reads its lines; it ends with the program's output.
type Conversation struct {
	Program Program
	Config  agents.Config
	Host    agents.Host
	Phrases report.Phrases

	// RunnerMode holds the flags by which a runner sets permissions, in place of the adapter.
	RunnerMode []string
	// Launch is set by [Spec.Open], and called before each start of the program.
	Launch func(prompt agents.Prompt) (Launch, error)
	// Prepare, if set, is called before Launch and may wait.
	Prepare func(ctx context.Context)

	agent    *Agent
	verbatim bool
	life     context.Context // ends with Close
	end      context.CancelFunc

	mu            sync.Mutex // guards the rest, and is held in every call of Launch and of a grammar
	state         State
	announcements []string
	said          map[string]bool
	turn          *report.Turn
	process       *process
	scratch       string
	started       bool
}

func newConversation(agent *Agent, program Program, config agents.Config, host agents.Host) *Conversation {
	life, end := context.WithCancel(context.Background())
	return &Conversation{
		Program: program, Config: config, Host: host, Phrases: agent.spec.Phrases, agent: agent, life: life, end: end,
		state: ParseState(config.State), said: map[string]bool{}, turn: report.Between(config.Dir),
	}
}

// Name returns the name that the user knows the agent by.
func (c *Conversation) Name() string { return c.agent.spec.Name }

// Announce has the next turn begin with a warning, such as that a mode is only a near match.
func (c *Conversation) Announce(message string) { c.announcements = append(c.announcements, message) }

// Locked runs f as a grammar's methods are run, for work that a grammar began in [report.Turn.Go].
func (c *Conversation) Locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// Turn implements [agents.Conversation]. A turn that is cancelled ends the program,
// since nothing else is sure to end all that it started; the next turn resumes.
func (c *Conversation) Turn(ctx context.Context, prompt agents.Prompt) (agents.Outcome, error) {
	var turn *report.Turn
	outcome, err := c.take(ctx, func(ctx context.Context, t *report.Turn) (*process, error) {
		turn = t
		return c.begin(ctx, t, prompt)
	})
	expectsAnswer := prompt.Text != "" && !quote.IsCommand(prompt.Text)
	if err == nil && outcome.Failure == nil && expectsAnswer && turn.DidNothing() {
		outcome.Failure = report.NoAnswer(c.Name())
	}
	return outcome, err
}

// take sees a turn through, from its beginning to its outcome.
func (c *Conversation) take(ctx context.Context, begin func(context.Context, *report.Turn) (*process, error)) (agents.Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	t := report.NewTurn(ctx, c.Host, c.Config.Dir, c.said)
	p, err := begin(ctx, t)
	if err != nil {
		if t.Settle(); ctx.Err() != nil && !errors.Is(err, errClosed) {
			return agents.Outcome{Failure: report.Cancelled()}, nil
		}
		return agents.Outcome{}, err
	}
	c.await(ctx, t, p)
	c.Locked(func() { c.leave(t) })
	if auditor, audits := p.Grammar.(Auditor); audits {
		auditor.Audit(ctx, t)
	}
	outcome := t.Settle()
	if t.Interrupted {
		outcome.Failure = report.Cancelled()
	}
	if f := outcome.Failure; f != nil && f.Category == protocol.CategoryAuthentication {
		f.Message = strings.TrimSpace(f.Message + "\n" + c.agent.spec.LoginHint)
	}
	return outcome, nil
}

func (c *Conversation) begin(ctx context.Context, t *report.Turn, prompt agents.Prompt) (*process, error) {
	var p *process
	c.Locked(func() { p = c.process })
	if p != nil && p.gone() {
		c.retire(p, 0)
		p = nil
	}
	if p == nil && c.Prepare != nil {
		c.Prepare(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return nil, errClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if p == nil || p.exited {
		var err error
		if p, err = c.start(prompt); err != nil {
			return nil, err
		}
	}
	for _, message := range c.announcements {
		t.Once(protocol.LevelWarning, message)
	}
	c.enter(t, p)
	if talker, warm := p.Grammar.(Talker); warm {
		talker.Send(t, p.pipe, prompt)
	}
	return p, nil
}

// enter makes t the turn that p reports to.
func (c *Conversation) enter(t *report.Turn, p *process) {
	// What the agent spent by itself since the last turn would otherwise be on no bill.
	t.Spend(c.turn.Outcome.Usage, c.turn.Outcome.CostUSD)
	c.turn = t
	p.release()
}

// await waits for the end of the turn, and of a program that is not to stay.
func (c *Conversation) await(ctx context.Context, t *report.Turn, p *process) {
	select {
	case <-t.Done():
	case <-ctx.Done():
	}
	var ended, gaveUp, failed bool
	c.Locked(func() {
		ended, gaveUp, failed = t.Ended(), t.GaveUp(), t.Outcome.Failure != nil
		t.Interrupted = ctx.Err() != nil && (!ended || failed)
	})
	talker, warm := p.Grammar.(Talker)
	switch {
	case !ended && warm:
		var asked bool
		c.Locked(func() { asked = talker.Interrupt(t) })
		if !asked {
			c.retire(p, 0)
			return
		}
		select {
		case <-t.Done():
		case <-time.After(interruptPatience):
		}
		c.retire(p, leavePatience)
	case !ended, gaveUp:
		c.retire(p, 0)
	case !warm:
		select {
		case <-p.pipe.Done():
		case <-ctx.Done():
		case <-time.After(max(exitPatience, p.Lingers)):
		}
		c.retire(p, 0)
	case failed && (ctx.Err() != nil || t.Outcome.Failure.Category == protocol.CategoryAuthentication):
		c.retire(p, leavePatience) // a new process sees a new login
	}
}

// leave stops reporting to t, if that has not happened yet.
func (c *Conversation) leave(t *report.Turn) {
	if c.turn == t {
		t.Flush()
		c.turn = report.Between(c.Config.Dir)
	}
}

// Close implements [agents.Conversation].
func (c *Conversation) Close() error {
	var p *process
	patience := exitPatience
	c.Locked(func() {
		c.end()
		if p = c.process; !c.turn.Ended() {
			patience = 0
		}
	})
	if p != nil {
		c.retire(p, patience)
	}
	c.Locked(c.removeScratch)
	return nil
}
