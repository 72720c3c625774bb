package loop

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/prompt"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/loop/verify/gates"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/store/spans"
	"github.com/harnessd/harness/protocol"
)

// An iteration takes one task from "picked" to "recorded", by one attempt, or by one for each agent of a race.
type iteration struct {
	records.Iteration
	run      *Run
	file     *records.IterationFile
	task     tasks.Identity
	worker   string
	crash    time.Time // when its daemon was last seen, if a crash cut it short
	attempt  func(context.Context, attempt.Spec, site.Workplace, attempt.Turns) attempt.Result
	entrants []*entrant // by site

	ended   chan *entrant // nil until the attempts are started
	running int
	endRace context.CancelFunc

	isAside  bool          // another goroutine than the coordinator's has it
	train    *train        // the last that it has joined
	caughtUp chan<- string // while it leads one, gets the commit on which the others are to be put
	madeWay  atomic.Bool   // it has given its slot to the next task
	stacked  *stacked      // set while its verdict is on top of work that has not landed

	halt      *records.Ending
	fault     error // it could not be concluded, so its record stays
	aftermath site.Aftermath
	writing   *snapshot.Turn // nil unless it works in the project's own tree
	span      *spans.Span
}

// An entrant is one agent's attempt at one site. Its goroutine has it until that sends it to ended.
type entrant struct {
	site     site.Site
	spec     attempt.Spec
	turns    *turns
	result   attempt.Result
	delivery *records.Delivery
	errand   *errand // nil unless a fleet does the work
}

func (r *Run) newIteration(b schedule.Board, position, number int, worker string) *iteration {
	now, job := time.Now().UTC(), records.NewJob(r.project.Project, b.Settings, b.List, position)
	job.Number, job.AttemptID, job.Branch = number, records.AttemptID(now, number), r.branch
	job.RunID, job.Commits = r.ID(), b.Settings.Git.AutoCommit || r.isolated
	task, agents := job.Identity(), r.agentsFor(b.Settings)
	job.Publishes, job.Round, job.Sandbox = r.record.Params.Publish, r.roundOf(task), r.sandbox != nil
	job.Fleet = r.assignment(b, number, len(agents))
	memory, round := b.Memory[task.ID], protocol.OrZero(job.Round)
	memory.Identity, memory.Began = task, cmp.Or(memory.Began, now)
	if memory.Blocked != nil { // it is taken again, as skip_blocked_tasks = false asks
		memory.Blocked, memory.Failures = nil, 0
	}
	folder := records.Slug(task.ID) + "/" + job.AttemptID
	record := records.Iteration{
		Phase: records.Starting, Job: job, Lone: r.IsStep(), Memory: memory, Failures: memory.Failures, Sites: r.sitesFor(job, agents),
		Entry: records.Entry{
			Iteration: number, Agent: agents[0], TaskID: task.ID, Title: task.Title, Nth: task.Nth, RunID: r.ID(),
			AttemptID: job.AttemptID, ReceiptsDir: ".ralph/receipts/" + folder, ContextDir: ".ralph/context/" + folder, StartedAt: now,
		},
	}
	writer := prompt.Writer{Dir: r.project.Dir, Settings: b.Settings, Notify: func(message string) { r.WarnOnce("%s", message) }}
	spec := attempt.Spec{
		Job: job, Models: r.models(), Prompts: writer.Openings(), Patient: !r.IsStep(),
		Timeout:     cmp.Or(config.Seconds(r.record.Params.TimeoutSeconds), b.Settings.Loop.RunnerTimeout).Duration(),
		Attachments: protocol.OrZero(r.step).Attachments, LastFailure: round.Logs + memory.Evidence, Handover: round.Done + memory.Handover, Answer: memory.Answer,
		LastChance: !r.IsStep() && job.Round == nil && memory.Failures+1 == b.Settings.Loop.MaxAttemptsPerTask,
	}
	r.memory.Invocations = append(r.memory.Invocations, now)
	return r.open(record, spec, agents, origin{board: b, worker: worker})
}

// sitesFor names the site of each agent. This is the one place that chooses between the two kinds.
func (r *Run) sitesFor(job records.Job, agents []string) []records.Site {
	if !r.isolated {
		return []records.Site{{}}
	}
	sites := make([]records.Site, len(agents))
	for i, agent := range agents {
		racer := ""
		if len(r.record.Params.Race) > 0 {
			racer = records.Slug(agent)
		}
		if slices.ContainsFunc(sites[:i], func(s records.Site) bool { return s.Racer == racer }) {
			racer += fmt.Sprint("-", i+1)
		}
		folder := strings.TrimSuffix(job.AttemptID+"-"+racer, "-")
		sites[i] = records.Site{Worktree: filepath.Join(r.project.WorktreeRoot(job.Settings), folder), Racer: racer}
	}
	return sites
}

// An origin is where an iteration comes from: a board and a worker of this run, or a crash.
type origin struct {
	board  schedule.Board
	worker string
	crash  time.Time

	resumed bool // an earlier run left it with a fleet
}

// open makes a record, new or stored, into an iteration that can be advanced.
func (r *Run) open(record records.Iteration, spec attempt.Spec, agents []string, from origin) *iteration {
	it := &iteration{
		Iteration: record, run: r, file: r.private.FileOf(r.project.Project, record),
		task: record.Identity(), worker: from.worker, crash: from.crash, attempt: attempt.Run,
	}
	place := r.place(record.Settings)
	place.Job, place.Memory = &spec.Job, record.Memory
	for _, id := range record.Task().DependsOn {
		place.Needs = append(place.Needs, from.board.Memory[id])
	}
	if !from.crash.IsZero() {
		it.attempt, place.Later = attempt.Salvage, from.crash.Add(2*records.Pulse+lingering)
	}
	for i, at := range record.Sites {
		label, teller := strings.Trim(from.worker+"-"+at.Racer, "-"), r.Teller
		turns := &turns{run: r, job: place.Job, worker: label, alone: !r.isolated && from.crash.IsZero()}
		teller.Emit = func(event protocol.Event) {
			switch gate := event.(type) {
			case protocol.GateStarted:
				turns.noteAction(gate.Command)
				it.span.Gate(label+gate.Command, gate.Command)
			case protocol.GateFinished:
				it.span.EndPart(label+gate.Command, gate.OK)
			}
			r.host.Session.EmitAs(label, event)
		}
		turns.Teller = teller
		place.Receipts = records.ReceiptsOf(r.project.Project, teller, record.Entry, at.Racer)
		if at.Worktree != "" {
			worker, _ := strconv.Atoi(from.worker) // a lone worker has no label
			place.Slot = max(worker-1, 0)*len(record.Sites) + i + 1
		}
		place.Save = func(s records.Site) error { return it.file.SaveSite(i, s) }
		e := &entrant{site: site.Open(place, at), spec: spec, turns: turns}
		e.spec.Agent = agents[min(i, len(agents)-1)]
		if from.board.Settings != nil {
			e.turns.runners = from.board.Settings.Runners
		}
		if record.Fleet != nil {
			e.errand = &errand{entrant: e, run: r, entry: record.Entry, resumed: from.resumed, alone: len(record.Sites) == 1, makeWay: it.makeWay, atWork: it.agentsAtWork}
		}
		it.entrants = append(it.entrants, e)
	}
	return it
}

// place returns what every site of the run is made from.
func (r *Run) place(settings *config.Config) site.Place {
	return site.Place{
		Project: r.project.Project, Repo: r.repo.With(r.env, settings.Gates.Timeout.Duration()), Snapshots: r.project.snapshots(r.workTree(), r.env),
		Env: r.env, ByGates: r.memory.ByGates, Receipts: records.Receipts{Teller: r.Teller}, Known: r.known, GateTurn: r.gateTurn, Sandbox: r.sandbox,
	}
}

func (it *iteration) stepResult(ctx context.Context) protocol.StepResult {
	e, verdict, project := it.Entry, it.Result, it.run.project
	if fault := faultBehind(ctx); fault != nil && !e.Done {
		verdict.EndTurn(protocol.CodeInvalidConfiguration, fault.Error())
	}
	result := protocol.StepResult{
		Iteration: it.Number, Agent: e.Agent, TaskID: &e.TaskID, StoryID: &e.TaskID, TaskTitle: &e.Title,
		ExitSignal: verdict.Outcome.Status == protocol.StatusSucceeded && gates.ExitSignal(verdict.Outcome.Text),
		ReturnCode: verdict.ReturnCode, LogPath: project.Path(it.decider().site.Tree().Receipts.LogFile),
		ProgressMade: e.Progress, NoProgressStreak: it.run.memory.Streak,
		GatesOK: e.GatesOK, JudgeOK: e.JudgeOK, ReviewOK: e.ReviewOK, RepoClean: it.aftermath.Clean, Blocked: e.Blocked,
		AttemptID: &e.AttemptID, ReceiptsDir: new(project.Path(e.ReceiptsDir)), ContextDir: new(project.Path(e.ContextDir)),
		Outcome: verdict.Outcome, TaskOutcome: protocol.TaskOutcome{TaskDone: e.Done, TaskReason: e.Reason, TaskCaveat: e.Caveat()},
	}
	result.Verification = records.Shown(e.Verification, e.Done)
	result.Usage, result.CostUSD, result.FilesChanged = e.Usage, e.CostUSD, it.aftermath.FilesChanged
	if e.Done && len(e.Commits) > 0 {
		result.Commit = e.Commits[len(e.Commits)-1]
	}
	return result
}
