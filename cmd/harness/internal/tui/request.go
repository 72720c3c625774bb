package tui

import (
	"context"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/protocol"
)

// A replyMsg is what to do with the answer to a request.
type replyMsg func() tea.Cmd

// request calls the service off the interface's goroutine, after the requests before it.
// Then, on that goroutine again, done gets the result, or the user is shown the error.
func request[P, R any](c *chat, method func(context.Context, P) (R, error), params P, done func(R) tea.Cmd) tea.Cmd {
	before, answered := c.lastRequest, make(chan struct{})
	c.lastRequest = answered
	return func() tea.Msg {
		<-before
		defer close(answered)
		result, err := method(c.ctx, params)
		return replyMsg(func() tea.Cmd {
			if err != nil {
				return c.complain(explain(err))
			}
			if done == nil {
				return nil
			}
			return done(result)
		})
	}
}

// takeTurn makes a request whose answer is a turn. Its events say all that its result does.
func takeTurn[P any](c *chat, method func(context.Context, P) (service.Pending[protocol.StepResult], error), params P) tea.Cmd {
	return request(c, func(ctx context.Context, params P) (struct{}, error) {
		pending, err := method(ctx, params)
		if err == nil {
			go pending() //nolint:errcheck // its events have any failure
		}
		return struct{}{}, err
	}, params, nil)
}

// explain words an error with our commands in place of the wire's fields and methods.
func explain(err error) string {
	text := show.Refusal(err, map[string]string{
		"permissionMode": "/mode", "model": "/model", "effort": "/effort", "title": "/rename",
		"session/diff": "/diff", "session/undo": "/undo", "session/rewind": "/rewind", "agents/list": "/agent", "agents/models": "/model",
	})
	return strings.Replace(text, "with files false", "and take back the conversation only", 1)
}

// query is [request] for a question that may be slow, so that Esc does not wait behind it.
func query[P, R any](ctx context.Context, method func(context.Context, P) (R, error), params P, done func(R, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		result, err := method(ctx, params)
		return replyMsg(func() tea.Cmd { return done(result, err) })
	}
}
