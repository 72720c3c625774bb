// Package copilot drives GitHub Copilot CLI: over ACP where somebody may be asked, and else once a turn, in JSON lines.
package copilot

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/acpclient"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// New returns Copilot CLI as runner starts it. The zero runner finds it on the PATH.
// A verbatim one prints `--output-format json`.
func New(runner agents.Runner) agents.Agent {
	return cli.New(acpclient.WithImport(cli.Spec{
		Name:        "copilot",
		Programs:    []string{"copilot"},
		Package:     "@github/copilot",
		InstallHint: "Install it with `npm install -g @github/copilot`.",
		LoginHint:   "Log in with `copilot login`, or set COPILOT_GITHUB_TOKEN.",
		LoginArgs:   []string{"login"},
		Phrases:     report.Phrases{protocol.CodeInvalidCredential: {"no authentication"}},
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Approvals: true, Resume: true, Warm: true, Images: true, Usage: true, Model: true, Effort: true, MCP: true,
			PermissionModes: cli.AllModes(),

			ToolOutput: true, Context: true, Commands: true, Compact: true, SwitchMode: true, AddDirs: true,
		},
		OwnFlags:  map[string]int{"-p": 0, "--prompt": 0, "-s": 0, "--silent": 0, "--output-format": 1, "--acp": 0, "--stdio": 0},
		ModeFlags: map[string]int{"--allow-all": 0, "--yolo": 0, "--allow-all-tools": 0, "--allow-tool": -1},
		LoggedIn: func(_ context.Context, program cli.Program) *bool {
			if program.HasAny("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL") {
				return new(true)
			}
			return nil // its own login is in the system's keychain, and it has no command that tells
		},
		Models: func(ctx context.Context, program cli.Program) ([]protocol.Model, error) {
			return acpclient.Models(ctx, program, "--acp", "--no-auto-update")
		},
		Open:     open,
		Terminal: openTerminal,
		Read:     func(c *cli.Conversation) cli.Grammar { return &reader{c: c} },
	}, nil, "--acp", "--no-auto-update"), runner)
}

func open(c *cli.Conversation) (agents.Conversation, error) {
	c.Launch = func(prompt agents.Prompt) (cli.Launch, error) {
		args, err := sessionArgs(c)
		if err != nil {
			return cli.Launch{}, err
		}
		args = append(args, "--no-ask-user")
		if acpclient.Needed(c.Config, prompt) {
			c.Save(cli.State{ID: c.State().ID}) // the running total will be out of date
			return cli.Launch{Args: append(args, "--acp"), Grammar: acpclient.New(c, quirks(c))}, nil
		}
		// The CLI gives the session's id only in its last line, so it is chosen here.
		r := &reader{c: c, state: c.State()}
		if r.state.ID == "" {
			r.state = cli.State{ID: uuid.NewString(), Usage: &protocol.Usage{}}
			args = append(args, "--session-id", r.state.ID)
		} else {
			args = append(args, "--resume="+r.state.ID)
		}
		r.log = logOf(c.Program, r.state.ID)
		r.usageFile, err = c.Scratch("usage.json", nil)
		args = append(args, "--output-format", "json", "--usage-output-file", r.usageFile)
		return cli.Launch{Args: args, Stdin: prompt.Text, Grammar: r, Lingers: 10 * time.Second}, err
	}
	return c, nil
}

// sessionArgs returns the arguments that are the same in every way of running the program.
func sessionArgs(c *cli.Conversation) ([]string, error) {
	mode := map[protocol.PermissionMode][]string{
		protocol.ModePlan:        {"--deny-tool=write", "--deny-tool=shell"}, // --plan is not read only
		protocol.ModeAcceptEdits: {"--allow-tool=write"},
		protocol.ModeBypass:      {"--allow-all"},
		protocol.ModeUnattended:  {"--allow-all-tools"},
	}[c.Config.PermissionMode]
	args := slices.Concat(c.Config.Args, c.ModeArgs(mode...), []string{"--no-auto-update"},
		cli.Option("--model", c.Config.Model), cli.Option("--reasoning-effort", c.Config.Effort), cli.Options("--add-dir", c.Config.AddDirs))
	if len(c.Config.MCPServers) == 0 {
		return args, nil
	}
	// Over ACP it takes only the servers that have a URL.
	path, err := c.Scratch("mcp.json", cli.MCPConfig(c.Config.MCPServers))
	return append(args, "--additional-mcp-config", "@"+path), err
}

// quirks mends the CLI's habit of sending its own remarks and errors as the agent's text.
func quirks(c *cli.Conversation) acpclient.Quirks {
	var held string // an error, unless more text follows
	var total *protocol.Usage
	return acpclient.Quirks{
		ModeIsSet: true, ModelIsSet: true, ServersAreSet: true, DirsAreSet: true,
		Widening:  []string{"allow-all", "yolo", "permissions", "autopilot", "add-dir", "cwd", "cd", "sandbox"},
		Compacted: func(t *report.Turn) { t.Unbilled(c.Name() + " does not count the call that compacts") },
		Text: func(t *report.Turn, piece string) bool {
			t.Text("", held)
			held = ""
			switch label, rest, _ := strings.Cut(piece, ": "); {
			case !strings.Contains(rest, " "):
				return false // a remark comes as one whole sentence
			case label == "Error":
				held = piece
			case label == "Info", label == "Warning":
				if strings.Contains(rest, "Retrying") {
					t.Abandon("")
				}
				t.Notice(protocol.Level(strings.ToLower(label)), rest)
			default:
				return false
			}
			return true
		},
		Reply: func(t *report.Turn, result gjson.Result) (failure *protocol.Failure) {
			if now := acpclient.Usage(result); now != nil {
				t.Spend(report.Since(total, now), nil)
				total = now
			}
			if held != "" {
				failure, held = c.Phrases.Classify(strings.TrimPrefix(held, "Error: "), 0), ""
			}
			return failure
		},
	}
}
