package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// policy returns the sandbox for the code that a session's agents wrote. It is for use only if it is on.
func (p *Project) policy(session *sessions.Session) (*sandbox.Policy, error) {
	rules, err := session.Sandbox()
	teller := records.Teller{Emit: session.Emit, Secrets: session.Secrets()}
	return &sandbox.Policy{
		Rules: sandbox.Rules(rules), Home: p.Home, Dir: p.Dir, Env: session.Env(),
		Notify:  func(message string) { teller.Warn("%s", message) },
		Refused: func(host string) { teller.Warn("%s", sandbox.RefusalOf(host)) },
	}, err
}

// confine puts all that the run starts from now on in the sandbox, if the session or a stored record asks for that.
// Work that began in the sandbox stays there, whoever takes it up.
func (r *Run) confine(stored bool) error {
	policy, err := r.project.policy(r.host.Session)
	if err != nil || r.sandbox != nil || !policy.On && !stored {
		return err
	}
	if _, err := policy.Check(); err != nil {
		return records.Refuse(records.ReasonNoSandbox, err)
	}
	policy.Refused = r.noteRefusedHost
	r.sandbox, r.repo = policy, r.repo.Confined(policy)
	return nil
}

// noteRefusedHost says so once, and keeps it for the report.
func (r *Run) noteRefusedHost(host string) {
	if r.keepForReport(&r.record.RefusedHosts, host) {
		r.Warn("%s", sandbox.RefusalOf(host))
	}
}

// confineJob has an agent work in the sandbox if the run does, which its session may not know.
func (r *Run) confineJob(job sessions.Job, files ...string) sessions.Job {
	if r.sandbox != nil {
		job.Env, job.Files, job.OnRefusedHost = sandbox.Ask(job.Env), files, r.noteRefusedHost
	}
	return job
}

// warnOfMisplacedSandbox tells of a table that the user may believe to be in force.
func (r *Run) warnOfMisplacedSandbox(settings *config.Config) {
	for _, key := range settings.Ignored {
		if key.Name == "sandbox" {
			r.Warn("%s:%d: [sandbox] does nothing in this file; move it to .harness/config.toml", key.File, key.Line)
		}
	}
}

// storeState writes a state.json that is missing, since a sandbox can guard only a file that exists.
func (r *Run) storeState() error {
	file := r.project.StateFile()
	if _, err := os.Lstat(file); r.sandbox == nil || err == nil {
		return nil
	}
	return records.Refuse(records.ReasonRecords, r.memory.Save(file))
}

// trySandbox tries the gates of a lone step that is confined, and returns the board and the task to go on with.
func (c *coordinator) trySandbox(ctx context.Context) (b schedule.Board, position int, err error) {
	if b = c.opening; c.sandbox != nil {
		c.tryGatesIfDue(ctx, b)
		if c.halt != nil {
			return b, 0, errors.New(c.halt.Message)
		}
		// The user may have edited the list meanwhile. A stop is left for the iteration to report.
		if b, err = c.board(context.WithoutCancel(ctx)); err != nil {
			return b, 0, err
		}
	}
	position, err = b.Pick(c.step.TaskID)
	return b, position, err
}

// unmadeStep returns the result of a step that ended before its iteration began.
func (r *Run) unmadeStep(cause error) protocol.StepResult {
	var verdict records.Result
	message := r.Secrets.String(cause.Error())
	verdict.EndTurn(protocol.CodeInvalidConfiguration, message)
	r.Notify(protocol.LevelError, "%s", message)
	return protocol.StepResult{
		Agent: r.record.Params.Agent, ReturnCode: verdict.ReturnCode, Outcome: verdict.Outcome, TaskOutcome: protocol.TaskOutcome{TaskReason: message},
	}
}

// runsCommitHook reports whether the run's commits will meet a pre-commit hook.
func (r *Run) runsCommitHook(settings *config.Config) bool {
	return (r.isolated || settings.Git.AutoCommit) && r.repo.HasHook("pre-commit")
}

// blameSandbox returns the run's end if a gate that failed in the project before any work did so because of the sandbox.
//
// The sure way to know is to run it outside, which would also run whatever a confined agent has left in the project.
// So that is done only where its output does not tell, in a trusted project that no such agent has worked in.
func (c *coordinator) blameSandbox(ctx context.Context, place site.Place, settings config.Gates, failed []protocol.GateReport) *records.Ending {
	if c.sandbox == nil || ctx.Err() != nil {
		return nil
	}
	place.Known = nil // these runs say nothing of the tree
	var hook []protocol.GateReport
	if c.runsCommitHook(place.Job.Settings) && !settings.PrecommitHook {
		c.aside(func() {
			hook = verify.Try(ctx, config.Gates{PrecommitHook: true, Timeout: settings.Timeout}, nil, site.Own(place))
		})
	}
	c.mu.Lock()
	refused := c.record.RefusedHosts
	c.mu.Unlock()
	for _, gate := range slices.Concat(failed, hook) {
		if cause := c.sandbox.Cause(gate.Command+"\n"+gate.Output, refused); cause != "" {
			return records.Failed(records.DetailSetup, fmt.Errorf("a gate fails because of the sandbox (%s). %s", summary(gate), cause))
		}
	}
	if len(failed) == 0 {
		return nil
	}
	if !c.project.trusted() || sandbox.WasEntered(c.project.Home, c.project.Dir) {
		c.Warn("the gates ran in the sandbox. If they pass when you run them yourself, stop this run: they need something that it withholds")
		return nil
	}
	c.Notify(protocol.LevelInfo, "a gate fails in the sandbox, so the gates are run once outside it, as the project is trusted and no sandboxed agent has worked in it")
	place.Sandbox, place.Repo = nil, place.Repo.Confined(nil)
	var outside []protocol.GateReport
	c.aside(func() { outside = verify.Try(ctx, settings, nil, site.Own(place)) })
	for _, gate := range failed {
		if ctx.Err() == nil && !slices.ContainsFunc(outside, func(other protocol.GateReport) bool { return other.Command == gate.Command }) {
			return records.Failed(records.DetailSetup, fmt.Errorf("a gate passes outside the sandbox and fails inside it (%s). "+
				"Give it what it needs with sandbox.writable, sandbox.readable or sandbox.allow_hosts in ~/.harness/config.toml; no secret variable or outside socket reaches it", summary(gate)))
		}
	}
	return nil
}
