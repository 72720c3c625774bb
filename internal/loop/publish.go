package loop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"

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
	return onBoard(func(ctx context.Context, r *Run, b schedule.Board) (protocol.PublishResult, error) {
		p, err := r.newPublisher(ctx, b)
		if err != nil {
			return protocol.PublishResult{}, err
		}
		positions, err := p.chosen(params)
		if err != nil {
			return protocol.PublishResult{}, err
		}
		done, err := p.publish(ctx, positions)
		if err == nil && params.TaskID != "" && done[0].Problem != "" {
			err = records.Refuse(records.ReasonForge, fmt.Errorf("task %s: %s", params.TaskID, done[0].Problem))
		}
		return protocol.PublishResult{Tasks: append([]protocol.Publication{}, done...)}, err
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
	run   *Run
	place forge.Place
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

// publish goes on after one task's problem, unless the forge itself is away.
func (p *publisher) publish(ctx context.Context, positions []int) (done []protocol.Publication, err error) {
	if p.run.publishing {
		return nil, records.Refuse(records.ReasonLocked, errors.New("pull requests are being opened already; ask again once that has ended"))
	}
	p.run.publishing = true
	defer func() { p.run.publishing = false }()
	if err := p.Survey(ctx); err != nil {
		return nil, records.Refuse(records.ReasonForge, err)
	}
	var away error
	for _, position := range positions {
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
		done = append(done, one)
	}
	return done, nil
}

func (p *publisher) publishTask(ctx context.Context, position int, result *protocol.Publication) error {
	work, err := p.work(position)
	if err != nil && p.Known(work) == nil {
		return err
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
	task, identity := &b.List.Tasks[position], b.List.Identities()[position]
	name := fmt.Sprint(identity.Title, "\x00", identity.Nth)
	if b.Settings.Tracker.IsRemote() {
		name = identity.ID
	}
	w := pulls.Work{
		Identity: identity, List: b.List.Key(), Key: fmt.Sprintf("%.8x", sha256.Sum256([]byte(b.List.Key()+"\x00"+name))),
		Body: task.Body, Verify: task.Verify, Closes: p.issueOf(task), Pull: p.Record.For(b.List)[position],
		Without: append(project.bookkeeping(p.Repo, b), path.Join(paths.Inside(p.Repo.Root, project.Dir), ".ralph")),
	}
	if w.Pull != nil {
		w.Key = w.Pull.Key
	}
	if !b.Settings.Gates.Baseline { // with that, the gates may fail anywhere
		w.Try = func(ctx context.Context, commit string) ([]protocol.GateReport, error) {
			return p.try(ctx, position, commit)
		}
	}
	f, err := p.find(p.Repo, task.ID)
	if w.Entry = project.inFull(f.entry); err == nil {
		w.Commits = f.commits
	}
	return w, err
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

// checkForge refuses a run that could not publish or follow, before it has cost anything.
func (r *Run) checkForge(ctx context.Context, settings *config.Config) error {
	params := r.record.Params
	if !params.Publish && !params.Follow {
		return nil
	}
	desk, _, err := r.desk(ctx, settings)
	switch {
	case err != nil:
		return err
	case params.Publish && !settings.Git.AutoCommit && !r.isolated:
		return records.Refuse(records.ReasonBadConfig, errors.New("a pull request needs its task's commit; set git.auto_commit = true in ralph.toml"))
	case params.Follow && len(pulls.Followed(desk.Record)) == 0:
		return records.Refuse(records.ReasonNothingToDo, errors.New("no pull request of this clone's is open; open some with `harness pr`"))
	}
	return records.Refuse(records.ReasonForge, desk.Survey(ctx))
}

// publishFinished opens the pull requests that the run's tasks still lack, and notes those for which that fails.
func (c *coordinator) publishFinished(ctx context.Context) {
	if !c.record.Params.Publish || ctx.Err() != nil {
		return
	}
	b, err := c.boardUnder(c.opening.Settings)
	var p *publisher
	if err == nil {
		p, err = c.newPublisher(ctx, b)
	}
	if err != nil {
		c.WarnOnce("no pull request could be opened: %v", err)
		return
	}
	due := c.dueForPublishing(p.doneWork)
	if len(due) == 0 {
		return
	}
	done, err := p.publish(ctx, due)
	if err != nil {
		c.WarnOnce("no pull request could be opened yet: %v", err)
	}
	for i, one := range done {
		c.published[p.finisher(due[i]).AttemptID] = one.Problem == ""
		switch {
		case one.Problem != "":
			c.WarnOnce("task %s has no pull request yet: %s", one.ID, one.Problem)
		case one.Opened:
			c.Notify(protocol.LevelInfo, "task %s is in %s", one.ID, one.PullRequest.URL)
		}
	}
}

func (c *coordinator) dueForPublishing(h doneWork) []int {
	return slices.DeleteFunc(h.doneIn(c.ID()), func(position int) bool { return c.published[h.finisher(position).AttemptID] })
}
