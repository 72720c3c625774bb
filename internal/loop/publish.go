package loop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/forge"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/pulls"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/loop/verify"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

// Publish opens a pull request for a finished task, or for each of a run's, unless it has one.
func Publish(params protocol.PublishParams) Change[protocol.PublishResult] {
	return onTask(params.TaskID, params.Title, func(ctx context.Context, r *Run, b schedule.Board) (protocol.PublishResult, error) {
		p, err := r.newPublisher(ctx, b)
		if err != nil {
			return protocol.PublishResult{}, err
		}
		positions, err := p.chosen(params)
		if err != nil {
			return protocol.PublishResult{}, err
		}
		done, err := p.publish(ctx, positions, params.TaskID == "")
		result := protocol.PublishResult{Tasks: []protocol.Publication{}}
		for _, one := range done {
			result.Tasks = append(result.Tasks, one.Publication)
		}
		if err == nil && params.TaskID != "" && done[0].Problem != "" {
			err = records.Refuse(records.ReasonForge, fmt.Errorf("task %s: %s", params.TaskID, done[0].Problem))
		}
		return result, err
	})
}

// desk returns the project's pull requests, and where they are.
func (r *Run) desk(ctx context.Context, settings *config.Config) (*pulls.Desk, forge.Place, error) {
	repo := r.repo.With(r.env, settings.Gates.Timeout.Duration())
	place, err := forge.Find(ctx, repo, settings.Forge, r.env)
	if err != nil {
		return nil, place, records.Refuse(records.ReasonForge, err)
	}
	record, err := r.pulls()
	return &pulls.Desk{Teller: r.Teller, Repo: repo, Forge: place.Open(), Settings: settings, Record: record}, place, err
}

// pulls reads the record once, since only the holder of the lock changes it.
func (r *Run) pulls() (*records.Pulls, error) {
	if r.pullRecord == nil {
		record, err := r.private.Pulls()
		if err != nil {
			return nil, err
		}
		r.pullRecord = record
	}
	return r.pullRecord, nil
}

// A publisher tells the desk of a board's tasks.
type publisher struct {
	*pulls.Desk
	doneWork
	run      *Run
	place    forge.Place
	keys     map[int]string        // of the finished tasks, by position
	finished map[string]pulls.Work // by key, without what git has to be asked for
}

// A publication is what became of the task at a position.
type publication struct {
	protocol.Publication
	position int
}

func (r *Run) newPublisher(ctx context.Context, b schedule.Board) (*publisher, error) {
	desk, place, err := r.desk(ctx, b.Settings)
	return &publisher{Desk: desk, run: r, place: place, doneWork: r.finishedTasks(b)}, err
}

func (p *publisher) chosen(params protocol.PublishParams) ([]int, error) {
	if params.TaskID != "" && params.RunID != "" {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "runId: name a task or a run, and not both")
	}
	if params.TaskID != "" {
		position, err := findDone(p.board, params.TaskID)
		return []int{position}, err
	}
	if done := p.doneIn(params.RunID); len(done) > 0 || params.RunID == "" {
		return done, nil
	}
	return nil, records.Refuse(records.ReasonNotDone, fmt.Errorf("no task of %s was finished by a run %.80q in this clone", p.board.List.Name, params.RunID))
}

// survey looks at the forge, with the finished tasks in hand.
func (p *publisher) survey(ctx context.Context) error {
	b, known, finished := p.board, p.Record.For(p.board.List), map[string]pulls.Work{}
	p.keys = map[int]string{}
	for position, identity := range b.List.Identities() {
		name := fmt.Sprint(identity.Title, "\x00", identity.Nth)
		if b.Settings.Tracker.IsRemote() {
			name = identity.ID
		}
		key := cmp.Or(protocol.OrZero(known[position]).Key, fmt.Sprintf("%.8x", sha256.Sum256([]byte(b.List.Key()+"\x00"+name))))
		if task := &b.List.Tasks[position]; task.State == tasks.Done {
			w := pulls.Work{Identity: identity, List: b.List.Key(), Key: key, Body: task.Body, Verify: task.Verify, Closes: p.issueOf(task)}
			if len(p.attempts[position]) > 0 {
				w.Entry = p.finisher(position)
			}
			p.keys[position], finished[key] = key, w
		}
	}
	p.finished = finished
	return records.Refuse(records.ReasonForge, p.Survey(ctx, finished))
}

// publish goes on after one task's problem, unless the forge itself is away. With strays, it also replaces the pull requests that can't reach the base.
func (p *publisher) publish(ctx context.Context, positions []int, strays bool) (done []publication, err error) {
	if p.run.trying { // there is only one trial worktree
		return nil, records.Refuse(records.ReasonLocked, errors.New("the run is trying its gates just now; ask again once they have ended"))
	}
	if err := p.survey(ctx); err != nil {
		return nil, err
	}
	var away error
	for position := range p.inTurn(positions, strays) {
		task := &p.board.List.Tasks[position]
		one, err := protocol.Publication{TaskName: protocol.TaskName{ID: task.ID, Title: task.Title}}, cmp.Or(ctx.Err(), away)
		if err == nil {
			err = p.publishTask(ctx, position, &one)
		}
		if _, passes := errors.AsType[*forge.Unavailable](err); passes {
			away = err
		}
		if err != nil {
			one.Problem = p.Secrets.String(err.Error())
		}
		done = append(done, publication{one, position})
	}
	return done, nil
}

// inTurn finds each stray only when the tasks before it have been dealt with, since replacing a pull request strands those on top of it.
func (p *publisher) inTurn(positions []int, strays bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, position := range positions {
			if !yield(position) {
				return
			}
		}
		for _, position := range p.board.List.Order() {
			key, done := p.keys[position]
			if strays && done && !slices.Contains(positions, position) && p.Astray(key) != "" && !yield(position) {
				return
			}
		}
	}
}

func (p *publisher) publishTask(ctx context.Context, position int, result *protocol.Publication) error {
	work, err := p.work(position)
	if err != nil && p.Known(work) == nil {
		return errors.New(strings.TrimPrefix(p.Astray(work.Key)+"; "+err.Error(), "; "))
	}
	var dependencies []pulls.Work
	for _, id := range p.board.List.Tasks[position].DependsOn {
		needed, _ := p.work(p.board.List.Index(id)) // it may have been done by hand, or in another clone
		dependencies = append(dependencies, needed)
	}
	pull, opened, err := p.Publish(ctx, work, dependencies)
	if result.Opened = opened; pull != nil {
		result.PullRequest = new(pull.PullRequest)
	}
	return err
}

// work describes a task as far as it can. The error says why its commits are not known.
func (p *publisher) work(position int) (pulls.Work, error) {
	b, project := p.board, p.run.project
	w := p.finished[p.keys[position]]
	w.ID, w.Without = b.List.Tasks[position].ID, append(project.bookkeeping(p.Repo, b), path.Join(paths.Inside(p.Repo.Root, project.Dir), ".ralph"))
	if !b.Settings.Gates.Baseline { // with that, the gates may fail anywhere
		w.Try = func(ctx context.Context, commit string) ([]protocol.GateReport, error) {
			return p.try(ctx, position, commit)
		}
	}
	f, err := p.find(p.Repo, w.ID)
	if err != nil && len(p.attempts[position]) == 0 && w.Key != "" {
		if entry, found := project.doneInAnotherClone(p.Repo, b, position); found {
			w.Entry, w.Commits = entry, entry.Commits
			return w, nil
		}
	}
	if err == nil {
		w.Entry, w.Commits = project.inFull(f.entry), append(p.earlierTries(position, w.Key), f.commits...)
	}
	return w, err
}

// earlierTries returns the commits in which a task was done before it was reopened, if the later work stands on them and no merge has taken them.
func (p *publisher) earlierTries(position int, key string) (commits []string) {
	for _, entry := range p.run.memory.Finishers(p.run.project.StateFile(), p.board.List, position) {
		merged := slices.ContainsFunc(p.Record.All, func(pull *records.Pull) bool {
			return pull.Key == key && pull.State == protocol.PullRequestMerged && pull.AttemptID >= entry.AttemptID
		})
		if merged || entry.AttemptID == p.finisher(position).AttemptID {
			continue
		}
		for _, commit := range entry.Commits {
			if now := p.Repo.Now(commit); now != "" && !p.Repo.IsReverted(now) && !p.BaseHolds(now) {
				commits = append(commits, now)
			}
		}
	}
	return commits
}

// issueOf returns how the forge names a task's issue, or "" if that is not on it.
func (p *publisher) issueOf(task *tasks.Task) string {
	switch tracker := p.Settings.Tracker; {
	case tracker.Kind == config.TrackerGitHub && p.place.Kind == config.ForgeGitHub:
		return tracker.GitHub.Repo + "#" + task.ID
	case tracker.Kind == config.TrackerGitea && p.place.Kind == config.ForgeGitea:
		return tracker.Gitea.Repo + "#" + task.ID
	}
	return ""
}

// try runs a task's gates in a fresh worktree.
func (p *publisher) try(ctx context.Context, position int, commit string) (failed []protocol.GateReport, err error) {
	place, gates := p.run.place(p.Settings), p.Settings.Gates
	place.Job, place.Slot = new(records.NewJob(p.run.project.Project, p.Settings, p.board.List, position)), p.run.workers+1
	gates.PrecommitHook = false // it has seen the work already
	p.run.aside(func() {
		trial, setupErr := site.NewTrial(ctx, place, commit)
		if setupErr == nil {
			failed = verify.Try(ctx, gates, place.Job.Task().Verify, trial.Tree())
		} else {
			failed = []protocol.GateReport{{Command: "preparing a worktree", Output: setupErr.Error()}}
		}
		trial.Close()
	})
	return failed, ctx.Err()
}
