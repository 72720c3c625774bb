package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness/internal/tui"
	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/protocol"
)

func attachCommand(a *app) *cobra.Command {
	var plain bool
	cmd := a.jsonFlag(runCommandFor(a, "attach", "Watch a run; leaving stops nothing", func(run protocol.RunInfo) error {
		return a.attach(run, a.watchesOnScreen(plain))
	}))
	cmd.Long = "Watch a run from its start, whoever started it. Leaving stops nothing.\nIf the run ends first, the exit code is that of harness run."
	cmd.Annotations = map[string]string{failsWithTwo: "yes"}
	cmd.Flags().BoolVar(&plain, "plain", false, "print lines even in a terminal")
	return cmd
}

func (a *app) attach(run protocol.RunInfo, onScreen bool) error {
	if run.Step {
		return fmt.Errorf("%s is a lone step, which has no screen; harness status says what it is doing", run.RunID)
	}
	_, socket, err := remote.Find(a.ctx, a.scope.Home, run.RunID)
	if err != nil {
		return err
	}
	host, err := a.follow(socket, run)
	if err != nil {
		return err
	}
	defer host.Close()
	// The paths in what is printed, and the report, are those of the run's project.
	_ = a.service.Close() // it has done nothing
	a.dir, a.service = run.Cwd, local.Start(a.scope.In(run.Cwd))

	var watched tui.Watched
	if onScreen {
		watched, err = tui.Attach(a.ctx, host, run, func() error {
			requests, err := a.pendingIn(socket, run.SessionID)
			if err != nil {
				return err
			}
			return a.answerAll(socket, requests)
		})
	} else {
		watched.Stopped, err = a.logOthersRun(host)
	}
	switch {
	case watched.Stopped.RunID != "":
		return a.concludeRun(watched.Stopped)
	case watched.Left || a.ctx.Err() != nil:
		a.note("The run goes on. Come back with harness attach, or end it with harness stop.")
		return a.ctx.Err()
	case err == nil || errors.Is(err, remote.ErrGone):
		return fmt.Errorf("the run's process, %d, has died; carry on with harness run --resume", run.PID)
	}
	return err
}

// follow connects to a run's host, and asks for the run's events from its start.
func (a *app) follow(socket string, run protocol.RunInfo) (*remote.Client, error) {
	host, err := remote.Control(a.ctx, socket)
	if err != nil {
		return nil, err
	}
	if err := host.Subscribe(a.ctx, protocol.SubscribeParams{SessionParams: protocol.SessionParams{SessionID: run.SessionID}, AfterSeq: run.AfterSeq}); err != nil {
		host.Close()
		return nil, err
	}
	return host, nil
}

func (a *app) logOthersRun(host *remote.Client) (protocol.RunStopped, error) {
	for a.ctx.Err() == nil {
		envelope, err := host.Next(a.ctx)
		if err != nil {
			return protocol.RunStopped{}, err
		}
		a.logEvent(envelope)
		switch event := envelope.Event.(type) {
		case protocol.RunStopped:
			return event, nil
		case protocol.PermissionRequested, protocol.QuestionRequested:
			a.note(show.Warn("The agent asks: "+show.Asked(a.dir, event)) + show.Dim(" (while it waits, harness approvals answers it)"))
		}
	}
	return protocol.RunStopped{}, context.Canceled
}
