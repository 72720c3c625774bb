package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func statusCommand(a *app) *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use: "status", Short: "Say where the task list stands", Args: noArgs,
		RunE: func(*cobra.Command, []string) error {
			status, err := a.service.Status(a.ctx, protocol.SessionParams{})
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(status)
			}
			a.printStatus(status)
			return nil
		},
	})
}

func (a *app) printStatus(status protocol.StatusResult) {
	const barWidth = 24
	if status.Total > 0 {
		a.println(fmt.Sprintf("%s %d of %d done in %s", show.Bar(status.Done, status.Total, barWidth), status.Done, status.Total, show.Path(a.dir, status.PRD)))
	} else if len(status.Problems) == 0 {
		a.println(`There is no task list here. Start one with harness init, or harness plan "GOAL".`)
	}
	if next := status.Next; next != nil {
		a.printf("Next: %s %s", next.TaskID, next.Title)
	}
	if last := status.Last; last != nil {
		a.printf("Last: iteration %s on task %s; the agent's turn %s at %s", last.IterationID, last.TaskID, last.Status, last.FinishedAt)
	}
	if status.Run != nil {
		a.println(show.Run(*status.Run)...)
	} else if run := status.OtherRun; run != nil {
		a.printf("Running: %s with %s since %s, in process %d", run.RunID, run.Agent, show.Clock(run.StartedAt), run.PID)
	}
	if run := status.InterruptedRun; run != nil {
		a.printf("Interrupted: %s after %s; carry on with harness run --resume", run.RunID, show.Plural(run.Iterations, "iteration"))
		if run.OnFleet > 0 {
			a.printf("On the fleet: %s, whose agents may still be spending; harness stop ends them", show.Plural(run.OnFleet, "attempt"))
		}
	}
	for _, quota := range status.Quotas {
		var used, resets string
		if quota.UsedPercent != nil {
			used = fmt.Sprintf("%.0f%% used", *quota.UsedPercent)
		}
		if quota.ResetsAt != nil {
			resets = "resets " + show.Clock(*quota.ResetsAt)
		}
		a.printf("Quota: %s", show.Join(quota.Agent, quota.Window, used, resets))
	}
	for _, problem := range status.Problems {
		a.println(show.Bad("✗ " + show.Line(problem)))
	}
}

func tasksCommand(a *app) *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use: "tasks", Short: "List the tasks and their states", Args: listArgs, SuggestFor: []string{"list", "ls", "todo"},
		RunE: func(*cobra.Command, []string) error { return a.printTasks() },
	})
}

func (a *app) printTasks() error {
	result, err := a.service.Tasks(a.ctx, protocol.SessionParams{})
	if err != nil {
		return err
	}
	if a.asJSON {
		return a.printJSON(result)
	}
	table := a.table("ID,STATE,TRIES,TASK", 2)
	for _, task := range result.Tasks {
		address := protocol.OrZero(task.PullRequest).URL
		if task.Accepted {
			table.Add(task.ID, string(task.State), fmt.Sprint(task.Tries), show.Join(task.Title, "accepted", address))
			continue
		}
		table.Add(task.ID, string(task.State), fmt.Sprint(task.Tries), show.Join(task.Title, show.Level(task.Verification), address))
		if task.Reason != nil {
			reason, _, _ := strings.Cut(*task.Reason, "\n")
			table.Add("", "", "", "↳ "+reason)
		}
		for _, line := range show.ToReview(task.Verification) {
			table.Add("", "", "", "↳ "+line)
		}
	}
	a.print(table.String())
	return nil
}

func unblockCommand(a *app) *cobra.Command {
	var message string
	cmd := &cobra.Command{
		Use: "unblock TASK...", Short: "Give blocked or waiting tasks another chance", Args: arguments(1, -1), ValidArgsFunction: a.completeTasks,
		RunE: func(_ *cobra.Command, ids []string) error {
			for _, id := range ids {
				if err := a.unblock(id, message); err != nil {
					return err
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&message, "message", "m", "", "tell the next attempt this `TEXT`, such as the answer to its question")
	return cmd
}

// unblock says how the task then stands: one that is done stays so, and one may still wait for another.
func (a *app) unblock(id, message string) error {
	if _, err := a.service.Unblock(a.ctx, protocol.UnblockParams{TaskID: id, Message: message}); err != nil {
		return err
	}
	result, err := a.service.Tasks(a.ctx, protocol.SessionParams{})
	for _, task := range result.Tasks {
		switch {
		case task.ID != id:
		case task.State == protocol.TaskDone && message != "":
			a.printf("Task %s is done, so no agent gets your message. To have it done again, use harness reject.", id)
		case task.State == protocol.TaskBlocked: // during an attempt, the list is shown as it was before that
			a.printf("Task %s opens again once the attempt under way has ended.", id)
		default:
			a.printf("Task %s is %s.", id, task.State)
		}
	}
	return err
}

func reportCommand(a *app) *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use: "report [RUN]", Short: "Print what the latest run did, in Markdown", Args: arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			result, err := a.service.Report(a.ctx, protocol.ReportParams{RunID: strings.Join(args, "")})
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(result.Report)
			}
			a.print(show.Text(result.Markdown))
			return nil
		},
	})
}
