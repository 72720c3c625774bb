// Package gemini drives Gemini CLI: over ACP where somebody may be asked, and else once a turn, in stream-json.
package gemini

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/acpclient"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// New returns Gemini CLI as runner starts it. The zero runner finds it on the PATH.
// A verbatim one prints `--output-format stream-json`.
func New(runner agents.Runner) agents.Agent {
	return cli.New(cli.Spec{
		Name:        "gemini",
		Programs:    []string{"gemini"},
		Package:     "@google/gemini-cli",
		InstallHint: "Install it with `npm install -g @google/gemini-cli`.",
		LoginHint:   "Log in by running `gemini`, or set GEMINI_API_KEY.",
		LoginArgs:   []string{},
		Phrases: report.Phrases{
			protocol.CodeInvalidCredential:    {"set an auth method", "invalid auth method"},
			protocol.CodeInvalidConfiguration: {"trusted directory", "requested entity was not found"},
			protocol.CodeConnectionFailed:     {"stream ended"},
		},
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Approvals: true, Resume: true, Warm: true, Images: true, Usage: true, Model: true, MCP: true,
			PermissionModes: cli.AllModes(),

			Context: true, Commands: true, SwitchMode: true, AddDirs: true,
		},
		OwnFlags:  map[string]int{"-p": 0, "--prompt": 0, "-o": 1, "--output-format": 1, "--acp": 0, "--experimental-acp": 0},
		ModeFlags: map[string]int{"-y": 0, "--yolo": 0, "--approval-mode": 1},
		LoggedIn:  loggedIn,
		Models: func(ctx context.Context, program cli.Program) ([]protocol.Model, error) {
			return acpclient.Models(ctx, program, "--acp")
		},
		Open:     open,
		Terminal: openTerminal,
		Read:     func(c *cli.Conversation) cli.Grammar { return newReader(c) },
	}, runner)
}

func open(c *cli.Conversation) (agents.Conversation, error) {
	c.Launch = func(prompt agents.Prompt) (cli.Launch, error) {
		forgetIfEmptied(c)
		args, err := sessionArgs(c)
		// Its first process is otherwise a launcher that ignores SIGTERM and doubles the time to start.
		launch := cli.Launch{Env: []string{"GEMINI_CLI_NO_RELAUNCH=true"}}
		if acpclient.Needed(c.Config, prompt) {
			h := history{configDir(c.Program), c.State().ID}
			h.stepAside(time.Now())
			launch.Args, launch.Grammar = append(args, "--acp"), acpclient.New(c, quirks(h, newMeter(c)))
		} else {
			launch.Args = slices.Concat(args, []string{"--output-format", "stream-json"}, cli.Option("--resume", c.State().ID))
			launch.Stdin, launch.Grammar = prompt.Text, newReader(c)
			launch.Lingers = 5 * time.Second // its exit code tells the HTTP status
		}
		return launch, err
	}
	return c, nil
}

func forgetIfEmptied(c *cli.Conversation) {
	if (history{configDir(c.Program), c.State().ID}).isEmptied() {
		c.Forget()
	}
}

// keepMode stops the model from changing mode: leaving plan mode, unasked, would put it in yolo.
const keepMode = `[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
`

// noWrites outranks a rule of the user's own, which would let a command or an edit through in plan mode.
const noWrites = `
[[rule]]
toolName = ["run_shell_command", "write_file", "replace"]
decision = "deny"
priority = 999
`

// sessionArgs returns the arguments that are the same in every way of running the program.
func sessionArgs(c *cli.Conversation) ([]string, error) {
	mode := cmp.Or(map[protocol.PermissionMode]string{
		protocol.ModePlan: "plan", protocol.ModeAcceptEdits: "auto_edit", protocol.ModeBypass: "yolo", protocol.ModeUnattended: "yolo",
	}[c.Config.PermissionMode], "default")
	args := slices.Concat(c.Config.Args, c.ModeArgs("--approval-mode", mode), cli.Option("--model", c.Config.Model), cli.Options("--include-directories", c.Config.AddDirs))
	if mode == "yolo" && len(c.RunnerMode) == 0 {
		return args, nil
	}
	rules := keepMode
	if mode == "plan" {
		rules += noWrites
	}
	// --policy replaces the user's own policies, so those are named again.
	path, err := c.Scratch("keep-mode.toml", []byte(rules))
	if own := filepath.Join(configDir(c.Program), "policies"); exists(own) {
		args = append(args, "--policy", own)
	}
	return append(args, "--policy", path), err
}

func configDir(program cli.Program) string {
	return filepath.Join(cmp.Or(program.Getenv("GEMINI_CLI_HOME"), program.Home()), ".gemini")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// loggedIn goes by the settings, since the CLI has no command that tells.
func loggedIn(_ context.Context, program cli.Program) *bool {
	settings, _ := os.ReadFile(filepath.Join(configDir(program), "settings.json"))
	if report.Mentions(string(settings), `"selectedType"`, `"selectedAuthType"`) ||
		program.HasAny("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA") {
		return new(true)
	}
	if exists(filepath.Join(configDir(program), ".env")) || exists(filepath.Join(program.Home(), ".env")) {
		return nil // a key may be in there
	}
	return new(false)
}
