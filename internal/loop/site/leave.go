package site

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Shelve commits unverified work to the worktree's branch.
func (w *worktree) Shelve(ctx context.Context, it *records.Iteration, result *records.Result) error {
	t := w.t
	if !t.Record.Ready || result.LeftBranch {
		return nil
	}
	w.git().Unlock() // its commit may have been cut short
	if result == &it.Result && len(result.Ignored) > 0 {
		it.Memory.Rescued = t.rescuedDir()
	}
	list, err := w.branchPaths(ctx, result)
	if err == nil && !result.SentBack {
		_, err = t.Git.Commit(ctx, git.Commit{On: t.Git.Head(), Message: "ralph: unverified work on " + t.Job.Name(), Paths: list, NoHooks: true})
	}
	if tip := t.Git.Head().Commit; tip == t.Record.Base || tip == t.Record.Head.Commit && !result.SentBack {
		return err
	}
	it.Kept = append(slices.Clone(it.Kept), t.Record.Branch)
	if result == &it.Result {
		it.Memory.Branch, it.Memory.Base, it.Memory.SentBack = t.Record.Branch, t.Record.Base, result.SentBack && !result.Uncharged
	}
	return err
}

// branchPaths returns what goes on the worker's branch. Its task list and progress
// file are first made as they were, since only the coordinator writes the real ones.
func (w *worktree) branchPaths(ctx context.Context, result *records.Result) ([]string, error) {
	t := w.t
	own, _ := t.Work(result)
	if result.Committed {
		own = paths.Union(own, paths.Without(result.Restored, t.Record.Others), t.Bookkeeping())
	}
	return own, t.Git.Restore(ctx, t.Record.Head.Commit, t.Bookkeeping())
}

func (w *worktree) Withdraw(ctx context.Context, it *records.Iteration) error {
	it.Entry.Branch, it.Entry.Commits = it.Memory.Branch, nil
	if it.Round != nil {
		return nil
	}
	list := w.t.list()
	var err error
	if it.Entry.Blocked {
		err = list.Block(it)
	} else if list.IsTicked() && !w.project.IsLater(w.project.ListFile) && !w.doneByOthers(ctx) { // a worker can reach the real list by its full path
		list.Warn("task %s was ticked in %s while its worker's attempt did not stand, and was reopened", it.Entry.TaskID, it.ListPath)
		err = list.Reopen()
	}
	return errors.Join(err, w.project.reveal(ctx), list.Note(it.Entry))
}

// doneByOthers reports whether a commit on the project's branch has ticked the task.
func (w *worktree) doneByOthers(ctx context.Context) bool {
	list := w.project.CommittedList(ctx)
	if list == nil {
		return false
	}
	job := w.t.Job.Under(list)
	return job != nil && job.Task().State == tasks.Done
}

// rescueUncommitted keeps what the agent made or changed in the worktree and no commit holds. It reports whether that was all of it.
func (w *worktree) rescueUncommitted(ctx context.Context, result *records.Result) bool {
	t := w.t
	if !t.Record.Ready {
		return true
	}
	own, shared := t.Work(result)
	var rescued []string
	for _, path := range paths.Union(shared, result.Ignored, result.Edited) {
		err := t.rescue(t.file(path), path)
		if err == nil {
			rescued = append(rescued, path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	if len(rescued) > 0 {
		t.Receipts.Notify(protocol.LevelInfo, "no commit holds these files of the worker's, so they were moved to %s: %s", t.rescuedDir(), quote.List(rescued))
	}
	unsafe := func(path string) bool {
		return !w.git().KeepSubmodule(ctx, w.project.Git, path, "harness/"+t.Job.AttemptID)
	}
	return len(result.Outside) == 0 && !slices.ContainsFunc(own, unsafe)
}

// Close removes the worktree, and its branch unless that holds work which is nowhere else.
func (w *worktree) Close(ctx context.Context, it *records.Iteration, result *records.Result) (Aftermath, error) {
	record, main := w.t.Record, w.project.Git
	now, err := w.project.askGit(ctx, git.Witness{})
	w.landed.Clean = err == nil && len(now.Stamps) == 0
	if record.Branch == "" {
		return w.landed, nil
	}
	if result.LeftBranch || !w.rescueUncommitted(ctx, result) {
		w.t.Receipts.Warn("the worktree %s is kept, since it holds changes that no commit does; remove it with `git worktree remove`", record.Worktree)
		return w.landed, nil
	}
	if err := main.RemoveWorktree(record.Worktree); err != nil {
		w.t.Receipts.Warn("some of the worktree %s could not be deleted (%v); nothing in it is needed, so delete it yourself", record.Worktree, err)
	}
	_ = os.Remove(filepath.Dir(record.Worktree)) // only if no other is left in it
	kept := slices.Contains(it.Kept, record.Branch) || record.Branch == it.Entry.Branch
	if result == &it.Result && record.Brought != "" && !w.t.Memory.SentBack && (kept || it.Entry.Done) {
		_ = main.DeleteBranch(record.Brought) // git keeps one that the user has checked out
	}
	if kept {
		return w.landed, nil
	}
	return w.landed, w.dropBranch(it)
}

// dropBranch deletes the worktree's branch. Where each task is to have a branch, it makes that again at the commit that landed.
func (w *worktree) dropBranch(it *records.Iteration) error {
	branch, main, commits := w.t.Record.Branch, w.project.Git, it.Entry.Commits
	if err := main.DeleteBranch(branch); err != nil && main.HasBranch(branch) {
		return err
	}
	if it.Delivery == nil || it.Delivery.Branch != branch || it.Settings.Git.BranchStrategy != config.BranchPerTask || len(commits) == 0 {
		return nil
	}
	return main.CreateBranch(branch, commits[len(commits)-1])
}
