package builtin_test

import (
	"context"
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
