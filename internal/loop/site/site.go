// Package site is where an attempt works: in the project's own work tree, or in a worktree of the loop's.
// A site prepares its tree, says what changed there, puts things back, and delivers or shelves the work.
package site

import (
	"context"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/store/snapshot"
)

// A Workplace is what an attempt sees of its site. Nothing in it reaches the lock, the run or the user's branch.
type Workplace interface {
	// Tree returns the files. They can be used once Prepare has succeeded, or the site was prepared before a crash.
	Tree() *Tree
	// Prepare makes the tree ready for the agent, and stores how things stand in it.
	Prepare(ctx context.Context) error
	// Settle is called when the agent or a gate has ended. It notes the commits that they made,
	// and returns an error if they left the tree on another branch or in the middle of a merge.
	Settle(ctx context.Context, result *records.Result) error
	// ListEdited says what became of the tasks that the agent added, removed or unticked.
	ListEdited(after *tasks.List, result *records.Result)
}

// A Site is a [Workplace] and what the iteration does there before and after the attempt.
// Reserve, Deliver, Withdraw and Close touch the project, and are for the coordinator's goroutine alone.
// A method that finds a fault in the work returns a [records.Finding].
type Site interface {
	Workplace
	// Reserve does the quick part of making the site.
	Reserve(ctx context.Context) error
	// Seal fixes what verified work consists of.
	Seal(ctx context.Context, result *records.Result) (*records.Delivery, error)
	// Deliver ticks the task and lands the work, or returns [git.ErrMoved]. It may be repeated.
	Deliver(ctx context.Context, it *records.Iteration) error
	// CatchUp puts the work on top of the project's branch as it is now, for another verdict.
	CatchUp(ctx context.Context, it *records.Iteration) error
	// Shelve keeps unverified work for the next attempt, and notes where in the iteration.
	Shelve(ctx context.Context, it *records.Iteration, result *records.Result) error
	// Withdraw takes the claim back, or blocks the task. It may be repeated.
	Withdraw(ctx context.Context, it *records.Iteration) error
	// Close removes what the site no longer needs. It may be repeated.
	Close(ctx context.Context, it *records.Iteration, result *records.Result) (Aftermath, error)
}

// An Aftermath is how an iteration left the project's own work tree.
type Aftermath struct {
	Clean         bool
	Before, After string // snapshots around its changes there, if it has any
	FilesChanged  int
	ByGates       *records.ByGates // nil if that is as it was
}

// aftermath returns the one of a change between two snapshots of the tree.
func (t *Tree) aftermath(before, after string) Aftermath {
	a := Aftermath{Before: before, After: after}
	if diff := t.diff(records.Files{Snapshot: before}, records.Files{Snapshot: after}); diff != nil {
		a.FilesChanged = len(diff.Files) + len(diff.Skipped)
	}
	return a
}

// A Place is what a site is made from.
type Place struct {
	Project   records.Project
	Repo      *git.Repo       // the project's; nil outside a repository
	Snapshots *snapshot.Store // of the project's work tree
	Env       []string
	Job       *records.Job
	Memory    records.Task    // of the job's task
	Needs     []records.Task  // of those that it depends on
	ByGates   records.ByGates // what earlier gates left in the project
	Receipts  records.Receipts
	Known     *records.Known
	Slot      int             // numbers the worktrees that are in use at once, from 1; 0 in place
	GateTurn  chan struct{}   // the one place that gates.serial has for all of them
	Sandbox   *sandbox.Policy // of the project's own folder; nil for none
	Save      func(records.Site) error
	// Later is set after a crash. A file that was changed after it is the user's.
	Later time.Time
}

// Open returns the site that record describes, whether it is new or a crash left it.
func Open(place Place, record records.Site) Site {
	project := newTree(place, record)
	if record.Worktree == "" {
		return &inPlace{project}
	}
	return openWorktree(project)
}

// Own returns the project's own work tree, for use outside an attempt.
func Own(place Place) *Tree { return newTree(place, records.Site{}) }

func (p Place) list() land.List {
	return land.List{Teller: p.Receipts.Teller, Project: p.Project, Job: p.Job}
}

// mostTries is how often work is verified again because the branch has moved, before it is delivered regardless.
const mostTries = 5

// UnmergedBranch returns the branch on which a finished task waits for the user's merge, or "".
func UnmergedBranch(repo *git.Repo, task records.Task) string {
	if task.Branch == "" || repo == nil || !repo.HasBranch(task.Branch) || repo.Contains("refs/heads/"+task.Branch) {
		return ""
	}
	return task.Branch
}
