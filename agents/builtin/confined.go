package builtin

import (
	"net/url"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings/skills"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// SandboxName says that the agent can work in the session's sandbox. What it starts is confined by its
// environment. Its own tools work from outside, so they ask the sandbox what they may touch.
func (agent) SandboxName() string { return sandbox.Builtin }

// checkFile refuses a call that a process in the sandbox could not make, whatever the mode and the rules say.
func (c *conversation) checkFile(effect tool.Effect, file string) error {
	if c.box == nil || effect != tool.Reads && effect != tool.Writes || fspath.Within(fspath.Real(file), c.policy.Memory) {
		return nil
	}
	return c.box.CheckFile(file, effect == tool.Writes)
}

// checkURL refuses an address that the sandbox does not let through.
func (c *conversation) checkURL(address *url.URL) error {
	if c.box == nil {
		return nil
	}
	return c.box.CheckURL(address)
}

// reachable leaves out the servers whose addresses the sandbox does not let through.
func (c *conversation) reachable(servers []protocol.MCPServer) (kept []protocol.MCPServer) {
	for _, server := range servers {
		if address, err := url.Parse(server.URL); err == nil && server.URL != "" && c.checkURL(address) != nil {
			c.warn("The MCP server %s is left out, since sandbox.allow_hosts does not have its host.", server.Name)
		} else {
			kept = append(kept, server)
		}
	}
	return kept
}

// guarded returns a folder of instructions, skills or sub-agents that leads to no file which is kept from the model.
// The rules under [permissions] bind only a project's. The sandbox binds the user's too, which may link to a file that the agent can replace.
func (c *conversation) guarded(folder skills.Folder) skills.Folder {
	if c.box != nil {
		folder.Pin = sandbox.Pin
	}
	switch {
	case folder.Project:
		folder.Hidden = func(file string) bool { return c.policy.NamesFile(file) || c.checkFile(tool.Reads, file) != nil }
	case c.box != nil:
		folder.Hidden = c.box.HidesUsersText
	}
	return folder
}
