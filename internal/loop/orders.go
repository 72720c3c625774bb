package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// An outcome is the last parcel of an order that is over. It has a report only if its worker ended it in time.
type outcome = fleet.Parcel

// persist calls try until it succeeds or ctx ends, since a network that is down overnight must not end the run.
func (e *errand) persist(ctx context.Context, what string, try func() error) error {
	for wait := time.Second; ; wait = min(2*wait, time.Minute) {
		err := try()
		if err == nil || errors.Is(err, fleet.ErrWithdrawn) || ctx.Err() != nil {
			return err
		}
		e.turns.WarnOnceOf(what, "%s, and is tried again until it works: %v", what, err)
		e.turns.noteAction(what)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

func (e *errand) send(ctx context.Context, id string, parcel fleet.Parcel) error {
	return e.persist(ctx, "a push to the fleet's remote has failed", func() error {
		_, err := e.run.post(e.spec.Settings.Fleet).Send(ctx, id, parcel, "")
		if errors.Is(err, git.ErrMoved) { // an earlier try has worked after all
			return nil
		}
		return err
	})
}

func (e *errand) get(ctx context.Context, id, tip string) (parcel fleet.Parcel, err error) {
	calm, cancel := proc.WithGrace(ctx, partingTime)
	defer cancel()
	err = e.persist(calm, "a fetch from the fleet's remote has failed", func() (err error) {
		parcel, _, err = e.run.post(e.spec.Settings.Fleet).Get(calm, id, tip)
		return err
	})
	if err != nil && !errors.Is(err, fleet.ErrWithdrawn) {
		err = errLeft
	}
	return parcel, err
}

// mayLeave reports whether ctx has ended because the run's client has gone, so that the run can be resumed.
func (e *errand) mayLeave(ctx context.Context) bool {
	e.run.mu.Lock()
	defer e.run.mu.Unlock()
	return e.alone && !e.run.dismissed && errors.Is(context.Cause(ctx), context.Canceled)
}

// follow waits for the end of an order, shows what its worker does meanwhile, and enters its spending.
// When ctx ends it cancels the order, unless the run can be resumed: an attempt then goes on, and the error is [errLeft].
func (e *errand) follow(ctx context.Context, id string, placed fleet.Parcel) (*outcome, error) {
	ticket, table, isAttempt := e.ticketFor(id, placed.Order), e.spec.Settings.Fleet, placed.Order.Check == nil
	following, stop := proc.WithGrace(ctx, partingTime)
	defer stop()
	cancelled := make(chan struct{})
	cancel := sync.OnceFunc(func() { close(cancelled) })
	leaves := sync.OnceValue(func() bool { return isAttempt && e.mayLeave(ctx) })
	defer context.AfterFunc(ctx, func() {
		if leaves() {
			stop()
		} else {
			cancel()
		}
	})()

	if now := e.order(""); now.Spec.Sandbox && !ticket.Sandbox || now.Session.PermissionMode != placed.Order.Session.PermissionMode {
		cancel() // the run was resumed with other rights than this order has
	}

	last, shown, began := fleet.Status{Bills: placed.Bills}, 0, time.Now()
	show := func(parcel fleet.Parcel) {
		e.relay(parcel.Events[min(shown, len(parcel.Events)):])
		shown = max(shown, len(parcel.Events))
	}
	explain := sync.OnceFunc(func() { e.explainWait(following, ticket) })
	err := e.persist(following, "the fleet's server can't be reached", func() error {
		return e.run.relay(table).Follow(following, ticket, cancelled, func(status fleet.Status) {
			if status.Trouble != "" {
				e.turns.WarnOnceOf("temporal", "the fleet's server can't be reached, and is tried again until it can: %s", status.Trouble)
				return
			}
			status.Bills, status.Machine = fleet.Latest(last.Bills, status.Bills), cmp.Or(status.Machine, last.Machine)
			e.note(last, status)
			if !status.Over && status.Tip != last.Tip && last.Tip != "" {
				if parcel, _, err := e.run.post(table).Get(following, id, status.Tip); err == nil { // the next parcel has it all again
					show(parcel)
				}
			}
			if status.Machine == "" && !status.Over && time.Since(began) > 3*time.Second {
				explain()
			}
			if last = status; e.meter(status.Bills) && status.Phase != protocol.PhaseVerifying {
				cancel()
			}
		})
	})
	if err != nil && ctx.Err() != nil && leaves() {
		return nil, errLeft
	}
	if !last.Done {
		last.Tip = "" // it may have pushed since its last word
	}
	parcel, err := e.get(ctx, id, last.Tip)
	if errors.Is(err, errLeft) && e.alone {
		return nil, err
	}
	parcel.Bills, parcel.Machine = fleet.Latest(last.Bills, parcel.Bills), cmp.Or(parcel.Machine, last.Machine)
	for i, bill := range parcel.Bills {
		if bill.Status == "" && bill.CostUSD == nil { // the turn was cut short, and what it cost is unknown
			parcel.Bills[i].Unpriced = 1
		}
	}
	e.meter(parcel.Bills)
	e.enterBills(id, parcel.Bills)
	if err != nil {
		return nil, fleet.ErrWithdrawn
	}
	show(parcel)
	if !last.Done {
		parcel.Report = nil
	}
	return &parcel, e.checkTaken(ctx, parcel)
}

// checkTaken ends a run whose orders all come back untouched, which would otherwise be placed again for ever.
func (e *errand) checkTaken(ctx context.Context, parcel fleet.Parcel) error {
	if parcel.Machine != "" {
		e.run.pool.untaken.Store(0)
	} else if ctx.Err() == nil && int(e.run.pool.untaken.Add(1)) > 10*e.run.workers {
		return errors.New("the workers keep ending orders that they have not found; give them the repository of fleet.remote as their --repo")
	}
	return nil
}

func (e *errand) note(was, now fleet.Status) {
	if now.Phase != was.Phase && now.Phase != "" {
		e.turns.notePhase(now.Phase)
	}
	if now.Tool != was.Tool && now.Tool != "" {
		e.turns.noteAction(now.Tool)
	}
	e.turns.note(func(work *protocol.RunWork) { work.Machine = quote.Line(now.Machine, 100) })
}

func (e *errand) explainWait(ctx context.Context, ticket fleet.Ticket) {
	members, err := e.run.relay(e.spec.Settings.Fleet).Pool(ctx)
	e.run.nameStrangers(members)
	if err != nil || slices.ContainsFunc(members.Workers, func(w fleet.Worker) bool { return w.Takes(ticket) }) {
		e.turns.noteAction("waiting for a worker to be free")
		return
	}
	needs := slices.Clone(ticket.Agents)
	if ticket.Sandbox {
		needs = append(needs, "a sandbox")
	}
	table := e.spec.Settings.Fleet
	reason := strings.TrimSuffix(fmt.Sprintf("waiting for a worker on the queue %s that serves the repository of the remote %s, with %s",
		table.Queue, table.Remote, strings.Join(needs, " and ")), ", with ")
	e.turns.noteAction(reason)
	e.turns.WarnOnce("%s; start one with `%s worker --repo URL`", reason, fleet.Program)
}

// meter counts the bills in the run's budget. It reports whether that is used up while the worker would go on.
func (e *errand) meter(bills []fleet.Bill) (overdrawn bool) {
	var spent records.Spend
	for turn, bill := range bills {
		if turn == len(e.meters) {
			e.meters = append(e.meters, e.run.budget.Meter(e.spec.Number))
		}
		e.meters[turn](bill.Spend)
		spent = spent.Plus(bill.Spend)
	}
	return len(bills) > 0 && e.run.budget.Ending() != nil && !schedule.Exhausts(spent, e.spec.Fleet.Grant)
}

// enterBills gives each turn one line in the ledger, which takes no id twice, however often an order is collected.
func (e *errand) enterBills(order string, bills []fleet.Bill) {
	for turn, bill := range bills {
		id := fmt.Sprintf("a-%s-%d", strings.ReplaceAll(order, "/", "-"), turn+1)
		entry := protocol.Attempt{
			AttemptID: id, RequestID: id, Number: 1, Provider: bill.Provider, Model: bill.Model, Status: cmp.Or(bill.Status, protocol.StatusCancelled),
			StartedAt: bill.StartedAt, FinishedAt: bill.FinishedAt, Usage: bill.Usage, ProviderReported: bill.Usage != nil,
			Agent: bill.Agent, SessionID: e.run.host.Session.ID(), RunID: e.spec.RunID, TaskID: e.entry.TaskID, Project: e.run.host.Session.Dir(),
		}
		if bill.CostUSD != nil {
			entry.Cost = &protocol.Cost{Total: *bill.CostUSD, Currency: "USD", Source: cmp.Or(bill.Source, protocol.CostEstimated), PricedAt: bill.FinishedAt}
		}
		if err := e.run.host.Record(entry); err != nil {
			e.turns.Warn("a worker's spending is not in the ledger yet: %v", err)
		}
		e.turns.Emit(protocol.AttemptCompleted{Attempt: entry})
	}
}
