package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/harnessd/harness/protocol"
)

// ErrUnfinished comes with the [TasksResult] of a run that ended before its list was done.
var ErrUnfinished = errors.New("the task list is not done")

// A WorkerEvent is an event of one of a run's parallel workers, or of a racer.
type WorkerEvent struct {
	Worker string
	Event
}

// A TasksResult is the last event of a run: why it ended, and what became of each task.
type TasksResult struct {
	Stopped protocol.RunStopped
	Report  protocol.ReportResult // the zero value if the run left none
}

// Type returns "tasks_result".
func (TasksResult) Type() string { return "tasks_result" }

// RunTasks works through the folder's task list with the client's agent and permission mode, as harness run does.
// It yields the run's events and then a [TasksResult], whose error is nil only if the list is done.
// Leaving the loop early or cancelling ctx stops the run. The session in params is ignored.
func (c *Client) RunTasks(ctx context.Context, params protocol.RunParams) iter.Seq2[Event, error] {
	params.SessionParams = c.session
	return func(yield func(Event, error) bool) {
		end, err := c.claim(ctx, func() error {
			_, err := c.service.Run(ctx, params, nil)
			return err
		})
		if err != nil {
			yield(nil, err)
			return
		}
		defer end()
		c.stopTaking() // a message that was queued would be no task's
		for {
			envelope, err := c.next(ctx)
			if err != nil {
				yield(nil, err)
				return
			}
			if stopped, last := envelope.Event.(protocol.RunStopped); last {
				yield(c.conclude(ctx, stopped))
				return
			}
			tier := protocol.TierOf(envelope.Event)
			if (tier == "" || slices.Contains(c.config.tiers, tier)) && !yield(eventOf(envelope), nil) {
				return
			}
			c.answer(ctx, envelope.Event)
		}
	}
}

func (c *Client) conclude(ctx context.Context, stopped protocol.RunStopped) (result TasksResult, err error) {
	result.Stopped = stopped
	result.Report, _ = c.service.Report(context.WithoutCancel(ctx), protocol.ReportParams{SessionParams: c.session, RunID: stopped.RunID})
	if stopped.Reason == protocol.ReasonComplete && stopped.Detail != "unpublished" {
		return result, nil
	}
	return result, errors.Join(fmt.Errorf("%w: %s", ErrUnfinished, cmp.Or(stopped.Message, stopped.Detail, string(stopped.Reason))), ctx.Err())
}
