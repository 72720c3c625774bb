package builtin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/protocol"
)

func serveMCP(t *testing.T, tools int) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{Instructions: "CALL TOOL1 FIRST"})
	for i := range tools {
		mcp.AddTool(server, &mcp.Tool{Name: fmt.Sprint("tool", i), Description: fmt.Sprintf("about topic%d.", i)},
			func(_ context.Context, r *mcp.CallToolRequest, in struct{ Word string }) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Word + r.Extra.Header.Get("X-Team")}}}, nil, nil
			})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	return web.URL
}

func TestADeadMCPServerCostsOnlyItsOwnTools(t *testing.T) {
	url := serveMCP(t, 2)
	b := newBench(t)
	b.config.Env = append(b.config.Env, "TEAM=blue")
	b.settings(fmt.Sprintf(`mcp_servers."my server" = { url = %q, headers = { X-Team = "${TEAM}${UNSET:-!}" } }`, url))
	b.config.MCPServers = []protocol.MCPServer{{Name: "dead", Command: "sh", Args: []string{"-c", "echo no licence >&2"}}, {Name: "absent", Command: "no-such-program"}}
	events := b.turn("go", call("mcp__my_server__tool1", args{"Word": "go "}))
	assert.Equal(t, "go blue!", eventsOf[protocol.ToolFinished](events)[0].Output)
	assert.Regexp(t, "dead is left out.*no licence", events.Notices())
	assert.Contains(t, events.Notices(), "absent is left out")
	assert.False(t, b.last().Offers("ToolSearch"))
}

func TestAServersInstructionsGoWithItsTools(t *testing.T) {
	b := newBench(t)
	b.config.MCPServers = []protocol.MCPServer{{Name: "db", URL: serveMCP(t, 2)}}
	b.turn("go", call("Task", args{"prompt": "job", "subagent_type": "explore"}))
	requests := b.model.Requests()
	assert.Regexp(t, "(?s)MCP server db says.*CALL TOOL1 FIRST", requests[0].System)
	assert.NotContains(t, requests[1].System, "TOOL1")
	assert.Equal(t, requests[0].System, requests[2].System)
}

func TestManyMCPToolsAreLoadedOnDemand(t *testing.T) {
	url := serveMCP(t, 60)
	b := newBench(t)
	b.config.MCPServers = []protocol.MCPServer{{Name: "big", URL: url}}
	b.turn("go", call("ToolSearch", args{"query": "topic42."}), call("mcp__big__tool42", args{"Word": "found"}))
	assert.False(t, b.model.Requests()[0].Offers("mcp__big__tool42"))
	assert.True(t, b.last().Offers("mcp__big__tool42"))
	assert.Len(t, b.last().Tools, len(b.model.Requests()[0].Tools)+1)
	assert.Equal(t, "found", b.last().Results("go")[1].Text)
}

// serveForm serves a tool that asks for a number of seats, and says what it was told.
func serveForm(t *testing.T) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "book"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		if answer, ok := r.Params.InputResponses["seats"].(*mcp.ElicitResult); ok {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(answer.Action, answer.Content)}}}, nil, nil
		}
		form := json.RawMessage(`{"type":"object","properties":{"seats":{"type":"integer"}},"required":["seats"]}`)
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"seats": &mcp.ElicitParams{Message: "How many?", RequestedSchema: form}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	return web.URL
}

func TestWhatAServerAsksIsAQuestion(t *testing.T) {
	url := serveForm(t)
	b := newBench(t)
	b.config.MCPServers = []protocol.MCPServer{{Name: "shop", URL: url}}
	assert.Equal(t, "declinemap[]", b.use("mcp__shop__book", args{}).Output)
	b.host.Answers = []protocol.Answer{{"2"}}
	events := b.turn("go", call("mcp__shop__book", args{}))
	assert.Contains(t, eventsOf[protocol.QuestionRequested](events)[0].Questions[0].Text, "shop asks: How many?")
	assert.Equal(t, "acceptmap[seats:2]", eventsOf[protocol.ToolFinished](events)[0].Output)

	b.config.Unattended = true
	b.open()
	events = b.turn("go", call("mcp__shop__book", args{}))
	assert.Empty(t, eventsOf[protocol.QuestionRequested](events))
	assert.False(t, eventsOf[protocol.ToolFinished](events)[0].OK)
}
