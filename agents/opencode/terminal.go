package opencode

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/terminal"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/transport/pty"
)

// The interface neither shows the id of a new conversation nor takes one, so such a conversation can't be resumed.
func openTerminal(c *cli.Conversation) (agents.Conversation, error) {
	var mode []string
	switch c.Config.PermissionMode {
	case protocol.ModePlan:
		mode = []string{"--agent", "plan"}
	case protocol.ModeBypass, protocol.ModeUnattended:
		mode = []string{"--auto"}
	}
	return terminal.OpenCLI(c, terminal.Interface{
		Args: func() ([]string, error) {
			return slices.Concat(c.Config.Args, mode, cli.Option("--model", c.Config.Model)), nil
		},
		Env:       modeEnv(c),
		Interrupt: terminal.Escape + terminal.Escape,
		State:     stateInFooter,
		Marks:     terminal.Marks{Prompt: "  ┃  ", Footer: "▣"},
		Refuses:   []string{"mcpServers", "fork"},
	})
}

func stateInFooter(screen pty.Screen) protocol.ScreenState {
	switch hasInputBox := strings.Contains(screen.Text, "╹▀▀▀"); {
	case !hasInputBox && strings.Contains(screen.Text, "Permission required"):
		return protocol.ScreenWaiting
	case strings.Contains(terminal.Foot(screen.Text, 2), " interrupt"):
		return protocol.ScreenBusy
	case hasInputBox:
		return protocol.ScreenIdle
	default:
		return ""
	}
}
