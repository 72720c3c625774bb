package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/loop/verify/gates"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/textfile"
)

// A worktree is a checkout of the loop's own, on a branch of its own.
type worktree struct {
	t       *Tree
	project *Tree
	notes   []byte // the progress file before the agent started
	landed  Aftermath
}

func openWorktree(project *Tree) *worktree {
	w := &worktree{project: project, t: &Tree{Place: project.Place, Record: project.Record}}
	if !w.enter() {
		w.t.Record.Ready = false
	}
	return w
}

func (w *worktree) Tree() *Tree       { return w.t }
func (w *worktree) git() git.Worktree { return git.Worktree{Repo: w.t.Git} }

// enter points the tree at the worktree, and reports whether there is one.
func (w *worktree) enter() bool {
	t, main := w.t, w.project
	tree, exists := main.Git.Worktree(t.Record.Worktree)
	t.Root, t.Git = t.Record.Worktree, tree.Repo
	t.Dir = t.file(paths.Inside(main.Root, main.Dir))
	// The worker's list must be a file of its own, even where the real one is elsewhere, or behind a link.
	t.ListFile = filepath.Join(t.Dir, ".ralph", "worker-tasks")
	real, _ := filepath.EvalSymlinks(main.ListFile)
	if path := paths.Inside(main.Root, real); path != "" {
		t.ListFile = t.file(path)
	}
	return exists
}

func setupFailed(err error) error {
	if _, found := errors.AsType[records.Finding](err); found || err == nil {
		return err
	}
	return records.Refuse(records.DetailSetup, fmt.Errorf("the worktree could not be prepared: %w", err))
}

func (w *worktree) Reserve(ctx context.Context) error {
	record, main := &w.t.Record, w.project.Git
	record.Base = main.Head().Commit
	if round := w.t.Job.Round; round != nil {
		record.Base = round.Start
	}
	record.Branch = main.FreeBranch(strings.TrimSuffix(w.t.Job.BranchName()+"-"+record.Racer, "-"))
	err := cmp.Or(ctx.Err(), w.t.Save(*record))
	if err == nil {
		err = w.add()
	}
	return setupFailed(err)
}

func (w *worktree) add() error {
	record := w.t.Record
	if err := w.project.Git.AddWorktree(record.Worktree, record.Branch, record.Base); err != nil || w.enter() {
		return err
	}
	return fs.ErrNotExist
}

func (w *worktree) Prepare(ctx context.Context) error {
	err := w.fill(ctx)
	if err == nil {
		err = land.TryMessage(ctx, w.t.Git, w.t.Job)
	}
	if err == nil {
		err = w.takeStock(ctx)
	}
	if rescued := w.t.Memory.Rescued; err == nil && rescued != "" && (w.t.Record.Brought != "" || w.t.Memory.Branch == "") {
		err = copyFolder(w.t.Project.Path(rescued), w.t.Root)
	}
	return setupFailed(err)
}

// fill gives the worktree the work that it builds on, and what the project needs to run.
func (w *worktree) fill(ctx context.Context) error {
	for _, step := range []func(context.Context) error{w.checkOut, w.bringEarlierWork, w.initSubmodules, w.copyHooks, w.copyFiles, w.runSetup} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *worktree) checkOut(ctx context.Context) error {
	if err := w.git().Reset(ctx, w.t.Record.Base); err != nil {
		return err
	}
	for _, needed := range w.t.Needs {
		branch := UnmergedBranch(w.project.Git, needed)
		if branch == "" {
			continue
		}
		merge := w.git().Merge
		if needed.Base != "" && !w.t.Git.Contains(needed.Base) { // a merge would bring back commits that the user has dropped
			merge = func(ctx context.Context, branch string) error { return w.git().Bring(ctx, needed.Base, branch) }
		}
		if err := merge(ctx, branch); err != nil && ctx.Err() == nil {
			return records.Finding{Final: true, Reason: fmt.Sprintf("it needs the branch %s, which doesn't merge (%v); merge that, and unblock the task", branch, err)}
		}
	}
	folder := w.t.Dir
	if w.t.Sandbox != nil { // from inside, it could not be made
		folder = filepath.Join(folder, ".ralph")
	}
	return cmp.Or(ctx.Err(), os.MkdirAll(folder, 0o755))
}

// bringEarlierWork starts from what the last attempt left on its branch, if that still fits.
func (w *worktree) bringEarlierWork(ctx context.Context) error {
	t, branch := w.t, w.t.Memory.Branch
	if branch != "" && t.Git.HasBranch(branch) {
		t.Record.Brought = branch
		if err := w.git().Bring(ctx, t.Memory.Base, branch); err != nil {
			t.Record.Brought = ""
			t.Handover = fmt.Sprintf("An earlier attempt's work is on the branch %s. It is not in this tree, since it no longer fits: %v", branch, err)
		}
	}
	if t.Record.Brought == "" && len(t.Needs) == 0 {
		return nil
	}
	now, err := t.Now(ctx)
	t.Record.Earlier = slices.Sorted(maps.Keys(now.Stamps))
	return err
}

func (w *worktree) initSubmodules(ctx context.Context) error {
	return w.git().InitSubmodules(ctx, w.project.Git)
}

func (w *worktree) runSetup(ctx context.Context) error {
	settings := w.t.Job.Settings
	if settings.Parallel.Setup == "" || w.t.Job.Fleet != nil && !w.t.Git.HasHook("pre-commit") && !w.t.Git.HasHook("commit-msg") { // only hooks run here then
		return nil
	}
	command := proc.Shell(settings.Parallel.Setup, w.t.Dir, proc.Setenv(w.t.Env, append(w.t.workerEnv(), "HARNESS_PROJECT="+w.project.Dir)...))
	result, err := gates.Execute(ctx, w.t.Policy().Run, settings.Parallel.Setup, command, settings.Gates.Timeout.Duration())
	if err == nil && !result.OK {
		err = fmt.Errorf("parallel.setup failed with exit code %d: %s", result.ExitCode, quote.Tail(result.Output, 2000))
	}
	return err
}

const largestNotes = 16 << 20

func (w *worktree) takeStock(ctx context.Context) error {
	t := w.t
	if err := records.Replace(t.ListFile, t.Job.List, records.Crash); err != nil {
		return err
	}
	w.notes, _, _ = textfile.Read(t.progressFile(), largestNotes) // there may be none
	return t.takeStock(ctx, func(start records.Files) []string {
		// A tracked file that the set-up changed, such as a lock file, is the task's if the agent changes it too.
		tracked := paths.Where(slices.Collect(maps.Keys(start.Stamps)), func(path string) bool { return !strings.HasPrefix(start.Stamps[path], "?") })
		return append(tracked, t.Record.Earlier...)
	})
}

func (w *worktree) ListEdited(after *tasks.List, _ *records.Result) {
	if vanished, _ := w.t.strays(after); len(vanished) > 0 || len(after.Tasks) > len(w.t.Job.Before().Tasks) {
		saved, _ := w.t.Receipts.Keep("rejected/"+paths.Inside(w.t.Dir, w.t.ListFile), after.Source) // it is only a courtesy
		w.t.Receipts.WarnOnce("the worker added or removed tasks in its own copy of the list, which changes nothing; that copy is in %s", saved)
	}
}
