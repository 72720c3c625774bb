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

	mu        sync.Mutex // held while reporting, so that totals go out in order
	model     string
	price     Pricer // nil until it is needed
	own       protocol.UsageUpdated
	itemised  bool // the agent reports and prices each request itself
	subAgents []protocol.UsageUpdated
	reported  protocol.UsageUpdated
}

func (m *meter) setModel(model string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.model = cmp.Or(model, m.model)
}

func (m *meter) setOwn(spent protocol.UsageUpdated) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if spent.CostUSD == nil && !m.itemised {
		spent.CostUSD = totalOf(m.estimate("", spent.Usage))
	}
	m.own = spent
	m.report()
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
	if ofSubAgent {
		m.subAgents = append(m.subAgents, protocol.UsageUpdated{Usage: attempt.Usage, CostUSD: totalOf(attempt.Cost)})
		m.report()
	}
}

// addDelegate returns the function that another agent's turn reports its running total to.
func (m *meter) addDelegate() func(protocol.UsageUpdated) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slot := len(m.subAgents)
	m.subAgents = append(m.subAgents, protocol.UsageUpdated{})
	return func(spent protocol.UsageUpdated) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.subAgents[slot] = spent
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
		m.own = protocol.UsageUpdated{Usage: outcome.Usage, CostUSD: outcome.CostUSD}
	}
	if !m.itemised {
		now := time.Now().UTC()
		cost := m.estimate(outcome.Provider, m.own.Usage)
		if outcome.CostUSD != nil {
			cost = &protocol.Cost{Total: *outcome.CostUSD, Currency: "USD", Source: protocol.CostProviderReported, PricedAt: now}
		}
		m.own.CostUSD = totalOf(cost)
		m.report()
		id := newID("a")
		m.record(m.turn.from, protocol.Attempt{
			AttemptID: id, RequestID: id, Number: 1, Provider: outcome.Provider, Model: m.model, Status: result.Status,
			StartedAt: startedAt.UTC(), FinishedAt: now, Usage: m.own.Usage, ProviderReported: m.own.Usage != nil,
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
	for _, spent := range m.subAgents {
		total = protocol.UsageUpdated{Usage: total.Usage.Plus(spent.Usage), CostUSD: protocol.Sum(total.CostUSD, spent.CostUSD)}
	}
	if reflect.DeepEqual(total, m.reported) {
		return
	}
	m.reported = total
	if !m.turn.nested {
		m.turn.session.stream.emit(m.turn.from, total)
	}
	if m.turn.job.OnUsage != nil {
		m.turn.job.OnUsage(total)
	}
}
