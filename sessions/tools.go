package sessions

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/schemas"
	"github.com/harnessd/harness/protocol"
)

// The client's tools reach an agent as an MCP server on loopback, which is the one way that all agents have in common.

const (
	toolServerName = "client"
	maxTools       = 128

	// clientGrace is how long a call waits while no client can answer it. An editor's window that reloads is back by then.
	clientGrace = 5 * time.Second
	noClient    = "No client that runs this tool is there, so the call has no result. Go on without it."
)

var toolName = pattern.New(`^[A-Za-z0-9_-]{1,48}$`)

// A clientTool is ready to be offered.
type clientTool struct {
	protocol.ClientTool
	schema *schemas.Resolved
}

func checkTools(params protocol.OpenParams) (tools []clientTool, err error) {
	if len(params.Tools) > maxTools {
		return nil, invalid("tools: there are %d, and the limit is %d", len(params.Tools), maxTools)
	}
	if len(params.Tools) > 0 && slices.ContainsFunc(params.MCPServers, func(server protocol.MCPServer) bool { return server.Name == toolServerName }) {
		return nil, invalid("mcpServers: the name %s is taken by tools; give that server another", toolServerName)
	}
	for i, given := range params.Tools {
		tool, param := clientTool{ClientTool: given}, fmt.Sprintf("tools[%d]", i)
		if !toolName().MatchString(tool.Name) || slices.ContainsFunc(tools, func(other clientTool) bool { return other.Name == tool.Name }) {
			return nil, invalid("%s.name: it must be 1 to 48 letters, digits, - and _, and unlike the others, which %.60q is not", param, tool.Name)
		}
		if len(tool.InputSchema) == 0 {
			tool.InputSchema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		if gjson.GetBytes(tool.InputSchema, "type").Str != "object" {
			return nil, invalid(`%s.inputSchema: its type must be "object"`, param)
		}
		if tool.schema, err = resolveSchema(param+".inputSchema", tool.InputSchema); err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// serveTools adds the session's tools to the servers of a link that is about to be opened. They are served until it is closed.
func (h host) serveTools(ctx context.Context) error {
	l, s := h.link, h.link.session
	if len(s.tools) == 0 || !l.agent.Capabilities.MCP {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return invalid("tools: they are served on loopback, which failed: %v", err)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: toolServerName, Version: "1"}, nil)
	for _, tool := range s.tools {
		server.AddTool(&mcp.Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly},
		}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			output, failed := h.callTool(ctx, tool, call.Params.Arguments)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: output}}, IsError: failed}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	authorization := "Bearer " + s.toolToken
	l.toolServer = &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(authorization)) != 1 {
			http.Error(w, "These tools are for one agent.", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	})}
	go l.toolServer.Serve(listener) //nolint:errcheck // it ends only when the link closes it
	l.config.MCPServers = append(slices.Clone(l.config.MCPServers), protocol.MCPServer{
		Name: toolServerName, URL: "http://" + listener.Addr().String() + "/mcp", Headers: map[string]string{"Authorization": authorization},
	})
	return nil
}

func (s *Session) offerTools(tools []clientTool) {
	if s.tools = tools; len(tools) > 0 {
		s.toolToken = rand.Text()
		s.stream.hide([]string{s.toolToken})
	}
}

// callTool waits for the client to run a tool, and returns what the model is told.
func (h host) callTool(ctx context.Context, tool clientTool, input json.RawMessage) (output string, failed bool) {
	if len(input) == 0 || string(input) == "null" {
		input = json.RawMessage("{}")
	}
	var value any
	_ = json.Unmarshal(input, &value) // it came as a part of a JSON message
	if err := tool.schema.Validate(value); err != nil {
		return "The arguments don't fit the tool's schema: " + err.Error(), true
	}
	if h.link.mode() == protocol.ModePlan && !tool.ReadOnly {
		return "This session is read only, and that tool may change something.", true
	}
	if t := h.link.turn.Load(); t == nil || !t.canAsk() { // an event would have a client run it, for a result that nobody waits for
		return noClient, true
	}
	s, id := h.link.session, newID("c")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.declineIfDeserted(ctx, id)
	call := protocol.ToolCallRequested{CallID: id, Name: tool.Name, Input: input, AddDirs: s.store.get().AddDirs}
	got := h.wait(ctx, id, call, func(reply) protocol.Event { return protocol.ToolCallResolved{CallID: id} })
	if got.unheard {
		return noClient, true
	}
	return got.message, got.decision == protocol.Deny
}

// declineIfDeserted ends a call that no client could have answered for [clientGrace]. Unlike an approval, it is not worth a night's wait.
func (s *Session) declineIfDeserted(ctx context.Context, callID string) {
	canAnswer := s.manager.options.CanAnswer
	if canAnswer == nil {
		return
	}
	for attended, pulse := time.Now(), time.Tick(clientGrace/20); ; {
		select {
		case <-ctx.Done():
			return
		case <-pulse:
		}
		if canAnswer(s, callID) {
			attended = time.Now()
		} else if waiting, _ := waitingFor[protocol.ToolCallRequested](s, callID); waiting != nil && time.Since(attended) >= clientGrace {
			waiting.decline()
			return
		}
	}
}

// RespondToTool answers a tool_call_requested event.
func (s *Session) RespondToTool(params protocol.ToolResponseParams) error {
	with := reply{message: params.Output}
	if params.IsError {
		with.decision = protocol.Deny
	}
	if waiting, _ := waitingFor[protocol.ToolCallRequested](s, params.CallID); waiting == nil || !waiting.answer(with) {
		return invalid("callId: no call %.80q is waiting; it may be resolved already", params.CallID)
	}
	return nil
}
