package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func runsCommand(a *app) *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use: "runs", Short: "List the runs under way, over all projects", Args: listArgs,
		RunE: func(*cobra.Command, []string) error {
			list, err := a.service.Runs(a.ctx, struct{}{})
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(list)
			}
			a.printRuns(list)
			if len(list.Problems) > 0 {
				return exitFailure
			}
			return nil
		},
	})
}

func (a *app) printRuns(list protocol.RunListResult) {
	for _, problem := range list.Problems {
		a.warn(problem)
	}
	if len(list.Runs)+len(list.Problems) == 0 {
		a.println("No run is under way.")
	}
	if len(list.Runs) == 0 {
		return
	}
	table := a.table("RUN,STATE,SPENT,PROJECT")
	for _, run := range list.Runs {
		table.Add(run.RunID, string(run.State), show.Dollars(run.CostUSD, run.UnpricedTurns > 0), run.Cwd)
		for _, doing := range show.RunDoing(run) {
			table.Add("", "", "", "↳ "+doing)
		}
	}
	a.print(table.String())
}

// findRun returns the run with an id or, with none, that of this folder or of the nearest above it.
func (a *app) findRun(id string) (protocol.RunInfo, error) {
	list, err := a.service.Runs(a.ctx, struct{}{})
	if err != nil {
		return protocol.RunInfo{}, err
	}
	status, _ := a.service.Status(a.ctx, protocol.SessionParams{}) // the default session is always there
	if id == "" && status.Run != nil {                             // also if the folder has been moved since it began
		return *status.Run, nil
	}
	here, _ := filepath.EvalSymlinks(a.dir) // a folder that is gone has no run
	for dir := here; ; dir = filepath.Dir(dir) {
		if i := slices.IndexFunc(list.Runs, func(run protocol.RunInfo) bool { return run.RunID == id || id == "" && run.Cwd == dir }); i >= 0 {
			return list.Runs[i], nil
		}
		if dir == filepath.Dir(dir) {
			return protocol.RunInfo{}, a.noRun(id, status.OtherRun, list.Problems)
		}
	}
}

func (a *app) noRun(id string, other *protocol.RunRef, problems []string) error {
	for _, problem := range problems {
		a.warn(problem)
	}
	switch {
	case other != nil && (id == "" || id == other.RunID):
		return fmt.Errorf("process %d is working here, and can't be reached: it is a lone step, is suspended, is on Windows, "+
			"or has another release or harness home; end that process to stop it", other.PID)
	case id != "":
		return fmt.Errorf("no run %.80q is under way; harness runs lists those that are", id)
	}
	return errors.New("no run is under way in this folder; harness runs lists those of all projects")
}

// runCommandFor returns a command that does something to the run that its argument names, or else to this folder's.
func runCommandFor(a *app, name, short string, do func(protocol.RunInfo) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " [RUN]", Short: short, ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return noArgs(cmd, args)
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			run, err := a.findRun(strings.Join(args, ""))
			if err != nil {
				return err
			}
			return do(run)
		},
	}
}

func stopCommand(a *app) *cobra.Command {
	var params protocol.StopParams
	stop := func(run protocol.RunInfo) error {
		params.RunID = run.RunID
		if _, err := a.service.Stop(a.ctx, params); err != nil {
			return err
		}
		if params.AfterIteration {
			a.printf("The run %s stops once the attempts under way have ended.", run.RunID)
		} else {
			a.printf("The run %s has stopped.", run.RunID)
		}
		return nil
	}
	cmd := runCommandFor(a, "stop", "Stop a run", stop)
	ofLiveRun := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		left := a.runToResume(&workOptions{resume: true})
		if left.OnFleet > 0 && !params.AfterIteration && (len(args) == 0 || args[0] == left.RunID) {
			return stop(protocol.RunInfo{RunID: left.RunID})
		}
		return ofLiveRun(cmd, args)
	}
	cmd.Flags().BoolVar(&params.AfterIteration, "after-task", false, "let the attempts under way end first")
	return cmd
}

func pauseCommand(a *app) *cobra.Command {
	return runCommandFor(a, "pause", "Hold a run once the attempts under way have ended", func(run protocol.RunInfo) error {
		if run.Step {
			return fmt.Errorf("%s is a lone step, which ends after this attempt anyway", run.RunID)
		}
		if _, err := a.service.Pause(a.ctx, protocol.PauseParams{RunID: run.RunID}); err != nil {
			return err
		}
		a.printf("The run %s starts no further attempt until harness resume.", run.RunID)
		return nil
	})
}

func resumeCommand(a *app) *cobra.Command {
	cmd := runCommandFor(a, "resume", "Let a paused run go on", func(run protocol.RunInfo) error {
		if _, err := a.service.Resume(a.ctx, protocol.PauseParams{RunID: run.RunID}); err != nil {
			return err
		}
		a.printf("The run %s goes on.", run.RunID)
		return nil
	})
	cmd.Long = "Let a paused run go on. One that was interrupted is carried on by harness run --resume, and a conversation by harness --resume."
	return cmd
}

func tellCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "tell TEXT", Short: "Say something to a run's agents, now and in later prompts", Args: arguments(1, -1)}
	id := cmd.Flags().String("run", "", "the run's `id`, in place of this folder's")
	cmd.RunE = func(_ *cobra.Command, words []string) error {
		text := strings.Join(words, " ")
		run, err := a.findRun(*id)
		if err != nil && *id == "" {
			return fmt.Errorf("%w\nNothing was sent. To send the words as a prompt: harness %q", err, "tell "+text)
		}
		if err != nil {
			return err
		}
		told, err := a.service.Tell(a.ctx, protocol.TellParams{RunID: run.RunID, Text: text})
		if err == nil {
			a.printf("Every later prompt of the run %s has %.200q. It also steered %s under way.", told.RunID, text, show.Plural(told.Steered, "turn"))
		}
		return err
	}
	return cmd
}
