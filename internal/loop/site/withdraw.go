package site

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Shelve leaves the work in the tree, and remembers which files are this task's.
func (s *inPlace) Shelve(ctx context.Context, it *records.Iteration, result *records.Result) error {
	t := s.t
	if !t.Record.Ready || len(result.Changed)+len(result.Outside)+len(result.Ignored) == 0 && (result.LeftBranch || len(it.Memory.Work) == 0) {
		return nil
	}
	end := result.End
	if now, err := t.Now(ctx); err == nil && t.Later.IsZero() { // gates and hooks may have reformatted the files
		end = now
	}
	_, shared := t.Work(result)
	changed := paths.Union(result.Changed, t.UncommittedInside(result))
	all := paths.Union(t.Record.Earlier, changed)
	it.Memory.Work = append(slices.Clone(it.Memory.Work), records.Work{
		From: t.Record.Start.Snapshot, To: end.Snapshot, Paths: changed, Committed: result.Committed, Ignored: result.Ignored,
		Shared: paths.Union(shared, t.ChangedLater(t.Record.Earlier)), Head: end.Commit, Stamps: stampsOf(all, end),
		Moved: paths.Union(t.Moved(all), s.movedSince(it.Memory.Work, t.Record.Head.Commit, all)), Outside: paths.Without(result.Outside, changed),
	})
	return nil
}

// movedSince returns those of the paths that commits have changed between the last attempt's end and a later commit.
func (s *inPlace) movedSince(work []records.Work, commit string, list []string) []string {
	if len(work) == 0 || work[len(work)-1].Head == "" || s.t.Git == nil {
		return nil
	}
	changed, err := s.t.Git.Changed(work[len(work)-1].Head, commit)
	if err != nil {
		return list
	}
	return paths.Where(list, paths.In(changed))
}

func (s *inPlace) Withdraw(ctx context.Context, it *records.Iteration) error {
	if !s.t.Record.Ready {
		return nil
	}
	list := s.t.list()
	if it.Entry.Blocked {
		s.takeOut(ctx, it)
		return errors.Join(list.Block(it), list.Note(it.Entry))
	}
	if it.Result.Question != "" { // other tasks go on meanwhile
		s.takeOut(ctx, it)
	}
	if it.Result.Overtaken || it.Result.LeftBranch && !list.IsTicked() { // the list may not even be there
		return list.Note(it.Entry)
	}
	return errors.Join(list.Reopen(), list.Note(it.Entry))
}

// takeOut saves a blocked task's work as a patch and removes it from the tree, so that it can't fail other tasks.
func (s *inPlace) takeOut(ctx context.Context, it *records.Iteration) {
	t, work := s.t, s.withOverlooked(it.Memory.Work)
	it.Memory.Work = nil
	var all []string
	for _, w := range work {
		all, it.Result.Committed = paths.Union(all, w.Paths), it.Result.Committed || w.Committed
	}
	if len(all) == 0 {
		return
	}
	last := work[len(work)-1]
	t.Record.Others, t.moves.Others = paths.Union(t.Record.Others, t.ChangedLater(all)), s.movedSince(work, t.Git.Head().Commit, all)
	for _, w := range work {
		t.Record.Others, t.moves.Others = paths.Union(t.Record.Others, w.Shared), append(t.moves.Others, w.Moved...)
	}
	// Where a snapshot is missing, git can still take out the files that are the task's alone.
	withoutSnapshot := records.Files{Commit: t.Git.Head().Commit, Stamps: stampsOf(t.Record.Others, records.Files{Stamps: last.Stamps})}
	before := func(w records.Work) records.Files {
		withoutSnapshot.Snapshot = w.From
		return withoutSnapshot
	}
	saved, err := s.savePatchOnce(ctx, before(work[0]), work, all)
	var left []string
	for i := len(work) - 1; i >= 0 && err == nil; i-- {
		var conflicts []string
		conflicts, err = t.putBack(ctx, before(work[i]), records.Files{Snapshot: work[i].To}, paths.Without(work[i].Paths, left))
		left = paths.Union(left, conflicts)
	}
	if err != nil {
		t.Receipts.Warn("the work on task %s stays in the tree, since it could not be taken out (%v): %s", it.Entry.TaskID, err, quote.List(all))
		return
	}
	it.Entry.SetAside = paths.Without(all, left)
	it.Result.Restored = paths.Union(it.Result.Restored, it.Entry.SetAside)
	message := fmt.Sprintf("the work on task %s was taken out of the tree, and saved in %s: %s", it.Entry.TaskID, saved, quote.List(it.Entry.SetAside))
	if len(left) > 0 {
		message += "; left as they are, since someone else has changed them: " + quote.List(left)
	}
	t.Receipts.Notify(protocol.LevelInfo, "%s", message)
	it.Memory.Evidence += "That work was then taken out of the tree. It is in " + saved + "\n"
}

// withOverlooked adds to each attempt's paths the files that git is told to overlook. An edit that stayed in one would pass for the user's,
// and a later attempt could be verified by it though no commit has it. They count as shared, since only a snapshot knows what they held.
func (s *inPlace) withOverlooked(work []records.Work) []records.Work {
	work = slices.Clone(work)
	for i, w := range work {
		if len(w.Outside) == 0 {
			continue
		}
		if diff := s.t.diff(records.Files{Snapshot: w.From}, records.Files{Snapshot: w.To}); diff != nil {
			overlooked := paths.Where(w.Outside, paths.In(diff.Paths()))
			work[i].Paths, work[i].Shared = paths.Union(w.Paths, overlooked), paths.Union(w.Shared, overlooked)
		}
	}
	return work
}

func (s *inPlace) savePatchOnce(ctx context.Context, from records.Files, work []records.Work, list []string) (saved string, err error) {
	patch := string(s.t.Receipts.Kept(records.BlockedPatch))
	if patch == "" {
		patch, err = s.patchOf(ctx, from, work, list)
	}
	if err != nil {
		return "", err
	}
	return s.t.Receipts.Keep(records.BlockedPatch, []byte(patch))
}

// patchOf returns what all the attempts have done. One may have changed what git ignores,
// so a file that the first or the last snapshot can't show is taken from the attempts that changed it.
func (s *inPlace) patchOf(ctx context.Context, from records.Files, work []records.Work, list []string) (string, error) {
	to := records.Files{Snapshot: work[len(work)-1].To}
	patch, err := s.t.Patch(ctx, from, to, list, true)
	whole := s.t.diff(from, to)
	if whole == nil || err != nil {
		return patch, err
	}
	unseen := paths.Without(list, whole.Paths())
	for i, first := range work {
		for _, last := range slices.Backward(work[i:]) {
			group := paths.Where(paths.Where(unseen, paths.In(first.Paths)), paths.In(last.Paths))
			if len(group) == 0 {
				continue
			}
			from.Snapshot, to.Snapshot, unseen = first.From, last.To, paths.Without(unseen, group)
			part, err := s.t.Patch(ctx, from, to, group, true)
			if err != nil {
				return "", err
			}
			patch += part
		}
	}
	return patch, nil
}

// correctHistory commits what the loop took back of the things that the agent committed by itself, and a tick that anyone's commit took along.
func (s *inPlace) correctHistory(ctx context.Context, it *records.Iteration) error {
	t, on := s.t, s.t.Git.Head()
	var list []string
	if it.Result.Committed {
		list = paths.Without(it.Result.Restored, t.Record.Others, t.moves.Others)
	}
	if on != t.Record.Head && s.committedTicks(ctx) {
		list = append(list, t.listPath())
	}
	if len(list) == 0 {
		return nil
	}
	message := "ralph: take back what is not verified of task " + quote.Line(it.Entry.TaskID, 100)
	id, err := t.Git.Commit(ctx, git.Commit{On: on, Message: message, Paths: list, NoHooks: true})
	if id != "" {
		it.Entry.Commits = append(slices.Clone(it.Entry.Commits), id)
	}
	if last := len(it.Memory.Work) - 1; id != "" && last >= 0 && it.Memory.Work[last].Head == on.Commit {
		it.Memory.Work = slices.Clone(it.Memory.Work)
		it.Memory.Work[last].Head = id // or the next attempt would take this commit for the user's
	}
	if errors.Is(err, git.ErrMoved) && t.Git.Head() != on {
		return s.correctHistory(ctx, it)
	}
	return err
}

// committedTicks reports whether HEAD's list has gained a tick that the one in the tree has lost again.
func (s *inPlace) committedTicks(ctx context.Context) bool {
	t := s.t
	committed := t.CommittedList(ctx)
	now, err := tasks.Read(t.ListFile, t.Job.Format)
	if committed == nil || err != nil {
		return false
	}
	for i, position := range now.Match(committed.Identities()) {
		if position >= 0 && committed.Tasks[i].State == tasks.Done && now.Tasks[position].State != tasks.Done {
			return true
		}
	}
	return false
}

// unstageWithdrawn takes out of the index what the agent staged and the loop then took out of the tree.
// Left there, it would pass for the user's: it would keep a later task's work out of its commit, and go into the user's next.
func (s *inPlace) unstageWithdrawn(ctx context.Context, result *records.Result) {
	t := s.t
	if t.Git == nil || result.LeftBranch && !t.OnlyBranchedOff() {
		return
	}
	list := paths.Without(paths.Union(result.Restored, t.Bookkeeping()), t.Record.Others)
	if err := t.Git.Unstage(ctx, list); err != nil {
		t.Receipts.Warn("what was taken back may still be staged (%v): %s", err, quote.List(list))
	}
}
