// Package opencode drives OpenCode: over ACP where somebody may be asked, and else once a turn, in JSON lines.
package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/acpclient"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/protocol"
)

// New returns OpenCode as runner starts it. The zero runner finds it on the PATH.
// A verbatim one prints what `opencode run --format json` does.
func New(runner agents.Runner) agents.Agent {
	return cli.New(acpclient.WithImport(cli.Spec{
		Name:        "opencode",
		Programs:    []string{"opencode"},
		Package:     "opencode-ai",
		InstallHint: "Install it with `npm install -g opencode-ai`.",
		LoginHint:   "Log in with `opencode auth login`.",
		LoginArgs:   []string{"auth", "login"},
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Approvals: true, Resume: true, Fork: true, Warm: true, Images: true,
			Usage: true, Cost: true, Model: true, MCP: true, PermissionModes: cli.AllModes(),

			ToolOutput: true, Context: true, Commands: true, Compact: true, SwitchMode: true, AddDirs: true,
		},
		OwnFlags:  map[string]int{"run": 0, "acp": 0, "--format": 1, "--thinking": 0},
		ModeFlags: map[string]int{"--auto": 0},
		Models:    models,
		Open:      open,
		Terminal:  openTerminal,
		Read:      func(c *cli.Conversation) cli.Grammar { return newReader(c) },
	}, []string{withoutProject}, "acp"), runner)
}

func open(c *cli.Conversation) (agents.Conversation, error) {
	// `opencode acp` has no flag for the model.
	args, model := cli.ExtractModel(c.Config.Args)
	// With no title it makes one, by a model call that is in no usage. With two it fails, and `opencode acp` takes none.
	args, titles := cli.Extract(args, map[string]int{"--title": 1})
	title := "harness"
	if len(titles) > 1 {
		title = titles[len(titles)-1]
	}
	c.Config.Args, c.Config.Model = args, cmp.Or(c.Config.Model, model)
	c.Launch = func(prompt agents.Prompt) (cli.Launch, error) {
		if acpclient.Needed(c.Config, prompt) {
			return launchACP(c)
		}
		args := slices.Concat([]string{"run", "--format", "json", "--thinking", "--title", title, "--dir", c.Config.Dir},
			c.Config.Args, cli.Option("--model", c.Config.Model), cli.Option("--session", c.State().ID))
		if c.Forking() {
			args = append(args, "--fork")
		}
		if c.Config.PermissionMode == protocol.ModePlan {
			args = append(args, "--agent", "plan")
		} else {
			args = append(args, "--auto")
		}
		return cli.Launch{Args: args, Env: modeEnv(c), Stdin: prompt.Text, Grammar: newReader(c)}, nil
	}
	return c, nil
}

// modeEnv sets the rules over the user's own. Left to itself, OpenCode asks about nothing.
func modeEnv(c *cli.Conversation) []string {
	const variable = "OPENCODE_PERMISSION"
	bash, edit := "ask", "ask"
	switch c.Config.PermissionMode {
	case protocol.ModeBypass, protocol.ModeUnattended:
		return nil
	case protocol.ModePlan:
		bash, edit = "deny", "deny"
	case protocol.ModeAcceptEdits:
		edit = "allow"
	}
	var rules map[string]json.RawMessage
	if json.Unmarshal([]byte(c.Program.Getenv(variable)), &rules) != nil || rules == nil {
		rules = map[string]json.RawMessage{}
	}
	rules["bash"], rules["edit"] = cli.Encode(bash), cli.Encode(edit)
	if len(c.Config.AddDirs) > 0 {
		rules["external_directory"] = withFolders(rules["external_directory"], c.Config.AddDirs)
	}
	return append(trustEnv(c), variable+"="+string(cli.Encode(rules)))
}

// withFolders adds to a rule about other folders. Of its patterns the last that matches counts, so they keep their order.
func withFolders(rule json.RawMessage, dirs []string) json.RawMessage {
	var patterns []string
	for pattern, action := range gjson.ParseBytes(rule).ForEach {
		patterns = append(patterns, cmp.Or(pattern.Raw, `"*"`)+":"+action.Raw)
	}
	for _, dir := range dirs {
		patterns = append(patterns, string(cli.Encode(filepath.Join(dir, "*")))+`:"allow"`)
	}
	return json.RawMessage("{" + strings.Join(patterns, ",") + "}")
}

func models(ctx context.Context, program cli.Program) ([]protocol.Model, error) {
	output, err := program.Output(ctx, "models")
	var found []protocol.Model
	for line := range strings.Lines(output) {
		if id := strings.TrimSpace(line); strings.Contains(id, "/") && !strings.Contains(id, " ") {
			found = append(found, protocol.Model{ID: id, Name: id})
		}
	}
	return found, err
}
