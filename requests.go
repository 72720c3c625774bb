package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/protocol"
)

// answer gives a request to the program's callback. A response fails only if a stop has resolved the request.
func (c *Client) answer(ctx context.Context, event Event) {
	switch e := event.(type) {
	case protocol.PermissionRequested:
		c.decide(ctx, e)
	case protocol.QuestionRequested:
		response := protocol.QuestionParams{SessionParams: c.session, QuestionID: e.QuestionID}
		if c.config.answer != nil {
			if answers := c.config.answer(ctx, e.Questions); len(answers) == len(e.Questions) {
				response.Answers = answers
			}
		}
		_, _ = c.service.RespondToQuestion(ctx, response)
	case protocol.ToolCallRequested:
		c.callTool(ctx, e)
	case protocol.ToolCallResolved:
		if cancel := c.toolCalls[e.CallID]; cancel != nil {
			cancel()
			delete(c.toolCalls, e.CallID)
		}
	}
}

// decide denies a call whose verdict can't be honoured, such as an edit that the agent can't take.
func (c *Client) decide(ctx context.Context, request protocol.PermissionRequested) {
	verdict := agents.Verdict{Decision: protocol.Deny}
	if c.config.approve != nil {
		verdict = c.config.approve(ctx, request)
	}
	response := protocol.PermissionParams{SessionParams: c.session, PermissionID: request.PermissionID, Decision: verdict.Decision, Message: verdict.Message}
	if verdict.Input != nil {
		response.Input = &verdict.Input
	}
	if _, err := c.service.RespondToPermission(ctx, response); err != nil {
		response.Decision, response.Input = protocol.Deny, nil
		_, _ = c.service.RespondToPermission(ctx, response)
	}
}

// callTool runs one of the program's tools for an agent other than the built-in one. Events go on meanwhile.
func (c *Client) callTool(ctx context.Context, call protocol.ToolCallRequested) {
	tool := c.config.tools[slices.IndexFunc(c.config.tools, func(tool builtin.Tool) bool { return tool.Name == call.Name })]
	ctx, c.toolCalls[call.CallID] = context.WithCancel(ctx)
	c.calling.Go(func() {
		response := protocol.ToolResponseParams{SessionParams: c.session, CallID: call.CallID}
		defer func() {
			if cause := recover(); cause != nil {
				response.Output, response.IsError = fmt.Sprint("The tool panicked: ", cause), true
			}
			_, _ = c.service.RespondToTool(ctx, response)
		}()
		var err error
		if response.Output, err = tool.Run(ctx, call.Input); err != nil {
			response.Output, response.IsError = err.Error(), true
		}
	})
}

// endToolCalls waits for the tools that are still running when their turn is over.
func (c *Client) endToolCalls() {
	for _, cancel := range c.toolCalls {
		cancel()
	}
	clear(c.toolCalls)
	c.calling.Wait()
}

// withCallerValues has a tool of the built-in agent see the values of the context that was given to Send.
func (c *Client) withCallerValues(tool builtin.Tool) builtin.Tool {
	if run := tool.Run; run != nil {
		tool.Run = func(ctx context.Context, input json.RawMessage) (string, error) {
			if caller := c.caller.Load(); caller != nil {
				ctx = borrowedValues{ctx, context.WithoutCancel(*caller)}
			}
			return run(ctx, input)
		}
	}
	return tool
}

// borrowedValues is a context that ends with the call, and has another's values in front of its own.
type borrowedValues struct {
	context.Context                 //nolint:containedctx // it is one
	lender          context.Context //nolint:containedctx // the same
}

func (b borrowedValues) Value(key any) any {
	if value := b.lender.Value(key); value != nil {
		return value
	}
	return b.Context.Value(key)
}
