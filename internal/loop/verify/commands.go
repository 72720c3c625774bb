package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify/gates"
	"github.com/harnessd/harness/internal/loop/verify/proof"
	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// commands are the project's gates, and the task's own Verify lines.
type commands struct {
	settings config.Gates
	own      []string
	task     string // its title and criteria
}

// plain returns the gates without the pre-commit hook, and with nobody to tell.
func (g commands) plain(t *site.Tree) gates.Suite {
	suite := gates.Suite{
		Settings: g.settings, Dir: t.Dir, Env: proc.Setenv(t.Env, t.WorkEnv()...), Verify: g.own, Scratch: t.Scratch(),
		Secrets: t.Receipts.Secrets, Started: func(string) {}, Notify: func(protocol.Level, string) {}, Sandbox: t.Policy(),
	}
	if g.settings.Serial {
		suite.Turn = t.GateTurn
	}
	return suite
}

// suite returns the gates, and the function to call once they have run.
func (g commands) suite(ctx context.Context, t *site.Tree, result *records.Result) (suite gates.Suite, done func(), err error) {
	suite = g.plain(t)
	if !g.settings.PrecommitHook || t.Git == nil || t.Git.PreCommitHook() == "" {
		return suite, func() {}, nil
	}
	index, err := t.Staged(ctx, result)
	if err != nil {
		return suite, nil, err
	}
	suite.Hook, suite.HookDir, suite.HookIndex = t.Git.PreCommitHook(), t.Root, index.File()
	suite.AsHook = t.Git.RunAsHook
	return suite, index.Close, nil
}

// run runs the gates and, if they pass, gives the work its level.
func (g commands) run(ctx context.Context, c *Candidate) ([]records.Finding, error) {
	t, first := c.Site.Tree(), len(c.Gates)
	suite, done, err := g.suite(ctx, t, c.Result)
	if err != nil {
		return nil, err
	}
	defer done()
	round := &round{trees: g.survey(ctx, c), known: map[string]protocol.Finding{}}
	found := round.unread()
	t.DropBytecode(c.End)
	suite.Changed = t.InProject(paths.Union(t.Record.Earlier, c.Changed, c.Outside))
	suite.Started = func(command string) {
		t.Receipts.Emit(protocol.GateStarted{Command: t.Receipts.Secrets.String(command)})
	}
	suite.Notify = func(level protocol.Level, message string) { t.Receipts.Notify(level, "%s", message) }
	suite.Finished = c.RecordGate
	suite.Read = func(line string, run results.Run) bool { return round.read(ctx, line, run) }
	absent := t.WithoutIgnored(c.Result, func() { err = suite.Run(ctx) })
	failed := slices.DeleteFunc(slices.Clone(c.Gates[first:]), func(gate protocol.GateReport) bool { return gate.OK })
	for _, gate := range failed {
		if cause := suite.Sandbox.Cause(gate.Command+"\n"+gate.Output, nil); cause != "" {
			t.Receipts.WarnOnce("the gate `%s` may have failed because of the sandbox. %s", gate.Command, cause)
		}
	}
	isKnown := func(gate protocol.GateReport) bool { return round.known[gate.Command].Kind != "" }
	unknown := slices.DeleteFunc(slices.Clone(failed), isKnown)
	failed = slices.DeleteFunc(failed, func(gate protocol.GateReport) bool { return isKnown(gate) && round.mayStand(gate.ExitCode) })
	if len(c.Gates) > first && ctx.Err() == nil {
		c.GatesOK = new(len(failed) == 0 && err == nil)
	}
	if err != nil {
		return nil, err
	}
	round.remember(ctx, round.gates)
	if len(round.gates) > 0 {
		t.Gated(round.change, func(ctx context.Context, result *records.Result) error {
			return g.runAgain(ctx, &Candidate{Result: result, Site: c.Site, Moved: true})
		})
	}
	switch {
	case len(failed) > 0 && len(unknown) == 0:
		return nil, records.Refuse(records.DetailBaseline, fmt.Errorf("%s was about to be blocked by nothing but failures from before it began (%s); its work is kept. %s",
			t.Job.Name(), round.known[failed[0].Command].Message, cureForOld(failed[0])))
	case len(failed) > 0:
		return failures(failed, t.InProject(absent)), nil
	case !c.Claimed || c.Moved:
		return nil, nil
	}
	return round.giveLevel(ctx, round.gates, slices.Concat(found, round.findings(), round.uncommitted(), round.uncommittable()))
}

func cureForOld(failure protocol.GateReport) string {
	if gates.CannotStart(failure.ExitCode) {
		return "The shell can't find or run that gate's program: install it, or correct gates.commands in ralph.toml"
	}
	return "Mend those, or set gates.baseline = true in ralph.toml, so that a task only has to break nothing that passed"
}

// runAgain is for work that has changed since its gates began. Its error is a finding if they now fail.
func (g commands) runAgain(ctx context.Context, c *Candidate) error {
	const why = "the task's files were changed while or after the gates ran, as by a git hook"
	c.Site.Tree().Receipts.Notify(protocol.LevelInfo, why+", so the gates run again")
	findings, err := g.run(ctx, c)
	if err != nil || len(findings) == 0 {
		return err
	}
	return records.Finding{Reason: why + ", and then " + findings[0].Reason, Output: findings[0].Output}
}

func failures(failed []protocol.GateReport, absent []string) (findings []records.Finding) {
	for _, gate := range failed {
		reason := fmt.Sprintf("the gate `%s` failed with exit code %d", gate.Command, gate.ExitCode)
		if len(absent) > 0 {
			reason += fmt.Sprintf("; it ran without %s, which git ignores and so no commit would hold: "+
				"if that is needed, stop ignoring it in .gitignore, or have the gate make it", quote.List(absent))
		}
		findings = append(findings, records.Finding{Reason: reason, Output: gate.Output})
	}
	return findings
}

// A round is one run of the gates on the new tree.
type round struct {
	*trees
	gates []proof.Gate
	known map[string]protocol.Finding // the gates that fail only as they did before the task, by their names in reports
}

// mayStand reports whether gates.baseline excuses a failure, if it is an old one. A gate whose program is missing has checked nothing.
func (r *round) mayStand(exitCode int) bool {
	return r.settings.Baseline && !gates.CannotStart(exitCode)
}

// read takes a gate's results, and reports whether to go on though it failed.
func (r *round) read(ctx context.Context, line string, run results.Run) bool {
	gate := proof.Gate{Line: line, Own: slices.Contains(r.own, line), Now: run}
	r.gates = append(r.gates, gate)
	mayStand := r.mayStand(run.ExitCode)
	mayStop := r.c.LastChance && r.c.Claimed && len(r.change) > 0
	if run.ExitCode == 0 || gate.Own || !mayStand && !mayStop {
		return false
	}
	// A copy is no evidence that a gate which names no tests failed in the project, and stopping the run takes evidence.
	before := r.remembered([]string{line})
	if mayStand || len(run.With(results.Failed)) > 0 {
		before, _ = r.Before(ctx, paths.Union(r.settings.Commands, []string{line})) // what is not known is not excused
	}
	if len(r.change) == 0 && mayStand && len(before) == 0 {
		before[line] = run
	}
	finding := proof.AlreadyFailing(gate, before[line], r.change, r.task)
	if named := proof.NamedFailures(run, r.task); mayStand && named != "" {
		r.c.Site.Tree().Receipts.WarnOnce("gates.baseline does not excuse %s, since a task that names a test is taken to be there to mend it", named)
	}
	if finding == nil || !mayStand && before[line].Copy && finding.Test == "" {
		return false
	}
	r.known[r.c.Site.Tree().Receipts.Secrets.String(line)] = *finding
	return true
}

func (r *round) findings() (found []protocol.Finding) {
	receipts := r.c.Site.Tree().Receipts
	for _, gate := range r.gates {
		if finding, failed := r.known[receipts.Secrets.String(gate.Line)]; failed {
			receipts.WarnOnce("%s; gates.baseline lets that stand", finding.Message)
			found = append(found, finding)
		}
		if gate.Now.Flaky {
			message := fmt.Sprintf("the gate `%s` is flaky: it failed and then passed on the same files", gate.Line)
			found = append(found, protocol.Finding{Kind: protocol.FindingFlaky, Message: message})
		}
	}
	return found
}

// Try runs the project's gates, and some lines of a task's, on a tree that no agent has worked in, and returns those that fail.
// It sends no event, and remembers the results for the tasks that start from that tree.
func Try(ctx context.Context, settings config.Gates, lines []string, t *site.Tree) (failed []protocol.GateReport) {
	settings.FailFast = false
	suite, done, err := commands{settings: settings, own: lines}.suite(ctx, t, &records.Result{})
	if err != nil {
		return nil // the first attempt meets that too, and says so
	}
	defer done()
	suite.Finished = func(gate protocol.GateReport) {
		if !gate.OK && ctx.Err() == nil {
			failed = append(failed, gate)
		}
	}
	runs := proof.Runs{}
	suite.Read = func(line string, run results.Run) bool {
		runs[line] = run
		return true
	}
	before, beforeErr := t.ListNow(ctx)
	if suite.Run(ctx) != nil || beforeErr != nil || t.Known == nil { // a gate that can't be started is among the failed
		return failed
	}
	t.Known.Put(before.Key(nil), runs)
	if after, err := t.ListNow(ctx); err == nil { // the gates may have written files
		t.Known.Put(after.Key(nil), runs)
	}
	return failed
}
