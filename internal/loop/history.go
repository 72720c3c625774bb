package loop

import (
	"context"

	"github.com/harnessd/harness/protocol"
)

// History returns what a task asks for, and every attempt at it that has ended.
func (p *Project) History(ctx context.Context, env []string, params protocol.TaskParams) (history protocol.TaskHistory, err error) {
	b, err := p.look(ctx, env)
	if err == nil {
		err = b.Confirm(params.TaskID, params.Title)
	}
	if err != nil {
		return history, err
	}
	position, err := b.Find(params.TaskID)
	if err != nil {
		return history, err
	}
	state, err := p.readState()
	if err != nil {
		return history, err
	}
	history = protocol.TaskHistory{Body: b.List.Tasks[position].Body, Attempts: []protocol.TaskAttempt{}}
	for _, entry := range state.Attempts(p.StateFile(), b.List, position) {
		e := p.inFull(entry)
		history.Attempts = append(history.Attempts, protocol.TaskAttempt{
			RunID: e.RunID, Agent: e.Agent, StartedAt: e.StartedAt, DurationSeconds: e.Seconds, Done: e.Done, Reason: e.Reason,
			Summary: e.Summary, Gates: append([]protocol.GateReport{}, e.Gates...), CostUSD: e.CostUSD, UnpricedTurns: e.Unpriced,
		})
	}
	return history, nil
}
