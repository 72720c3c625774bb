package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

// A Bill is what one turn has spent so far.
type Bill struct {
	records.Spend
	Agent      string              `json:"agent"`
	Provider   string              `json:"provider,omitempty"`
	Model      string              `json:"model,omitempty"`
	Source     protocol.CostSource `json:"source,omitempty"`
	Status     protocol.Status     `json:"status,omitempty"` // empty until the turn has ended
	StartedAt  time.Time           `json:"startedAt"`
	FinishedAt time.Time           `json:"finishedAt"`
	Revision   int                 `json:"revision"` // counts its changes, since news comes by two ways
}

// Latest returns the later version of each turn's bill.
func Latest(a, b []Bill) []Bill {
	bills := slices.Clone(a)
	for i, bill := range b {
		if i == len(bills) {
			bills = append(bills, bill)
		} else if bill.Revision > bills[i].Revision {
			bills[i] = bill
		}
	}
	return bills
}

// Beyond returns what a bill has over an earlier version of it.
func (b Bill) Beyond(earlier Bill) Bill {
	b.CostUSD, b.AssumedUSD, b.Unpriced = less(b.CostUSD, earlier.CostUSD), less(b.AssumedUSD, earlier.AssumedUSD), 0
	if now, was := b.Usage, protocol.OrZero(earlier.Usage); now != nil {
		b.Usage = &protocol.Usage{
			InputTokens: less(now.InputTokens, was.InputTokens), OutputTokens: less(now.OutputTokens, was.OutputTokens),
			CacheReadTokens: less(now.CacheReadTokens, was.CacheReadTokens), CacheWriteTokens: less(now.CacheWriteTokens, was.CacheWriteTokens),
			ThinkingTokens: less(now.ThinkingTokens, was.ThinkingTokens), TotalTokens: less(now.TotalTokens, was.TotalTokens),
		}
	}
	return b
}

func less[T int64 | float64](now, was *T) *T {
	if now == nil {
		return nil
	}
	return new(max(*now-protocol.OrZero(was), 0))
}

// Excess returns, by turn, what bills have over earlier ones. It leaves out the turns that have spent no more.
func Excess(bills, earlier []Bill) map[int]Bill {
	excess := map[int]Bill{}
	for turn, bill := range bills {
		if turn < len(earlier) {
			bill = bill.Beyond(earlier[turn])
		}
		if bill.Tokens() > 0 || protocol.OrZero(bill.CostUSD) > 0 {
			excess[turn] = bill
		}
	}
	return excess
}

// LateSuffix follows an order's id in the name of the ref that has its [LateBill].
const LateSuffix = "-bill"

// A LateBill is all that an order has spent. Its worker keeps it in a file for as long as no parcel says as much,
// and sends it by itself if the order is closed first, or the worker is killed.
type LateBill struct {
	Version int    `json:"version"`
	Order   string `json:"order"`
	Bills   []Bill `json:"bills"`
}

// Entered is what the ledger has of an order. The coordinator stores it if its worker was lost, since that may yet say that it spent more.
type Entered struct {
	Version   int    `json:"version"`
	Order     string `json:"order"`
	RunID     string `json:"runId"`
	Iteration int    `json:"iteration"`
	TaskID    string `json:"taskId"`
	Machine   string `json:"machine"`
	Bills     []Bill `json:"bills"`
}

// SendLate pushes the late bill in a file, and then deletes the file.
func (p Post) SendLate(ctx context.Context, file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var late LateBill
	if err := json.Unmarshal(data, &late); err != nil {
		return errors.Join(fmt.Errorf("%s was damaged: %w", file, err), os.Remove(file))
	}
	commit, err := p.Repo.Wrap(data)
	if err == nil {
		err = p.Repo.SwapRef(ctx, p.Remote, RefPrefix+late.Order+LateSuffix, commit, "")
	}
	if err != nil && !errors.Is(err, git.ErrMoved) { // which says that an earlier try has worked
		return err
	}
	return os.Remove(file)
}

// GetLate returns the late bill of an order, whose ref stands at commit.
func (p Post) GetLate(ctx context.Context, order, commit string) (late LateBill, err error) {
	data, err := p.fetch(ctx, order+LateSuffix, commit)
	if err == nil {
		err = json.Unmarshal(data, &late)
	}
	return late, err
}
