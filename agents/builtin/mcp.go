package builtin

import (
	"context"
	"maps"
	"slices"

	"github.com/harnessd/harness/agents/builtin/internal/mcpclient"
	"github.com/harnessd/harness/agents/internal/elicit"
	"github.com/harnessd/harness/protocol"
)

// CheckMCPServer connects to a server as the agent would, ends it again, and returns how many tools it has.
// A server that is a command runs in dir, in env.
func CheckMCPServer(ctx context.Context, server protocol.MCPServer, dir string, env []string) (tools int, err error) {
	return mcpclient.Check(ctx, server, dir, append([]string{}, env...))
}

// elicit declines what a server asks between turns, and ends a question with its turn.
func (c *conversation) elicit(ctx context.Context, request elicit.Request) elicit.Reply {
	turn := c.running.Load()
	if turn == nil || (*turn).Err() != nil {
		return elicit.Reply{Action: "decline"}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(*turn, cancel)()
	return elicit.Ask(ctx, c.main.host, request)
}

// mcpServers returns those of the session, and those of the settings with their ${VARIABLES} filled in.
func (c *conversation) mcpServers() []protocol.MCPServer {
	servers := slices.Clone(c.config.MCPServers)
	for _, name := range slices.Sorted(maps.Keys(c.settings.MCPServers)) {
		set := c.settings.MCPServers[name]
		if slices.ContainsFunc(servers, func(s protocol.MCPServer) bool { return s.Name == name }) {
			continue
		}
		if err := set.Check(); err != nil {
			c.warn("The MCP server %s is left out: %v.", name, err)
			continue
		}
		servers = append(servers, set.Expand(name, c.config.Env))
	}
	return servers
}
