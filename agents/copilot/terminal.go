package copilot

import (
	"strings"

	"github.com/google/uuid"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/terminal"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/transport/pty"
)

func openTerminal(c *cli.Conversation) (agents.Conversation, error) {
	var id string
	return terminal.OpenCLI(c, terminal.Interface{
		Args: func() ([]string, error) {
			args, err := sessionArgs(c)
			if id = c.State().ID; id == "" {
				id = uuid.NewString()
			}
			return append(args, "--session-id", id), err // which resumes one that exists
		},
		Interrupt: terminal.Escape + terminal.Escape,
		State:     stateInFooter,
		SessionID: func(pty.Screen) string { return id },
		Marks:     terminal.Marks{Prompt: " ❯ ", Message: " ● ", Error: " ✗ ", Scrollbar: "┃"},
	})
}

func stateInFooter(screen pty.Screen) protocol.ScreenState {
	switch footer := terminal.Foot(screen.Text, 2); {
	case strings.Contains(footer, " interrupt"), strings.Contains(footer, " Working"):
		return protocol.ScreenBusy
	case strings.Contains(footer, "Loading"), strings.Contains(footer, "Resuming"):
		return ""
	case strings.Contains(screen.Text, "─\n❯"):
		return protocol.ScreenIdle
	default:
		return ""
	}
}
