package site

import (
	"context"
	"errors"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
)

// Unshared returns the paths of a worktree that are no part of the work, such as copied keys, and so never leave the machine.
func (t *Tree) Unshared() []string { return paths.Union(t.Record.Others, t.Bookkeeping()) }

// Receive makes a worktree hold the work that another machine did in a copy of it, uncommitted. It may be repeated.
func (t *Tree) Receive(ctx context.Context, work string) error {
	tree, base := git.Worktree{Repo: t.Git}, t.Record.Head.Commit
	tree.Unlock()
	changed, err := t.Git.Changed(base, work)
	if err = errors.Join(err, tree.Uncommit(base)); err != nil {
		return err
	}
	// What earlier attempts did, and this one did not change, must not look like its doing.
	now, _, err := t.Git.Freeze(ctx, base, t.Unshared())
	if err != nil {
		return err
	}
	differing, err := t.Git.Changed(now, work)
	if err != nil {
		return err
	}
	return t.Git.Restore(ctx, work, paths.Without(paths.Union(differing, paths.Where(changed, paths.In(t.Record.Others))), t.Bookkeeping()))
}
