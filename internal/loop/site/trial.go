package site

import (
	"context"
	"os"
	"path/filepath"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/records"
)

// A Trial is a worktree that is prepared as a worker's would be, for finding out whether the gates can run in one.
type Trial struct{ w *worktree }

func trialNote(project records.Project, repo *git.Repo) string {
	return filepath.Join(project.Private(repo).Dir, "trial")
}

// NewTrial prepares one at a commit. Nothing else may add or remove worktrees until it is closed, which it must be even after an error.
func NewTrial(ctx context.Context, place Place, commit string) (Trial, error) {
	record := records.Site{Worktree: filepath.Join(place.Project.WorktreeRoot(place.Job.Settings), "trial"), Base: commit}
	place.Slot = max(place.Slot, 1)
	w := openWorktree(newTree(place, record))
	err := records.WriteTrial(trialNote(place.Project, place.Repo), record.Worktree)
	if err == nil {
		err = w.add()
	}
	if err == nil {
		err = w.fill(ctx)
	}
	return Trial{w}, setupFailed(err)
}

// Tree returns its files.
func (t Trial) Tree() *Tree { return t.w.t }

// Close removes it.
func (t Trial) Close() { RemoveTrial(t.w.t.Project, t.w.project.Git) }

// RemoveTrial removes the project's trial worktree, if it has one, as it may after a crash.
func RemoveTrial(project records.Project, repo *git.Repo) {
	note := trialNote(project, repo)
	if path, err := records.ReadTrial(note); err == nil && repo != nil && filepath.Base(path) == "trial" {
		if repo.RemoveWorktree(path) != nil { // the next trial needs its place
			_ = os.Rename(path, path+"-"+records.NewID())
		}
		_, _ = os.Remove(filepath.Dir(path)), os.Remove(note) // the folder goes only if it is empty
	}
}
