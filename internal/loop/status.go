package loop

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/loop/tasks/tracker"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/store/ownerlock"
	"github.com/harnessd/harness/protocol"
)

// Status describes the project, whatever is wrong with it. own is the asker's run or step, if it has one.
// It starts no program, but for the tracker's in a folder that the user trusts.
func (p *Project) Status(ctx context.Context, env []string, own *Run) protocol.StatusResult {
	status, repo := protocol.StatusResult{Problems: []string{}}, git.Find(p.Dir)
	env = p.withRunsList(repo, env)
	note := func(err error) {
		if refusal, ok := errors.AsType[*protocol.Error](err); err != nil && (!ok || refusal.Data.Reason != records.ReasonNoTaskList) {
			status.Problems = append(status.Problems, err.Error())
		}
	}
	settings, err := p.settings(env)
	if note(err); err != nil {
		settings = config.Default()
	}
	path, _ := p.listFile(settings)
	status.PRD, status.Progress, status.Prompt = path, p.Path(settings.Files.Progress), p.Path(settings.Files.Prompt)

	if own == nil {
		status.OtherRun, status.InterruptedRun = p.otherRuns(repo)
	}
	list, err := p.verifiedList(ctx, repo, settings, env, settings.Tracker.IsRemote() && p.trusted())
	switch note(err); {
	case list != nil || len(status.Problems) > 0:
	case settings.Tracker.IsRemote():
		note(errors.New("the tracker has not been read yet; list the tasks, or run `harness trust` so that status reads it"))
	case settings.Files.PRD != "":
		note(errors.New(err.Error()))
	}
	memory, stateErr := p.readState()
	if note(stateErr); stateErr != nil {
		memory = &records.State{}
	}
	if status.Last = memory.Last(); list == nil {
		return status
	}
	b := p.boardOf(settings, list, memory)
	status.Done, _ = b.Count()
	status.Total = len(list.Tasks)
	if i := b.Next(nil); i >= 0 && err == nil {
		kind, task := string(list.Format.Syntax()), list.Tasks[i]
		if settings.Tracker.IsRemote() {
			kind = settings.Tracker.Kind
		}
		status.Next = &protocol.NextTask{TaskID: task.ID, ID: task.ID, Title: task.Title, Kind: kind}
	}
	return status
}

// withRunsList has those who name no list see the one that the run under way was given.
func (p *Project) withRunsList(repo *git.Repo, env []string) []string {
	var run records.Run
	private := p.Private(repo)
	if proc.Getenv(env, ListVariable) != "" || records.ReadJSON(private.RunFile(), &run) != nil || run.List == "" || !ownerlock.Owned(private.Lock) {
		return env
	}
	return proc.Setenv(env, ListVariable+"="+run.List)
}

// verifiedList returns the task list without the ticks that no gate has passed, or whose work has not landed.
func (p *Project) verifiedList(ctx context.Context, repo *git.Repo, settings *config.Config, env []string, mayFetch bool) (*tasks.List, error) {
	private := p.Private(repo)
	if job := p.jobIn(private.InPlaceFile()); job != nil {
		return p.listDuring(job, settings)
	}
	if settings.Tracker.IsRemote() {
		if list, err := p.recentlyFetched(ctx, settings, env, mayFetch); list != nil || err != nil {
			return list, err
		}
	}
	list, err := p.readList(p.listFile(settings))
	files, _ := private.IterationFiles() // there is no such folder before the first run
	if len(files) == 0 {
		p.underWay.forget() // it holds a whole copy of the list
	}
	for _, file := range files {
		switch job := p.jobIn(file); {
		case job == nil:
		case file == private.InPlaceFile(): // it began meanwhile
			return p.listDuring(job, settings)
		case err == nil && job.Match(list)[job.Position] >= 0:
			list, err = list.With(map[int]tasks.Mark{job.Match(list)[job.Position]: job.Task().Mark()})
		}
	}
	return list, err
}

// jobIn returns the job of an iteration that is under way, or was at a crash, or else nil.
func (p *Project) jobIn(file string) *records.Job {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil
	}
	job, _ := p.underWay.get(file, data, func() (*records.Job, error) {
		var job records.Job
		if err := errors.Join(json.Unmarshal(data, &job), job.Parse()); err != nil {
			return nil, err
		}
		return &job, nil
	})
	return job
}

// A fetchedList spares a tracker the questions of an editor that polls.
type fetchedList struct {
	list *tasks.List
	at   time.Time
}

func (p *Project) recentlyFetched(ctx context.Context, settings *config.Config, env []string, mayFetch bool) (*tasks.List, error) {
	const fresh = 10 * time.Second
	last := protocol.OrZero(p.fetched.Load())
	path, format := p.listFile(settings)
	if info, err := os.Stat(path); err == nil && info.ModTime().After(last.at) {
		last = fetchedList{at: info.ModTime()} // a run's own copy is newer
	}
	if !mayFetch || time.Since(last.at) < fresh {
		return last.list, nil
	}
	data, err := tracker.New(settings, p.Dir, env).Fetch(ctx)
	if err != nil {
		return nil, records.Refuse(records.ReasonTracker, err)
	}
	list, err := p.parseList(path, format, data)
	if err == nil {
		p.fetched.Store(&fetchedList{list, time.Now()})
	}
	return list, err
}

// look returns the board for reading.
func (p *Project) look(ctx context.Context, env []string) (schedule.Board, error) {
	return p.readBoard(ctx, env, true)
}

// readBoard takes a tracker's last copy unless it may fetch.
func (p *Project) readBoard(ctx context.Context, env []string, mayFetch bool) (schedule.Board, error) {
	repo := git.Find(p.Dir)
	env = p.withRunsList(repo, env)
	settings, err := p.settings(env)
	if err != nil {
		return schedule.Board{}, err
	}
	list, err := p.verifiedList(ctx, repo, settings, env, mayFetch)
	if err != nil {
		return schedule.Board{}, err
	}
	memory, err := p.readState()
	if err != nil {
		return schedule.Board{}, err
	}
	return p.boardOf(settings, list, memory), nil
}

// Tasks describes every task of the list.
func (p *Project) Tasks(ctx context.Context, env []string) ([]protocol.TaskInfo, error) {
	b, err := p.look(ctx, env)
	if err != nil {
		return nil, err
	}
	record, _ := p.Private(git.Find(p.Dir)).Pulls() // publishing says what is wrong with it
	return infosOf(b, record), nil
}

// infosOf describes a board's tasks, with their pull requests.
func infosOf(b schedule.Board, record *records.Pulls) []protocol.TaskInfo {
	infos := b.Infos()
	for position, pull := range record.For(b.List) {
		if pull.Number > 0 && !pull.Rejected {
			infos[position].PullRequest = new(pull.PullRequest)
		}
	}
	return infos
}

// otherRuns returns the run that holds the project now, and the one that run with resume would carry on.
func (p *Project) otherRuns(repo *git.Repo) (other, interrupted *protocol.RunRef) {
	private := p.Private(repo)
	read := func(file string) *protocol.RunRef {
		var record records.Run
		if records.ReadJSON(file, &record) != nil {
			return nil
		}
		var left []string
		if record.Params.Fleet && !ownerlock.Owned(private.Lock) {
			left, _ = private.IterationFiles() // the next run says what is wrong with the folder
		}
		return &protocol.RunRef{
			RunID: record.RunID, Agent: record.Params.Agent, PID: record.PID, StartedAt: record.StartedAt, SessionID: record.Params.SessionID,
			Iterations: len(p.ReportFiles(record.RunID).Entries()), OnFleet: len(left),
		}
	}
	run, step := read(private.RunFile()), read(private.StepFile())
	switch {
	case run == nil && step == nil || !ownerlock.Owned(private.Lock):
		return nil, run
	case step != nil:
		return step, run
	}
	return run, nil
}
