package builtin

import (
	"context"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/history"
	"github.com/harnessd/harness/protocol"
)

// splitCommand reads "/name arguments". name is empty for any other text.
func splitCommand(text string) (name, arguments string) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "/") {
		return "", ""
	}
	name = strings.Fields(text)[0]
	return name[1:], strings.TrimSpace(text[len(name):])
}

// isOwnCommand reports whether the agent carries a command out itself, in a turn of its own. No skill can take such a name.
func isOwnCommand(name string) bool { return name == "compact" || name == "permissions" }

func (c *conversation) runCommand(ctx context.Context, name, arguments string) (string, error) {
	if name == "compact" {
		return "", c.main.compactOnDemand(ctx, arguments)
	}
	text, err := c.permissionsCommand(ctx, arguments)
	if err != nil {
		return "", err
	}
	c.main.host.Emit(protocol.TextDelta{MessageID: history.NewID(), Text: text})
	return text, ctx.Err()
}
