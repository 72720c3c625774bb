package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness/internal/tui"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/guests"
	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/protocol"
)

func runCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "run", Short: "Work through the tasks until they are done", Args: noArgs, SuggestFor: []string{"start", "loop"},
		Long: "Work through the task list, with a fresh agent for each task and the gates after it.\nIt exits with 0 if the list is complete, 1 if it is not, and 2 if the run failed.",
	}
	o := a.runFlags(cmd)
	cmd.Flags().BoolVar(&o.resume, "resume", false, "carry on the interrupted run, with its count and budget")
	cmd.Flags().BoolVar(&o.params.Publish, "pr", false, "open a pull request for each task as it is verified")
	cmd.Flags().BoolVar(&o.params.Fleet, "fleet", false, "have the work done on the machines of [fleet] in ralph.toml")
	cmd.RunE = func(*cobra.Command, []string) error { return a.run(o) }
	return cmd
}

// runOptions are what run and pr --follow have in common.
type runOptions struct {
	*workOptions
	params        protocol.RunParams
	given         func(flag string) bool
	iterations    int
	budget        float64
	plain, detach bool
}

func (a *app) runFlags(cmd *cobra.Command) *runOptions {
	flags := cmd.Flags()
	o := &runOptions{workOptions: a.workFlags(cmd), given: flags.Changed}
	flags.IntVarP(&o.iterations, "max-iterations", "n", 0, "stop after this `number` of iterations")
	flags.Float64Var(&o.budget, "budget-usd", 0, "stop once this many `dollars` are spent")
	flags.IntVar(&o.params.Workers, "workers", 0, "work on this `number` of tasks at once, in git worktrees")
	flags.BoolVar(&o.plain, "plain", false, "print lines even in a terminal")
	flags.BoolVar(&o.detach, "detach", false, "leave the run to the folder's lasting host, and return at once")
	return o
}

func (a *app) run(o *runOptions) (err error) {
	var host *remote.Client
	if o.detach {
		if host, err = a.lastingHost(); err != nil {
			return err
		}
		defer host.Close()
		o.host = host
	}
	params := o.params
	if params.WorkParams, err = a.workParams(o.workOptions); err != nil {
		return a.refused(params.WorkParams, err)
	}
	params.Resume = o.resume
	if o.given("max-iterations") {
		params.MaxIterations = &o.iterations
	}
	if o.given("budget-usd") {
		params.BudgetUSD = &o.budget
	}
	if o.detach {
		return a.detach(host, params)
	}
	a.door = guests.NewDoor(a.service.Service, serveGuest)
	if _, err := a.service.Run(a.ctx, params, nil); err != nil {
		return a.refused(params.WorkParams, err)
	}
	var stopped protocol.RunStopped
	if a.watchesOnScreen(o.plain) {
		stopped, err = tui.Watch(a.ctx, a.service, params.SessionParams, a.dir)
	} else {
		stopped, err = a.logRun(params.SessionParams)
	}
	if err != nil {
		return err
	}
	return a.concludeRun(stopped)
}

func (a *app) logRun(session protocol.SessionParams) (protocol.RunStopped, error) {
	defer a.service.StopWhenDone(a.ctx, session)()
	for {
		envelope, err := a.service.Next(context.Background())
		if err != nil {
			return protocol.RunStopped{}, err
		}
		a.logEvent(envelope)
		if stopped, ok := envelope.Event.(protocol.RunStopped); ok {
			return stopped, nil
		}
	}
}

func (a *app) logEvent(envelope protocol.Envelope) {
	if a.asJSON {
		_ = a.printJSON(envelope) // it was decoded from JSON a moment ago
		return
	}
	lines := show.Progress(envelope)
	if call, ok := envelope.Event.(protocol.ToolStarted); ok && envelope.Worker == "" {
		lines = []string{show.Dim("  ● " + show.Cut(show.Tool(a.dir, call), 120))}
	}
	if call, ok := envelope.Event.(protocol.ToolFinished); ok && envelope.Worker == "" && !call.OK {
		lines = nil
		for _, line := range failedCall(call) {
			lines = append(lines, "  "+line)
		}
	}
	for _, line := range lines {
		a.println(show.Dim(envelope.Time.Local().Format(time.TimeOnly)) + " " + line)
	}
}

func (a *app) concludeRun(stopped protocol.RunStopped) error {
	if !a.asJSON {
		a.summarise(stopped)
	}
	switch {
	case stopped.Reason == protocol.ReasonComplete && stopped.Detail != "unpublished":
		return nil
	case a.ctx.Err() != nil:
		return a.ctx.Err()
	case stopped.Reason == protocol.ReasonError || stopped.Reason == protocol.ReasonUnknown:
		return exitMisuse
	}
	return exitFailure
}

func (a *app) summarise(stopped protocol.RunStopped) {
	reason := strings.ReplaceAll(string(stopped.Reason), "_", " ")
	if stopped.Detail != "" {
		reason += " (" + stopped.Detail + ")"
	}
	a.println("", show.Mark(stopped.Reason == protocol.ReasonComplete)+" "+show.Bold(show.Line("Run ended: "+reason)))
	if stopped.Message != "" {
		a.printf("%s", stopped.Message)
	}
	result, err := a.service.Report(context.Background(), protocol.ReportParams{RunID: stopped.RunID})
	if err != nil {
		return // a run that did nothing has no report
	}
	report := result.Report
	a.println(show.Join(fmt.Sprintf("%d of %d done", report.Done, report.Total), show.Plural(report.Iterations, "iteration"),
		show.Spent(report.Usage, report.CostUSD, report.UnpricedTurns > 0)))
	for _, task := range report.Tasks {
		reason, _, _ := strings.Cut(protocol.OrZero(task.Reason), "\n")
		switch findings := show.ToReview(task.Verification); {
		case task.State == protocol.TaskBlocked:
			a.printf("Blocked: %s %s: %s", task.ID, task.Title, cmp.Or(reason, "marked so in the list"))
		case task.State == protocol.TaskWaiting:
			a.printf("Waiting for your answer: %s %s: %s", task.ID, task.Title, reason)
		case len(findings) > 0:
			a.printf("Needs review: %s %s: %s", task.ID, task.Title, strings.Join(findings, "; "))
		}
		for _, patch := range task.RescuePatches {
			a.printf("Removed changes of yours: %s %s: git apply of %s brings them back", task.ID, task.Title, patch)
		}
		if task.PullRequest != nil {
			a.printf("Pull request: %s %s: %s", task.ID, task.Title, task.PullRequest.URL)
		}
	}
	if stopped.ReportPath != "" {
		a.println(show.Dim("Report: " + show.Path(a.dir, stopped.ReportPath)))
	}
}

func stepCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "step [TASK]", Short: "Make one attempt at the next task", Args: arguments(0, 1), ValidArgsFunction: a.completeTasks,
		Long: "Make one attempt at the next task, or at the one with this id.\nIt exits with 0 if the task is done, 1 if it is not, and 2 if the agent or the step failed.",
	}
	o := a.workFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		params := protocol.StepParams{TaskID: strings.Join(args, "")}
		if params.WorkParams, err = a.workParams(o); err != nil {
			return a.refused(params.WorkParams, err)
		}
		result, err := a.service.Follow(a.ctx, params, a.logEvent)
		switch {
		case err != nil:
			return a.refused(params.WorkParams, err)
		case result.TaskDone:
			return nil
		case a.ctx.Err() != nil:
			return a.ctx.Err()
		case result.Status == protocol.StatusFailed:
			return exitMisuse
		}
		return exitFailure
	}
	return cmd
}
