package loop

import (
	"context"
	"slices"

	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/protocol"
)

// A train is an iteration that is being rechecked, and the work that waits to land behind it. Each is put on top of the one
// before it as soon as it comes, and is verified at once, in the slot that it holds in any case. That is a bisection in one round:
// every prefix gets a verdict, so the first that fails is known, and every commit that lands has itself been verified.
type train struct {
	end chan string // gives the commit on which the next work is to be put, or is closed if there is none
}

// stacked is how an iteration stood before it joined a train. That plan is also the one on disk, so after a crash its site goes back to it.
type stacked struct {
	plan   records.Delivery
	result records.Result
	judged bool // its present result is a verdict on its present plan
}

// lead rechecks the first iteration in line, and makes a new train of it and all that wait.
func (c *coordinator) lead(ctx context.Context, leader *iteration) {
	end := make(chan string, 1)
	c.train, leader.caughtUp = &train{end}, end
	c.sendAside(leader, func() {
		defer close(end)
		leader.advance(ctx)
		leader.caughtUp = nil
	})
	for _, it := range c.toLand[1:] {
		c.couple(ctx, it)
	}
}

// couple puts waiting work at the end of the train, and has it verified there.
// Work that can't be put there gets a verdict of its own when its turn comes.
func (c *coordinator) couple(ctx context.Context, it *iteration) {
	if c.train == nil || it.isAside || it.train == c.train || !it.canBeStacked() || ctx.Err() != nil {
		return
	}
	ahead, end := c.train.end, make(chan string, 1)
	it.train, c.train.end = c.train, end
	c.sendAside(it, func() {
		onto := <-ahead
		if onto == "" || safely(func() error { return it.stackOn(ctx, onto) }) != nil {
			end <- onto
			return
		}
		end <- it.Delivery.Tip
		it.stacked.judged = safely(func() error { it.verifyMoved(it.span.In(ctx)); return nil }) == nil && ctx.Err() == nil
		it.decider().turns.notePhase(protocol.PhaseLanding)
	})
}

// isOutOfLine reports whether an iteration that has come back from a train lacks a verdict that could hold where it waits.
// It must then go to the back, since its landing would void the verdicts of all behind it.
func (c *coordinator) isOutOfLine(it *iteration) bool {
	return it.stacked != nil && (it.train != c.train || !it.stacked.judged)
}

func (it *iteration) canBeStacked() bool {
	e := it.decider()
	if _, stackable := e.site.(site.Stackable); !stackable || it.Phase != records.Delivering || it.Delivery.Message == "" || !e.site.Tree().Record.Ready {
		return false
	}
	// An earlier coordinator may have landed it just before its crash.
	return e.errand == nil || !e.errand.resumed || land.Find(it.run.repo, it.AttemptID, it.Delivery) == ""
}

func (it *iteration) stackOn(ctx context.Context, onto string) error {
	if it.stacked == nil {
		it.stacked = &stacked{plan: *it.Delivery, result: it.Result}
	}
	it.Result, it.stacked.judged = it.stacked.result, false
	it.Result.Gates = slices.Clone(it.Result.Gates)
	it.decider().turns.notePhase(protocol.PhaseVerifying)
	return it.decider().site.(site.Stackable).StackOn(ctx, &it.Iteration, onto)
}

// leaveTrain is for an iteration whose turn has come. Its verdict holds if the branch now has the files that it was
// stacked on. Otherwise something ahead of it has not landed, or the user has committed, and it goes back to how it was.
func (it *iteration) leaveTrain(ctx context.Context) error {
	was := it.stacked
	if was == nil {
		return nil
	}
	it.stacked = nil
	ctx = context.WithoutCancel(ctx) // half a move would leave others' work on its branch
	at, tree := it.decider().site.(site.Stackable), it.decider().site.Tree()
	verified, verdict, head := *it.Delivery, it.Result, it.run.repo.Head()
	holds := was.judged && head.Branch == it.Branch && tree.SameWork(verified.Head, head.Commit)
	if holds && head.Commit != verified.Head { // the work ahead of it has got its tick since
		holds = at.StackOn(ctx, &it.Iteration, head.Commit) == nil && tree.SameWork(verified.Tip, it.Delivery.Tip)
		it.Result.SentBack = verdict.SentBack
	}
	if !holds {
		it.Result = was.result
		if err := at.Unstack(ctx, &it.Iteration, was.plan); err != nil {
			return err
		}
	}
	it.describe()
	if !it.Result.Stands() {
		return nil
	}
	return it.file.Save(it.Iteration, records.PowerLoss)
}
