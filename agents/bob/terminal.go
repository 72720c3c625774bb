package bob

import (
	"slices"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/terminal"
	"github.com/harnessd/harness/protocol"
)

// Neither a signal nor the flags of Bob's interface are documented for both of its
// versions, so it is started as the user would start it, and read from a quiet screen.
func openTerminal(c *cli.Conversation) (agents.Conversation, error) {
	switch mode := c.Config.PermissionMode; mode {
	case protocol.ModePlan, protocol.ModeAcceptEdits, protocol.ModeBypass:
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "permissionMode: %s can't honour %s in a terminal; set it in Bob's interface, or use transport pipe", c.Name(), mode)
	case protocol.ModeUnattended:
		c.Host.Emit(protocol.Notice{Level: protocol.LevelWarning, Message: "In a terminal Bob goes by its own settings, and may stop to ask."})
	}
	return terminal.OpenCLI(c, terminal.Interface{
		Args:      func() ([]string, error) { return slices.Concat(c.Config.Args, c.RunnerMode), nil },
		Interrupt: terminal.Escape,
		Refuses:   []string{"model"},
	})
}
