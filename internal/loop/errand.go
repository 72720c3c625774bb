package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// errLeft says that an attempt goes on at its worker, or can't be collected now, so its record stays for the next run.
var errLeft = errors.New("its attempt goes on at the fleet, until `harness run --resume` collects it or `harness stop` ends it")

// An errand has an entrant's attempt and its checks done by the fleet. The entrant's own worktree takes the work back,
// so that it is guarded, committed with the user's hooks, shelved and landed as any other.
type errand struct {
	*entrant
	run     *Run
	entry   records.Entry
	resumed bool            // an earlier coordinator placed the order, if anyone did
	alone   bool            // it has no rival in a race
	makeWay func()          // gives its slot to the next task
	atWork  func() []string // returns the agents whose attempts at the task are not over
	isOver  atomic.Bool

	meters   []func(records.Spend) // by turn
	work     string                // the commit on which the worker gave its verdict
	notes    string
	passes   records.Passes
	left     bool
	machine  string // that made the attempt
	recalled bool   // its last order was taken back, since no machine could take it
}

func (it *iteration) agentsAtWork() (agents []string) {
	for _, e := range it.entrants {
		if !e.errand.isOver.Load() {
			agents = append(agents, e.spec.Agent)
		}
	}
	return agents
}

func (e *errand) id(name string) string {
	return e.run.ordersOf(&e.spec.Job) + cmp.Or(e.site.Tree().Record.Racer, "only") + "/" + name
}

func (e *errand) order(base string) fleet.Order {
	t, spec := e.site.Tree(), e.spec
	spec.Sandbox = e.run.sandbox != nil // a run may be resumed with one
	return fleet.Order{
		Spec: spec, Folder: paths.Inside(t.Root, t.Dir), Base: base, Racer: t.Record.Racer, Entry: e.entry,
		Session: e.run.pool.session, Told: e.turns.Told(),
	}
}

// attempt is [attempt.Run] on another machine.
func (e *errand) attempt(ctx context.Context, spec attempt.Spec, at site.Workplace, turns attempt.Turns) attempt.Result {
	defer e.isOver.Store(true)
	failed := verify.Candidate{Result: &attempt.Result{Agent: spec.Agent}, Site: at}
	var outcome *outcome
	var err error
	if e.resumed {
		outcome, err = e.collect(ctx)
	} else if err = at.Prepare(ctx); err != nil {
		failed.Stop(ctx, records.DetailSetup, err)
		return *failed.Result
	} else {
		outcome, err = e.place(ctx)
	}
	switch {
	case errors.Is(err, errLeft):
		e.left = true
		failed.Interrupt()
		return *failed.Result
	case err != nil:
		result := attempt.Salvage(ctx, spec, at, turns)
		if !errors.Is(err, fleet.ErrWithdrawn) { // which only says that the crash came before the order
			(&verify.Candidate{Result: &result, Site: at}).Stop(ctx, records.ReasonGit, err)
		}
		return result
	}
	e.machine = quote.Line(outcome.Machine, 100)
	verdict := e.verdictOf(ctx, outcome)
	return attempt.Receive(ctx, spec, at, turns, outcome.Work, verdict)
}

// makeWayIfOvertaken is for an attempt that its worker has ended. If other work is to land first,
// this will have to be verified again in any case, so the next task need not wait for it.
func (e *errand) makeWayIfOvertaken(base string) {
	if e.run.pool.passed.Swap(base) == base || e.run.repo.Head().Commit != base {
		e.makeWay()
	}
}

func (e *errand) place(ctx context.Context) (_ *outcome, err error) {
	t := e.site.Tree()
	parcel := fleet.Parcel{Order: e.order(t.Record.Head.Commit), Work: t.Record.Head.Commit}
	parcel.Order.Spec.Handover = cmp.Or(t.Handover, e.spec.Handover)
	if len(t.Record.Earlier) == 0 {
		parcel.Order.Passes = t.Passes()
	} else if parcel.Work, err = t.Git.Freeze(ctx, parcel.Work, t.Unshared()); err != nil {
		return nil, err
	}
	return e.give(ctx, e.id("attempt"), parcel)
}

func (e *errand) collect(ctx context.Context) (*outcome, error) {
	if !e.site.Tree().Record.Ready {
		return nil, fleet.ErrWithdrawn
	}
	var tip string
	parcel, err := e.get(ctx, func(ctx context.Context, post fleet.Post) (parcel fleet.Parcel, err error) {
		parcel, tip, err = post.Get(ctx, e.id("attempt"), "")
		return parcel, err
	})
	if err != nil {
		return nil, err
	}
	return e.follow(ctx, e.id("attempt"), parcel, tip)
}

// verdictOf takes from a worker that was lost only its work, to go on from.
func (e *errand) verdictOf(ctx context.Context, o *outcome) attempt.Result {
	result := attempt.Result{Agent: o.Order.Spec.Agent}
	if o.Report == nil {
		for _, bill := range o.Bills {
			result.Agents, result.Spend = append(result.Agents, bill.Agent), result.Spend.Plus(bill.Spend)
		}
		if e.recalled {
			result.EndTurn(protocol.CodeCancelled, "no machine could take it")
			result.Excuse(fmt.Sprintf("it was taken back, since no machine had begun it with %s", result.Agent))
		} else if ctx.Err() == nil && e.run.budget.Ending() == nil {
			result.EndTurn(protocol.CodeCancelled, "its worker was lost")
			result.Excuse(fmt.Sprintf("the worker %s was lost", cmp.Or(o.Machine, "that took it")))
			e.turns.Warn("%s, so %s goes to another, from its last pushed progress", result.Reason, e.spec.Name())
		}
		result.Interrupt()
		return result
	}
	result, e.work, e.notes, e.passes = o.Report.Result, o.Work, o.Report.Notes, o.Report.Passes
	e.keepReceipts(o)
	e.spareRun(ctx, o.Machine, &result)
	if other, why := e.secondOpinion(ctx, o.Machine, o.Work, result); other != nil {
		result.Reason, result.Evidence, result.Halt = "", "", nil
		result.Excuse(why)
	}
	if o.Report.Limit != nil {
		e.run.noteLimit(ctx, &e.spec.Job, o.Machine, o.Report)
	} else if result.Outcome.Status == protocol.StatusSucceeded {
		e.run.absences.Worked(result.Agent)
		e.run.warnIfUnmetered(result.Agent, result.Spend.Usage != nil, result.Spend.CostUSD != nil)
	}
	return result
}

// keepReceipts writes only where this attempt's own receipts belong.
func (e *errand) keepReceipts(o *outcome) {
	own := e.site.Tree().Receipts
	for name, data := range o.Report.Receipts {
		if name != path.Clean(name) || !filepath.IsLocal(name) || strings.Contains(name, `\`) ||
			name != own.LogFile && !strings.HasPrefix(name, own.Dir+"/") && !strings.HasPrefix(name, own.Prompts+"/") {
			continue
		}
		if err := own.Copy(name, data); err != nil {
			e.turns.Warn("a receipt could not be written: %v", err)
		}
	}
}

// confirm sees to it that a verdict was given on the very files that were sealed here, which a hook may have rewritten.
func (e *errand) confirm(ctx context.Context) {
	if e.delivery.Notes = e.notes; e.site.Tree().SameWork(e.work, e.delivery.Tip) {
		e.site.Tree().Adopt(e.passes)
		return
	}
	e.turns.Notify(protocol.LevelInfo, "the commit differs from what the worker verified, as by a git hook, so the gates run again")
	e.check(ctx, e.candidate(), e.delivery.Tip)
	e.result.SentBack = !e.result.Stands()
}

func (e *errand) checkParcel(of *records.Result, commit string) fleet.Parcel {
	work := records.Result{Agent: of.Agent, Outcome: protocol.Outcome{Status: of.Outcome.Status}, Claimed: true, Gates: of.Gates, GatesOK: of.GatesOK}
	work.Changed = paths.Union(e.site.Tree().Record.Earlier, of.Changed)
	parcel := fleet.Parcel{Order: e.order(commit), Work: commit}
	parcel.Order.Check = &work
	return parcel
}

// check is [verify.Checks.Verify] of a commit, on another machine. A lost worker only costs time.
func (e *errand) check(ctx context.Context, c *verify.Candidate, commit string) {
	parcel := e.checkParcel(c.Result, commit)
	for ctx.Err() == nil {
		o, err := e.give(ctx, e.id("check-"+records.NewID()), parcel)
		if err != nil {
			c.Stop(ctx, records.ReasonGit, err)
			return
		}
		if o.Report == nil || o.Report.Result.Outcome.Status == protocol.StatusCancelled {
			continue
		}
		e.keepReceipts(o)
		e.site.Tree().Adopt(o.Report.Passes)
		found := o.Report.Result
		if e.spareRun(ctx, o.Machine, &found) {
			continue
		}
		if other, _ := e.secondOpinion(ctx, o.Machine, commit, found); other != nil {
			found = *other
		}
		c.Gates, c.GatesOK, c.Reason, c.Evidence, c.Uncharged, c.Halt = found.Gates, found.GatesOK, found.Reason, found.Evidence, found.Uncharged, found.Halt
		return
	}
	c.Interrupt()
}

// ticketFor asks for a worker that has every agent which the order may need.
func (e *errand) ticketFor(id string, order fleet.Order) fleet.Ticket {
	settings := order.Spec.Settings
	ticket := e.run.ticket(settings.Fleet, order.Spec.Sandbox)
	if ticket.ID = id; order.Check != nil {
		return ticket
	}
	ticket.Agents = []string{order.Spec.Agent}
	for _, gate := range []config.Opinion{settings.Gates.Judge, settings.Gates.Review.Opinion} {
		if gate.Enabled && gate.Agent != "" && !slices.Contains(ticket.Agents, gate.Agent) {
			ticket.Agents = append(ticket.Agents, gate.Agent)
		}
	}
	return ticket
}

// relay enters a worker's events in the run's journal.
func (e *errand) relay(ctx context.Context, machine string, lines []json.RawMessage) {
	for _, line := range lines {
		var envelope protocol.Envelope
		if json.Unmarshal(line, &envelope) != nil {
			continue
		}
		switch event := envelope.Event.(type) {
		case protocol.ToolStarted:
			if envelope.ParentToolID == "" {
				e.turns.Emit(event)
				e.turns.noteTool(event)
			}
		case protocol.Notice:
			event.Machine = quote.Line(machine, 100)
			event.Message = "on " + event.Machine + ": " + event.Message
			e.turns.Emit(event)
			if isLongWait(envelope.Time, event.Until) {
				e.run.announce(ctx, News{Kind: NewsWait, Message: event.Message})
			}
		case protocol.ToolFinished, protocol.TextDelta, protocol.ThinkingDelta, protocol.MessageAbandoned, protocol.AgentStarted,
			protocol.GateStarted, protocol.GateFinished:
			if envelope.ParentToolID == "" { // a sub-agent's would pass for the agent's own
				e.turns.Emit(event)
			}
		}
	}
}
