package cursor

import (
	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/terminal"
	"github.com/harnessd/harness/protocol"
)

// No signal of Cursor's interface is documented, so its state is read from a quiet screen.
func openTerminal(c *cli.Conversation) (agents.Conversation, error) {
	if c.Config.PermissionMode == protocol.ModeAcceptEdits {
		c.Host.Emit(protocol.Notice{Level: protocol.LevelWarning, Message: "Cursor has no mode that accepts only edits: its own .cursor/cli.json decides what it asks about."})
	}
	return terminal.OpenCLI(c, terminal.Interface{
		Args:      func() ([]string, error) { return sessionArgs(c), nil },
		Interrupt: terminal.CtrlC,
	})
}
