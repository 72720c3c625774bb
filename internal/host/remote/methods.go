package remote

import (
	"context"

	"github.com/harnessd/harness/protocol"
)

// These are the methods that the commands have in common with the service in their own process.

// Open starts, resumes or forks a session.
func (c *Client) Open(ctx context.Context, params protocol.OpenParams) (protocol.OpenResult, error) {
	return Call[protocol.OpenResult](ctx, c, "session/open", params)
}

// Tasks describes every task of a session's project.
func (c *Client) Tasks(ctx context.Context, params protocol.SessionParams) (protocol.TasksResult, error) {
	return Call[protocol.TasksResult](ctx, c, "tasks/list", params)
}

// Stop ends a run, or what a session is doing.
func (c *Client) Stop(ctx context.Context, params protocol.StopParams) (protocol.StopResult, error) {
	return Call[protocol.StopResult](ctx, c, "stop", params)
}

// Pause holds a run after its current iterations.
func (c *Client) Pause(ctx context.Context, params protocol.PauseParams) (protocol.PauseResult, error) {
	return Call[protocol.PauseResult](ctx, c, "pause", params)
}

// Resume lets a paused run go on.
func (c *Client) Resume(ctx context.Context, params protocol.PauseParams) (protocol.PauseResult, error) {
	return Call[protocol.PauseResult](ctx, c, "resume", params)
}

// Pending lists the approvals and questions that wait in the host.
func (c *Client) Pending(ctx context.Context) (protocol.PendingListResult, error) {
	return Call[protocol.PendingListResult](ctx, c, "permission/list", nil)
}

// RespondToPermission answers an approval.
func (c *Client) RespondToPermission(ctx context.Context, params protocol.PermissionParams) (protocol.OKResult, error) {
	return Call[protocol.OKResult](ctx, c, "permission/respond", params)
}

// RespondToQuestion answers an agent's questions.
func (c *Client) RespondToQuestion(ctx context.Context, params protocol.QuestionParams) (protocol.OKResult, error) {
	return Call[protocol.OKResult](ctx, c, "question/respond", params)
}

// Subscribe asks for a session's events. It does not wait for the reply, which comes after the stored ones.
func (c *Client) Subscribe(ctx context.Context, params protocol.SubscribeParams) error {
	return c.conn.Notify(ctx, "session/subscribe", params)
}
