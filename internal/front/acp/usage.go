package acp

import (
	"context"

	"github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

// A tally is what ACP's usage_update tells: how full the context is, and what the whole session has cost.
type tally struct {
	context  protocol.ContextUpdated
	costUSD  *float64
	unpriced bool // some turn's cost is unknown, so the sum would be too low
}

func (t *tally) add(costUSD *float64, usedTokens bool) {
	t.costUSD, t.unpriced = protocol.Sum(t.costUSD, costUSD), t.unpriced || costUSD == nil && usedTokens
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

// count takes in a live event, and returns what the client is to be told of it.
func (t *tally) count(envelope protocol.Envelope) []acp.SessionUpdate {
	switch e := envelope.Event.(type) {
	case protocol.ContextUpdated:
		t.context = e
	case protocol.IterationFinished:
		t.add(e.CostUSD, e.Usage != nil)
	default:
		return nil
	}
	return t.updates()
}

// countEarlierTurns begins the tally of a session that is resumed.
func (s *session) countEarlierTurns(ctx context.Context) error {
	params := protocol.EventsParams{SessionParams: s.params(), Types: &[]string{"iteration_finished"}}
	for more := s.seq > 0; more; {
		page, err := s.service.Events(ctx, params)
		if err != nil {
			return err
		}
		for _, line := range page.Events {
			var cost *float64
			if stated := gjson.GetBytes(line, "costUsd"); stated.Type == gjson.Number {
				cost = &stated.Num
			}
			s.tally.add(cost, gjson.GetBytes(line, "usage").IsObject())
			params.AfterSeq = gjson.GetBytes(line, "seq").Int()
		}
		more = page.More
	}
	return nil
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
