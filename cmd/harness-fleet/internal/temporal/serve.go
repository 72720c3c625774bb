package temporal

import (
	"context"
	"errors"
	"reflect"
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
	// Self says what it offers, and how much of that is in use.
	Self() fleet.Worker
	// Serve returns the order's last status. Once it has taken the order, it calls watch with the source of its heartbeats.
	// An error declines the order, which is then offered again, so it must come before any work. Its text is kept by the server.
	Serve(ctx context.Context, ticket fleet.Ticket, watch func(status func() fleet.Status)) (fleet.Status, error)
}

// ErrGivenUp is the cause with which an order's context ends once nothing that the worker says of it can count.
var ErrGivenUp = errors.New("the server has given this worker up, or has been out of reach for as long as that takes")

// Serve offers a machine to the pool until ctx ends, and then waits for the orders that it has. It calls ready once runs can see it there.
func (c *Client) Serve(ctx context.Context, machine Machine, ready func()) error {
	self := machine.Self()
	if err := c.checkName(ctx, self.Name); err != nil {
		return err
	}
	var queues []string
	for _, repo := range self.Repos {
		queues = append(queues, queueOf(c.queue, self.Version, repo, nil))
		for i := range self.Agents {
			queues = append(queues, queueOf(c.queue, self.Version, repo, self.Agents[i:]))
		}
	}
	fatal, over := make(chan error, len(queues)), make(chan struct{})
	var pollers []worker.Worker
	var listing sync.WaitGroup
	defer func() {
		var stopping sync.WaitGroup
		for _, poller := range pollers {
			stopping.Go(poller.Stop)
		}
		stopping.Wait()
		close(over)
		listing.Wait()
	}()
	for _, queue := range queues {
		poller := worker.New(c.client, queue, worker.Options{
			Identity: self.Name, DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: self.Slots,
			WorkerStopTimeout: longestOrder, OnFatalError: func(err error) { fatal <- err },
		})
		poller.RegisterActivityWithOptions(func(ctx context.Context, ticket fleet.Ticket) (fleet.Status, error) {
			return c.serve(ctx, ticket, machine)
		}, activity.RegisterOptions{Name: activityName})
		if err := poller.Start(); err != nil {
			return explain(c.address, err)
		}
		pollers = append(pollers, poller)
	}
	if err := c.join(ctx, self); err != nil {
		return err
	}
	listing.Go(func() { c.stayListed(ctx, machine, over) })
	ready()
	select {
	case <-ctx.Done():
		return nil
	case err := <-fatal:
		return err
	}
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
		return status, temporal.NewApplicationErrorWithOptions(err.Error(), "Declined", temporal.ApplicationErrorOptions{
			Category: temporal.ApplicationErrorCategoryBenign, Details: []any{fleet.Status{Version: fleet.Version, CutOff: status.CutOff}},
		})
	}
	return status, nil
}

// longestRest is the time after which a heartbeat is sent though it has no news. Its answer is how a worker learns of a stop.
const longestRest = 2500 * time.Millisecond

// beat sends the heartbeats itself, since the SDK's own would stop an agent at the first one that fails, as in a restart of the server.
func (c *Client) beat(ctx context.Context, token []byte, lostAfter time.Duration, sources <-chan func() fleet.Status, stop context.CancelCauseFunc) {
	givenUp := time.AfterFunc(lostAfter, func() { stop(ErrGivenUp) })
	defer givenUp.Stop()
	status := func() fleet.Status { return fleet.Status{Version: fleet.Version} }
	heard, heardAt := status(), time.Now()
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case status = <-sources:
			continue
		case <-tick:
		}
		now, began := status(), time.Now()
		if began.Sub(heardAt) < min(longestRest, lostAfter/5) && reflect.DeepEqual(now, heard) {
			continue
		}
		call, cancel := context.WithTimeout(ctx, min(callTime, lostAfter/3))
		err := c.client.RecordActivityHeartbeat(call, token, now)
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
			heard, heardAt = now, began
			givenUp.Reset(lostAfter - time.Since(began))
		}
	}
}
