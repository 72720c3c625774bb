package temporal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/harnessd/harness/internal/loop/fleet"
)

// A worker is in the pool while it polls the queue of the pool's own name, on which no order comes. It describes itself in each poll's identity.
const (
	announceEvery  = fleet.SilentAfter / 4
	forgottenAfter = 3 * time.Minute
)

// roll is that queue. It is a sticky one, since the server splits any other into parts, and lists the pollers of only one.
func (c *Client) roll() *taskqueue.TaskQueue {
	return &taskqueue.TaskQueue{Name: c.queue, Kind: enums.TASK_QUEUE_KIND_STICKY}
}

// Pool returns the workers, of any version, that the server has lately heard from.
func (c *Client) Pool(ctx context.Context) (fleet.Pool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	pool := fleet.Pool{Version: fleet.Version, Workers: []fleet.Worker{}}
	described, err := c.client.WorkflowService().DescribeTaskQueue(ctx, &workflowservice.DescribeTaskQueueRequest{
		Namespace: c.namespace, TaskQueue: c.roll(), TaskQueueType: enums.TASK_QUEUE_TYPE_WORKFLOW,
	})
	if err != nil {
		return pool, explain(c.address, err)
	}
	for _, poller := range described.GetPollers() {
		var w fleet.Worker
		seen := poller.GetLastAccessTime().AsTime()
		if json.Unmarshal([]byte(poller.GetIdentity()), &w) == nil && time.Since(seen) < forgottenAfter {
			if w.SeenAt = seen; time.Since(seen) > fleet.SilentAfter && w.State != fleet.Gone {
				w.State = fleet.Silent
			}
			pool.Workers = append(pool.Workers, w)
		}
	}
	slices.SortFunc(pool.Workers, func(a, b fleet.Worker) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.SeenAt.Compare(a.SeenAt)) })
	pool.Workers = slices.CompactFunc(pool.Workers, func(a, b fleet.Worker) bool { return a.Name == b.Name }) // its latest word counts
	pool.Workers = slices.DeleteFunc(pool.Workers, func(w fleet.Worker) bool { return w.State == fleet.Gone })
	return pool, nil
}

func (c *Client) member(ctx context.Context, name string) (fleet.Worker, error) {
	pool, err := c.Pool(ctx)
	if i := slices.IndexFunc(pool.Workers, func(w fleet.Worker) bool { return w.Name == name }); i >= 0 {
		return pool.Workers[i], nil
	}
	return fleet.Worker{}, err
}

// checkName refuses the name of a worker that is alive. One that has just been killed is still listed, so it waits to see.
func (c *Client) checkName(ctx context.Context, name string) error {
	first, err := c.member(ctx, name)
	if err != nil || first.State == "" || first.State == fleet.Silent {
		return err
	}
	for range announceEvery/time.Second + 2 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
		if now, _ := c.member(ctx, name); now.SeenAt.After(first.SeenAt) { // an error is no sign of life
			return fmt.Errorf("a worker named %s is in the pool already; give this one another --name", name)
		}
	}
	return nil
}

// announce makes one poll, which is short. It returns the server's refusal, if any.
func (c *Client) announce(ctx context.Context, self fleet.Worker) error {
	const long = 500 * time.Millisecond
	identity, err := json.Marshal(self)
	if err != nil {
		return err
	}
	// The server refuses a poll whose deadline is near, so it has a far one, and is cancelled.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	defer time.AfterFunc(long, cancel).Stop()
	_, err = c.client.WorkflowService().PollWorkflowTaskQueue(ctx, &workflowservice.PollWorkflowTaskQueueRequest{
		Namespace: c.namespace, TaskQueue: c.roll(), Identity: string(identity),
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// join returns once runs can see the worker in the pool.
func (c *Client) join(ctx context.Context, self fleet.Worker) error {
	self.State = fleet.Serving
	for {
		if err := c.announce(ctx, self); err != nil {
			return fmt.Errorf("the server at %s does not let this worker join: %w", c.address, err)
		}
		if listed, err := c.member(ctx, self.Name); err != nil || listed.State == fleet.Serving {
			return err
		}
	}
}

// stayListed announces a machine until over is closed, and as draining once ctx has ended. Its last word is that it has gone.
func (c *Client) stayListed(ctx context.Context, machine Machine, over <-chan struct{}) {
	state, draining := fleet.Serving, ctx.Done()
	for tick := time.Tick(announceEvery); state != fleet.Gone; {
		select {
		case <-tick:
		case <-draining:
			state, draining = fleet.Draining, nil
		case <-over:
			state = fleet.Gone
		}
		self := machine.Self()
		self.State = state
		_ = c.announce(context.WithoutCancel(ctx), self) // the next one may get through
	}
}
