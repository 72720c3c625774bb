package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func (c *chat) chooseAgent(name string) tea.Cmd {
	return request(c, c.Service.Agents, c.session(), func(result protocol.AgentsResult) tea.Cmd {
		var items []item
		for _, agent := range result.Agents {
			switch {
			case agent.Name == name && agent.Installed:
				return c.switchTo(name)
			case agent.Name == name:
				return c.complain(name + " is not ready: " + protocol.OrZero(agent.Hint))
			case agent.Installed:
				items = append(items, item{agent.Name, show.Line(agent.Name), show.Line(protocol.OrZero(agent.Version)), agent.Name == c.agent()})
			}
		}
		if name != "" {
			c.complain(fmt.Sprintf("there is no agent %q", name))
		}
		c.picker = newPicker("Agent", items, c.switchTo)
		return nil
	})
}

func (c *chat) switchTo(agent string) tea.Cmd {
	if agent == c.Session.Agent {
		c.switching, c.model = protocol.WorkParams{}, protocol.OrZero(c.settings.Model)
	} else {
		c.switching, c.model = protocol.WorkParams{Agent: agent}, ""
	}
	return c.say(show.Dim("The conversation goes on with " + show.Line(agent) + "."))
}

func (c *chat) chooseModel(name string) tea.Cmd {
	confirm := func() tea.Cmd { return c.say(show.Dim("From the next turn the model is " + show.Line(name) + ".")) }
	switch {
	case name == "":
		return c.pickModel()
	case c.switching.Agent != "":
		c.switching.Model, c.model = name, name
		return confirm()
	}
	return c.configure(protocol.ConfigureParams{Model: &name}, confirm)
}

func (c *chat) pickModel() tea.Cmd {
	return c.withModels(func(models []protocol.Model) tea.Cmd {
		var items []item
		for _, model := range models {
			about := show.Line(model.Name)
			if model.Name == model.ID {
				about = ""
			}
			items = append(items, item{model.ID, show.Line(model.ID), about, c.isInUse(model)})
		}
		c.picker = newPicker("Model", items, c.chooseModel)
		c.picker.other = func(name string) item { return item{value: name, label: show.Line(name), about: "not in the list"} }
		return nil
	})
}

func (c *chat) isInUse(model protocol.Model) bool {
	chosen := c.switching.Model
	if c.switching.Agent == "" {
		chosen = protocol.OrZero(c.settings.Model)
	}
	return model.ID == chosen || chosen == "" && model.Default
}

// withModels is no request, since it may be slow and Esc must not wait behind it.
func (c *chat) withModels(then func([]protocol.Model) tea.Cmd) tea.Cmd {
	params := protocol.AgentParams{Agent: c.agent()}
	return func() tea.Msg {
		result, err := c.Service.Models(c.ctx, params)
		return replyMsg(func() tea.Cmd {
			if err != nil {
				return c.complain(explain(err))
			}
			return then(result.Models)
		})
	}
}

func (c *chat) chooseMode(name string) tea.Cmd {
	if name != "" {
		return c.configure(protocol.ConfigureParams{PermissionMode: new(protocol.PermissionMode(name))}, func() tea.Cmd {
			return c.say(show.Dim("The mode is " + show.Line(name) + ". A wider mode holds from the next turn."))
		})
	}
	var items []item
	for _, mode := range [][2]string{
		{"plan", "read only"}, {"ask", "ask before edits and commands"}, {"accept_edits", "edit unasked, ask before commands"},
		{"unattended", "never ask, in the agent's sandbox"}, {"bypass", "never ask, with no sandbox"},
	} {
		items = append(items, item{mode[0], mode[0], mode[1], mode[0] == string(protocol.OrZero(c.settings.PermissionMode))})
	}
	c.picker = newPicker("Mode", items, c.chooseMode)
	return nil
}

// nextMode goes round the modes that the agent has and in which it still asks, so that no slip of the finger lets it loose.
func (c *chat) nextMode() tea.Cmd {
	round, service := []protocol.PermissionMode{protocol.ModeAsk, protocol.ModeAcceptEdits, protocol.ModePlan}, c.Service
	advance := func(ctx context.Context, params protocol.ConfigureParams) (protocol.ConfigureResult, error) {
		now, err := service.Configure(ctx, params)
		if err != nil {
			return now, err
		}
		next := slices.Index(round, protocol.OrZero(now.PermissionMode)) + 1
		for _, mode := range slices.Concat(round[next:], round[:max(next-1, 0)]) {
			params.PermissionMode = &mode
			if now, err = service.Configure(ctx, params); !errors.Is(err, protocol.ErrInvalidParams) {
				break
			}
		}
		return now, err
	}
	return request(c, advance, protocol.ConfigureParams{SessionParams: c.session()}, func(now protocol.ConfigureResult) tea.Cmd {
		c.settings = now
		return nil
	})
}
