package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/config"
	"github.com/harnessd/harness/protocol"
)

// failsWithTwo marks a command whose exit code 1 means that work is left.
const failsWithTwo = "fails with 2"

// workOptions are what run and step have in common.
type workOptions struct {
	*choice
	open    protocol.OpenParams
	timeout time.Duration
	race    []string
	resume  bool
}

func (a *app) workFlags(cmd *cobra.Command) *workOptions {
	cmd.Annotations = map[string]string{failsWithTwo: "yes"}
	o := &workOptions{choice: a.choiceFlags(a.jsonFlag(cmd))}
	sessionFlags(cmd, &o.open, "accept_edits", "unattended", "bypass")
	timeoutFlag(cmd, &o.timeout)
	cmd.Flags().StringSliceVar(&o.race, "race", nil, "give each task to all these `agents`; the first to pass lands")
	complete(cmd, "race", a.completeAgents)
	return o
}

// workParams names the default session, or opens one if the flags ask for what only a session can be given.
func (a *app) workParams(o *workOptions) (params protocol.WorkParams, err error) {
	params.TimeoutSeconds, params.Race = o.timeout.Seconds(), o.race
	params.Agent, params.Model, err = o.resolve()
	open, tuned := o.open, o.open.Effort != "" || o.open.MaxTurns != 0
	switch mode := open.PermissionMode; {
	case err != nil:
		return params, err
	case len(o.race) > 0 && (tuned || params.Agent != "" || params.Model != ""):
		return params, misuse("--race gives each agent its own defaults: leave out --agent, --provider, --model, --effort and --max-turns")
	case mode == protocol.ModePlan || mode == protocol.ModeAsk:
		return params, misuse("--permission-mode: no task can be done in %s with nobody to ask; use accept_edits, unattended or bypass", mode)
	case mode == "" && !tuned:
		return params, nil
	}
	open.Agent, open.Model = cmp.Or(params.Agent, a.loopAgent(o)), params.Model
	open.PermissionMode = cmp.Or(open.PermissionMode, protocol.ModeUnattended)
	opened, err := a.service.Open(a.ctx, open)
	params.SessionID = opened.SessionID
	a.service.Drain() // nobody is there to ask
	return params, err
}

// loopAgent names the agent that the loop would choose, or none if that is the one that a session would.
func (a *app) loopAgent(o *workOptions) string {
	if len(o.race) > 0 {
		return o.race[0]
	}
	if o.resume {
		if status, err := a.service.Status(a.ctx, protocol.SessionParams{}); err == nil && status.InterruptedRun != nil {
			return status.InterruptedRun.Agent
		}
	}
	if settings, err := config.Load(a.dir); err == nil { // the session is refused otherwise
		return settings.Loop.Agent
	}
	return ""
}

// refused clears up after work that never began, and gives it the exit code of work that failed.
func (a *app) refused(params protocol.WorkParams, err error) error {
	if params.SessionID != "" {
		_, _ = a.service.Leave(context.Background(), params.SessionParams) // err says what matters
	}
	if err = a.welcome(params.Agent == "", err); errors.Is(err, exitFailure) {
		return exitMisuse
	}
	return err
}
