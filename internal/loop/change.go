package loop

import (
	"context"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
)

// A Change is what a user does to the task list. Only the holder of the project's lock may make it.
type Change[R any] func(ctx context.Context, r *Run) (R, error)

// AtRest takes the project's lock for the change.
func (c Change[R]) AtRest(ctx context.Context, p *Project, host Host) (result R, err error) {
	r, err := p.take(ctx, host)
	if err != nil {
		return result, err
	}
	defer r.release()
	return c(ctx, r)
}

// During has a run's coordinator make the change, unless the run has ended.
func (c Change[R]) During(ctx context.Context, r *Run) (result R, err error) {
	made := make(chan struct{})
	request := func() {
		defer close(made)
		result, err = c(ctx, r)
	}
	select {
	case r.requests <- request:
		<-made
		return result, err
	case <-r.left:
		return c.AtRest(ctx, r.project, r.host)
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

// onTask is onBoard for a change to one task, which must have the title if one is given.
func onTask[R any](id, title string, change func(context.Context, *Run, schedule.Board) (R, error)) Change[R] {
	return onBoard(func(ctx context.Context, r *Run, b schedule.Board) (result R, err error) {
		if err := b.Confirm(id, title); err != nil {
			return result, err
		}
		return change(ctx, r, b)
	})
}

// onBoard gives a change the list. During a run the settings may hold an agent's edit, so they are those that it began with.
func onBoard[R any](change func(context.Context, *Run, schedule.Board) (R, error)) Change[R] {
	return func(ctx context.Context, r *Run) (result R, err error) {
		var b schedule.Board
		if r.opening.Settings == nil {
			b, err = r.board(ctx)
		} else {
			b, err = r.boardUnder(r.opening.Settings)
		}
		if err != nil {
			return result, err
		}
		return change(ctx, r, b)
	}
}

// remember saves what is known of the task at a position.
func (r *Run) remember(b schedule.Board, position int, memory records.Task) error {
	memory.Identity, memory.List = b.List.Identities()[position], b.List.Key()
	b.Memory[memory.ID], r.memory.Tasks = memory, b.Memory
	return records.Refuse(records.ReasonRecords, r.memory.Save(r.project.StateFile()))
}
