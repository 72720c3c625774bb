package opencode

import (
	"slices"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/internal/settings"
)

// withoutProject keeps OpenCode from loading a project's settings and plugins, which reading a conversation never needs.
const withoutProject = "OPENCODE_DISABLE_PROJECT_CONFIG=1"

// trustEnv leaves out the settings of a project that is not trusted. OpenCode has no question of trust:
// it runs a project's plugins and MCP servers, and puts the rules of a project's agents above ours.
func trustEnv(c *cli.Conversation) []string {
	if !slices.Contains(cli.Distrusted(c.Config), c.Config.Dir) {
		return nil
	}
	folders := settings.Folders(c.Config.Dir)
	c.AnnounceLeftOut(c.Config.Dir, cli.Existing(folders, "opencode.json", "opencode.jsonc", ".opencode"))
	env := []string{withoutProject}
	// That also drops the project's instructions, so they are named again.
	const variable = "OPENCODE_CONFIG_CONTENT"
	instructions := cli.Existing(folders, "AGENTS.md")
	if len(instructions) == 0 {
		instructions = cli.Existing(folders, "CLAUDE.md")
	}
	if len(instructions) > 0 && !c.Program.HasAny(variable) {
		env = append(env, variable+"="+string(cli.Encode(cli.Object{"instructions": instructions})))
	}
	return env
}
