package loop

import (
	"context"
	"maps"
	"slices"

	"github.com/harnessd/harness/internal/loop/state"
)

// Gates write files too: lock files, generated code. No commit takes those for that alone, so they stay
// uncommitted. Taken for the user's edits, they would keep every later task's change to them out of its commit.

// untouched returns those of the residue's files that nobody has changed between then and now.
func (w watcher) untouched(residue state.Residue, now moment) []string {
	if len(residue.Paths) == 0 || now.Snapshot == "" {
		return nil
	}
	since, err := w.between(moment{Snapshot: residue.Snapshot}, now)
	if err != nil {
		return nil // they pass for the user's, which loses nothing
	}
	_, kept := split(residue.Paths, setOf(since.paths).has)
	return kept
}

// residueAfter adds to kept what changed while the gates ran, but for the files that hold others' changes.
func (w watcher) residueAfter(kept []string, before, after moment, others []string) state.Residue {
	var written change
	if before.Snapshot != "" {
		written, _ = w.between(before, after) // as above
	}
	_, alone := split(written.paths, setOf(others).has)
	if paths := union(kept, alone); len(paths) > 0 {
		return state.Residue{Snapshot: after.Snapshot, Paths: paths}
	}
	return state.Residue{}
}

// noteResidue remembers what the attempt's gates have left, and what earlier ones left and it did not change.
func (a *attempt) noteResidue(end moment) {
	_, kept := split(a.site.Residue, setOf(a.changed).has)
	residue := a.residueAfter(kept, a.end, end, slices.Concat(a.site.Foreign, a.site.Carried, a.changed, a.bookkeeping()))
	a.it.books.Lock()
	defer a.it.books.Unlock()
	a.it.memory.Residue = residue
}

// notingResidue calls runGates outside an iteration, and remembers what that leaves.
func (r *Run) notingResidue(ctx context.Context, runGates func()) {
	if r.isolated || !r.opening.settings.Git.AutoCommit {
		runGates()
		return
	}
	w := watcher{root: r.workTree(), repo: r.repo, store: r.snapshots(r.workTree())}
	before, dirty, snapshotErr, gitErr := w.nowWithStatus(ctx)
	runGates()
	if snapshotErr != nil || gitErr != nil {
		return
	}
	if after, err := w.now(ctx); err == nil {
		r.books.Lock()
		defer r.books.Unlock()
		r.memory.Residue = w.residueAfter(w.untouched(r.memory.Residue, before), before, after, slices.Collect(maps.Keys(dirty)))
	}
}
