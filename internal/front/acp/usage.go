package acp

import (
	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/protocol"
)

// A tally is what ACP's usage_update tells: how full the context is, and what the whole session has cost.
type tally struct {
	context  protocol.ContextUpdated
	costUSD  *float64
	unpriced bool            // some turn's cost is unknown, so the sum would be too low
	partial  map[string]bool // by worker, whether its turn has work with no known price
}

func (t *tally) add(worker string, turn protocol.IterationFinished) {
	t.costUSD = protocol.Sum(t.costUSD, turn.CostUSD)
	t.unpriced = t.unpriced || t.partial[worker] || turn.CostUSD == nil && turn.Usage != nil
	delete(t.partial, worker)
}

// updates returns none until the size of the window is known, since ACP needs that.
func (t *tally) updates() []acp.SessionUpdate {
	if t.context.WindowTokens == nil {
		return nil
	}
	update := &acp.SessionUsageUpdate{SessionUpdate: "usage_update", Used: t.context.UsedTokens, Size: *t.context.WindowTokens}
	if t.costUSD != nil && !t.unpriced {
		update.Cost = &acp.Cost{Amount: *t.costUSD, Currency: "USD"}
	}
	return []acp.SessionUpdate{{UsageUpdate: update}}
}

// count takes in an event, and returns what the client is to be told of it.
func (t *tally) count(envelope protocol.Envelope) []acp.SessionUpdate {
	if envelope.ParentToolID != "" { // a sub-agent has a context of its own, and its cost is in its parent's
		return nil
	}
	switch e := envelope.Event.(type) {
	case protocol.UsageUpdated:
		if t.partial == nil {
			t.partial = map[string]bool{}
		}
		t.partial[envelope.Worker] = e.AssumedUSD != nil
		return nil
	case protocol.ContextUpdated:
		t.context = e
	case protocol.IterationFinished:
		t.add(envelope.Worker, e)
	default:
		return nil
	}
	return t.updates()
}

func usageOf(usage *protocol.Usage) *acp.Usage {
	if usage == nil {
		return nil
	}
	return &acp.Usage{
		InputTokens: protocol.OrZero(usage.InputTokens), OutputTokens: protocol.OrZero(usage.OutputTokens), TotalTokens: protocol.OrZero(usage.TotalTokens),
		CachedReadTokens: usage.CacheReadTokens, CachedWriteTokens: usage.CacheWriteTokens, ThoughtTokens: usage.ThinkingTokens,
	}
}
