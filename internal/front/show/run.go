package show

import (
	"cmp"
	"fmt"
	"time"

	"github.com/harnessd/harness/protocol"
)

var stateNames = map[protocol.RunState]string{
	protocol.RunStateRunning: "Running", protocol.RunStatePaused: "Paused", protocol.RunStateWaiting: "Waiting",
	protocol.RunStateAsking: "Waiting for your answer", protocol.RunStateStopping: "Stopping",
}

// Run returns the lines that say what a run is doing now.
func Run(run protocol.RunInfo) []string {
	state := cmp.Or(stateNames[run.State], string(run.State))
	head := fmt.Sprintf("%s: %s with %s since %s, in process %d", state, run.RunID, run.Agent, Clock(run.StartedAt), run.PID)
	lines := []string{Line(head)}
	for _, doing := range RunDoing(run) {
		lines = append(lines, "  "+doing)
	}
	return append(lines, "  "+Join(Plural(run.Iterations, "iteration")+" so far", RunSpent(run)))
}

// RunDoing returns a line for what a run waits for, and one for each attempt under way.
func RunDoing(run protocol.RunInfo) (lines []string) {
	if run.Wait != nil {
		lines = append(lines, Line(fmt.Sprintf("waiting until %s: %s", Clock(run.Wait.Until), run.Wait.Reason)))
	}
	for _, work := range run.Work {
		phase := fmt.Sprintf("%s for %s", work.Phase, time.Since(work.Since).Truncate(time.Second))
		lines = append(lines, Line(Join("task "+work.TaskID+" "+work.Title, work.Machine, work.Agent, phase, work.Action)))
	}
	return lines
}

// RunSpent returns a run's spending so far, beside its budget.
func RunSpent(run protocol.RunInfo) string {
	spent := Spent(run.Usage, run.CostUSD, run.UnpricedTurns > 0)
	if run.BudgetUSD != nil {
		return Join(spent, fmt.Sprintf("budget $%g", *run.BudgetUSD))
	}
	return spent
}
