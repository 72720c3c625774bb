package loop

import (
	"context"
	"slices"
	"sync"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/protocol"
)

// A batch is the work that waits behind an iteration which is being rechecked. Each member is put on top of the one
// before it, and all are verified at once, in the slots that they hold in any case. That is a bisection in one round:
// every prefix gets a verdict, so the first that fails is known, and every commit that lands has itself been verified.
//
// The members belong to the leader's goroutine until that returns. A nil batch has none.
type batch struct {
	members   []*iteration
	verifying sync.WaitGroup
}

// stacked is how a member stood before its batch. That is also what stays on disk, so a crash forgets the batch.
type stacked struct {
	plan   records.Delivery
	result records.Result
	judged bool // the member's present result is a verdict on its present plan
}

func batchOf(waiting []*iteration) *batch {
	return &batch{members: slices.DeleteFunc(slices.Clone(waiting), func(it *iteration) bool {
		_, stackable := it.decider().site.(site.Stackable)
		return !stackable || it.Delivery.Message == "" || !it.decider().site.Tree().Record.Ready || it.Phase != records.Delivering
	})}
}

// stack puts the members on top of the leader's work, or of the branch if that has failed to merge, and begins to verify them.
func (b *batch) stack(ctx context.Context, leader *iteration) {
	if b == nil || len(b.members) == 0 || ctx.Err() != nil {
		return
	}
	onto := leader.run.repo.Head().Commit
	if leader.Result.Stands() {
		onto = leader.Delivery.Tip
	}
	b.verifying.Go(func() {
		for _, it := range b.members {
			if safely(func() error { return it.stackOn(ctx, onto) }) != nil {
				continue // it gets a verdict of its own when its turn comes
			}
			onto = it.Delivery.Tip
			b.verifying.Go(func() {
				it.stacked.judged = safely(func() error { it.verifyMoved(it.span.In(ctx)); return nil }) == nil && ctx.Err() == nil
				it.decider().turns.notePhase(protocol.PhaseLanding)
			})
		}
	})
}

func (b *batch) wait() {
	if b != nil {
		b.verifying.Wait()
	}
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

// endBatch lets the members that have a verdict land next, since any other work in between would void it.
func (c *coordinator) endBatch(leader *iteration) {
	if leader.batch == nil {
		return
	}
	judged := slices.DeleteFunc(leader.batch.members, func(it *iteration) bool { return it.stacked == nil || !it.stacked.judged })
	others := slices.DeleteFunc(slices.Clone(c.toLand[1:]), func(it *iteration) bool { return slices.Contains(judged, it) })
	c.toLand, leader.batch = slices.Concat(c.toLand[:1], judged, others), nil
}

// leaveBatch is for a member whose turn has come. Its verdict holds if the branch now has the files that it was
// stacked on. Otherwise something ahead of it has not landed, or the user has committed, and it goes back to how it was.
func (it *iteration) leaveBatch(ctx context.Context) error {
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
