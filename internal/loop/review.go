package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Accept notes that the user has looked at a finished task, and keeps it.
func Accept(params protocol.TaskParams) Change[protocol.OKResult] {
	return onTask(params.TaskID, params.Title, func(_ context.Context, r *Run, b schedule.Board) (protocol.OKResult, error) {
		i, err := findDone(b, params.TaskID)
		if err == nil {
			memory := b.Memory[params.TaskID]
			memory.Accepted, memory.Closed = true, true
			err = r.remember(b, i, memory)
		}
		return protocol.OKResult{OK: err == nil}, err
	})
}

// Reject takes a finished task's work back with a new commit, and opens it again. If that can't be done, nothing changes.
func Reject(params protocol.RejectParams) Change[protocol.RejectResult] {
	return onTask(params.TaskID, params.Title, func(ctx context.Context, r *Run, b schedule.Board) (protocol.RejectResult, error) {
		if params.FollowUp {
			return r.followUp(b, params)
		}
		return r.reject(ctx, b, params)
	})
}

func (r *Run) followUp(b schedule.Board, params protocol.RejectParams) (protocol.RejectResult, error) {
	i, err := b.Find(params.TaskID)
	if err == nil && strings.TrimSpace(params.Message) == "" {
		err = protocol.Errorf(protocol.ErrInvalidParams, "message: a follow-up needs one, which says what to change")
	}
	if err != nil {
		return protocol.RejectResult{}, err
	}
	added, err := r.add(b.Settings, protocol.AddParams{Title: "Rework: " + b.List.Tasks[i].Title, Criteria: []string{params.Message}})
	return protocol.RejectResult{BuiltOn: []protocol.TaskName{}, FollowUp: &added}, err
}

func (r *Run) reject(ctx context.Context, b schedule.Board, params protocol.RejectParams) (result protocol.RejectResult, err error) {
	if r.project.jobIn(r.private.InPlaceFile()) != nil {
		return result, records.Refuse(records.ReasonLocked, errors.New("an agent is working in this folder; hold the run with `harness pause`, and reject once that attempt has ended"))
	}
	repo := r.repo.With(r.env, b.Settings.Gates.Timeout.Duration())
	f, err := r.finishedTasks(b).find(repo, params.TaskID)
	if err != nil {
		return result, err
	}
	result.BuiltOn = r.builtOn(repo, b, f)
	// The task is reopened first, so that no crash leaves it ticked without its work.
	answer := fmt.Sprintf("You did this task before, in the commit %.10s. The user rejected that work, and it was taken back. %s\n\n",
		f.commits[len(f.commits)-1], r.Secrets.String(params.Message))
	before := b.Memory[params.TaskID]
	if err := r.remember(b, f.position, records.Task{Answer: answer}); err != nil {
		return result, err
	}
	defer r.beginWriting(b.List.Path).Close()
	err = land.SetMark(b.List, f.position, tasks.Mark{State: tasks.Open})
	if err == nil {
		result.Commit, err = r.takeBack(ctx, repo, b, f, params.Message)
	}
	if err != nil {
		err = errors.Join(err, records.Replace(b.List.Path, b.List.Source, records.PowerLoss), r.remember(b, f.position, before))
		return result, refusalOfRejection(params.TaskID, err)
	}
	if result.PullRequest, err = r.disownPull(b, f.position); err != nil {
		return result, err
	}
	if remote := r.tracker(b.Settings); remote != nil {
		err = remote.Set(ctx, params.TaskID, tasks.Open, "Its work was rejected, and taken back.")
	}
	return result, records.Refuse(records.ReasonTracker, err)
}

// disownPull notes that a task's open pull request, if it has one, is not to be followed or built on. The forge is not told.
func (r *Run) disownPull(b schedule.Board, position int) (*protocol.PullRequest, error) {
	record, err := r.pulls()
	if err != nil {
		return nil, err
	}
	pull := record.For(b.List)[position]
	if pull == nil || pull.State != protocol.PullRequestOpen {
		return nil, nil
	}
	pull.Rejected = true
	return new(pull.PullRequest), record.Save()
}

func refusalOfRejection(id string, err error) error {
	if conflict, ok := errors.AsType[*git.ConflictError](err); ok {
		return records.Refuse(records.ReasonConflict, fmt.Errorf("nothing was changed, since later commits have changed task %s's work in %s; "+
			"reject those tasks first, or add your comment as a task of its own with `harness reject %[1]s --follow-up -m TEXT`", id, quote.List(conflict.Paths)))
	}
	return records.Refuse(records.ReasonGit, fmt.Errorf("nothing was changed; if you have changes of your own to task %s's files, commit them or put them aside (%w)", id, err))
}

// takeBack runs no hook, as git revert runs none that can refuse.
func (r *Run) takeBack(ctx context.Context, repo *git.Repo, b schedule.Board, f finished, why string) (string, error) {
	on, unfinished := repo.Steady()
	if unfinished != "" {
		return "", fmt.Errorf("the project is in the middle of a %s", unfinished)
	}
	spans, err := repo.Spans(f.commits)
	if err != nil {
		return "", err
	}
	message := fmt.Sprintf("Revert %q\n\n", quote.Line(f.entry.Title, 200))
	if why = strings.TrimSpace(quote.Printable(r.Secrets.String(why))); why != "" {
		message += why + "\n\n"
	}
	message += "This reverts commit " + strings.Join(f.commits, ", ") + "."
	bookkeeping := r.project.bookkeeping(repo, b)
	id, err := repo.Revert(ctx, on.Commit, spans, bookkeeping, message)
	if f.unmerged { // it may have been squashed or picked into this branch all the same
		if changed, _ := repo.Changed(on.Commit, cmp.Or(id, on.Commit)); len(changed) == 0 {
			return "", nil
		}
	}
	if err == nil {
		id, err = repo.Extend(ctx, id, true, git.Commit{On: on, Paths: bookkeeping})
	}
	if err == nil {
		err = repo.FastForward(ctx, on, id, nil)
	}
	return id, err
}

// builtOn returns the finished tasks that depend on f, or were done since and changed one of its files.
func (r *Run) builtOn(repo *git.Repo, b schedule.Board, f finished) []protocol.TaskName {
	bookkeeping, theirs := r.project.bookkeeping(repo, b), map[string]bool{}
	own, _ := statsOf(repo, f.commits, bookkeeping) // if git can't say, it can't take them back either
	for _, file := range own {
		theirs[file.Path] = true
	}
	later := r.memory.FinishedAfter(f.entry, b.List)
	names, needs := []protocol.TaskName{}, map[string]bool{b.List.Tasks[f.position].ID: true}
	for _, i := range b.List.Order() {
		task := &b.List.Tasks[i]
		depends := slices.ContainsFunc(task.DependsOn, func(id string) bool { return needs[id] })
		needs[task.ID] = needs[task.ID] || depends
		if task.State != tasks.Done || i == f.position {
			continue
		}
		files, _ := statsOf(repo, later[i].Commits, bookkeeping)
		if depends || slices.ContainsFunc(files, func(file protocol.FileStat) bool { return theirs[file.Path] }) {
			names = append(names, protocol.TaskName{ID: task.ID, Title: task.Title})
		}
	}
	return names
}
