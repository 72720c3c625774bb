package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/doctor"
	"github.com/harnessd/harness/internal/host/scaffold"
	"github.com/harnessd/harness/internal/loop"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/protocol"
)

func initCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write HARNESS.md and .ralph/, overwriting nothing", Args: noArgs, SuggestFor: []string{"setup"},
		RunE: func(*cobra.Command, []string) error {
			result, err := a.service.Init(a.ctx, protocol.SessionParams{})
			for _, file := range result.Files {
				if file.Kept == "" {
					a.println(show.Good("wrote ") + file.Path)
				} else {
					a.println(show.Dim("kept  " + show.Path(a.dir, file.Kept)))
				}
			}
			if err != nil {
				return err
			}
			if len(result.Gates) == 0 {
				a.println("", "No gate was found. Add the commands that check the project to [gates] in ralph.toml.")
			} else {
				a.println("", "Gates found: "+strings.Join(result.Gates, "; "))
			}
			a.println("Sandbox: " + doctor.Sandbox(settings.Resolve(a.scope)).Text + ".")
			if len(result.Plans) > 0 {
				for _, plan := range result.Plans {
					a.printf("Plan found: %s", scaffold.Describe(plan))
				}
				a.println("Next: " + scaffold.HowToUseAPlan + ".")
				return nil
			}
			a.println(`Next: write the tasks, or have an agent do it with harness plan "GOAL". Then harness run.`)
			return nil
		},
	}
}

func planCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: `plan ["GOAL"]`, Short: "Have an agent write the task list", ValidArgsFunction: cobra.NoFileCompletions,
		Long: "Have an agent write the task list from a goal, from what is piped in, and from .ralph/specs.\nIf it leaves a list that can't be worked through, the old one is put back."}
	o := a.unattendedFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, words []string) (err error) {
		request := loop.PlanRequest{Timeout: o.timeout}
		if request.Goal, err = a.readPrompt(words); errors.Is(err, errNoPrompt) && !scaffold.HasSpecs(a.scope) {
			return misuse(`there is nothing to plan from: give a goal, as in harness plan "add a --csv flag", or write a spec in .ralph/specs`)
		} else if err != nil && !errors.Is(err, errNoPrompt) {
			return err
		}
		work, err := a.workParams(o)
		if err != nil {
			return a.welcome(work.Agent == "", err)
		}
		request.Agent, request.Model = work.Agent, work.Model
		var plan protocol.PlanResult
		p := &printer{app: a, dir: a.dir}
		a.service.During(func() { plan, err = a.service.Plan(a.ctx, work.SessionParams, request) }, p.see)
		if !plan.Changed && !a.asJSON { // it may have asked a question instead
			a.note(show.Lines(show.Text(plan.Text))...)
		}
		switch {
		case a.ctx.Err() != nil:
			return a.ctx.Err()
		case plan.Status == protocol.StatusTimedOut && o.timeout > 0:
			return fmt.Errorf("the agent timed out after %v", o.timeout)
		case err != nil:
			return a.welcome(request.Agent == "", err)
		case a.asJSON:
			return nil
		case !plan.Changed:
			a.warn("the agent left the task list as it was")
		}
		if err := a.printTasks(); err != nil {
			return err
		}
		a.println("", show.Join(show.Plural(plan.Total, "task")+" in "+show.Path(a.dir, plan.Path), show.Spent(plan.Usage, plan.CostUSD, false)),
			"Read them, then: harness run")
		return nil
	}
	return cmd
}
