package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// advance does what the iteration's phase asks, and moves it to the next. It serves live and recovered iterations alike.
// The coordinator gives Working, Rechecking, Delivered and Shelving a goroutine of their own, so those touch nothing of the run's.
func (it *iteration) advance(ctx context.Context) {
	phases := map[records.Phase]func(context.Context) (records.Phase, error){
		records.Starting: it.reserve, records.Working: it.awaitVerdict, records.Delivering: it.deliver, records.Rechecking: it.recheck,
		records.Delivered: it.endOthers, records.Shelving: it.shelve, records.Withdrawing: it.withdraw, records.Booking: it.book,
	}
	it.fault = safely(func() (err error) {
		it.Phase, err = phases[it.Phase](it.span.In(ctx))
		switch {
		case err != nil:
		case it.Phase == records.Delivering || it.Phase == records.Withdrawing:
			err = it.file.Save(it.Iteration, records.PowerLoss)
		case it.Phase == records.Delivered: // if this is lost, the commit is found by its trailer
			err = it.file.Save(it.Iteration, records.Crash)
		}
		return err
	})
	if it.fault == nil {
		return
	}
	_, _ = it.endOthers(ctx) // it can't fail
	if it.Phase != records.Delivered && it.Phase != records.Booking {
		it.candidate().Stop(ctx, records.ReasonRecords, it.fault)
		it.describe()
	}
	it.Phase, it.halt = records.Over, cmp.Or(it.halt, it.Result.Halt)
}

// safely turns a panic into an error, so that it costs the run and not the daemon.
func safely(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = records.Refuse(records.DetailInternal, fmt.Errorf("a fault in harness: %v\n%s", cause, debug.Stack()))
		}
	}()
	return run()
}

func (it *iteration) decider() *entrant { return it.entrants[it.Decider] }

func (it *iteration) candidate() *verify.Candidate {
	return &verify.Candidate{Result: &it.Result, Site: it.decider().site}
}

func (it *iteration) reserve(ctx context.Context) (records.Phase, error) {
	for _, e := range it.entrants {
		err := it.run.checkRepo(it.Settings)
		if err == nil {
			err = e.site.Reserve(ctx)
		}
		e.result.Agent = e.spec.Agent
		e.candidate().Stop(ctx, records.ReasonGit, err)
	}
	return records.Working, nil
}

func (e *entrant) candidate() *verify.Candidate {
	return &verify.Candidate{Result: &e.result, Site: e.site}
}

// awaitVerdict waits for the next attempt that passes.
func (it *iteration) awaitVerdict(ctx context.Context) (records.Phase, error) {
	if it.ended == nil {
		it.startAttempts(ctx)
	}
	for it.running > 0 {
		if e := it.awaitAttempt(); e.result.Stands() {
			it.adopt(e)
			return records.Delivering, nil
		}
	}
	if slices.ContainsFunc(it.entrants, func(e *entrant) bool { return e.errand != nil && e.errand.left }) {
		return it.Phase, errLeft
	}
	it.adopt(slices.MaxFunc(it.entrants, func(a, b *entrant) int { return cmp.Compare(a.weight(), b.weight()) }))
	return records.Shelving, nil
}

// shelve charges the task for the attempt that decides, and keeps the work of all.
func (it *iteration) shelve(ctx context.Context) (records.Phase, error) {
	for _, e := range it.entrants {
		if result := it.resultOf(e); e.site.Tree().Record.Ready && !result.Seen && !result.LeftBranch {
			return it.Phase, errors.New("it is not known what its agent changed: " + cmp.Or(result.Halt, &records.Ending{Message: result.Reason}).Message)
		}
	}
	it.charge()
	calm, cancel := proc.WithGrace(ctx, site.CleanUpTime)
	defer cancel()
	var err error
	for _, e := range it.entrants {
		err = errors.Join(err, e.site.Shelve(calm, &it.Iteration, it.resultOf(e)))
	}
	return records.Withdrawing, err
}

func (it *iteration) startAttempts(ctx context.Context) {
	ctx, it.endRace = context.WithCancel(ctx)
	it.ended, it.running = make(chan *entrant), len(it.entrants)
	for _, e := range it.entrants {
		go func() {
			e.candidate().Stop(ctx, records.ReasonGit, safely(func() (err error) {
				run := it.attempt
				if e.errand != nil {
					run = e.errand.attempt
				}
				if e.result.Stands() {
					e.result = run(ctx, e.spec, e.site, e.turns)
				}
				if e.result.Stands() {
					e.delivery, err = e.site.Seal(ctx, &e.result)
				}
				if err == nil && e.result.Stands() && e.errand != nil {
					e.errand.confirm(ctx)
				}
				return err
			}))
			it.ended <- e
		}()
	}
}

func (it *iteration) awaitAttempt() *entrant {
	e := <-it.ended
	it.running--
	it.halt, it.Entry.Agents = cmp.Or(it.halt, e.result.Halt), paths.Union(it.Entry.Agents, e.result.Agents)
	return e
}

// weight says how much a failed attempt tells about the task. The heaviest decides the iteration.
func (e *entrant) weight() int {
	switch {
	case !e.result.Uncharged:
		return 2
	case len(e.result.Changed) > 0:
		return 1
	}
	return 0
}

// adopt makes an attempt's verdict the iteration's.
func (it *iteration) adopt(e *entrant) {
	it.Decider, it.Result, it.Delivery = slices.Index(it.entrants, e), e.result, nil
	if e.result.Stands() {
		it.Delivery = e.delivery
	}
	it.describe()
}

func (it *iteration) resultOf(e *entrant) *attempt.Result {
	if e == it.decider() {
		return &it.Result
	}
	return &e.result
}

// describe fills in the entry from the verdict.
func (it *iteration) describe() {
	e, r := &it.Entry, &it.Result
	e.FinishedAt = cmp.Or(it.crash, time.Now().UTC())
	e.Seconds = max(e.FinishedAt.Sub(e.StartedAt).Seconds(), 0)
	e.Agent, e.Status, e.ReturnCode = cmp.Or(r.Agent, e.Agent), r.Outcome.Status, r.ReturnCode
	e.GatesOK, e.JudgeOK, e.ReviewOK, e.Gates = r.GatesOK, r.JudgeOK, r.ReviewOK, r.Gates
	e.Done, e.Reason, e.Uncharged = r.Stands(), r.Reason, r.Uncharged
	e.Progress, e.Commits, e.Vanished, e.LeftOut = e.Done || len(r.Changed)+len(r.Outside) > 0, r.Commits, r.Vanished, nil
	const longestSummary = 4000
	if errand := it.decider().errand; errand != nil {
		e.Machine = cmp.Or(errand.machine, e.Machine)
	}
	e.Denied, e.Verification, e.Summary = r.Denied, r.Verification, quote.Tail(strings.TrimSpace(r.Outcome.Text), longestSummary)
	e.RescuePatch = r.RescuePatch
	it.bill()
}

// bill gives the entry what its turns have spent. One that a crash cut short has no more turns.
func (it *iteration) bill() {
	if spend, live := it.run.budget.Live()[it.Number]; live {
		it.Entry.Spend = spend
	}
}

// charge works out what a failed attempt means for the task, and whether it is now given up.
func (it *iteration) charge() {
	r := &it.Result
	if r.Question != "" {
		it.Memory.Question, it.Memory.Handover = r.Question, ""
		if it.Round == nil { // that one is asked on its pull request
			it.run.Warn("task %s waits for an answer, which `harness unblock %[1]s -m TEXT` gives: %s", it.Entry.TaskID, r.Question)
		}
		return
	}
	if r.Uncharged {
		if len(r.Changed) > 0 || r.Outcome.Text != "" {
			it.Memory.Handover = attempt.Handover(it.decider().site.Tree(), r, r.Changed)
		}
		return
	}
	it.Failures++
	it.Memory.Reason, it.Memory.Evidence, it.Memory.Handover = r.Reason, r.Evidence, ""
	it.Memory.Gates = slices.DeleteFunc(slices.Clone(r.Gates), func(gate protocol.GateReport) bool { return gate.OK })
	most := it.Settings.Loop.MaxAttemptsPerTask
	it.Entry.Blocked = !r.LeftBranch && (r.GaveUp || most > 0 && it.Failures >= most)
}

func (it *iteration) deliver(ctx context.Context) (records.Phase, error) {
	it.decider().turns.notePhase(protocol.PhaseLanding)
	if err := it.leaveTrain(ctx); err != nil {
		return it.unlessRejected(records.Delivering), err
	}
	it.checkStillEnough()
	if !it.Result.Stands() {
		return it.unlessRejected(records.Delivering), nil
	}
	defer it.landFromWorktree()()
	err := it.decider().site.Deliver(ctx, &it.Iteration)
	if errors.Is(err, git.ErrMoved) {
		it.Delivery.Tries++
		return records.Rechecking, nil
	}
	it.candidate().Stop(ctx, records.ReasonGit, err)
	return it.unlessRejected(records.Delivered), nil
}

// recheck runs the same checks again, on top of where the branch is now.
func (it *iteration) recheck(ctx context.Context) (records.Phase, error) {
	it.decider().turns.notePhase(protocol.PhaseVerifying)
	it.candidate().Stop(ctx, records.ReasonGit, it.decider().site.CatchUp(ctx, &it.Iteration))
	switch {
	case it.caughtUp == nil: // it is recovered after a crash, so nothing waits behind it
	case it.Result.Stands():
		it.caughtUp <- it.Delivery.Tip
	default:
		it.caughtUp <- it.run.repo.Head().Commit
	}
	it.verifyMoved(ctx)
	it.describe()
	return it.unlessRejected(records.Delivering), nil
}

func (it *iteration) verifyMoved(ctx context.Context) {
	c := it.candidate()
	c.Moved = true
	if c.Stands() {
		if errand := it.decider().errand; errand != nil {
			errand.check(ctx, c, it.Delivery.Tip)
		} else {
			verify.Freeze(it.Settings, it.Task()).Verify(ctx, c)
		}
		if !c.Stands() && !c.Uncharged {
			c.Reason = "once merged with what has landed since, " + c.Reason
			c.Evidence = "The work passed its gates alone, and failed them once merged with other tasks' work.\n\n" + c.Evidence
		}
	}
	c.SentBack = c.SentBack && !c.Stands()
}

// unlessRejected returns next if the work still stands. Otherwise the other racers, if any, have their chance.
func (it *iteration) unlessRejected(next records.Phase) records.Phase {
	it.halt = cmp.Or(it.halt, it.Result.Halt)
	if it.Result.Stands() {
		return next
	}
	it.decider().result = it.Result
	return records.Working
}

func (it *iteration) endOthers(context.Context) (records.Phase, error) {
	if it.endRace != nil {
		it.endRace()
	}
	for it.running > 0 {
		it.awaitAttempt()
	}
	it.bill()
	return records.Booking, nil
}

func (it *iteration) withdraw(ctx context.Context) (records.Phase, error) {
	calm, cancel := proc.WithGrace(ctx, site.CleanUpTime)
	defer cancel()
	if err := it.decider().site.Withdraw(calm, &it.Iteration); err != nil {
		return it.Phase, err
	}
	return it.endOthers(ctx)
}
