package site

import (
	"context"
	"errors"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
)

// A Stackable is a site whose sealed work can be verified on top of work that has not landed yet.
type Stackable interface {
	// StackOn is [Site.CatchUp] for any commit.
	StackOn(ctx context.Context, it *records.Iteration, onto string) error
	// Unstack puts the work back as an earlier plan had it.
	Unstack(ctx context.Context, it *records.Iteration, earlier records.Delivery) error
}

func (w *worktree) Unstack(ctx context.Context, it *records.Iteration, earlier records.Delivery) error {
	*it.Delivery, w.t.Record.Base = earlier, earlier.Head
	w.git().Unlock()
	if err := w.git().Reset(ctx, earlier.Tip); err != nil {
		return err
	}
	err := errors.Join(w.initSubmodules(ctx), w.takeStock(ctx))
	it.Result.End = w.t.Record.Start
	return err
}

// returnToPlan takes back a move onto other work that a crash has left, so that the branch holds what was verified and no more.
func (w *worktree) returnToPlan(ctx context.Context, it *records.Iteration) error {
	t, plan := w.t, *it.Delivery
	if !t.Record.Ready || t.Record.Base == plan.Head && t.Git.Head().Commit == plan.Tip {
		return nil
	}
	return w.Unstack(context.WithoutCancel(ctx), it, plan)
}

// SameWork reports whether two commits hold the same files, but for the task list and the progress file.
func (t *Tree) SameWork(a, b string) bool {
	changed, err := t.Git.Changed(a, b)
	return err == nil && len(paths.Without(changed, t.Bookkeeping())) == 0
}
