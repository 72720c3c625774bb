package claude

import (
	"github.com/google/uuid"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/terminal"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/transport/pty"
)

func openTerminal(c *cli.Conversation) (agents.Conversation, error) {
	if err := checkEffort(c); err != nil {
		return nil, err
	}
	var id string
	return terminal.OpenCLI(c, terminal.Interface{
		Args: func() ([]string, error) {
			args, err := sessionArgs(c)
			if id = c.State().ID; id == "" || c.Forking() {
				id = uuid.NewString()
				args = append(args, "--session-id", id)
			}
			return append([]string{"--settings", string(cli.Encode(terminalSettings(c)))}, args...), err
		},
		// On the alternate screen, the start of a long answer could not be read.
		Env:       []string{"CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN=1"},
		Interrupt: terminal.Escape,
		State:     terminal.Signalled,
		SessionID: func(pty.Screen) string { return id },
		Marks:     terminal.Marks{Prompt: "❯ ", Message: "● ", Error: "  ⎿  ", Failure: "∷ "},
	})
}

// terminalSettings has a read-only session ask about every command. We see
// none before it runs here, and one of the user's rules might let it write.
func terminalSettings(c *cli.Conversation) cli.Object {
	settings := strictPlanning(c)
	if c.Config.PermissionMode == protocol.ModePlan {
		settings["permissions"] = cli.Object{"ask": []string{"Bash", "PowerShell", "Monitor"}}
	}
	return settings
}
