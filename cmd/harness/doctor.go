package main

import (
	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/doctor"
	"github.com/harnessd/harness/protocol"
)

func doctorCommand(a *app) *cobra.Command {
	cmd := a.jsonFlag(&cobra.Command{
		Use: "doctor [AGENT...]", Short: "Check the agents and the project", ValidArgsFunction: a.completeAgents,
		Long: `Check that the agents are installed and logged in, and that the project can be worked on.
With --live, each installed agent is also run against a scripted model on this machine, with
a fresh home and a made-up key, to see that its output is still understood. That costs nothing.
It exits with 1 if there is a problem.`,
	})
	live := cmd.Flags().Bool("live", false, "run each installed agent against a scripted model")
	cmd.RunE = func(_ *cobra.Command, names []string) error {
		healthy := true
		section := func(title string) func(doctor.Finding) {
			if !a.asJSON {
				a.println(show.Bold(title))
			}
			return func(finding doctor.Finding) {
				healthy = healthy && finding.Level != doctor.Problem
				a.printFinding(finding)
			}
		}
		err := doctor.Check(a.ctx, a.service.Service, protocol.DoctorParams{Agents: names, Live: *live}, section)
		if err == nil && !healthy {
			return exitFailure
		}
		return err
	}
	return cmd
}

func (a *app) printFinding(finding doctor.Finding) {
	const subjectWidth = 11
	if a.asJSON {
		_ = a.printJSON(finding) // it holds only strings
		return
	}
	mark, text := show.Mark(finding.Level == doctor.Fine), show.Line(finding.Text)
	switch finding.Level {
	case doctor.Note:
		mark, text = show.Dim("-"), show.Dim(text)
	case doctor.Warning:
		mark = show.Warn("!")
	}
	a.println("  " + mark + " " + show.Pad(show.Line(finding.Subject), subjectWidth) + " " + text)
}
