package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// turns gives one attempt the run's agents, within the run's budget.
type turns struct {
	records.Teller
	run     *Run
	job     *records.Job
	runners map[string]config.Runner
	worker  string
	alone   bool                // no other attempt runs, or has run since this one began
	onSpend func(records.Spend) // if it is not nil, it gets the running total of each turn
}

// Take stops only the agent when the budget is used up: work that is paid for still gets its gates and its commit.
func (t *turns) Take(ctx context.Context, turn attempt.Turn) attempt.Reply {
	r := t.run
	var ended records.Result
	if r.budget.Ending() != nil || ctx.Err() != nil {
		ended.Interrupt()
		return attempt.Reply{Outcome: ended.Outcome, ReturnCode: ended.ReturnCode}
	}
	t.notePhase(phaseOf(turn))
	t.note(func(work *protocol.RunWork) { work.Agent = turn.Agent })
	defer t.notePhase(protocol.PhaseVerifying)
	count := r.budget.Meter(t.job.Number)
	meter := func(spend records.Spend) {
		if count(spend); t.onSpend != nil {
			t.onSpend(spend)
		}
	}
	result, err := t.work(ctx, turn, meter)
	spend := records.Spend{Usage: result.Usage, CostUSD: result.CostUSD, AssumedUSD: result.AssumedUSD}
	if err != nil {
		ended.EndTurn(protocol.CodeInvalidConfiguration, err.Error())
		result = sessions.Result{Outcome: ended.Outcome, ReturnCode: ended.ReturnCode}
	} else if spend.CostUSD == nil && (spend.Tokens() > 0 || !attempt.IsLimit(result.Outcome)) {
		spend.Unpriced = 1
	}
	meter(spend)
	if spend.Usage != nil || spend.CostUSD != nil {
		_ = r.saveRecord() // a crash before the next pulse would lose this bill; a full disk also fails the receipt, which says so
	}
	if result.Status == protocol.StatusSucceeded {
		r.absences.Worked(turn.Agent)
		r.warnIfUnmetered(turn.Agent, result.Usage != nil, result.CostUSD != nil)
	}
	command := []string{turn.Agent}
	if runner, own := t.runners[turn.Agent]; own {
		command = strings.Split(t.Secrets.String(strings.Join(runner.Argv, "\x00")), "\x00")
	}
	return attempt.Reply{Outcome: result.Outcome, ReturnCode: result.ReturnCode, Command: command, Spend: spend, Question: result.Question}
}

func phaseOf(turn attempt.Turn) protocol.WorkPhase {
	if turn.Mode == protocol.ModePlan {
		return protocol.PhaseReviewing
	}
	return protocol.PhaseWorking
}

func (t *turns) work(ctx context.Context, turn attempt.Turn, meter func(records.Spend)) (sessions.Result, error) {
	agent, err := t.run.host.Agent(turn.Agent)
	if err != nil {
		return sessions.Result{}, err
	}
	return t.run.host.Session.Work(ctx, t.run.confineJob(sessions.Job{
		Agent: agent, Dir: turn.Dir, Env: turn.Env, Model: turn.Model, PermissionMode: turn.Mode, Prompt: turn.Prompt, Attachments: turn.Attachments,
		Timeout: turn.Timeout, Log: turn.Log, RunID: t.run.ID(), TaskID: t.job.Task().ID, Worker: t.worker, Enough: t.run.budget.UsedUp(),
		OnTool: t.noteTool,
		OnUsage: func(u protocol.UsageUpdated) {
			meter(records.Spend{Usage: u.Usage, CostUSD: u.CostUSD, AssumedUSD: u.AssumedUSD})
		},
	}, turn.Files...))
}

func (t *turns) StandIn(tried []string, limit *protocol.Failure) string {
	r := t.run
	var free []string
	if len(r.record.Params.Race) == 0 {
		free = r.absences.Free(paths.Without(r.candidates(t.job.Settings), tried))
	}
	r.absences.Add(tried[len(tried)-1], limit, r.host.Quotas(), len(free) > 0)
	if len(free) == 0 {
		return ""
	}
	r.absences.Assign(free[0])
	return free[0]
}

// Await doesn't wait in a lone step, whose client is waiting too.
func (t *turns) Await(ctx context.Context, role, agent string, limit *protocol.Failure) bool {
	r := t.run
	if r.IsStep() {
		return false
	}
	r.absences.Add(agent, limit, r.host.Quotas(), false)
	for ctx.Err() == nil && r.budget.Ending() == nil {
		away := r.absences.Soonest([]string{agent})
		if away.Until.IsZero() {
			return away.Failure == nil
		}
		reason := fmt.Sprintf("the %s can't work now (%s)", role, quote.Line(away.Failure.Message, 300))
		r.noteWait(ctx, protocol.RunWait{Until: away.Until.UTC(), Reason: reason})
		select {
		case <-alarmFor(away.Until):
		case <-ctx.Done():
		case <-r.budget.UsedUp().Done():
		}
	}
	return true // that turn is then cancelled at once
}

// ClosedElsewhere treats an issue that the agent closed through the tracker's own CLI as a tick: a claim, and no more.
func (t *turns) ClosedElsewhere(ctx context.Context) (claimed bool, err error) {
	remote := t.run.tracker(t.job.Settings)
	if remote == nil {
		return false, nil
	}
	data, err := remote.Fetch(ctx)
	if err != nil {
		return false, err
	}
	now, err := tasks.Parse(t.job.ListPath, tasks.JSON, data)
	if err != nil {
		return false, err
	}
	// Others close issues too: people on GitHub, and our other workers.
	alone := t.alone && t.job.Settings.Tracker.Kind == config.TrackerBeads
	for _, was := range t.job.Before().Tasks {
		i, own := now.Index(was.ID), was.ID == t.job.Task().ID
		if i < 0 || now.Tasks[i].State != tasks.Done || was.State == tasks.Done || !own && !alone {
			continue
		}
		claimed = claimed || own
		if !own {
			t.Warn("the issue %s was closed during another's iteration, and was reopened", was.ID)
		}
		err = errors.Join(err, remote.Set(ctx, was.ID, was.State, "reopened: it was closed unverified"))
	}
	return claimed, err
}

// candidates returns the agents that may take a task, the most wanted first.
func (r *Run) candidates(settings *config.Config) []string {
	if race := r.record.Params.Race; len(race) > 0 {
		return slices.Clone(race)
	}
	candidates := []string{r.record.Params.Agent}
	for _, name := range settings.Loop.FallbackAgents {
		if !slices.Contains(candidates, name) {
			candidates = append(candidates, name)
		}
	}
	return candidates
}

// agentsFor returns the agent for the next task, or the racers.
func (r *Run) agentsFor(settings *config.Config) []string {
	agents, candidates := r.wantedAgents(settings), r.candidates(settings)
	if len(agents) == 0 { // another worker has just met a limit
		agents = candidates
	}
	if len(r.record.Params.Race) > 0 {
		return agents
	}
	switch previous := r.absences.Assign(agents[0]); {
	case previous == "" || previous == agents[0]:
	case r.pool != nil && slices.Index(candidates, previous) < slices.Index(candidates, agents[0]): // on one machine, the attempt has said so
		r.Notify(protocol.LevelInfo, "%s takes over from %s, which can't work now", agents[0], previous)
	default:
		r.Notify(protocol.LevelInfo, "%s can work again, and takes over from %s", agents[0], previous)
	}
	return agents[:1]
}

// models gives the request's model only to the agent that it was meant for.
func (r *Run) models() map[string]string {
	if params := r.record.Params; len(params.Race) == 0 {
		return map[string]string{params.Agent: params.Model}
	}
	return map[string]string{}
}
