package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
)

// AttemptVariable names the attempt in the environment of its agents and gates.
const AttemptVariable = "HARNESS_ATTEMPT"

// WorkEnv returns the variables that mark what the attempt's agents and gates do, so that it can be told from the user's doing.
func (t *Tree) WorkEnv() []string {
	return git.Marked(append(t.workerEnv(), AttemptVariable+"="+t.Job.AttemptID), t.mark())
}

// workerEnv gives each worktree that is in use a number and ports of its own, below those that systems hand out by themselves.
func (t *Tree) workerEnv() []string {
	const firstPort, ports, ranges = 20000, 100, 120
	if t.Slot == 0 {
		return nil
	}
	first := firstPort + (t.Slot-1)%ranges*ports
	return []string{fmt.Sprint("HARNESS_WORKER=", t.Slot), fmt.Sprint("HARNESS_PORT=", first), fmt.Sprint("HARNESS_PORT_LAST=", first+ports-1)}
}

func (t *Tree) mark() string { return "harness " + t.Job.AttemptID }

// checkBranch returns where the tree stands, or an error if it was left on another branch or in the middle of a merge.
func (t *Tree) checkBranch(cure string) (git.Head, error) {
	if err := t.Project.CheckThere(); err != nil || t.Git == nil {
		return git.Head{}, err
	}
	head, unfinished := t.Git.Steady()
	if unfinished != "" {
		return head, fmt.Errorf("the iteration left an unfinished %s; finish or abort it", unfinished)
	}
	if was := t.Record.Head; head.Branch != was.Branch {
		return head, fmt.Errorf("the branch was switched from %s to %s during the iteration; %s",
			cmp.Or(was.Branch, "a detached HEAD"), cmp.Or(head.Branch, "a detached HEAD"), cure)
	}
	return head, nil
}

// OnlyBranchedOff reports whether the tree is on another branch but at the same commit, so that all that differs in it is still the agent's doing.
func (t *Tree) OnlyBranchedOff() bool {
	return t.Git != nil && t.Project.CheckThere() == nil && t.Git.Unfinished() == "" && t.Git.Head().Commit == t.Record.Head.Commit
}

// Settle tells the agent's commits from the user's, who may commit, amend, reset and pull in the same tree at any moment.
func (s *inPlace) Settle(_ context.Context, result *records.Result) error {
	t, was := s.t, s.t.Record.Head
	t.bringBack()
	head, err := t.checkBranch("switch back, or run again to go on there")
	t.moves = git.Moves{}
	if err != nil || t.Git == nil || head == was && t.Git.ReflogSize() == t.Record.Start.Reflog {
		return err
	}
	if was.Commit != "" && !t.Git.Contains(was.Commit) {
		t.Receipts.WarnOnce("the branch's history was rewritten during the iteration; it stood at %s before", was.Commit)
	}
	moves, err := t.Git.Moves(was.Commit, head.Commit, t.mark(), t.Record.Start.Reflog)
	if head == was && len(moves.Visited) == 0 { // the agent has undone its own commit
		return nil
	}
	t.moves = moves
	all, logErr := land.Commits(t.Git, was.Commit, head.Commit)
	result.Commits = paths.Where(all, paths.In(t.moves.Marked))
	result.Committed = len(t.moves.Marked) > 0
	return errors.Join(err, logErr)
}

// Settle takes every commit for the agent's. One that rewrites what the worktree began with could never land, so it is undone.
func (w *worktree) Settle(ctx context.Context, result *records.Result) error {
	t, was := w.t, w.t.Record.Head
	w.git().Unlock()
	t.bringBack()
	head, err := t.checkBranch("take what you want from its worktree, and run again")
	if err == nil {
		err = w.git().SeeAll(ctx)
	}
	if err != nil || head == was {
		return err
	}
	if !t.Git.Contains(was.Commit) {
		t.Receipts.Warn("the agent rewrote commits that are not its own; they stay as they are, and its changes go on top of them")
		return w.git().Uncommit(was.Commit)
	}
	result.Commits, err = land.Commits(t.Git, was.Commit, head.Commit)
	result.Committed = true
	return err
}

// Moved returns those of the paths that others' commits have changed since the agent started.
func (t *Tree) Moved(list []string) []string { return paths.Where(list, paths.In(t.moves.Others)) }

// MovedByOthers returns all such paths.
func (t *Tree) MovedByOthers() []string { return paths.Union(t.moves.Others) }

// withoutOthersCommits leaves out of a change the files that are as others' commits left them.
func (t *Tree) withoutOthersCommits(list []string, now records.Files) []string {
	return paths.Without(list, paths.Where(t.Moved(list), func(path string) bool { return now.Stamps[path] == "" }))
}

// Disown counts as others' those files of the task's that would revert a commit which someone has made
// or pulled since the agent started, or bring back one which they have dropped.
func (t *Tree) Disown(ctx context.Context, result *records.Result) {
	own, _ := t.Work(result)
	undoes := func(path string) bool {
		goesBackTo := func(commit string) bool { return t.Git.Undoes(ctx, commit, path) }
		return t.isDirty(ctx, path) && (goesBackTo(t.Record.Head.Commit) || slices.ContainsFunc(t.moves.Visited, goesBackTo))
	}
	disowned := paths.Where(t.Moved(own), func(path string) bool { return result.End.Stamps[path] != "" && undoes(path) })
	// A commit that took the agent's change along may have been undone since, which leaves that change mixed with the user's.
	var dropped []string
	if len(t.swept) > 0 && t.Git.ReflogSize() != result.End.Reflog {
		status, _ := t.Git.Status(ctx) // if git can't say, it can't commit either
		dropped = paths.Where(paths.Where(t.swept, paths.In(slices.Collect(maps.Keys(status.Dirty)))), undoes)
	}
	if len(disowned)+len(dropped) > 0 {
		result.Changed = paths.Union(result.Changed, dropped)
		t.Record.Others, t.Record.ByGates = paths.Union(t.Record.Others, disowned, dropped), paths.Without(t.Record.ByGates, disowned, dropped)
	}
}

func (t *Tree) isDirty(ctx context.Context, path string) bool {
	status, _ := t.Git.Status(ctx, path) // if git can't say, it can't commit the file either
	return len(status.Dirty) > 0
}

// Undone returns the files that the agent changed, and that something has put back as they are in HEAD since.
func (t *Tree) Undone(ctx context.Context, result *records.Result) ([]string, error) {
	own, _ := t.Work(result)
	touched := paths.WhereOnDisk(own, func(path string) bool {
		stamp := strings.TrimPrefix(result.End.Stamps[path], "?")
		return stamp != "" && (stamp != land.Stamp(t.file(path)) || result.End.Staged[path] != "")
	})
	if len(touched) == 0 {
		return nil, nil
	}
	status, err := t.Git.Status(ctx, touched...)
	return paths.Where(touched, func(path string) bool {
		_, dirty := status.Dirty[path]
		committed := slices.Contains(t.moves.Others, path) && strings.TrimPrefix(result.End.Stamps[path], "?") == land.Stamp(t.file(path))
		return !dirty && !committed
	}), err
}

// CommittedList returns the task list as HEAD has it, or nil if it has none that can be read.
func (t *Tree) CommittedList(ctx context.Context) *tasks.List {
	if t.Git == nil || t.listPath() == "" {
		return nil
	}
	content := t.Git.Show(ctx, t.listPath())
	if content == nil {
		return nil
	}
	list, _ := tasks.Parse(t.Job.ListPath, t.Job.Format, *content)
	return list
}

// Baseline returns the job under the list that others have committed since the agent started, or else the job itself.
// It returns nil if they have removed the task, or finished it elsewhere.
func (t *Tree) Baseline(ctx context.Context) *records.Job {
	if len(t.moves.Others) == 0 || !slices.Contains(t.moves.Others, t.listPath()) {
		return t.Job
	}
	list := t.CommittedList(ctx)
	if list == nil || list.Check() != nil {
		return t.Job
	}
	job := t.Job.Under(list)
	switch {
	case job == nil && len(t.moves.Pulled) > 0 && !t.Git.Contains(t.Record.Head.Commit):
		return t.Job // a reset to before the task was written leaves it in the file
	case job == nil || job.Task().State != tasks.Done:
		return job
	case slices.Contains(t.moves.Pulled, t.listPath()):
		return nil
	}
	return t.Job // the user's commit took the agent's ticks along
}
