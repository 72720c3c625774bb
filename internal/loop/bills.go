package loop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// enterBill gives a turn one line in the ledger, which takes no id twice, however often an order is collected.
func (r *Run) enterBill(teller records.Teller, of fleet.Entered, turn string, bill fleet.Bill) {
	id := "a-" + strings.ReplaceAll(of.Order, "/", "-") + "-" + turn
	entry := protocol.Attempt{
		AttemptID: id, RequestID: id, Number: 1, Provider: bill.Provider, Model: bill.Model, Status: cmp.Or(bill.Status, protocol.StatusCancelled),
		StartedAt: bill.StartedAt, FinishedAt: bill.FinishedAt, Usage: bill.Usage, ProviderReported: bill.Usage != nil,
		Agent: bill.Agent, SessionID: r.host.Session.ID(), RunID: of.RunID, TaskID: of.TaskID, Project: r.host.Session.Dir(),
	}
	if bill.CostUSD != nil {
		entry.Cost = &protocol.Cost{Total: *bill.CostUSD, Currency: "USD", Source: cmp.Or(bill.Source, protocol.CostEstimated), PricedAt: bill.FinishedAt}
	}
	if err := r.host.Record(entry); err != nil {
		teller.Warn("a worker's spending is not in the ledger yet: %v", err)
	}
	if of.RunID == r.ID() {
		teller.Emit(protocol.AttemptCompleted{Attempt: entry})
	}
}

func (r *Run) lostFolder() string { return filepath.Join(r.private.Dir, "lost") }

func (r *Run) lostFile(order string) string {
	return filepath.Join(r.lostFolder(), fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(order))))
}

// expectLateBill keeps a record that is there already, as the ledger keeps its lines.
func (r *Run) expectLateBill(entered fleet.Entered) {
	file := r.lostFile(entered.Order)
	if _, err := os.Stat(file); err == nil {
		return
	}
	entered.Version = records.Version
	if err := records.WriteJSON(file, entered, records.PowerLoss); err != nil {
		r.Warn("what %s has spent since its last report will be in no ledger: %v", quote.Line(entered.Machine, 100), err)
	}
}

// expectsLateBills reports whether some lost worker may still send one. It forgets those that have been silent for a month.
func (r *Run) expectsLateBills() (expects bool) {
	const patience = 30 * 24 * time.Hour
	entries, _ := os.ReadDir(r.lostFolder()) // there is none until a worker is lost
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > patience {
			_ = os.Remove(filepath.Join(r.lostFolder(), entry.Name())) // it only takes up room
		} else {
			expects = true
		}
	}
	return expects
}

// enterLateBill counts what a lost worker spent beyond what is in the ledger. The order's iteration must have been booked.
func (r *Run) enterLateBill(ctx context.Context, post fleet.Post, order, commit string) error {
	late, err := post.GetLate(ctx, order, commit)
	if err != nil {
		return err
	}
	entered := fleet.Entered{Order: order}
	err = records.ReadJSON(r.lostFile(order), &entered)
	expected := err == nil
	if !expected && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// With no record, either this bill has been entered, and the ledger has all these ids, or the order was never collected.
	var more records.Spend
	for turn, bill := range fleet.Excess(late.Bills, entered.Bills) {
		name := fmt.Sprint(turn + 1)
		if turn < len(entered.Bills) {
			name += "-late"
		}
		r.enterBill(r.Teller, entered, name, bill)
		more = more.Plus(bill.Spend)
	}
	if !expected {
		return nil
	}
	if err := os.Remove(r.lostFile(order)); err != nil || more == (records.Spend{}) {
		return err
	}
	r.Notify(protocol.LevelInfo, "%s has spent %d more tokens on task %s than it had reported, which are now in the ledger", quote.Line(entered.Machine, 100), more.Tokens(), entered.TaskID)
	if entered.RunID != r.ID() {
		return nil
	}
	r.budget.Add(more)
	log := r.project.ReportFiles(r.ID())
	for _, entry := range log.Entries() {
		if entry.Iteration == entered.Iteration {
			entry.Spend = entry.Plus(more)
			return log.Add(entry)
		}
	}
	return nil
}
