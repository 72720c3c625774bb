// Package bob drives IBM's Bob Shell, 1.x or 2.x, once a turn, in stream-json.
// It follows the documented formats, and has not been run against the real program.
package bob

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// New returns Bob Shell as runner starts it. The zero runner finds it on the PATH.
// A verbatim one prints the stream-json of either version.
func New(runner agents.Runner) agents.Agent {
	return cli.New(cli.Spec{
		Name:        "bob",
		Programs:    []string{"bob"},
		InstallHint: "Install it as https://bob.ibm.com/docs/shell says.",
		LoginHint:   "Set BOB_API_KEY (for 1.x, log in by running `bob`).",
		LoginArgs:   []string{},
		Phrases:     report.Phrases{protocol.CodeInvalidCredential: {"api key required", "api key is required"}, protocol.CodeInvalidConfiguration: {"are both set", "--accept-license"}},
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Resume: true, Model: true, MaxTurns: true,
			PermissionModes: []protocol.PermissionMode{protocol.ModePlan, protocol.ModeAcceptEdits, protocol.ModeBypass, protocol.ModeUnattended},
		},
		OwnFlags:  map[string]int{"run": 0, "-p": 0, "--prompt": 0, "--format": 1, "--output-format": 1, "-o": 1, "--trust": 0},
		ModeFlags: map[string]int{"-y": 0, "--yolo": 0, "--approval-mode": 1, "--mode": 1, "--chat-mode": 1},
		LoggedIn: func(_ context.Context, program cli.Program) *bool {
			if program.HasAny("BOB_API_KEY", "BOBSHELL_API_KEY") {
				return new(true)
			}
			return nil
		},
		Open:     open,
		Terminal: openTerminal,
		Read:     func(c *cli.Conversation) cli.Grammar { return &reader{c: c} },
	}, runner)
}

func open(c *cli.Conversation) (agents.Conversation, error) {
	var version string // the two versions refuse each other's flags
	c.Prepare = func(ctx context.Context) {
		if version == "" {
			version = c.Program.Version(ctx)
		}
	}
	c.Launch = func(prompt agents.Prompt) (cli.Launch, error) {
		if strings.HasPrefix(version, "1.") {
			return launchV1(c, prompt)
		}
		return launchV2(c, prompt), nil
	}
	return c, nil
}

func launchV1(c *cli.Conversation, prompt agents.Prompt) (cli.Launch, error) {
	if c.Config.MaxTurns > 0 {
		return cli.Launch{}, protocol.Errorf(protocol.ErrInvalidParams, "maxTurns: %s 1.x has no such limit; leave it out, or update to 2.x", c.Name())
	}
	mode := []string{"--chat-mode", "code"}
	switch c.Config.PermissionMode {
	case protocol.ModePlan:
		mode = []string{"--chat-mode", "ask"}
	case protocol.ModeAcceptEdits:
		mode = append(mode, "--approval-mode", "auto_edit")
	case protocol.ModeBypass, protocol.ModeUnattended:
		mode = append(mode, "--approval-mode", "yolo")
	}
	args := slices.Concat([]string{"--output-format", "stream-json"}, c.Config.Args, c.ModeArgs(mode...), cli.Option("--model", c.Config.Model))
	if c.Program.HasAny("BOBSHELL_API_KEY") && !slices.Contains(args, "--auth-method") {
		args = append(args, "--auth-method", "api-key")
	}
	if id := c.State().ID; id != "" { // on resuming it takes a prompt no other way
		args = append(args, "--resume", id, "--prompt")
	}
	return cli.Launch{Args: append(args, cli.NoFlag(prompt.Text)), Grammar: &reader{c: c}}, nil
}

func launchV2(c *cli.Conversation, prompt agents.Prompt) cli.Launch {
	var mode []string
	switch c.Config.PermissionMode {
	case protocol.ModePlan:
		mode = []string{"--mode", "ask", "--disable-tool-groups", "edit,execute"} // --mode plan can write
	case protocol.ModeAcceptEdits:
		mode = []string{"--disable-tool-groups", "execute"}
		c.Announce("Bob can't ask about commands, so in accept_edits it has no tool to run them.")
	case protocol.ModeBypass, protocol.ModeUnattended:
	default:
		c.Announce("Bob 2 approves every tool call by itself. Choose plan or accept_edits to hold it back.")
	}
	launch := cli.Launch{Stdin: prompt.Text}
	launch.Args = slices.Concat([]string{"run", "--format", "stream-json", "--trust", "--workspace", c.Config.Dir},
		c.Config.Args, c.ModeArgs(mode...), cli.Option("--resume", c.State().ID))
	if c.Config.MaxTurns > 0 {
		launch.Args = append(launch.Args, "--max-turns", strconv.Itoa(c.Config.MaxTurns))
	}
	if c.Config.Model != "" {
		launch.Env = []string{"BOB_SHELL_MODEL_TIER=" + c.Config.Model}
		c.Announce("Bob 2 has tiers (fast, premium, ultra) rather than models, and does not confirm the one that it is given.")
	}
	launch.Grammar = &reader{c: c, prompt: strings.TrimSpace(prompt.Text), replaying: c.State().ID != ""}
	return launch
}
