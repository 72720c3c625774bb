package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func prCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "pr [TASK]", Short: "Open a pull request for a task, or for each of the latest run's", Args: arguments(0, 1), ValidArgsFunction: a.completeTasks,
		Long: "Push a clean branch for each finished task, and open its pull request on GitHub, GitLab or Gitea. Nothing is opened twice, and nothing is merged.\n" +
			"With --follow it is then a run, which answers failed checks, reviews and conflicts until no pull request is open. The flags of run are for that.\n" +
			"It exits with 1 if some task got no pull request, and with 2 if it failed.",
	}
	var params protocol.PublishParams
	o := a.runFlags(cmd)
	var ofRun []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { ofRun = append(ofRun, flag.Name) })
	cmd.Flags().StringVar(&params.RunID, "run", "", "the run's `id`, in place of the latest")
	cmd.Flags().BoolVar(&o.params.Follow, "follow", false, "then work on what all the open pull requests need")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		params.TaskID = strings.Join(args, "")
		for _, name := range ofRun {
			if name != "json" && o.given(name) && !o.params.Follow {
				return misuse("--%s is for --follow, since no agent works without that", name)
			}
		}
		err := a.publish(params)
		if o.params.Follow && a.ctx.Err() == nil && (err == nil || errors.Is(err, exitFailure)) {
			return a.run(o)
		}
		return err
	}
	return cmd
}

func (a *app) publish(params protocol.PublishParams) (err error) {
	var result protocol.PublishResult
	a.service.During(func() { result, err = a.service.Publish(a.ctx, params) }, func(envelope protocol.Envelope) { a.note(show.Progress(envelope)...) })
	if err != nil {
		return err
	}
	if a.asJSON {
		err = a.printJSON(result)
	} else if len(result.Tasks) == 0 {
		a.println("No run in this clone has finished a task, so there is nothing to publish.")
	}
	for _, task := range result.Tasks {
		if !a.asJSON {
			a.println(show.Mark(task.Problem == "") + " " + show.Line(fmt.Sprintf("%s %s: %s", task.ID, task.Title, whatBecameOf(task))))
		}
		if task.Problem != "" && err == nil {
			err = exitFailure
		}
	}
	return err
}

func whatBecameOf(task protocol.Publication) string {
	switch pull := task.PullRequest; {
	case task.Problem != "":
		return task.Problem
	case pull == nil:
		return "nothing to publish, since it changes nothing that the base lacks"
	case !task.Opened:
		return fmt.Sprintf("%s is %s already", pull.URL, pull.State)
	case pull.Draft:
		return fmt.Sprintf("opened %s as a draft, into %s", pull.URL, pull.Base)
	default:
		return fmt.Sprintf("opened %s, into %s", pull.URL, pull.Base)
	}
}
