package temporal

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/harnessd/harness/internal/loop/fleet"
)

// These names are in recorded histories, so they can't change.
const (
	workflowName = "HarnessOrder"
	activityName = "HarnessServe"
)

// longestOrder is when the server forgets an order whose coordinator never came back.
const longestOrder = 30 * 24 * time.Hour

// order is the workflow of a ticket. Runs that are under way replay it after an upgrade, as the histories in testdata do.
//
// The activity is tried again only while workers decline it. A worker that goes silent ends the order, since
// it is for the coordinator to guard that worker's work, count its spending, and grant the next one a budget.
func order(ctx workflow.Context, pool string, ticket fleet.Ticket) (fleet.Status, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:           queueOf(pool, ticket.Version, ticket.Repo, ticket.Agents),
		StartToCloseTimeout: longestOrder, HeartbeatTimeout: ticket.LostAfter, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 100 * time.Millisecond, MaximumInterval: 2 * time.Second,
			NonRetryableErrorTypes: []string{"TemporalTimeout:Heartbeat", "TemporalTimeout:StartToClose"},
		},
	})
	var status fleet.Status
	err := workflow.ExecuteActivity(ctx, activityName, ticket).Get(ctx, &status)
	if silence, ok := errors.AsType[*temporal.TimeoutError](err); ok && silence.HasLastHeartbeatDetails() {
		_ = silence.LastHeartbeatDetails(&status) // its last parcel says nearly as much
	}
	status.Version, status.Over, status.Done = ticket.Version, true, status.Done && err == nil
	return status, nil
}

// The server is asked what an order's worker has said soon after news, and later after none.
const (
	lookSoon  = 2 * time.Second
	lookLater = 5 * time.Second
)

// decide runs the workflows of a queue from now on, if it does not yet.
func (c *Client) decide(queue string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deciders[queue] != nil {
		return nil
	}
	decider := worker.New(c.client, queue, worker.Options{LocalActivityWorkerOnly: true})
	decider.RegisterWorkflowWithOptions(order, workflow.RegisterOptions{Name: workflowName})
	if err := decider.Start(); err != nil {
		return err
	}
	c.deciders[queue] = decider
	return nil
}

// Follow places a ticket's order unless that has been done, and gives see its status until it is over.
// The workflow itself runs here, so while nobody follows, the worker goes on and the server keeps its result.
func (c *Client) Follow(ctx context.Context, ticket fleet.Ticket, cancel <-chan struct{}, see func(fleet.Status)) error {
	id := c.workflowOf(ticket)
	project, _, _ := strings.Cut(ticket.ID, "/")
	queue := c.queue + "/" + project
	if err := c.decide(queue); err != nil {
		return err
	}
	lifetime := longestOrder
	if len(ticket.Agents) == 0 { // nobody comes back for a run of the checks
		lifetime = 24 * time.Hour
	}
	run, err := c.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: queue, EnableEagerStart: true,
		WorkflowExecutionTimeout: lifetime, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}, workflowName, c.queue, ticket)
	if err != nil {
		return err
	}
	var last fleet.Status
	ended := make(chan error, 1)
	go func() { ended <- run.Get(ctx, &last) }()
	var seen fleet.Status
	for look, cancelling := time.NewTimer(lookSoon), false; ; {
		select {
		case err := <-ended:
			if _, closed := errors.AsType[*temporal.WorkflowExecutionError](err); err != nil && !closed {
				return err
			}
			last.Version, last.Over = fleet.Version, true // somebody may have terminated it
			see(last)
			return nil
		case <-cancel:
			cancel, cancelling = nil, true
		case <-look.C:
			status, wait := c.statusOf(ctx, id), lookSoon
			if status.Machine != "" && !cancelling && reflect.DeepEqual(status, seen) {
				wait = lookLater
			}
			look.Reset(wait)
			seen = status
			see(status)
		}
		if cancelling {
			cancelling = c.client.CancelWorkflow(ctx, id, "") != nil
		}
	}
}

// Drop terminates a ticket's workflow. A cancelled one needs a coordinator to run it to its end, and this does not.
func (c *Client) Drop(ctx context.Context, ticket fleet.Ticket) error {
	return c.client.TerminateWorkflow(ctx, c.workflowOf(ticket), "", "its worker did not answer the stop in time")
}

func (c *Client) workflowOf(ticket fleet.Ticket) string { return c.queue + "/" + ticket.ID }

func (c *Client) statusOf(ctx context.Context, id string) fleet.Status {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	status := fleet.Status{Version: fleet.Version}
	described, err := c.client.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		status.Trouble = err.Error()
		return status
	}
	for _, pending := range described.GetPendingActivities() {
		details := pending.GetHeartbeatDetails()
		if details == nil { // the last worker to decline it may have said why
			details = pending.GetLastFailure().GetApplicationFailureInfo().GetDetails()
		}
		if details != nil {
			_ = converter.GetDefaultDataConverter().FromPayloads(details, &status) // the next beat may be whole
		}
	}
	status.Over, status.Done = false, false // only the workflow can say so
	return status
}
