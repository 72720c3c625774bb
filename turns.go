package harness

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/protocol"
)

// SendWithSchema is [Client.Send] for an answer that fits a JSON Schema. It is the Output of the [Result].
func (c *Client) SendWithSchema(ctx context.Context, prompt string, schema json.RawMessage, attachments ...protocol.Attachment) iter.Seq2[Event, error] {
	return c.take(ctx, func() (service.Pending[protocol.StepResult], error) {
		return c.service.Step(ctx, protocol.StepParams{
			WorkParams: protocol.WorkParams{SessionParams: c.session}, Prompt: &prompt, Attachments: attachments, OutputSchema: schema,
		})
	})
}

// Compact is [Client.Send] for a turn in which the agent shortens its context. The instructions may be empty.
func (c *Client) Compact(ctx context.Context, instructions string) iter.Seq2[Event, error] {
	return c.take(ctx, func() (service.Pending[protocol.StepResult], error) {
		return c.service.Compact(ctx, protocol.CompactParams{SessionParams: c.session, Instructions: instructions})
	})
}

// ApprovePlan goes from the mode plan to another, and is [Client.Send] for the turn that carries out what the agent has planned.
func (c *Client) ApprovePlan(ctx context.Context, mode protocol.PermissionMode) iter.Seq2[Event, error] {
	return c.take(ctx, func() (service.Pending[protocol.StepResult], error) {
		return c.service.ApprovePlan(ctx, protocol.ApprovePlanParams{SessionParams: c.session, PermissionMode: mode})
	})
}
