package site

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
)

// Unshared returns the paths of a worktree that are no part of the work, such as copied keys, and so never leave the machine.
func (t *Tree) Unshared() []string { return paths.Union(t.Record.Others, t.Bookkeeping()) }

// Progress returns a function that commits the work as it is, on no ref, while the agent goes on. It returns "" if nothing is new.
func (t *Tree) Progress() func(context.Context) string {
	watched := &Tree{Place: t.Place, Root: t.Root, Git: t.Git.With(t.Env, time.Minute)}
	base, without, saved := t.Record.Head.Commit, t.Unshared(), t.Record.Start
	return func(ctx context.Context) string {
		now, err := watched.askGit(ctx, git.Witness{})
		if err != nil || now.Commit == saved.Commit && maps.Equal(now.Stamps, saved.Stamps) {
			return ""
		}
		work, err := watched.Git.Freeze(ctx, base, without)
		if err != nil { // a file may vanish while it is read
			return ""
		}
		saved = now
		return work
	}
}

// Receive makes a worktree hold the work that another machine did in a copy of it, uncommitted. It may be repeated.
func (t *Tree) Receive(ctx context.Context, work string) error {
	tree, base := git.Worktree{Repo: t.Git}, t.Record.Head.Commit
	tree.Unlock()
	changed, err := t.Git.Changed(base, work)
	if t.Git.Head().Commit != base {
		err = errors.Join(err, tree.Uncommit(base))
	}
	if err != nil {
		return err
	}
	differing := changed
	if !t.isAsAtBase(ctx) { // what earlier attempts did, and this one did not change, must not look like its doing
		now, err := t.Git.Freeze(ctx, base, t.Unshared())
		if err != nil {
			return err
		}
		if differing, err = t.Git.Changed(now, work); err != nil {
			return err
		}
	}
	return t.Git.Restore(ctx, work, paths.Without(paths.Union(differing, paths.Where(changed, paths.In(t.Record.Others))), t.Bookkeeping()))
}

// isAsAtBase reports whether the tree holds no work yet.
func (t *Tree) isAsAtBase(ctx context.Context) bool {
	status, err := t.Git.Status(ctx)
	return err == nil && len(paths.Without(slices.Collect(maps.Keys(status.Dirty)), t.Unshared())) == 0
}

// Passes returns those that are known of the files in the index. An attempt that starts from them elsewhere need not run those gates twice.
func (t *Tree) Passes() records.Passes {
	listing, err := t.List(records.Files{}, nil)
	if err != nil {
		return nil // they only save time
	}
	return t.Known.Passes(listing.Key(nil))
}

// Adopt remembers another machine's passes on the files in the index.
func (t *Tree) Adopt(passes records.Passes) {
	if len(passes) == 0 {
		return
	}
	if listing, err := t.List(records.Files{}, nil); err == nil {
		t.Known.Adopt(listing.Key(nil), passes)
	}
}
