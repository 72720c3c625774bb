package site

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

// Seal commits the work on the worktree's branch, with the user's hooks.
func (w *worktree) Seal(ctx context.Context, result *records.Result) (*records.Delivery, error) {
	t := w.t
	plan := &records.Delivery{Branch: t.Record.Branch, Head: t.Record.Base, Notes: w.addedNotes()}
	list, err := w.branchPaths(ctx, result)
	if err = cmp.Or(err, w.unresolved()); err != nil {
		return nil, err
	}
	commit := git.Commit{On: t.Git.Head(), Message: t.Job.CommitMessage(), Attempt: t.Job.AttemptID, Level: result.Level(), Paths: list}
	commit.Never, commit.Approve = paths.Without(t.Record.Others, list), t.approval(ctx, result)
	plan.Stay = paths.Where(list, func(path string) bool {
		return git.IsRemoval(result.End.Staged[path]) && land.Stamp(t.file(path)) != land.Gone
	})
	id, err := land.Commit(ctx, t.Git, t.Receipts.Teller, commit)
	plan.Tip, plan.OwnTip = t.Git.Head().Commit, id != "" && id == t.Git.Head().Commit
	if t.Job.Round == nil && (t.Record.Racer != "" || t.Job.Settings.Parallel.MergePolicy != config.MergeManual) {
		plan.Message = commit.Message
	}
	return plan, err
}

var conflictMarker = pattern.New(`(?m)^(<{7}|>{7}) [0-9a-f]{40}`)

// unresolved finds the conflicts that a pull request's round began with, and that are still in its files.
func (w *worktree) unresolved() error {
	left := paths.Where(protocol.OrZero(w.t.Job.Round).Conflicts, func(path string) bool {
		return conflictMarker().Match(protocol.OrZero(ContentOf(w.t.file(path))))
	})
	if len(left) == 0 {
		return nil
	}
	return records.Finding{Gate: "merge", Reason: "the marks of a conflict are still in " + quote.List(left)}
}

// addedNotes returns what the agent appended to its copy of the progress file.
func (w *worktree) addedNotes() string {
	now, _, err := textfile.Read(w.t.progressFile(), largestNotes)
	added, appended := bytes.CutPrefix(now, w.notes)
	if err != nil || !appended || paths.Inside(w.t.Root, w.t.progressFile()) == "" {
		return ""
	}
	return string(bytes.TrimSpace(added))
}

// Deliver marks work that has not landed as sent back. If it was rechecked, Shelve would otherwise take its commits for the worktree's start, and drop them.
func (w *worktree) Deliver(ctx context.Context, it *records.Iteration) error {
	err := w.deliver(ctx, it)
	if err != nil && !errors.Is(err, git.ErrMoved) {
		it.Result.SentBack = true
	}
	return err
}

func (w *worktree) deliver(ctx context.Context, it *records.Iteration) error {
	plan, main := it.Delivery, w.project.Git
	if it.Round != nil { // it is pushed from its branch, once it is on record
		it.Entry.Branch, it.Entry.Tip, it.Memory.Base = plan.Branch, plan.Tip, plan.Head
		if it.Round.Merges != "" { // it is pushed as another commit
			return nil
		}
		return w.noteLanded(it, plan.Tip)
	}
	if id := land.Find(main, it.AttemptID, plan); id != "" {
		changed, err := main.Changed(plan.Head, id)
		return errors.Join(err, w.noteLanded(it, id), main.Unstage(ctx, changed)) // the crash may have come before the index was moved too
	}
	if err := w.returnToPlan(ctx, it); err != nil {
		return err
	}
	obstacle := w.obstacle(it)
	if errors.Is(obstacle, git.ErrMoved) && plan.Tries < mostTries && w.t.Record.Ready {
		return obstacle
	}
	w.t.nameLeftOut(it)
	before, _ := w.t.Snapshots.Take(ctx) // without them, only the undo is lost
	defer func() {
		after, _ := w.t.Snapshots.Take(ctx)
		w.landed = w.project.aftermath(before, after)
	}()
	list := w.t.list()
	if err := errors.Join(w.project.reveal(ctx), list.AddProgress("", plan.Notes), list.Finish(it.Entry)); err != nil {
		return records.Refuse(records.ReasonRecords, err)
	}
	if plan.Message != "" && obstacle == nil {
		obstacle = w.merge(ctx, it)
		if obstacle == nil || ctx.Err() != nil {
			return obstacle
		}
	}
	if errors.Is(obstacle, git.ErrMoved) && plan.Tries < mostTries && w.t.Record.Ready {
		entry := it.Entry
		entry.Done, entry.Reason = false, "the branch moved, so the work is verified again"
		return errors.Join(obstacle, list.Reopen(), list.Note(entry))
	}
	if obstacle != nil {
		list.Warn("task %s passed its gates, and waits on the branch %s, since it could not be merged: %v", it.Entry.TaskID, plan.Branch, obstacle)
	}
	it.Entry.Branch, it.Entry.Tip, it.Memory.Base = plan.Branch, plan.Tip, plan.Head
	list.Notify(protocol.LevelInfo, "task %s is done on the branch %s, which is yours to merge", it.Entry.TaskID, plan.Branch)
	return nil
}

// obstacle returns what keeps the work from being merged as it is, or nil.
func (w *worktree) obstacle(it *records.Iteration) error {
	switch head, unfinished := w.project.Git.Steady(); {
	case it.Delivery.Message == "":
		return nil
	case head.Branch != cmp.Or(it.Branch, head.Branch) || unfinished != "":
		err := fmt.Errorf("the project has left the branch %s or is in the middle of a merge, so no more work can land", it.Branch)
		it.Result.Halt = records.Failed(records.ReasonGit, err)
		return err
	case head.Commit != it.Delivery.Head:
		return git.ErrMoved
	}
	return nil
}

// merge moves the project's branch to the worker's commits, the last of which also gets the tick.
func (w *worktree) merge(ctx context.Context, it *records.Iteration) error {
	plan, main := it.Delivery, w.project.Git
	on := git.Head{Branch: cmp.Or(it.Branch, main.Head().Branch), Commit: plan.Head}
	tick := git.Commit{On: on, Message: plan.Message, Attempt: it.AttemptID, Level: it.Result.Level(), Paths: w.project.Bookkeeping()}
	id, err := main.Extend(ctx, plan.Tip, plan.OwnTip, tick)
	if err == nil {
		err = main.FastForward(ctx, on, id, plan.Stay)
	}
	if err != nil {
		return err
	}
	return errors.Join(w.noteLanded(it, id), w.project.reveal(ctx))
}

func (w *worktree) noteLanded(it *records.Iteration, id string) (err error) {
	it.Entry.Commits, err = land.Commits(w.project.Git, it.Delivery.Head, id)
	return err
}

// CatchUp makes the worker's own commits again on top of the project's branch, and takes stock anew.
func (w *worktree) CatchUp(ctx context.Context, it *records.Iteration) error {
	return w.StackOn(ctx, it, w.project.Git.Head().Commit)
}

func (w *worktree) StackOn(ctx context.Context, it *records.Iteration, onto string) error {
	t, plan := w.t, it.Delivery
	it.Result.SentBack = true // unless it passes again
	w.git().Unlock()
	if err := w.git().Replay(ctx, plan.Head, plan.Tip, onto, t.Bookkeeping()); err != nil {
		calm, cancel := proc.WithGrace(ctx, CleanUpTime)
		defer cancel()
		if resetErr := w.git().Reset(calm, plan.Tip); resetErr != nil || ctx.Err() != nil {
			return errors.Join(err, resetErr)
		}
		return records.Finding{Gate: "merge", Reason: fmt.Sprintf("the work could not be merged with what has landed since (%v); it is on the branch %s", err, plan.Branch)}
	}
	t.Record.Base, plan.Head, plan.Tip = onto, onto, t.Git.Head().Commit
	commits, err := t.Git.Since(onto, plan.Tip)
	plan.OwnTip = len(commits) > 0 && commits[len(commits)-1].Attempt == it.AttemptID
	err = errors.Join(err, w.initSubmodules(ctx), w.takeStock(ctx))
	it.Result.End = t.Record.Start
	return setupFailed(err)
}

// CleanUpTime is how long git and its filters get to put things in order after a stop.
const CleanUpTime = 4 * time.Second
