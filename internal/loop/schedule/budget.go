package schedule

import (
	"context"
	"sync"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

// A Budget counts what a run spends, and says when that is too much. Many goroutines may use it.
type Budget struct {
	mu      sync.Mutex
	usd     float64 // a limit of 0 is none
	tokens  int64
	settled records.Spend           // by the iterations that have ended
	turns   map[int][]records.Spend // of those that have not, by iteration
	held    map[int]records.Grant   // by those that other machines work on
	end     *records.Ending
	usedUp  context.Context
	useUp   context.CancelFunc
}

// NewBudget returns a budget with no limits.
func NewBudget() *Budget {
	b := &Budget{turns: map[int][]records.Spend{}, held: map[int]records.Grant{}}
	b.usedUp, b.useUp = context.WithCancel(context.Background())
	return b
}

// SetLimits sets the most dollars and tokens. A budget that was used up stays so.
func (b *Budget) SetLimits(usd float64, tokens int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usd, b.tokens = usd, tokens
	b.enforce()
}

// Limits returns the most dollars and tokens.
func (b *Budget) Limits() (usd float64, tokens int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usd, b.tokens
}

// Meter returns the function that takes the running total of a new turn of an iteration.
func (b *Budget) Meter(iteration int) func(records.Spend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	turn := len(b.turns[iteration])
	b.turns[iteration] = append(b.turns[iteration], records.Spend{})
	return func(spend records.Spend) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.turns[iteration][turn] = spend
		b.enforce()
	}
}

// Live returns what each iteration that has not ended has spent so far.
func (b *Budget) Live() map[int]records.Spend {
	b.mu.Lock()
	defer b.mu.Unlock()
	live := map[int]records.Spend{}
	for iteration, turns := range b.turns {
		live[iteration] = records.Spend{}.Plus(turns...)
	}
	return live
}

// Settle enters an iteration that has ended.
func (b *Budget) Settle(entry records.Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.settled = b.settled.Plus(entry.Spend)
	delete(b.turns, entry.Iteration)
	delete(b.held, entry.Iteration)
}

// Add enters spending that has become known after its iteration was settled.
func (b *Budget) Add(spend records.Spend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.settled = b.settled.Plus(spend)
	b.enforce()
}

// UsedUp ends once a limit is reached.
func (b *Budget) UsedUp() context.Context { return b.usedUp }

// Ending returns the limit that was reached, or nil.
func (b *Budget) Ending() *records.Ending {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.end
}

// Spent returns the total so far, with the turns under way.
func (b *Budget) Spent() records.Spend {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total()
}

func (b *Budget) total() records.Spend {
	total := b.settled
	for _, turns := range b.turns {
		total = total.Plus(turns...)
	}
	return total
}

// enforce also brings the figure in the ending up to date, since other workers' calls are still billed after a limit is reached.
func (b *Budget) enforce() {
	total := b.total()
	switch usd, assumed := protocol.OrZero(total.CostUSD), protocol.OrZero(total.AssumedUSD); {
	case b.usd > 0 && usd >= b.usd:
		b.end = records.Stopped(records.DetailBudget, "the run has spent $%.4f, and its budget is $%g", usd, b.usd)
	case b.usd > 0 && usd+assumed >= b.usd:
		b.end = records.Stopped(records.DetailBudget,
			"the run may have spent $%.4f, counting the turns whose price is unknown at their provider's highest, and its budget is $%g", usd+assumed, b.usd)
	case b.tokens > 0 && total.Tokens() >= b.tokens:
		b.end = records.Stopped(records.DetailBudget, "the run has used %d tokens, and its budget is %d", total.Tokens(), b.tokens)
	default:
		return
	}
	b.useUp()
}
