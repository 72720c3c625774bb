package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify"
	"github.com/harnessd/harness/internal/loop/verify/gates"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// tryGates runs the gates before any agent has, so that a run which can't succeed says so before it has cost anything.
func (c *coordinator) tryGates(ctx context.Context, b schedule.Board) {
	place := c.place(b.Settings)
	place.Job = new(records.NewJob(c.project.Project, b.Settings, b.List, b.Next(nil)))
	var failed []protocol.GateReport
	switch tree := site.Own(place); {
	case c.isolated:
		failed, c.halt = c.tryWorktree(ctx, place, nil)
	case b.Settings.Git.AutoCommit:
		c.aside(func() {
			place.ByGates = tree.WatchGates(ctx, func() { failed = verify.Try(ctx, b.Settings.Gates, nil, tree) })
		})
		c.memory.ByGates = place.ByGates
	default:
		c.aside(func() { failed = verify.Try(ctx, b.Settings.Gates, nil, tree) })
	}
	if c.halt == nil {
		c.halt = c.blameSandbox(ctx, place, b.Settings.Gates, failed)
	}
	for _, gate := range failed {
		if c.halt != nil {
			break
		}
		switch {
		case gates.CannotStart(gate.ExitCode):
			c.Warn("a gate's program can't be found or run; unless a task is to make it, stop now, and install it or correct the gate: %s", summary(gate))
		case !b.Settings.Gates.Baseline || !slices.Contains(b.Settings.Gates.Commands, gate.Command):
			c.Warn("the gates already fail before any work, and no task is done until they pass or gates.baseline is set: %s", summary(gate))
		}
	}
}

func summary(gate protocol.GateReport) string {
	return fmt.Sprintf("`%s`: %s", gate.Command, quote.Line(quote.Tail(gate.Output, 500), 500))
}

// tryWorktree runs the gates, the pre-commit hook and a task's own lines in a fresh worktree. It returns the gates that
// fail there as they do in the project's folder, or else the run's end if one fails there alone, which no agent can mend.
func (c *coordinator) tryWorktree(ctx context.Context, place site.Place, lines []string) (failed []protocol.GateReport, end *records.Ending) {
	c.tried = append(c.tried, append(lines, "")...)
	settings := place.Job.Settings.Gates
	isGate := settings.PrecommitHook
	settings.PrecommitHook = isGate || place.Repo.HasHook("pre-commit")
	var here []protocol.GateReport
	var err error
	c.aside(func() {
		var trial site.Trial
		trial, err = site.NewTrial(ctx, place, place.Repo.Head().Commit)
		if err == nil {
			failed = verify.Try(ctx, settings, lines, trial.Tree())
		}
		trial.Close()
		if len(failed) > 0 {
			here = verify.Try(ctx, settings, lines, site.Own(place))
		}
	})
	if ctx.Err() != nil {
		return nil, nil
	}
	if err != nil {
		return nil, records.Failed(records.DetailSetup, err)
	}
	for _, gate := range failed {
		i := slices.IndexFunc(here, func(other protocol.GateReport) bool { return other.Command == gate.Command })
		if i < 0 && !slices.Contains(lines, gate.Command) || gates.CannotStart(gate.ExitCode) && (i < 0 || !gates.CannotStart(here[i].ExitCode)) {
			return nil, records.Failed(records.DetailSetup, fmt.Errorf("a check fails in a fresh worktree, and not in the project's folder (%s). "+
				"A worktree has only what is committed: install the rest with parallel.setup, such as `npm ci`, or name it in parallel.copy", summary(gate)))
		}
	}
	return slices.DeleteFunc(failed, func(gate protocol.GateReport) bool { return gate.Command == gates.HookName && !isGate }), nil
}

// suspectWorktree excuses a worker that failed a check which can't pass in any worktree, if the run has not tried that yet.
func (c *coordinator) suspectWorktree(ctx context.Context, it *iteration) {
	if !c.isolated || c.pool != nil || it.Result.Uncharged || ctx.Err() != nil {
		return
	}
	var lines []string
	suspect := false
	for _, gate := range it.Result.Gates {
		switch own := slices.Contains(it.Task().Verify, gate.Command); {
		case gate.OK:
		case own && gates.CannotStart(gate.ExitCode) && !slices.Contains(c.tried, gate.Command):
			lines = append(lines, gate.Command)
		case gate.Command == "git commit" || slices.Contains(it.Settings.Gates.Commands, gate.Command) || gate.Command == gates.HookName:
			suspect = len(c.tried) == 0
		}
	}
	if !suspect && len(lines) == 0 {
		return
	}
	place := c.place(it.Settings)
	place.Job, place.Slot = &it.Job, it.decider().site.Tree().Slot
	if _, end := c.tryWorktree(ctx, place, lines); end != nil {
		it.Result.Reason, it.halt = "", cmp.Or(it.halt, end)
		it.Result.Excuse(c.Secrets.String(end.Message))
		it.describe()
	}
}
