// Package cursor drives Cursor Agent, once a turn, in stream-json.
// It follows the documented format, and has not been run against the real program.
package cursor

import (
	"context"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// New returns Cursor Agent as runner starts it. The zero runner finds `cursor-agent` on the PATH:
// its other name, `agent`, may be another product's.
// A verbatim one prints `--output-format stream-json`.
func New(runner agents.Runner) agents.Agent {
	return cli.New(cli.Spec{
		Name:        "cursor",
		Programs:    []string{"cursor-agent"},
		InstallHint: "Install it as https://cursor.com/docs/cli/installation says.",
		LoginHint:   "Log in with `cursor-agent login`, or set CURSOR_API_KEY.",
		LoginArgs:   []string{"login"},
		Phrases:     report.Phrases{protocol.CodeInvalidConfiguration: {"cannot use this model", "trust required", "sandbox mode is enabled"}},
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Resume: true, Usage: true, Model: true,
			PermissionModes: []protocol.PermissionMode{protocol.ModePlan, protocol.ModeAcceptEdits, protocol.ModeBypass, protocol.ModeUnattended},
		},
		OwnFlags:  map[string]int{"-p": 0, "--print": 0, "--output-format": 1, "--stream-partial-output": 0, "--trust": 0},
		ModeFlags: map[string]int{"-f": 0, "--force": 0, "--yolo": 0, "--mode": 1},
		LoggedIn:  loggedIn,
		Models:    models,
		Open:      open,
		Terminal:  openTerminal,
		Read:      func(c *cli.Conversation) cli.Grammar { return &reader{c: c} },
	}, runner)
}

func open(c *cli.Conversation) (agents.Conversation, error) {
	if c.Config.PermissionMode == protocol.ModeAcceptEdits {
		c.Announce("Cursor has no mode that accepts only edits: its own .cursor/cli.json decides, and what that does not allow is rejected unasked.")
	}
	c.Launch = func(prompt agents.Prompt) (cli.Launch, error) {
		args := slices.Concat([]string{"-p", "--output-format", "stream-json", "--stream-partial-output", "--trust"}, sessionArgs(c))
		return cli.Launch{Args: args, Stdin: prompt.Text, Grammar: &reader{c: c}}, nil
	}
	return c, nil
}

// sessionArgs returns the arguments that are the same in every way of running the program.
func sessionArgs(c *cli.Conversation) []string {
	mode := map[protocol.PermissionMode][]string{
		protocol.ModePlan:       {"--mode", "ask"}, // read only; with --mode plan the answer may be only in a tool call
		protocol.ModeBypass:     {"--force"},
		protocol.ModeUnattended: {"--force"},
	}[c.Config.PermissionMode]
	return slices.Concat(c.Config.Args, c.ModeArgs(mode...), cli.Option("--model", c.Config.Model), cli.Option("--resume", c.State().ID))
}

func loggedIn(ctx context.Context, program cli.Program) *bool {
	if program.HasAny("CURSOR_API_KEY") {
		return new(true)
	}
	output, _ := program.Output(ctx, "status")
	switch output = strings.ToLower(output); {
	case report.Mentions(output, "not logged in", "not authenticated"):
		return new(false)
	case strings.Contains(output, "logged in"):
		return new(true)
	default:
		return nil
	}
}

// models reads lines such as "auto - Auto (default)".
func models(ctx context.Context, program cli.Program) ([]protocol.Model, error) {
	output, err := program.Output(ctx, "--list-models")
	var found []protocol.Model
	for line := range strings.Lines(report.Plain(output)) {
		if id, name, isModel := strings.Cut(strings.TrimSpace(line), " - "); isModel && !strings.Contains(id, " ") {
			isDefault := strings.Contains(name, "default)")
			name = strings.NewReplacer("(default)", "", "(current)", "", "(current, default)", "").Replace(name)
			found = append(found, protocol.Model{ID: id, Name: strings.TrimSpace(name), Default: isDefault})
		}
	}
	return found, err
}
