package sessions

import (
	"cmp"
	"reflect"
	"sync"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// A meter adds up what a turn spends, its sub-agents included, and enters it in the ledger.
type meter struct {
	turn *turn

	mu       sync.Mutex // held while reporting, so that totals go out in order
	model    string
	provider string // if the agent has named it before the turn's end
	price    Pricer // nil until it is needed
	highest  Pricer // the same
	own      protocol.UsageUpdated
	itemised bool                    // the agent reports and prices each request itself
	others   []protocol.UsageUpdated // of sub-agents, and of the step's earlier turns
	reported protocol.UsageUpdated
}

// carryOver adds what the step spent before this turn.
func (m *meter) carryOver(spent protocol.UsageUpdated) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if spent != (protocol.UsageUpdated{}) {
		m.others, m.reported = append(m.others, spent), spent
	}
}

func (m *meter) setModel(model string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.model = cmp.Or(model, m.model)
}

// SetProvider takes an agent's word on who serves its model, which decides the price.
func (h host) SetProvider(name string) {
	if t := h.link.turn.Load(); t != nil && !h.sub {
		t.meter.mu.Lock()
		defer t.meter.mu.Unlock()
		t.meter.provider = name
	}
}

func (m *meter) setOwn(spent protocol.UsageUpdated) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.own.Usage, m.own.CostUSD = spent.Usage, spent.CostUSD
	if !m.itemised {
		m.priceOwn(m.provider)
		m.turn.span.Total(m.model, m.own.Usage)
	}
	m.report()
}

// priceOwn prices the work of an agent that reports only its totals. It returns nil if the price is unknown.
func (m *meter) priceOwn(provider string) *protocol.Cost {
	var cost *protocol.Cost
	tokens := protocol.OrZero(protocol.OrZero(m.own.Usage).TotalTokens)
	// An agent that has no price for its model says that the tokens cost 0.
	if stated := m.own.CostUSD; stated != nil && (*stated > 0 || tokens == 0) {
		cost = &protocol.Cost{Total: *stated, Currency: "USD", Source: protocol.CostProviderReported, PricedAt: time.Now().UTC()}
	} else {
		cost = m.estimate(provider, m.own.Usage)
	}
	m.own.CostUSD, m.own.AssumedUSD = totalOf(cost), nil
	if cost == nil {
		m.own.AssumedUSD = m.assume(provider, m.model, m.own.Usage)
	}
	return cost
}

// assume returns what a budget counts for usage that has no price.
func (m *meter) assume(provider, model string, usage *protocol.Usage) *float64 {
	if usage == nil {
		return nil
	}
	if s := m.turn.session; m.highest == nil {
		m.highest = s.manager.options.HighestPrices(s.Dir())
	}
	return totalOf(m.highest(provider, model, usage))
}

func (m *meter) estimate(provider string, usage *protocol.Usage) *protocol.Cost {
	if usage == nil || m.model == "" {
		return nil
	}
	if s := m.turn.session; m.price == nil {
		m.price = s.manager.options.Prices(s.Dir())
	}
	return m.price(provider, m.model, usage)
}

func totalOf(cost *protocol.Cost) *float64 {
	if cost == nil {
		return nil
	}
	return &cost.Total
}

func (m *meter) addAttempt(from origin, attempt protocol.Attempt, ofSubAgent bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.itemised = m.itemised || !ofSubAgent
	m.record(from, attempt)
	var assumed *float64
	if attempt.Cost == nil {
		assumed = m.assume(attempt.Provider, attempt.Model, attempt.Usage)
	}
	if !ofSubAgent { // the agent's own totals follow
		m.own.AssumedUSD = protocol.Sum(m.own.AssumedUSD, assumed)
		return
	}
	m.others = append(m.others, protocol.UsageUpdated{Usage: attempt.Usage, CostUSD: totalOf(attempt.Cost), AssumedUSD: assumed})
	m.report()
}

// addDelegate returns the function that another agent's turn reports its running total to.
func (m *meter) addDelegate() func(protocol.UsageUpdated) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slot := len(m.others)
	m.others = append(m.others, protocol.UsageUpdated{})
	return func(spent protocol.UsageUpdated) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.others[slot] = spent
		m.report()
	}
}

// settle takes the turn's last figures, and returns its total.
func (m *meter) settle(outcome agents.Outcome, result protocol.Outcome, startedAt time.Time) protocol.UsageUpdated {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.model = cmp.Or(outcome.Model, m.model)
	// A turn that was cut short may end with no figures, yet what it streamed was spent.
	if outcome.Usage != nil || outcome.CostUSD != nil {
		m.own.Usage, m.own.CostUSD = outcome.Usage, outcome.CostUSD
	}
	if !m.itemised {
		m.own.CostUSD = outcome.CostUSD // what is there may be an estimate that was made before the provider was known
		cost := m.priceOwn(outcome.Provider)
		m.turn.span.Total(m.model, m.own.Usage)
		m.report()
		id := newID("a")
		m.record(m.turn.from, protocol.Attempt{
			AttemptID: id, RequestID: id, Number: 1, Provider: outcome.Provider, Model: m.model, Status: result.Status,
			StartedAt: startedAt.UTC(), FinishedAt: time.Now().UTC(), Usage: m.own.Usage, ProviderReported: m.own.Usage != nil,
			Error: result.Error, Cost: cost,
		})
	}
	m.report()
	return m.reported
}

func (m *meter) record(from origin, attempt protocol.Attempt) {
	t, s := m.turn, m.turn.session
	attempt.Agent, attempt.SessionID, attempt.RunID, attempt.TaskID = t.job.Agent.Describe().Name, s.ID(), t.job.RunID, t.job.TaskID
	attempt.Error = s.masked(attempt.Error)
	s.enter(from, attempt)
}

func (m *meter) report() {
	total := m.own
	for _, spent := range m.others {
		total.Usage = total.Usage.Plus(spent.Usage)
		total.CostUSD = protocol.Sum(total.CostUSD, spent.CostUSD)
		total.AssumedUSD = protocol.Sum(total.AssumedUSD, spent.AssumedUSD)
	}
	if reflect.DeepEqual(total, m.reported) {
		return
	}
	m.reported = total
	if m.turn.parent == nil {
		m.turn.session.stream.emit(m.turn.from, total)
	}
	if m.turn.job.OnUsage != nil {
		m.turn.job.OnUsage(total)
	}
}
