// Package codex drives the Codex CLI: one warm app-server a conversation.
package codex

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/protocol"
)

// New returns Codex as runner starts it. The zero runner finds it on the PATH.
// A verbatim one prints what `codex exec --json` does.
func New(runner agents.Runner) agents.Agent {
	return cli.New(cli.Spec{
		Name:        "codex",
		Programs:    []string{"codex"},
		Package:     "@openai/codex",
		InstallHint: "Install it with `npm install -g @openai/codex`.",
		LoginHint:   "Log in with `codex login`, or check the key of the provider in its config.toml.",
		LoginArgs:   []string{"login"},
		Phrases:     phrases,
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Approvals: true, Questions: true, Steering: true, Resume: true, Fork: true,
			Warm: true, Images: true, Usage: true, Model: true, Effort: true, SystemPrompt: true, MCP: true,
			PermissionModes: cli.AllModes(),

			ToolOutput: true, Context: true, Commands: true, Compact: true, Plans: true, SwitchMode: true, Elicitation: true,
			Rewind: true, Import: true, AddDirs: true, ReplaceSystemPrompt: true,
		},
		OwnFlags: map[string]int{
			"exec": 0, "e": 0, "app-server": 0, "--json": 0, "--full-auto": 0, "--skip-git-repo-check": 0, "--color": 1, "-a": 1, "--ask-for-approval": 1,
		},
		ModeFlags: map[string]int{"-s": 1, "--sandbox": 1, "--dangerously-bypass-approvals-and-sandbox": 0, "--yolo": 0},
		LoggedIn:  loggedIn,
		Models:    models,
		Open:      open,
		Terminal:  openTerminal,
		Read:      func(*cli.Conversation) cli.Grammar { return &execReader{} },

		Commands: commands, CheckModel: checkModel, Conversations: conversations, Messages: messages,
	}, runner)
}

const nearAcceptEdits = "Codex has no mode that accepts only edits: commands also run unasked, inside its sandbox."

func open(c *cli.Conversation) (agents.Conversation, error) {
	if c.Config.PermissionMode == protocol.ModeAcceptEdits {
		c.Announce(nearAcceptEdits)
	}
	// The server takes the model as a setting, not as the flag that the other commands have.
	args, model := cli.ExtractModel(c.Config.Args)
	if model != "" {
		args = append(args, "-c", "model="+strconv.Quote(model))
	}
	c.Launch = func(agents.Prompt) (cli.Launch, error) {
		return cli.Launch{Args: append([]string{"app-server"}, args...), Grammar: newTalker(c)}, nil
	}
	return cli.Steerable{Conversation: c}, nil
}

// policy returns Codex's words for the session's permission mode.
func policy(c *cli.Conversation) (approvals, sandbox string) {
	switch c.Config.PermissionMode {
	case protocol.ModePlan:
		return "never", "read-only"
	case protocol.ModeAcceptEdits:
		return "on-request", "workspace-write"
	case protocol.ModeBypass:
		return "never", "danger-full-access"
	case protocol.ModeUnattended:
		switch own := c.RunnerMode; {
		case slices.Contains(own, "--dangerously-bypass-approvals-and-sandbox"), slices.Contains(own, "--yolo"):
			return "never", "danger-full-access"
		case len(own) > 1:
			return "never", own[len(own)-1]
		}
		return "never", "workspace-write"
	default:
		return "untrusted", "workspace-write"
	}
}

func loggedIn(ctx context.Context, program cli.Program) *bool {
	// `codex login status` says no even when a provider of the user's own works.
	account, err := ask(ctx, program, "account/read", cli.Object{})
	if err != nil {
		return nil
	}
	return new(hasLogin(account))
}

func hasLogin(account gjson.Result) bool {
	return account.Get("account").IsObject() || !account.Get("requiresOpenaiAuth").Bool()
}

func configDir(program cli.Program) string {
	return cmp.Or(program.Getenv("CODEX_HOME"), filepath.Join(program.Home(), ".codex"))
}

// hasOwnEndpoint reports whether OpenAI's address is replaced by one that may want no login.
func hasOwnEndpoint(program cli.Program, args []string) bool {
	settings, _ := os.ReadFile(filepath.Join(configDir(program), "config.toml"))
	return program.HasAny("OPENAI_BASE_URL") || strings.Contains(string(settings)+strings.Join(args, " "), "openai_base_url")
}
