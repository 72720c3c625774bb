package loop

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/protocol"
)

// maxPatches bounds the text of a task's diff.
const maxPatches = 16 << 20

// A finished is a task that the loop has done, with where its work is now.
type finished struct {
	position int
	entry    records.Entry // of the attempt that passed
	commits  []string      // oldest first
	unmerged bool          // they are on a branch of the task's own
}

func findDone(b schedule.Board, id string) (int, error) {
	i, err := b.Find(id)
	if err == nil && b.List.Tasks[i].State != tasks.Done {
		err = records.Refuse(records.ReasonNotDone, fmt.Errorf("task %s is not done, so there is no work of it to review", id))
	}
	return i, err
}

// A doneWork is a board, with the attempts that have finished its tasks.
type doneWork struct {
	board    schedule.Board
	attempts map[int][]records.Entry // by position
}

func (p *Project) doneWorkOf(b schedule.Board, state *records.State) doneWork {
	return doneWork{b, state.AttemptsThatFinished(p.StateFile(), b.List)}
}

func (r *Run) finishedTasks(b schedule.Board) doneWork { return r.project.doneWorkOf(b, r.memory) }

func (h doneWork) finisher(position int) records.Entry {
	return h.attempts[position][len(h.attempts[position])-1]
}

// doneIn returns the tasks that a run finished and that are still done, in that order. With no id it is the latest run that has any.
func (h doneWork) doneIn(runID string) []int {
	done := slices.SortedFunc(maps.Keys(h.attempts), func(a, b int) int { return h.finisher(a).FinishedAt.Compare(h.finisher(b).FinishedAt) })
	done = slices.DeleteFunc(done, func(i int) bool { return h.board.List.Tasks[i].State != tasks.Done })
	if len(done) > 0 {
		runID = cmp.Or(runID, h.finisher(done[len(done)-1]).RunID)
	}
	return slices.DeleteFunc(done, func(i int) bool { return h.finisher(i).RunID != runID })
}

// find follows a task's commits through a rebase. A commit of a failed attempt that is on no branch was only a worker's draft.
func (h doneWork) find(repo *git.Repo, id string) (f finished, err error) {
	b := h.board
	if f.position, err = findDone(b, id); err != nil {
		return f, err
	}
	refuse := func(why string) error {
		return records.Refuse(records.ReasonNoCommit, fmt.Errorf("task %s %s", id, why))
	}
	attempts := h.attempts[f.position]
	if len(attempts) == 0 {
		return f, refuse("was not done by the loop in this clone, so its commits are not known")
	}
	f.entry = attempts[len(attempts)-1]
	if repo != nil && f.entry.Branch != "" {
		if f.commits = ownCommits(repo, b, f, attempts); len(f.commits) == 0 {
			return f, refuse("was left on the branch " + f.entry.Branch + ", which is gone or has nothing of its own")
		}
		f.unmerged = !repo.Contains("refs/heads/" + f.entry.Branch)
		return f, nil
	}
	if repo == nil || len(f.entry.Commits) == 0 {
		return f, refuse("is in no commit; set git.auto_commit = true so that later tasks can be reviewed")
	}
	for _, attempt := range attempts {
		for _, commit := range attempt.Commits {
			now := repo.Now(commit)
			if now == "" && attempt.Done {
				return f, refuse(fmt.Sprintf("was in the commit %.10s, which this branch no longer has", commit))
			}
			if now != "" && !slices.Contains(f.commits, now) {
				f.commits = append(f.commits, now)
			}
		}
	}
	return f, nil
}

// doneInAnotherClone finds a task's commit by its line in the progress file.
func (p *Project) doneInAnotherClone(repo *git.Repo, b schedule.Board, position int) (records.Entry, bool) {
	note := land.Notes(p.Path(b.Settings.Files.Progress), b.List)[position]
	if !strings.HasPrefix(note.Outcome, "done") {
		return records.Entry{}, false
	}
	commit, level := repo.Attempted(note.AttemptID, note.Line)
	entry := records.Entry{Title: b.List.Tasks[position].Title, Agent: note.Agent, Commits: []string{commit}}
	entry.Verification.Level = new(protocol.VerificationLevel(level))
	return entry, commit != ""
}

// ownCommits returns those on a task's branch that come after the work of the tasks which it was built on.
func ownCommits(repo *git.Repo, b schedule.Board, f finished, attempts []records.Entry) (own []string) {
	task := &b.List.Tasks[f.position]
	base, theirs := b.Memory[task.ID].Base, map[string]bool{}
	if base == "" {
		return nil
	}
	for _, id := range task.DependsOn {
		if branch := b.Memory[id].Branch; branch != "" {
			logged, _ := repo.Since(base, "refs/heads/"+branch) // one that was deleted is known by its trailers
			for _, commit := range logged {
				theirs[commit.ID] = true
			}
		}
	}
	logged, _ := repo.Since(base, "refs/heads/"+f.entry.Branch) // there are none if it is gone
	for _, commit := range logged {
		ours := commit.Attempt == "" || slices.ContainsFunc(attempts, func(e records.Entry) bool { return e.AttemptID == commit.Attempt })
		if own = append(own, commit.ID); !ours || commit.Merge || theirs[commit.ID] {
			own = nil
		}
	}
	return own
}

// bookkeeping returns the paths under which git has the list and the progress file.
func (p *Project) bookkeeping(repo *git.Repo, b schedule.Board) (found []string) {
	for _, file := range []string{b.List.Path, p.Path(b.Settings.Files.Progress)} {
		target, _ := filepath.EvalSymlinks(file) // there may be no progress file
		if path := cmp.Or(paths.Inside(repo.Root, target), paths.Inside(repo.Root, file)); path != "" && path != "." && !records.IsOwn(path) {
			found = append(found, path)
		}
	}
	return found
}

// statsOf adds up what some commits change.
func statsOf(repo *git.Repo, commits, without []string) (stats []protocol.FileStat, err error) {
	spans, err := repo.Spans(commits)
	position := map[string]int{}
	for _, span := range spans {
		files, statsErr := repo.Stats(span, without)
		err = cmp.Or(err, statsErr)
		for _, file := range files {
			i, seen := position[file.Path]
			if !seen {
				i, position[file.Path], stats = len(stats), len(stats), append(stats, protocol.FileStat{Path: file.Path})
			}
			stats[i].Added += file.Added
			stats[i].Removed += file.Removed
		}
	}
	return stats, err
}

// inFull returns an entry as its run's log has it, with what state.json leaves out.
func (p *Project) inFull(entry records.Entry) records.Entry {
	for _, logged := range p.ReportFiles(entry.RunID).Entries() {
		if logged.AttemptID == entry.AttemptID {
			return logged
		}
	}
	return entry
}

// Diff returns a finished task's own change, and the evidence for it.
func (p *Project) Diff(ctx context.Context, env []string, params protocol.TaskParams) (diff protocol.TaskDiff, err error) {
	b, err := p.look(ctx, env)
	if err == nil {
		err = b.Confirm(params.TaskID, params.Title)
	}
	if err != nil {
		return diff, err
	}
	state, err := p.readState()
	if err != nil {
		return diff, err
	}
	repo := git.Find(p.Dir).With(env, 0)
	f, err := p.doneWorkOf(b, state).find(repo, params.TaskID)
	if err != nil {
		return diff, err
	}
	entry := p.inFull(f.entry)
	diff = protocol.TaskDiff{
		TaskID: params.TaskID, Title: b.List.Tasks[f.position].Title, Commits: append([]string{}, f.commits...), Summary: entry.Summary,
		Gates: append([]protocol.GateReport{}, entry.Gates...), Verification: records.Shown(entry.Verification, true),
	}
	diff.Files, err = filesOf(repo, f.commits, p.bookkeeping(repo, b))
	return diff, records.Refuse(records.ReasonGit, err)
}

func filesOf(repo *git.Repo, commits, without []string) ([]protocol.FileDiff, error) {
	spans, err := repo.Spans(commits)
	var tests, others []protocol.FileDiff
	for _, span := range spans {
		stats, statsErr := repo.Stats(span, without)
		patches, patchErr := repo.Patches(span, without)
		err = cmp.Or(err, statsErr, patchErr)
		for i, stat := range stats[:min(len(stats), len(patches))] {
			file := protocol.FileDiff{FileStat: protocol.FileStat(stat), Check: checks.IsCheck(stat.Path), Unified: patches[i]}
			if file.Check {
				tests = append(tests, file)
			} else {
				others = append(others, file)
			}
		}
	}
	files, room := append(append([]protocol.FileDiff{}, tests...), others...), maxPatches
	for i := range files {
		if len(files[i].Unified) > room {
			files[i].Unified = ""
		}
		room -= len(files[i].Unified)
	}
	return files, err
}
