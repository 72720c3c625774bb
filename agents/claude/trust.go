package claude

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/textfile"
)

// With no terminal the CLI skips its own question of trust. A folder's hooks and MCP servers then run, and its skills
// run commands and allow calls, with nobody asked. A hook of ours would see few of those, so none of it is loaded.

// distrusts reports whether the CLI must go without the project's settings. Their sources can only be
// left out together, so one added folder with skills that are not trusted costs the session's own folder its settings too.
func distrusts(program cli.Program, config agents.Config) bool {
	return slices.ContainsFunc(cli.Distrusted(config), func(dir string) bool { return dir == config.Dir || len(ownSetUp(program, dir)) > 0 })
}

// ownSetUp returns the paths of what the CLI would load for a folder, besides instructions.
func ownSetUp(program cli.Program, dir string) []string {
	return slices.DeleteFunc(cli.Existing(settings.Folders(dir), ".claude", ".mcp.json"), func(path string) bool { return fspath.Same(path, configDir(program)) })
}

// leaveOutProject has a launch load only the user's settings. As an added folder, the project still gives its CLAUDE.md.
func leaveOutProject(c *cli.Conversation, launch *cli.Launch) {
	launch.Args = append(launch.Args, "--setting-sources", "user", "--add-dir", c.Config.Dir)
	launch.Env = append(launch.Env, "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD=1")
	for _, dir := range cli.Distrusted(c.Config) {
		c.AnnounceLeftOut(dir, ownSetUp(c.Program, dir))
	}
}

// unloadedInstructions returns words for the system prompt that name the instructions which an added folder does not give.
func unloadedInstructions(dir string) string {
	folders := settings.Folders(dir)
	paths := cli.Existing(folders[:len(folders)-1], "CLAUDE.md")
	if len(cli.Existing(folders, "CLAUDE.md")) == 0 {
		paths = cli.Existing(folders, "AGENTS.md")
	}
	if len(paths) == 0 {
		return ""
	}
	return "\n\nBefore you work in this project, read its instructions in " + strings.Join(paths, " and ") + "."
}

// stricterRules returns the project's rules that deny or ask, which hold whether or not it is trusted.
func stricterRules(dir string) cli.Object {
	const largest = 2 << 20
	deny, ask := []string{}, []string{}
	for _, path := range cli.Existing(settings.Folders(dir), ".claude/settings.json", ".claude/settings.local.json") {
		text, _ := textfile.ReadLF(path, largest) // the CLI too passes over a file that it can't read
		deny = append(deny, report.Strings(gjson.Get(text, "permissions.deny"))...)
		ask = append(ask, report.Strings(gjson.Get(text, "permissions.ask"))...)
	}
	return cli.Object{"deny": deny, "ask": ask}
}
