package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/harnessd/harness/internal/loop/fleet"
)

// A Machine carries out orders.
type Machine interface {
	// Serve returns the order's last status. Once it has taken the order, it calls watch with the source of its heartbeats.
	// An error declines the order, which is then offered again, so it must come before any work. Its text is kept by the server.
	Serve(ctx context.Context, ticket fleet.Ticket, watch func(status func() fleet.Status)) (fleet.Status, error)
}

// ErrGivenUp is the cause with which an order's context ends once nothing that the worker says of it can count.
var ErrGivenUp = errors.New("the server has given this worker up, or has been out of reach for as long as that takes")

// Serve offers a machine to the pool until ctx ends, and then waits for the orders that it has. It calls ready once runs can see it there.
func (c *Client) Serve(ctx context.Context, self fleet.Worker, machine Machine, ready func()) error {
	identity, err := json.Marshal(self)
	if err != nil {
		return err
	}
	queues := []string{c.queue} // on which no order comes: polling it is what lists a worker
	for _, repo := range self.Repos {
		queues = append(queues, queueOf(c.queue, self.Version, repo, nil))
		for i := range self.Agents {
			queues = append(queues, queueOf(c.queue, self.Version, repo, self.Agents[i:]))
		}
	}
	fatal := make(chan error, len(queues))
	var pollers []worker.Worker
	defer func() {
		var stopping sync.WaitGroup
		for _, poller := range pollers {
			stopping.Go(poller.Stop)
		}
		stopping.Wait()
	}()
	for _, queue := range queues {
		options := worker.Options{
			Identity: self.Name, DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: self.Slots,
			WorkerStopTimeout: longestOrder, OnFatalError: func(err error) { fatal <- err },
		}
		if queue == c.queue {
			options.Identity = string(identity)
		}
		poller := worker.New(c.client, queue, options)
		poller.RegisterActivityWithOptions(func(ctx context.Context, ticket fleet.Ticket) (fleet.Status, error) {
			return c.serve(ctx, ticket, machine)
		}, activity.RegisterOptions{Name: activityName})
		if err := poller.Start(); err != nil {
			return err
		}
		pollers = append(pollers, poller)
	}
	for look := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-fatal:
			return err
		case <-look:
			if c.lists(ctx, self.Name) {
				look = nil
				ready()
			}
		}
	}
}

func (c *Client) lists(ctx context.Context, name string) bool {
	pool, _ := c.Pool(ctx) // it is asked again
	return slices.ContainsFunc(pool.Workers, func(w fleet.Worker) bool { return w.Name == name })
}

func (c *Client) serve(ctx context.Context, ticket fleet.Ticket, machine Machine) (fleet.Status, error) {
	token := activity.GetInfo(ctx).TaskToken
	working, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	beating, stopBeating := context.WithCancel(context.Background())
	defer stopBeating()
	sources := make(chan func() fleet.Status, 1)
	go c.beat(beating, token, ticket.LostAfter, sources, stop)
	status, err := machine.Serve(working, ticket, func(status func() fleet.Status) { sources <- status })
	if err != nil {
		return status, temporal.NewApplicationErrorWithOptions(err.Error(), "Declined", temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	}
	return status, nil
}

// beat sends the heartbeats itself, since the SDK's own would stop an agent at the first one that fails, as in a restart of the server.
func (c *Client) beat(ctx context.Context, token []byte, lostAfter time.Duration, sources <-chan func() fleet.Status, stop context.CancelCauseFunc) {
	givenUp := time.AfterFunc(lostAfter, func() { stop(ErrGivenUp) })
	defer givenUp.Stop()
	status := func() fleet.Status { return fleet.Status{Version: fleet.Version} }
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case status = <-sources:
		case <-tick:
		}
		call, cancel := context.WithTimeout(ctx, min(callTime, lostAfter/3))
		err := c.client.RecordActivityHeartbeat(call, token, status())
		cancel()
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
			stop(ErrGivenUp)
			return
		}
		if temporal.IsCanceledError(err) {
			stop(nil)
			err = nil
		}
		if err == nil {
			givenUp.Reset(lostAfter)
		}
	}
}
