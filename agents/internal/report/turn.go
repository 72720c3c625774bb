// Package report turns what an agent did into neutral events and an outcome.
// It holds what every agent's grammar needs, and knows none of them.
package report

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// A Turn is the record of one turn. One goroutine at a time may use it.
// It starts a goroutine for each [Turn.Go], and [Turn.Settle] ends them.
type Turn struct {
	Outcome agents.Outcome
	Dir     string // the folder that relative paths start from

	// Interrupted is set once the agent has been told to stop.
	Interrupted bool

	host     agents.Host
	main     *Turn // itself, unless it is a sub-agent's
	children map[string]*Turn
	said     map[string]bool
	tools    map[string]bool     // whether each call is still open
	names    map[string]callName // of every call, the sub-agents' too
	text     text
	started  bool

	ctx     context.Context //nolint:containedctx // the life of what the agent asks
	cancel  context.CancelFunc
	waiting sync.WaitGroup
	done    chan struct{}
	ended   bool
	gaveUp  bool
}

type callName struct{ Name, Title string }

// NewTurn starts a record. What is said only once is kept in said, which turns may share.
func NewTurn(ctx context.Context, host agents.Host, dir string, said map[string]bool) *Turn {
	t := &Turn{Dir: dir, host: host, said: said, tools: map[string]bool{}, names: map[string]callName{}, done: make(chan struct{})}
	t.main = t
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t
}

// Under returns the record of the sub-agent that a tool call started, or t if toolID is empty.
func (t *Turn) Under(toolID string) *Turn {
	if toolID == "" {
		return t
	}
	if t.children == nil {
		t.children = map[string]*Turn{}
	}
	if t.children[toolID] == nil {
		t.children[toolID] = &Turn{Dir: t.Dir, host: t.host.Under(toolID), main: t.main, said: t.said, tools: map[string]bool{}}
	}
	return t.children[toolID]
}

// Main returns the record of the main agent, which has the outcome.
func (t *Turn) Main() *Turn { return t.main }

// Emit reports an event, after the text that came before it.
func (t *Turn) Emit(event protocol.Event) {
	t.main.Flush()
	t.host.Emit(event)
}

// Started says, once, that the agent took the turn up. Either argument may be empty.
func (t *Turn) Started(sessionID, model string) {
	if model != "" {
		t.Outcome.Model = model
	}
	if !t.started {
		t.started = true
		t.Emit(protocol.AgentStarted{AgentSessionID: protocol.NonZero(sessionID), Model: protocol.NonZero(model)})
	}
}

// ServedBy names the model's provider. A session is told at once, so that it prices the turn by one rule from start to end.
func (t *Turn) ServedBy(provider string) {
	t.Outcome.Provider = provider
	if session, ok := t.host.(interface{ SetProvider(name string) }); ok {
		session.SetProvider(provider)
	}
}

// HasCall reports whether a tool call with that id has been reported.
func (t *Turn) HasCall(id string) bool {
	_, reported := t.tools[id]
	return reported
}

// HasStarted reports whether [Turn.Started] was called.
func (t *Turn) HasStarted() bool { return t.started }

// DidNothing reports whether the turn has had no answer, no tool call and no model call that was counted.
func (t *Turn) DidNothing() bool {
	tokens := protocol.OrZero(protocol.OrZero(t.Outcome.Usage).TotalTokens)
	return t.Outcome.Text == "" && t.LastMessage() == "" && len(t.names) == 0 && tokens == 0
}

// Notice reports a remark that is not the agent's text.
func (t *Turn) Notice(level protocol.Level, message string) {
	if message != "" {
		t.Emit(protocol.Notice{Level: level, Message: message})
	}
}

// Once is a [Turn.Notice] that is not repeated in a conversation.
func (t *Turn) Once(level protocol.Level, message string) {
	const mostRemarks = 100 // so that a program which prints garbage can't flood the client
	if !t.said[message] && len(t.said) < mostRemarks {
		t.said[strings.Clone(message)] = true
		t.Notice(level, message)
	}
}

// Unknown says, once, that lines of some type are passed over.
func (t *Turn) Unknown(kind string) {
	t.Once(protocol.LevelInfo, fmt.Sprintf("The agent sent a line of the unknown type %q. Such lines are only in the raw events.", Clip(kind)))
}

// Spent replaces the turn's figures and reports them.
func (t *Turn) Spent(usage *protocol.Usage, costUSD *float64) {
	if usage != nil || costUSD != nil {
		t.main.Outcome.Usage, t.main.Outcome.CostUSD = usage, costUSD
		t.main.Emit(protocol.UsageUpdated{Usage: usage, CostUSD: costUSD})
	}
}

// Spend adds to the turn's figures and reports the sums.
func (t *Turn) Spend(usage *protocol.Usage, costUSD *float64) {
	if so := t.main.Outcome; usage != nil || costUSD != nil {
		t.Spent(so.Usage.Plus(usage), protocol.Sum(so.CostUSD, costUSD))
	}
}

// Unbilled warns that the turn's figures are not all that it spent, and why.
func (t *Turn) Unbilled(why string) {
	t.main.Notice(protocol.LevelWarning, "This turn's usage and cost are incomplete: "+why+".")
}

// Quota passes on what the agent said of its usage limits.
func (t *Turn) Quota(quota protocol.Quota) { t.host.ReportQuota(quota) }

// Go runs ask, which may wait for the user, while the agent's output is read on.
// It must not use the Turn. Its context ends with the turn, or by the function returned.
func (t *Turn) Go(ask func(ctx context.Context, host agents.Host)) context.CancelFunc {
	t.main.Flush()
	ctx, cancel := context.WithCancel(t.main.ctx)
	t.main.waiting.Go(func() {
		defer cancel()
		defer t.host.Recover()
		ask(ctx, t.host)
	})
	return cancel
}

// End ends the turn, with a failure or nil. Only the first ending counts.
func (t *Turn) End(failure *protocol.Failure) {
	if t = t.main; !t.ended {
		t.Flush()
		t.ended, t.Outcome.Failure = true, failure
		close(t.done)
	}
}

// GiveUp ends the turn while the agent is still at work, or unfit for another, so that it is stopped.
func (t *Turn) GiveUp(failure *protocol.Failure) {
	t.main.gaveUp = true
	t.End(failure)
}

// Done is closed when the turn has ended.
func (t *Turn) Done() <-chan struct{} { return t.main.done }

// Ended reports whether the turn has ended.
func (t *Turn) Ended() bool { return t.main.ended }

// GaveUp reports whether [Turn.GiveUp] was called.
func (t *Turn) GaveUp() bool { return t.main.gaveUp }

// Settle withdraws what is still being asked, and returns the outcome.
func (t *Turn) Settle() agents.Outcome {
	t.cancel()
	t.waiting.Wait()
	t.Flush()
	if t.Outcome.Text == "" {
		t.Outcome.Text = t.LastMessage()
	}
	return t.Outcome
}

// SpendUnpriced adds usage that the cost so far does not cover. That cost is dropped, so that the whole is estimated until the agent states another.
func (t *Turn) SpendUnpriced(usage *protocol.Usage) { t.Spent(t.main.Outcome.Usage.Plus(usage), nil) }
