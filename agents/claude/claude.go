// Package claude drives Claude Code: one warm process a conversation, in two-way stream-json.
package claude

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// New returns Claude Code as runner starts it. The zero runner finds it on the PATH.
// A verbatim one prints `--output-format stream-json`.
func New(runner agents.Runner) agents.Agent {
	return cli.New(cli.Spec{
		Name:        "claude",
		Programs:    []string{"claude"},
		Package:     "@anthropic-ai/claude-code",
		InstallHint: "Install it with `npm install -g @anthropic-ai/claude-code`.",
		LoginHint:   "Log in with `claude auth login`, or set ANTHROPIC_API_KEY.",
		LoginArgs:   []string{"auth", "login"},
		Phrases:     report.Phrases{protocol.CodeInvalidConfiguration: {"root/sudo"}, protocol.CodeConnectionFailed: {"api error: terminated"}},
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Approvals: true, Questions: true, Steering: true, Resume: true, Fork: true,
			Warm: true, Images: true, Usage: true, Cost: true, Model: true, Effort: true, SystemPrompt: true, MaxTurns: true, MCP: true,
			PermissionModes: cli.AllModes(),

			ToolOutput: true, Context: true, Commands: true, Compact: true, Plans: true, SwitchMode: true, EditInput: true, Elicitation: true,
			Rewind: true, Import: true, AddDirs: true, ReplaceSystemPrompt: true,
		},
		OwnFlags:  map[string]int{"-p": 0, "--print": 0, "--verbose": 0, "--include-partial-messages": 0, "--output-format": 1, "--input-format": 1},
		ModeFlags: map[string]int{"--permission-mode": 1, "--dangerously-skip-permissions": 0, "--allowedTools": -1, "--allowed-tools": -1},
		LoggedIn:  loggedIn,
		Models:    models,
		Open:      open,
		Terminal:  openTerminal,
		Read:      func(c *cli.Conversation) cli.Grammar { return &reader{c: c} },

		Commands: commands, CheckModel: checkModel, Conversations: conversations, Messages: messages,
	}, runner)
}

func twoWayArgs() []string {
	return []string{"-p", "--output-format", "stream-json", "--input-format", "stream-json", "--verbose"}
}

func checkEffort(c *cli.Conversation) error {
	efforts := []string{"low", "medium", "high", "xhigh", "max"}
	if effort := c.Config.Effort; effort != "" && !slices.Contains(efforts, effort) {
		return protocol.Errorf(protocol.ErrInvalidParams, "effort: %s has no %q; it has %v", c.Name(), effort, efforts)
	}
	return nil
}

func open(c *cli.Conversation) (agents.Conversation, error) {
	if err := checkEffort(c); err != nil {
		return nil, err
	}
	c.Launch = func(agents.Prompt) (cli.Launch, error) {
		args, err := sessionArgs(c)
		if c.Config.MaxTurns > 0 {
			args = append(args, "--max-turns", strconv.Itoa(c.Config.MaxTurns))
		}
		launch := cli.Launch{
			Args: slices.Concat(twoWayArgs(), []string{"--include-partial-messages", "--permission-prompt-tool", "stdio"}, args, withheldTools(c)),
			// Variables rather than flags, which an older version would refuse.
			Env:     []string{"CLAUDE_CODE_FORWARD_SUBAGENT_TEXT=1", "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS=1"},
			Grammar: newTalker(c),
		}
		if distrusts(c.Program, c.Config) {
			leaveOutProject(c, &launch)
		}
		return launch, err
	}
	return cli.Steerable{Conversation: c}, nil
}

// withheldTools takes away the tools that wait for a person who is not there, or for a later turn that will not come.
func withheldTools(c *cli.Conversation) []string {
	var tools []string
	if c.Unattended() {
		tools = append(tools, "EnterPlanMode", "ExitPlanMode")
	}
	if c.Config.Unattended {
		tools = append(tools, "AskUserQuestion")
	}
	if c.Config.OneTurn {
		tools = append(tools, "ScheduleWakeup", "CronCreate")
	}
	return cli.Option("--disallowedTools", strings.Join(tools, ","))
}

// sessionArgs returns the arguments that are the same in every way of running the program.
func sessionArgs(c *cli.Conversation) ([]string, error) {
	config := c.Config
	if c.HasStarted() { // going back to a message again would drop the turns since
		config.Args, _ = cli.Extract(config.Args, map[string]int{"--resume-session-at": 1, "--resume-drops-turn": 1})
	}
	args := slices.Concat(config.Args, modeArgs(c), cli.Option("--model", config.Model), cli.Option("--effort", config.Effort), cli.Option("--resume", c.State().ID))
	if c.Forking() {
		args = slices.Concat(args, []string{"--fork-session"}, cli.Option("--resume-session-at", c.Mark()))
	}
	args = append(args, cli.Options("--add-dir", config.AddDirs)...)
	if distrusts(c.Program, c.Config) && !config.ReplaceSystemPrompt {
		config.SystemPrompt += unloadedInstructions(config.Dir)
	}
	if config.SystemPrompt != "" {
		path, err := c.Scratch("system-prompt.md", []byte(config.SystemPrompt))
		if err != nil {
			return nil, err
		}
		args = append(args, map[bool]string{true: "--system-prompt-file", false: "--append-system-prompt-file"}[config.ReplaceSystemPrompt], path)
	}
	if len(config.MCPServers) > 0 {
		path, err := c.Scratch("mcp.json", cli.MCPConfig(config.MCPServers))
		if err != nil {
			return nil, err
		}
		args = append(args, "--mcp-config", path)
	}
	return args, nil
}

func modeArgs(c *cli.Conversation) []string {
	const flag = "--permission-mode"
	switch c.Config.PermissionMode {
	case protocol.ModePlan:
		return []string{flag, "plan"}
	case protocol.ModeAcceptEdits:
		return []string{flag, "acceptEdits"}
	case protocol.ModeBypass:
		return []string{flag, "bypassPermissions"}
	case protocol.ModeUnattended:
		allowed := []string{"--allowedTools", "Bash"}
		for _, server := range c.Config.MCPServers {
			allowed = append(allowed, "mcp__"+server.Name)
		}
		// A runner's own --permission-mode comes later, and so wins.
		return append([]string{flag, "acceptEdits"}, c.ModeArgs(allowed...)...)
	default:
		return c.ModeArgs(flag, "manual")
	}
}

func loggedIn(ctx context.Context, program cli.Program) *bool {
	output, _ := program.Output(ctx, "auth", "status") // it exits 1 when logged out
	if answer := gjson.Get(output, "loggedIn"); answer.IsBool() {
		return new(answer.Bool())
	}
	return nil
}
