package builtin

import (
	"context"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin/internal/history"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// splitCommand takes a command also after leading space.
func splitCommand(text string) (name, arguments string) {
	return quote.SplitCommand(strings.TrimSpace(text))
}

// Commands needs no model, and starts nothing.
func (a agent) Commands(_ context.Context, config agents.Config) ([]protocol.Command, error) {
	s, homeDir, err := a.settings(config.Dir)
	if err != nil {
		return nil, badSettings(err)
	}
	c := &conversation{options: a.options, config: config, settings: s, home: homeDir, place: tool.Place{Dir: config.Dir, UserHome: proc.UserHome(config.Env)}}
	if c.policy, err = c.readRules(); err != nil {
		return nil, badSettings(err)
	}
	c.loadSkills()
	return c.commands(), nil
}

func (c *conversation) commands() []protocol.Command {
	commands := []protocol.Command{
		{Name: "compact", Description: "Replace the conversation so far with a summary", Hint: "what to keep"},
		{Name: "permissions", Description: "List what is allowed for good in this folder, save more, or forget some", Hint: "save | forget"},
	}
	for _, skill := range c.skills {
		if !skill.ModelOnly && !isOwnCommand(skill.Name) {
			commands = append(commands, protocol.Command{Name: skill.Name, Description: skill.Description, Hint: skill.Hint})
		}
	}
	return commands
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
