package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// An outcome is the last parcel of an order that is over. It has no report if its worker was lost.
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

// give puts a new order on the remote, and follows it. One that is to avoid some workers is taken back if there are no others.
func (e *errand) give(ctx context.Context, id string, parcel fleet.Parcel, avoid ...string) (*outcome, error) {
	var tip string
	post := e.run.post(e.spec.Settings.Fleet)
	err := e.persist(ctx, "a push to the fleet's remote has failed", func() (err error) {
		if tip, err = post.Send(ctx, id, parcel, ""); errors.Is(err, git.ErrMoved) { // an earlier try has worked after all
			tip, err = post.Tip(ctx, id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return e.follow(ctx, id, parcel, tip, avoid...)
}

// get persists in reading a parcel, and for a while after a stop too.
func (e *errand) get(ctx context.Context, read func(context.Context, fleet.Post) (fleet.Parcel, error)) (parcel fleet.Parcel, err error) {
	calm, cancel := proc.WithGrace(ctx, partingTime)
	defer cancel()
	err = e.persist(calm, "a fetch from the fleet's remote has failed", func() (err error) {
		parcel, err = read(calm, e.run.post(e.spec.Settings.Fleet))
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

// isTaken is false for an order that still stands as it was placed, which must not start an agent once nobody watches.
func (e *errand) isTaken(ctx context.Context, id, placed string) bool {
	tip, _ := e.run.post(e.spec.Settings.Fleet).Tip(ctx, id) // if that can't be told, it is left as it is
	return tip != placed
}

// follow waits for the end of an order, shows what its worker does meanwhile, and enters its spending.
// When ctx ends it cancels the order, unless the run can be resumed: an attempt then goes on, and the error is [errLeft].
func (e *errand) follow(ctx context.Context, id string, placed fleet.Parcel, tip string, avoid ...string) (*outcome, error) {
	ticket, table, isAttempt := e.ticketFor(id, placed.Order), e.spec.Settings.Fleet, placed.Order.Check == nil
	e.recalled = false
	ticket.Parcel, ticket.Avoid = tip, append(ticket.Avoid, avoid...)
	following, stop := proc.WithGrace(ctx, partingTime)
	defer stop()
	cancelled := make(chan struct{})
	cancel := sync.OnceFunc(func() { close(cancelled) })
	leaves := sync.OnceValue(func() bool {
		return isAttempt && e.mayLeave(ctx) && (placed.Machine != "" || e.isTaken(following, id, tip))
	})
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
		e.relay(ctx, parcel.Machine, parcel.Events[min(shown, len(parcel.Events)):])
		shown = max(shown, len(parcel.Events))
	}
	err := e.persist(following, "the fleet's server can't be reached", func() error {
		return e.run.pool.relay.Follow(following, e.run.server(table), ticket, cancelled, func(status fleet.Status) {
			if status.Trouble != "" {
				e.turns.WarnOnceOf("temporal", "the fleet's server can't be reached, and is tried again until it can: %s", status.Trouble)
				return
			}
			status.Bills, status.Machine = fleet.Latest(last.Bills, status.Bills), cmp.Or(status.Machine, last.Machine)
			e.note(last, status, isAttempt)
			if !status.Over && status.Events > shown {
				if parcel, _, err := e.run.post(table).Get(following, id, status.Tip); err == nil { // otherwise it is tried again with the next status
					show(parcel)
				}
			}
			waited := time.Since(began)
			if status.Machine+status.CutOff == "" && !status.Over && waited > 3*time.Second && e.waitsInVain(following, ticket, waited, len(avoid) > 0) {
				e.recalled = true
				cancel()
			}
			if last = status; e.meter(status.Bills) && status.Phase != protocol.PhaseVerifying {
				cancel()
			}
			if isAttempt && status.Done && status.Passed {
				e.makeWayIfOvertaken(placed.Order.Base)
			}
		})
	})
	if err != nil && ctx.Err() != nil {
		if leaves() {
			return nil, errLeft
		}
		e.drop(ctx, ticket)
	}
	parcel, err := e.get(ctx, func(ctx context.Context, post fleet.Post) (fleet.Parcel, error) {
		if !last.Done {
			return post.Close(ctx, id)
		}
		parcel, _, err := post.Get(ctx, id, last.Tip)
		return parcel, err
	})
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
	entered := fleet.Entered{Order: id, RunID: e.run.ID(), Iteration: e.spec.Number, TaskID: e.entry.TaskID, Machine: parcel.Machine, Bills: parcel.Bills}
	if !last.Done && isAttempt && parcel.Machine != "" {
		e.run.expectLateBill(entered)
	}
	for turn, bill := range parcel.Bills {
		e.run.enterBill(e.turns.Teller, entered, fmt.Sprint(turn+1), bill)
	}
	if err != nil {
		return nil, fleet.ErrWithdrawn
	}
	show(parcel)
	return &parcel, e.checkTaken(ctx, parcel)
}

// drop ends a cancelled order that has been waited for in vain, which would otherwise stay open at the server for weeks.
func (e *errand) drop(ctx context.Context, ticket fleet.Ticket) {
	calm, cancel := proc.WithGrace(ctx, partingTime/2)
	defer cancel()
	_ = e.run.pool.relay.Drop(calm, e.run.server(e.spec.Settings.Fleet), ticket) // its ref is closed next, which stops its worker too
}

// checkTaken ends a run whose orders all come back untouched, which would otherwise be placed again for ever.
func (e *errand) checkTaken(ctx context.Context, parcel fleet.Parcel) error {
	if parcel.Machine != "" {
		e.run.pool.untaken.Store(0)
	} else if ctx.Err() == nil && !e.recalled && int(e.run.pool.untaken.Add(1)) > 10*e.run.width() {
		return errors.New("the workers keep ending orders that they have not found; give them the repository of fleet.remote as their --repo")
	}
	return nil
}

func (e *errand) note(was, now fleet.Status, isAttempt bool) {
	if isAttempt && now.Machine != was.Machine {
		machine := quote.Line(now.Machine, 100)
		e.turns.noteAction("")
		e.turns.Emit(protocol.Notice{Level: protocol.LevelInfo, Message: machine + " has taken task " + e.entry.TaskID, Machine: machine})
	}
	if now.CutOff != "" {
		problem := quote.Line(now.CutOff, 100) + " can't fetch from the remote, or push to it"
		e.turns.noteAction(problem)
		e.turns.WarnOnce("%s, and goes on trying; its log says why", problem)
	}
	if now.Phase != was.Phase && now.Phase != "" {
		e.turns.notePhase(now.Phase)
	}
	if now.Tool != was.Tool && now.Tool != "" {
		e.turns.noteAction(now.Tool)
	}
	e.turns.note(func(work *protocol.RunWork) { work.Machine = quote.Line(now.Machine, 100) })
}

// waitsInVain says what an order that nobody has taken waits for, and reports whether it should be taken back:
// an attempt whose agent is passed over, or a second opinion that no machine is left to give.
func (e *errand) waitsInVain(ctx context.Context, ticket fleet.Ticket, waited time.Duration, optional bool) bool {
	if len(ticket.Agents) > 0 && e.isPassedOver(ticket.Agents[0]) {
		return true
	}
	server, members := e.run.server(e.spec.Settings.Fleet), *e.run.pool.members.Load()
	var err error
	if len(members.Takers(ticket)) == 0 { // one may have come since
		members, err = e.run.pool.relay.Pool(ctx, server)
	}
	if err != nil || len(members.Takers(ticket)) > 0 {
		e.turns.noteAction("waiting for a worker to be free")
		return false
	}
	if !optional {
		reason, cure := lackOf(members, ticket, server, e.spec.Settings.Fleet.Remote)
		e.turns.noteAction(reason)
		e.turns.WarnOnce("%s; %s", reason, cure)
		e.run.announceLack(ctx, reason, waited)
	}
	return optional
}

// isPassedOver reports whether an order should no longer wait for its agent, since that is benched, or another would be asked first now.
// A racer that no worker offers is passed over only once it holds back a rival, which can start again only with the next iteration.
func (e *errand) isPassedOver(agent string) bool {
	r, settings := e.run, e.spec.Settings
	wanted := r.wantedAgents(settings)
	isOffered := func(agent string) bool { return r.isOffered(agent, settings) }
	switch {
	case len(r.absences.Free([]string{agent})) == 0:
		return true
	case len(r.record.Params.Race) > 0:
		return !isOffered(agent) && slices.ContainsFunc(paths.Without(wanted, e.atWork()), isOffered)
	}
	return slices.Index(wanted, agent) > 0 && isOffered(wanted[0])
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
