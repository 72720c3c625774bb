package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harnessd/harness/agents/internal/elicit"
)

// An Asker puts a server's request to the user.
type Asker func(context.Context, elicit.Request) elicit.Reply

func (s *server) clientOptions() *mcp.ClientOptions {
	options := &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { s.changed() },
	}
	if s.ask != nil { // a server that is told that it can ask would wait for an answer
		options.Capabilities.Elicitation = &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{}}
		options.ElicitationHandler = s.elicit
	}
	return options
}

func (s *server) elicit(ctx context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	s.asking.Add(1)
	defer func() {
		s.answeredAt.Store(new(time.Now()))
		s.asking.Add(-1)
	}()
	schema, _ := json.Marshal(request.Params.RequestedSchema) // it came from JSON
	reply := s.ask(ctx, elicit.Request{Server: s.config.Name, Message: request.Params.Message, Schema: schema, URL: request.Params.URL})
	return &mcp.ElicitResult{Action: reply.Action, Content: reply.Content}, nil
}

// withCallTimeout ends a call that takes too long. A wait for the user is no hang, so the time starts again after one.
func (s *server) withCallTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for left := callTimeout; left > 0; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(left):
			}
			if left = 0; s.asking.Load() > 0 {
				left = callTimeout
			} else if at := s.answeredAt.Load(); at != nil {
				left = callTimeout - time.Since(*at)
			}
		}
		cancel(fmt.Errorf("it did not answer within %v", callTimeout))
	}()
	return ctx, func() { cancel(nil) }
}
