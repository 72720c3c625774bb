package pulls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// A footing is what a task's branch may stand on: the base, one pull request's branch, or the base with several merged in.
type footing struct {
	on     []*records.Pull
	merged bool
}

// A branch is a task's work as one commit on a footing.
type branch struct {
	footing
	base, commit string
	files        []string
	notes        []string
	doubtful     bool // the gates have not passed on it
}

// build returns the task's branch on the smallest footing where it fits and passes the gates, since a task may use
// an earlier one's work without saying so. If they pass on none, it is the first that fits, and says that.
func (d *Desk) build(ctx context.Context, w Work, needs []*records.Pull) (branch, error) {
	var first *branch
	var firstErr error
	var tried []string
	for _, footing := range d.footings(w, needs) {
		b, err := d.pick(ctx, w, footing)
		if _, conflicts := errors.AsType[*git.ConflictError](err); conflicts {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		if err != nil || len(b.files) == 0 || d.differences(w, b.commit, w.Commits[len(w.Commits)-1]) == 0 {
			return b, err
		}
		if slices.ContainsFunc(tried, func(other string) bool { return d.differences(w, b.commit, other) == 0 }) {
			continue
		}
		tried = append(tried, b.commit)
		conclusive, err := d.try(ctx, w, &b, first == nil)
		if err != nil || conclusive {
			return b, err
		}
		first = cmp.Or(first, &b)
	}
	if first == nil {
		return branch{}, fmt.Errorf("its work does not fit on %s/%s (%w); if it builds on commits that are only here, push or publish those first, "+
			"and otherwise rebase onto that branch", d.Settings.Forge.Remote, d.base, firstErr)
	}
	d.Warn("task %s: %s", w.ID, first.notes[0])
	return *first, nil
}

// try runs the gates on a branch, and notes there if they don't pass. It reports whether no other footing could do better.
func (d *Desk) try(ctx context.Context, w Work, b *branch, withControl bool) (conclusive bool, err error) {
	const elsewhere = "The gates passed beside other work that this branch lacks, "
	if w.Try == nil {
		b.notes = []string{elsewhere + "and were not run on it."}
		return true, nil
	}
	failed, err := w.Try(ctx, b.commit)
	if err != nil || len(failed) == 0 {
		return true, err
	}
	b.doubtful, b.notes = true, []string{elsewhere + "and fail on it: " + said(failed[0])}
	if !withControl {
		return false, nil
	}
	if failed, err = w.Try(ctx, w.Commits[len(w.Commits)-1]); len(failed) > 0 {
		b.notes = []string{elsewhere + "and could not be tried on it, since they fail in any fresh worktree (parallel.setup prepares one): " + said(failed[0])}
		d.Warn("task %s: %s", w.ID, b.notes[0])
	}
	return len(failed) > 0, err
}

func said(gate protocol.GateReport) string {
	return gate.Command + ": " + quote.Flat(quote.Tail(gate.Output, 300))
}

// differences counts the files that differ between two commits, but for bookkeeping.
func (d *Desk) differences(w Work, a, b string) int {
	stats, err := d.Repo.Stats(git.Span{From: a, To: b}, w.Without)
	if err != nil {
		return -1
	}
	return len(stats)
}

// footings goes from what the task is said to need, through those that changed its files and the latest few, to all before it.
func (d *Desk) footings(w Work, needs []*records.Pull) []footing {
	const singles = 3
	spans, _ := d.Repo.Spans(w.Commits) // if git can't say, it can't pick them either
	var files []string
	for _, span := range spans {
		changed, _ := d.Repo.Changed(span.From, span.To)
		files = append(files, changed...)
	}
	earlier := slices.DeleteFunc(d.Record.Open(), func(pull *records.Pull) bool {
		return pull.Key == w.Key || pull.Rejected || d.astray(pull) != "" || w.Entry.AttemptID != "" && pull.AttemptID > w.Entry.AttemptID || d.tips[pull.Branch] == ""
	})
	touching := slices.DeleteFunc(slices.Clone(earlier), func(pull *records.Pull) bool { return !slices.ContainsFunc(pull.Files, paths.In(files)) })
	sets := [][]*records.Pull{nil, touching}
	for i := len(earlier) - 1; i >= max(len(earlier)-singles, 0); i-- {
		sets = append(sets, slices.Concat(touching, earlier[i:i+1]))
	}
	var footings []footing
	for _, set := range append(sets, earlier) {
		on := topmost(slices.Concat(needs, set))
		if len(on) <= 1 {
			footings = append(footings, footing{on: on})
		}
		if len(on) >= 1 { // the base may have what one branch alone lacks
			footings = append(footings, footing{on: on, merged: true})
		}
	}
	return footings
}

// topmost leaves out the pull requests whose work another's branch holds too.
func topmost(pulls []*records.Pull) (top []*records.Pull) {
	for _, pull := range pulls {
		held := slices.ContainsFunc(pulls, func(other *records.Pull) bool { return slices.Contains(other.Needs, pull.Number) })
		if !held && !slices.Contains(top, pull) {
			top = append(top, pull)
		}
	}
	return top
}

// pick makes the task's commit on a footing.
func (d *Desk) pick(ctx context.Context, w Work, f footing) (b branch, err error) {
	b.footing, b.base = f, d.base
	if len(f.on) > 0 && !f.merged {
		b.base = f.on[0].Branch
	}
	start := d.tips[b.base]
	for _, pull := range f.on {
		if start, err = d.mergeIn(ctx, start, pull.Branch); err != nil {
			return b, err
		}
	}
	spans, err := d.Repo.Spans(w.Commits)
	if err != nil {
		return b, err
	}
	message, err := d.Repo.Message(w.Commits[len(w.Commits)-1])
	if err != nil {
		return b, err
	}
	if subject, rest, _ := strings.Cut(message, "\n"); w.Closes != "" { // a stacked pull request's body would not close it
		message = subject + "\n\nCloses " + w.Closes + "\n" + rest
	}
	if b.commit, err = d.Repo.Pick(ctx, start, spans, w.Without, message); err == nil {
		b.files, err = d.Repo.Changed(start, b.commit)
	}
	return b, err
}

func (d *Desk) mergeIn(ctx context.Context, start, branch string) (string, error) {
	switch tip := d.tips[branch]; {
	case tip == "":
		return "", fmt.Errorf("the branch %s, which it builds on, is gone from the remote", branch)
	case d.Repo.Holds(start, tip):
		return start, nil
	case d.Repo.Holds(tip, start):
		return tip, nil
	}
	tree, conflicts, err := d.Repo.MergeTrees(ctx, start, d.tips[branch])
	if err != nil {
		return "", err
	}
	if len(conflicts) > 0 {
		return "", &git.ConflictError{Paths: conflicts}
	}
	return d.Repo.CommitTree(ctx, tree, "Merge branch '"+branch+"'", start, d.tips[branch])
}
