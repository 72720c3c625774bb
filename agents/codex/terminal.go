package codex

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/terminal"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/transport/pty"
)

// askAlways is the policy that only the app-server still takes.
const askAlways = "untrusted"

func openTerminal(c *cli.Conversation) (agents.Conversation, error) {
	if c.Config.PermissionMode == protocol.ModeAcceptEdits {
		c.Host.Emit(protocol.Notice{Level: protocol.LevelWarning, Message: nearAcceptEdits})
	}
	if approvals, _ := policy(c); approvals == askAlways {
		c.Host.Emit(protocol.Notice{Level: protocol.LevelWarning, Message: "In a terminal Codex can't ask before every command: " +
			"those that only read run unasked, inside its sandbox, and it asks for the rest."})
	}
	return terminal.OpenCLI(c, terminal.Interface{
		Args:      func() ([]string, error) { return terminalArgs(c) },
		Interrupt: terminal.Escape,
		State:     terminal.Signalled,
		SessionID: func(screen pty.Screen) string { return threadInTitle(c, screen.Title) },
		Marks:     terminal.Marks{Prompt: "› ", Message: "• ", Error: "■ ", Footer: "Worked for "},
		Refuses:   []string{"mcpServers"},
	})
}

func terminalArgs(c *cli.Conversation) (args []string, err error) {
	instructions := [2]string{"developer_instructions", c.Config.SystemPrompt}
	if c.Config.ReplaceSystemPrompt {
		instructions[0] = "model_instructions_file"
		instructions[1], err = c.Scratch("instructions.md", []byte(c.Config.SystemPrompt))
	}
	if c.Forking() {
		args = []string{"fork", c.State().ID}
	} else if c.State().ID != "" {
		args = []string{"resume", c.State().ID}
	}
	// With its daemon Codex leaves processes behind, and on the alternate screen
	// the start of a long answer could not be read.
	args = append(args, "--no-daemon", "--no-alt-screen", "-c", `tui.terminal_title=["session-id"]`)
	approvals, sandbox := policy(c)
	if approvals == askAlways {
		approvals, sandbox = "on-request", "read-only"
	}
	if needsStrictProfile(c) {
		sandbox = "" // which can't be given beside a profile
		profile := fmt.Sprintf(`{extends = ":read-only", filesystem = {%s = "deny"}}`, cli.Encode(hiddenFile(c)))
		args = append(args, "-c", `default_permissions="`+strictProfile+`"`, "-c", "permissions."+strictProfile+"="+profile)
	}
	for _, setting := range [][2]string{
		{"approval_policy", approvals}, {"approvals_reviewer", "user"}, {"sandbox_mode", sandbox}, {"model", c.Config.Model},
		{"model_reasoning_effort", c.Config.Effort}, instructions,
	} {
		if setting[1] != "" {
			args = append(args, "-c", setting[0]+"="+strings.TrimSpace(string(cli.Encode(setting[1]))))
		}
	}
	return slices.Concat(args, cli.Options("--add-dir", c.Config.AddDirs), c.Config.Args), err
}

// threadInTitle completes the id that the title cuts short, from the name of the thread's file.
func threadInTitle(c *cli.Conversation, title string) string {
	const idLength, extension = 36, ".jsonl"
	start := strings.TrimSuffix(title, "...")
	if len(start) < idLength/2 || strings.Trim(start, "0123456789abcdef-") != "" {
		return ""
	}
	if strings.HasPrefix(c.State().ID, start) {
		return c.State().ID
	}
	files := fspath.Glob(configDir(c.Program), "sessions/*/*/*/rollout-*"+start+"*"+extension)
	if len(files) == 0 {
		return ""
	}
	return strings.TrimSuffix(files[0][strings.LastIndex(files[0], start):], extension)
}
