package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// BeginRun takes the project for a run, or refuses with a [*protocol.Error]. The caller must call [Run.Work].
func (p *Project) BeginRun(ctx context.Context, host Host, params protocol.RunParams) (*Run, error) {
	return p.begin(ctx, host, params, nil)
}

// BeginStep takes the project for one iteration, or refuses with a [*protocol.Error]. The caller must call [Run.Step].
func (p *Project) BeginStep(ctx context.Context, host Host, params protocol.StepParams) (*Run, error) {
	return p.begin(ctx, host, protocol.RunParams{WorkParams: params.WorkParams, Workers: 1}, &params)
}

func (p *Project) begin(ctx context.Context, host Host, params protocol.RunParams, step *protocol.StepParams) (*Run, error) {
	if err := checkParams(params); err != nil {
		return nil, err
	}
	if params.Agent != "" {
		if _, err := host.Agent(params.Agent); err != nil {
			return nil, err
		}
	}
	// Outside a repository the lock is a file of the project's, which a folder with no tasks should not get.
	if _, err := os.Stat(p.Path(".ralph/run")); err != nil && git.Find(p.Dir) == nil {
		if _, err := p.look(ctx, host.Session.Env()); err != nil {
			return nil, err
		}
	}
	r, err := p.take(ctx, host)
	if err != nil {
		return nil, err
	}
	r.step, r.began = step, time.Now()
	if r.IsStep() {
		r.dismissSpare = proc.Expect()
	}
	r.record = records.Run{Version: records.Version, RunID: records.NewID(), StartedAt: time.Now().UTC().Truncate(time.Millisecond), Params: params}
	if err := r.admit(ctx); err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

func checkParams(params protocol.RunParams) error {
	invalid := func(message string) error { return protocol.Errorf(protocol.ErrInvalidParams, "%s", message) }
	switch {
	case protocol.OrZero(params.MaxIterations) < 0:
		return invalid("maxIterations: it must be 1 or more")
	case params.BudgetUSD != nil && *params.BudgetUSD <= 0:
		return invalid("budgetUsd: it must be more than 0")
	case params.Workers < 0 || params.Workers > config.MaxFleetWorkers || params.Workers > config.MaxWorkers && !params.Fleet:
		return invalid(fmt.Sprintf("workers: it must be from 1 to %d, or on a fleet to %d", config.MaxWorkers, config.MaxFleetWorkers))
	case params.Publish && params.Follow:
		return invalid("follow: a run that follows pull requests finishes no task to publish; leave one of the two out")
	case params.Fleet && params.Follow:
		return invalid("fleet: a run that follows pull requests works on this machine alone; leave one of the two out")
	case len(params.Race) == 1 || len(params.Race) > config.MaxWorkers || slices.Contains(params.Race, ""):
		return invalid(fmt.Sprintf("race: it must name from 2 to %d agents", config.MaxWorkers))
	}
	return nil
}

// admit makes every check that can refuse the request, and only then changes anything.
func (r *Run) admit(ctx context.Context) error {
	var old records.Run
	if r.record.Params.Resume && records.ReadJSON(r.private.RunFile(), &old) == nil && old.List != "" {
		r.env = proc.Setenv(r.env, ListVariable+"="+cmp.Or(proc.Getenv(r.env, ListVariable), old.List))
	}
	if old.Sandbox {
		if err := r.confine(true); err != nil {
			return err
		}
	}
	b, err := r.board(ctx)
	if err != nil {
		return err
	}
	if r.record.Params.Resume {
		if err := r.takeOver(); err != nil {
			return err
		}
	}
	r.maskKeysOf(b.Settings.Runners)
	r.workers = r.record.Params.Workers
	if r.workers == 0 && b.Settings.Parallel.Enabled {
		r.workers = b.Settings.Parallel.MaxWorkers
	}
	r.isolated = r.workers > 1 || r.record.Params.Fleet || r.record.Params.Follow || len(r.record.Params.Race) > 0 || b.Settings.Loop.Isolate || b.Settings.Parallel.Enabled && r.record.Params.Workers == 0
	r.workers = max(r.workers, 1)
	if err := r.checkStep(b); err != nil {
		return err
	}
	if err := r.joinPool(ctx, b); err != nil {
		return err
	}
	if r.pool == nil { // a fleet's agents are the workers' own
		if err := r.checkAgents(ctx, b.Settings); err != nil {
			return err
		}
		if err := r.checkModels(ctx, b.Settings); err != nil {
			return err
		}
	}
	if err := records.Refuse(records.ReasonGit, r.checkRepo(b.Settings)); err != nil {
		return err
	}
	if err := r.checkForge(ctx, b); err != nil {
		return err
	}
	if r.record.Params.Follow {
		return r.settle(b)
	}
	return r.onItsBranch(ctx, b, r.settle)
}

// maskKeysOf adds the keys in some runners' environments to the run's secrets.
func (r *Run) maskKeysOf(runners map[string]config.Runner) {
	for _, runner := range runners {
		r.Secrets = r.Secrets.With(redact.FromEnv(proc.MergeEnv([]string{}, runner.Env))...)
	}
}

func (r *Run) checkStep(b schedule.Board) (err error) {
	if r.IsStep() {
		_, err = b.Pick(r.step.TaskID)
	}
	return err
}

// settle makes the last checks, on the branch that the run starts on, and then writes the run's record.
func (r *Run) settle(b schedule.Board) error {
	if err := cmp.Or(r.checkStep(b), r.project.HideFrom(r.repo, b.Settings)); err != nil {
		return err
	}
	if err := r.storeState(); err != nil {
		return err
	}
	r.opening, r.branch = b, r.repo.Head().Branch
	r.setBudget(b.Settings)
	r.retireInterrupted(b)
	for _, file := range []string{r.private.RunFile(), r.private.StepFile()} {
		var old records.Run
		if records.ReadJSON(file, &old) == nil && !old.Reported && cmp.Or(old.Session, old.Params.SessionID) != "" {
			r.host.Settle(cmp.Or(old.Session, old.Params.SessionID))
		}
	}
	r.record.List, r.record.Sandbox = proc.Getenv(r.env, ListVariable), r.sandbox != nil
	r.record.PID, r.record.Mode, r.record.Session = os.Getpid(), r.host.Session.Info().PermissionMode, r.host.Session.ID()
	return records.Refuse(records.ReasonRecords, r.saveRecord())
}

// takeOver carries on the interrupted run, with its count and what it has spent. What the request sets anew wins.
func (r *Run) takeOver() error {
	asked := r.record.Params
	var old records.Run
	if err := records.ReadJSON(r.private.RunFile(), &old); errors.Is(err, fs.ErrNotExist) {
		return records.Refuse(records.ReasonNothingToResume, errors.New("no run of this project was interrupted, so there is none to resume; start a new one"))
	} else if err != nil {
		return records.Refuse(records.ReasonRecords, err)
	}
	// The default session asks nobody, and was not chosen: it must not give the agent what the run's own session withheld.
	withheld := !slices.Contains([]protocol.PermissionMode{"", protocol.ModeUnattended, protocol.ModeBypass}, old.Mode)
	if withheld && !r.dismissed && r.host.Session.Info().Agent == "" {
		return protocol.Errorf(protocol.ErrInvalidParams,
			"resume: the interrupted run had the permission mode %s: carry it on with `harness run --resume`, or in a fork of its session, %s", old.Mode, old.Params.SessionID)
	}
	params := &old.Params
	params.SessionID = asked.SessionID
	if asked.Agent != "" || len(asked.Race) > 0 {
		params.Agent, params.Race, params.Model = asked.Agent, asked.Race, ""
	}
	params.Model, params.TimeoutSeconds = cmp.Or(asked.Model, params.Model), cmp.Or(asked.TimeoutSeconds, params.TimeoutSeconds)
	params.MaxIterations, params.BudgetUSD = cmp.Or(asked.MaxIterations, params.MaxIterations), cmp.Or(asked.BudgetUSD, params.BudgetUSD)
	params.Workers, params.Resume, old.Live, old.Reported = cmp.Or(asked.Workers, params.Workers), true, nil, false
	if asked.Follow && !params.Follow || (asked.Publish || asked.Fleet) && params.Follow {
		return records.Refuse(records.ReasonNothingToResume, errors.New("the interrupted run was of another kind; carry it on with `harness run --resume`"))
	}
	params.Publish, params.Fleet = params.Publish || asked.Publish, params.Fleet || asked.Fleet
	r.record, r.began = old, r.began.Add(-config.Seconds(old.Elapsed).Duration())
	for _, entry := range r.project.ReportFiles(old.RunID).Entries() {
		r.count(entry)
	}
	return nil
}

// retireInterrupted writes the report of a crashed run that a new one takes the place of.
func (r *Run) retireInterrupted(b schedule.Board) {
	var old records.Run
	if r.step != nil || r.record.Params.Resume || records.ReadJSON(r.private.RunFile(), &old) != nil || old.Reported {
		return
	}
	if err := r.project.ReportFiles(old.RunID).Write(r.project.report(old, b, r.repo)); err != nil {
		r.Warn("the report of the interrupted run %s could not be written: %v", old.RunID, err)
	}
}

// checkAgents refuses if a racer can't be started, or if neither the agent nor any of its fallbacks can.
func (r *Run) checkAgents(ctx context.Context, settings *config.Config) error {
	params := &r.record.Params
	check := func(name, model string) (string, error) {
		agent, err := r.host.Agent(name)
		if err != nil {
			return name, err
		}
		job := r.confineJob(sessions.Job{Agent: agent, Model: model})
		if r.step != nil {
			job.Attachments = r.step.Attachments
		}
		return agent.Describe().Name, r.host.Session.Check(ctx, job)
	}
	for _, name := range params.Race {
		if _, err := check(name, ""); err != nil {
			return err
		}
	}
	if len(params.Race) > 0 {
		params.Agent = params.Race[0]
		return nil
	}
	var err error
	params.Agent, err = check(params.Agent, params.Model)
	missing := errors.Is(err, protocol.ErrAgentUnavailable)
	for _, name := range settings.Loop.FallbackAgents {
		if _, unknown := r.host.Agent(name); unknown != nil {
			return records.Refuse(records.ReasonBadConfig, errors.New("loop.fallback_agents in ralph.toml: "+unknown.Error()))
		}
		if _, unready := check(name, ""); missing && unready == nil && params.Agent != "" {
			err = nil // the first turn finds that out again, and says so
		}
	}
	return err
}

// checkModels refuses a run whose every attempt would fail for a wrong model. With fallback agents, the first turn hands over to them.
func (r *Run) checkModels(ctx context.Context, settings *config.Config) error {
	if r.IsStep() {
		return nil
	}
	params := r.record.Params
	check := func(name, model string) error {
		if agent, err := r.host.Agent(name); err == nil {
			return r.host.Unusable(ctx, agent, model)
		}
		return nil
	}
	for _, gate := range []config.Opinion{settings.Gates.Judge, settings.Gates.Review.Opinion} {
		if !gate.Enabled {
			continue
		}
		if err := check(cmp.Or(gate.Agent, params.Agent), gate.Model); err != nil {
			return records.Refuse(records.ReasonBadConfig, errors.New("a judge or review gate in ralph.toml: "+err.Error()))
		}
	}
	if len(params.Race) > 0 || len(settings.Loop.FallbackAgents) > 0 {
		return nil
	}
	return check(params.Agent, params.Model)
}

func (r *Run) checkRepo(settings *config.Config) error {
	usesBranches := settings.Git.BranchStrategy != "" && settings.Git.BranchStrategy != config.BranchNone
	var unfinished string
	if r.repo != nil {
		_, unfinished = r.repo.Steady() // the user's pull may be passing through a rebase
	}
	switch {
	case r.repo == nil && (settings.Git.AutoCommit || usesBranches || r.isolated):
		return fmt.Errorf("%s is not in a git repository, which commits, branches, workers and races need; run `git init` there", r.project.Dir)
	case r.repo == nil:
		return nil
	case unfinished != "":
		return fmt.Errorf("%s is in the middle of a %s; finish or abort it first", r.repo.Root, unfinished)
	case r.isolated && r.repo.Head().Commit == "":
		return fmt.Errorf("%s has no commit for a worktree to start from; make one first", r.repo.Root)
	}
	return nil
}

// onItsBranch moves to the branch that the run starts on, and calls settle with the board as it is there.
// Only there can the list be read, so if the run is then refused, the move is taken back.
func (r *Run) onItsBranch(ctx context.Context, b schedule.Board, settle func(schedule.Board) error) error {
	was := r.repo.Head()
	branch := r.startingBranch(b, was.Branch)
	if branch == was.Branch {
		return settle(b)
	}
	existed := r.repo.HasBranch(branch)
	if err := r.repo.Switch(ctx, branch, b.Settings.Git.BaseBranch); err != nil {
		return records.Refuse(records.ReasonGit, fmt.Errorf("git.branch_strategy can't move to the branch %s: %w; commit your changes, or mend [git] in ralph.toml", branch, err))
	}
	b, err := r.board(ctx)
	if err == nil {
		err = settle(b)
	}
	if err == nil {
		r.Notify(protocol.LevelInfo, "switched to the branch %s", branch)
		return nil
	}
	if backErr := r.repo.Return(context.WithoutCancel(ctx), was); backErr != nil {
		r.Warn("the project was left on the branch %s: %v", branch, backErr)
	} else if !existed {
		_ = r.repo.DeleteBranch(branch) // it holds nothing of its own
	}
	return err
}

func (r *Run) startingBranch(b schedule.Board, current string) string {
	switch settings := b.Settings.Git; {
	case settings.BranchStrategy == config.BranchPerPRD:
		usual := settings.BranchPrefix + strings.ToLower(records.Slug(filepath.Base(r.project.Dir)))
		return cmp.Or(strings.Join(strings.Fields(b.List.Branch), "-"), usual)
	case settings.BranchStrategy != config.BranchPerTask || settings.BaseBranch == "" || strings.HasPrefix(current, settings.BranchPrefix):
		return current // tasks' branches stand on one another, so only the first starts from the base
	case r.repo.HasBranch(settings.BaseBranch):
		return settings.BaseBranch
	default:
		return settings.BranchPrefix + records.Slug(settings.BaseBranch)
	}
}
