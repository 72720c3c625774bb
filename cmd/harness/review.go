package main

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness/internal/tui"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func diffCommand(a *app) *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use: "diff TASK", Short: "Show a finished task's own change", Args: arguments(1, 1), ValidArgsFunction: a.completeTasks,
		RunE: func(_ *cobra.Command, args []string) error {
			diff, err := a.service.TaskDiff(a.ctx, protocol.TaskParams{TaskID: args[0]})
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(diff)
			}
			for _, file := range diff.Files {
				switch {
				case file.Unified == "":
					a.warn("the change to " + file.Path + " is too large to show; git show has it")
				case isTerminal(os.Stdout):
					a.println(show.Patch(file.Unified)...)
				default: // byte for byte, so that git apply takes it
					if _, err := io.WriteString(os.Stdout, file.Unified); err != nil {
						a.lost = err
						return nil
					}
				}
			}
			return nil
		},
	})
}

func acceptCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "accept TASK...", Short: "Keep finished tasks, so that review passes over them", Args: arguments(1, -1), ValidArgsFunction: a.completeTasks,
		RunE: func(_ *cobra.Command, ids []string) error {
			for _, id := range ids {
				if _, err := a.service.Accept(a.ctx, protocol.TaskParams{TaskID: id}); err != nil {
					return err
				}
				a.printf("Task %s is accepted.", id)
			}
			return nil
		},
	}
}

func rejectCommand(a *app) *cobra.Command {
	var params protocol.RejectParams
	cmd := a.jsonFlag(&cobra.Command{
		Use: "reject TASK", Short: "Take a task's work back with a new commit, and reopen it", Args: arguments(1, 1), ValidArgsFunction: a.completeTasks,
	})
	cmd.Flags().StringVarP(&params.Message, "message", "m", "", "tell the next attempt this `TEXT`")
	cmd.Flags().BoolVar(&params.FollowUp, "follow-up", false, "keep the work, and add the message as a task of its own")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		params.TaskID = args[0]
		result, err := a.service.Reject(a.ctx, params)
		if err != nil {
			return err
		}
		if a.asJSON {
			return a.printJSON(result)
		}
		a.println(show.Rejection(args[0], result)...)
		return nil
	}
	return cmd
}

func reviewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "review", Short: "Go through a run's finished tasks, and accept or reject each", Args: noArgs}
	runID := cmd.Flags().String("run", "", "the run's `id`, in place of the latest")
	cmd.RunE = func(*cobra.Command, []string) error {
		tasks, err := a.toReview(*runID)
		switch {
		case err != nil:
			return err
		case len(tasks) == 0:
			a.println("The run has no finished task that you have not accepted.")
			return nil
		case !hasScreen():
			return errors.New("review needs a terminal; without one, use harness report, diff, accept and reject")
		}
		done, err := tui.Review(a.ctx, a.service, tasks)
		a.println(done...)
		return err
	}
	return cmd
}

// toReview returns the tasks that a run did and that still stand unaccepted. Those that need review come first.
func (a *app) toReview(runID string) ([]protocol.TaskInfo, error) {
	run, err := a.service.Report(a.ctx, protocol.ReportParams{RunID: runID})
	if err != nil {
		return nil, err
	}
	list, err := a.service.Tasks(a.ctx, protocol.SessionParams{})
	var marked, others []protocol.TaskInfo
	for _, task := range list.Tasks {
		did := func(row protocol.TaskReport) bool { return row.Title == task.Title && row.State == protocol.TaskDone }
		switch {
		case task.State != protocol.TaskDone || task.Accepted || !slices.ContainsFunc(run.Report.Tasks, did):
		case len(show.ToReview(task.Verification)) > 0:
			marked = append(marked, task)
		default:
			others = append(others, task)
		}
	}
	return append(marked, others...), err
}
