package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/loop"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

func regenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "regen-plan", Short: "Have an agent rewrite the task list from the specs", Args: cobra.NoArgs}
	var request loop.PlanRequest
	cmd.Flags().StringVar(&request.Agent, "agent", "", "the agent's `name`")
	cmd.Flags().StringVar(&request.Model, "model", "", "the model's `name`")
	cmd.Flags().StringVar(&request.PromptFile, "prompt-file", "", "the prompt's `path`, in place of files.plan")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		at, err := scope.FromProcess(".")
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		s := local.Start(at)
		var plan protocol.PlanResult
		s.During(func() { plan, err = s.Plan(cmd.Context(), protocol.SessionParams{}, request) }, func(e protocol.Envelope) { narrate(out, e.Event) })
		if err = errors.Join(err, s.Close()); err != nil {
			return errors.New(quote.Printable(err.Error()))
		}
		verb := "was rewritten"
		if !plan.Changed {
			verb = "is unchanged"
		}
		fmt.Fprintf(out, "\n%s %s: %d tasks, %d done\n", plan.Path, verb, plan.Total, plan.Done)
		return nil
	}
	return cmd
}

// narrate prints what a person wants to see of an event.
func narrate(out io.Writer, event protocol.Event) {
	switch e := event.(type) {
	case protocol.TextDelta:
		fmt.Fprint(out, quote.Printable(e.Text))
	case protocol.ToolStarted:
		fmt.Fprintf(out, "\n> %s\n", quote.Printable(e.Title))
	case protocol.Notice:
		fmt.Fprintf(out, "\n%s: %s\n", e.Level, quote.Printable(e.Message))
	}
}
