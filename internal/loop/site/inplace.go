package site

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// inPlace is the project's own work tree, in which the user may have changes of their own.
type inPlace struct{ t *Tree }

func (s *inPlace) Tree() *Tree { return s.t }

// Reserve gives the task a branch of its own if the settings ask for that, on top of the last task's so that it has that work.
func (s *inPlace) Reserve(ctx context.Context) error {
	repo, name := s.t.Git, s.t.Job.BranchName()
	if s.t.Job.Settings.Git.BranchStrategy != config.BranchPerTask {
		return nil
	}
	number, on := strings.CutPrefix(repo.Head().Branch, name)
	if on && strings.Trim(number, "-0123456789") == "" {
		return nil
	}
	return repo.Switch(ctx, repo.FreeBranch(name), "")
}

func (s *inPlace) Prepare(ctx context.Context) error {
	t := s.t
	for _, work := range t.Memory.Work {
		t.Record.Earlier = paths.Union(t.Record.Earlier, work.Paths)
	}
	_ = os.Remove(t.Project.Private(t.Git).UserSettingsFile()) // it is about an earlier attempt
	err := errors.Join(t.reveal(ctx), land.TryMessage(ctx, t.Git, t.Job))
	if err == nil {
		err = t.takeStock(ctx, s.earlierWork)
	}
	return records.Refuse(records.ReasonGit, err)
}

// earlierWork returns the files that the task's earlier attempts changed, and nobody else has.
func (s *inPlace) earlierWork(start records.Files) []string {
	t := s.t
	t.Record.ByGates = t.untouchedByGates(start)
	if len(t.Memory.Work) == 0 {
		return nil
	}
	last := t.Memory.Work[len(t.Memory.Work)-1]
	own := paths.Without(t.Record.Earlier, last.Shared)
	// What git ignored then, and someone has made it see since, is no longer the task's alone.
	t.Record.Earlier = paths.Union(t.Record.Earlier, paths.Where(t.earlierIgnored(), func(path string) bool { return start.Stamps[path] != "" }))
	if last.Stamps == nil && (last.To == "" || start.Snapshot == "") { // version 1 had nothing else to go by
		return own
	}
	return t.untouched(own, records.Files{Snapshot: last.To, Stamps: last.Stamps}, start)
}

// reveal writes the task list and the progress file if a sparse checkout has left them out.
func (t *Tree) reveal(ctx context.Context) error {
	if t.Git == nil {
		return nil
	}
	return t.Git.Reveal(ctx, t.Bookkeeping())
}

// ListEdited lets it all stand. A task that is unticked may well be broken, but it will be paid for twice.
func (s *inPlace) ListEdited(after *tasks.List, result *records.Result) {
	vanished, unticked := s.t.strays(after)
	if vanished = paths.Without(vanished, result.Vanished); len(vanished) > 0 {
		result.Vanished = append(result.Vanished, vanished...)
		s.t.Receipts.Warn("these tasks vanished from the list during the iteration: %s", quote.List(vanished))
	}
	if len(unticked) > 0 && s.t.Later.IsZero() {
		s.t.Receipts.WarnOnce("these tasks were done, and were unticked during iteration %d: %s", s.t.Job.Number, quote.List(unticked))
	}
}

func (s *inPlace) Seal(_ context.Context, result *records.Result) (*records.Delivery, error) {
	t := s.t
	if !t.Job.Settings.Git.AutoCommit {
		return &records.Delivery{}, nil
	}
	own, _ := t.Work(result)
	if mixed := paths.Where(own, paths.In(t.Record.ByGates)); len(mixed) > 0 {
		t.Receipts.Notify(protocol.LevelInfo, "the commit also holds what was written while earlier gates ran, in %s", quote.List(mixed))
	}
	return &records.Delivery{Message: t.Job.CommitMessage(), Head: result.End.Commit, Paths: paths.Union(own, t.Bookkeeping())}, nil
}

// ErrChangedLater says that what is in the tree after a crash is not what was verified.
var ErrChangedLater = errors.New("the work was changed after it was verified")

func (s *inPlace) Deliver(ctx context.Context, it *records.Iteration) error {
	t, plan := s.t, it.Delivery
	if plan.Message == "" {
		return records.Refuse(records.ReasonRecords, t.list().Finish(it.Entry))
	}
	if t.Git == nil {
		return ErrChangedLater
	}
	if id := land.Find(t.Git, it.AttemptID, plan); id != "" {
		it.Entry.Commits = append(slices.Clone(it.Result.Commits), id)
		return t.Git.Unstage(ctx, plan.Paths) // the crash may have come before the index was moved too
	}
	if len(t.ChangedLater(plan.Paths)) > 0 {
		return ErrChangedLater
	}
	on := git.Head{Branch: t.Record.Head.Branch, Commit: plan.Head}
	if plan.Tries >= mostTries {
		on.Commit = t.Git.Head().Commit
	}
	if t.Git.Head() != on {
		return git.ErrMoved
	}
	if !plan.NoTrailer {
		own, _ := t.Work(&it.Result) // others may have changed some since the work was sealed
		plan.Paths = paths.Union(paths.Where(plan.Paths, paths.In(own)), t.Bookkeeping())
	}
	t.nameLeftOut(it)
	if err := t.list().Finish(it.Entry); err != nil {
		return records.Refuse(records.ReasonRecords, err)
	}
	commit := git.Commit{On: on, Message: plan.Message, Attempt: it.AttemptID, Level: it.Result.Level(), Paths: plan.Paths}
	commit.Never, commit.Approve = paths.Without(t.Record.Others, plan.Paths), t.approval(ctx, &it.Result)
	if plan.Tries < mostTries {
		commit.Expect = paths.Where(paths.Without(plan.Paths, t.moves.Others, t.Bookkeeping()), func(path string) bool { return it.Result.End.Stamps[path] != "" })
	}
	id, err := land.Commit(ctx, t.Git, t.Receipts.Teller, commit)
	if id != "" {
		it.Entry.Commits = append(slices.Clone(it.Result.Commits), id)
	}
	return err
}

// CatchUp has no files to move, since the work lies on top of whatever the user has checked out.
func (s *inPlace) CatchUp(_ context.Context, it *records.Iteration) error {
	head, _ := s.t.Git.Steady()
	it.Delivery.Head = head.Commit
	return nil
}

func (s *inPlace) Close(ctx context.Context, it *records.Iteration, result *records.Result) (Aftermath, error) {
	t := s.t
	if !t.Record.Ready {
		return Aftermath{}, nil
	}
	var err error
	if !result.LeftBranch && !result.Overtaken && (it.Delivery == nil || it.Delivery.Message == "") {
		err = s.correctHistory(ctx, it)
	}
	if !it.Entry.Done {
		s.unstageWithdrawn(ctx, result)
	}
	end, endErr := s.afterwards(ctx, it)
	if endErr != nil || !t.Later.IsZero() {
		return Aftermath{}, err // only the undo is lost
	}
	kept := paths.Without(t.Record.ByGates, result.Changed)
	others := slices.Concat(t.Record.Others, t.Bookkeeping())
	if !it.Entry.Done { // once they are committed, what a hook then writes to the task's files is a gate's too
		others = slices.Concat(others, t.Record.Earlier, result.Changed)
	}
	after := t.aftermath(t.Record.Start.Snapshot, end.Snapshot)
	after.Clean = len(end.Stamps) == 0
	if after.Clean {
		after.ByGates = &records.ByGates{}
	} else if result.Seen && t.Job.Commits {
		after.ByGates = t.writtenByGates(kept, result.End, end, others)
	}
	return after, err
}

// afterwards returns the tree as the iteration leaves it. If the commit is known to have
// taken all that differed, and nothing has been written since, that spares a walk by git.
func (s *inPlace) afterwards(ctx context.Context, it *records.Iteration) (records.Files, error) {
	t, end := s.t, it.Result.End
	plan := protocol.OrZero(it.Delivery)
	behind := paths.Without(slices.Collect(maps.Keys(end.Stamps)), plan.Paths)
	if plan.Message == "" || plan.Tries > 0 || len(behind)+len(end.Staged)+len(t.Record.Hooks) > 0 || t.store == nil {
		return t.Now(ctx)
	}
	id, _ := t.store.TakeAgain(ctx) // without one there is no diff
	now := records.Files{Snapshot: id, Commit: t.Git.Head().Commit}
	if diff := t.diff(end, now); diff == nil || len(diff.Skipped)+len(paths.Without(diff.Paths(), plan.Paths)) > 0 {
		return t.Now(ctx)
	}
	return now, nil
}
