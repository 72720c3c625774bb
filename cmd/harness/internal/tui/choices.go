package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	confirm := func() tea.Cmd {
		c.say(show.Dim("From the next turn the model is " + show.Line(name) + "."))
		return c.checkModel(name)
	}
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
		inUse := c.modelInUse(models)
		for i, model := range models {
			about := show.Line(model.Name)
			if model.Name == model.ID {
				about = ""
			}
			if slices.Contains(protocol.OrZero(model.Inputs), "image") {
				about = show.Join(about, "takes images")
			}
			items = append(items, item{model.ID, show.Line(model.ID), about, i == inUse})
		}
		c.picker = newPicker("Model", items, c.chooseModel)
		c.picker.other = func(name string) item { return item{value: name, label: show.Line(name), about: "not in the list"} }
		return nil
	})
}

// modelInUse returns the index of the model that the next turn would have, or -1.
func (c *chat) modelInUse(models []protocol.Model) int {
	chosen := c.switching.Model
	if c.switching.Agent == "" {
		chosen = protocol.OrZero(c.settings.Model)
	}
	// Where the user chose none here, the agent's own settings may have, and it has then reported which.
	if i := slices.IndexFunc(models, func(model protocol.Model) bool { return model.ID == cmp.Or(chosen, c.model) }); i >= 0 || chosen != "" {
		return i
	}
	return slices.IndexFunc(models, func(model protocol.Model) bool { return model.Default })
}

func (c *chat) withModels(then func([]protocol.Model) tea.Cmd) tea.Cmd {
	return query(c.ctx, c.Service.Models, protocol.AgentParams{Agent: c.agent()}, func(result protocol.ModelsResult, err error) tea.Cmd {
		if err != nil {
			return c.complain(explain(err))
		}
		return then(result.Models)
	})
}

// checkModel says at once, and at no cost, if every turn with a model would fail.
func (c *chat) checkModel(name string) tea.Cmd {
	params := protocol.CompatibilityParams{Agent: c.agent(), Model: name}
	return query(c.ctx, c.Service.Compatibility, params, func(found protocol.Compatibility, err error) tea.Cmd {
		if err != nil || found.Status != protocol.Unsupported {
			return nil
		}
		if found.FallbackModel != nil {
			found.Reason += " Try /model " + *found.FallbackModel
		}
		return c.complain(found.Reason)
	})
}

func (c *chat) chooseEffort(level string) tea.Cmd {
	if c.switching.Agent != "" {
		return c.complain("choose the effort once " + c.switching.Agent + " has taken a turn")
	}
	if level != "" {
		return c.configure(protocol.ConfigureParams{Effort: &level}, func() tea.Cmd {
			return c.say(show.Dim("From the next turn the effort is " + show.Line(level) + "."))
		})
	}
	return c.withModels(func(models []protocol.Model) tea.Cmd {
		var items []item
		i := c.modelInUse(models)
		if i < 0 && c.model != "" { // it may have been chosen by a short name
			i = slices.IndexFunc(models, func(model protocol.Model) bool { return strings.Contains(model.ID, c.model) })
		}
		if i >= 0 {
			for _, level := range protocol.OrZero(models[i].Efforts) {
				items = append(items, item{level, show.Line(level), "", level == cmp.Or(protocol.OrZero(c.settings.Effort), models[i].DefaultEffort)})
			}
		}
		if len(items) == 0 {
			return c.complain(c.agent() + " names no levels of effort for this model; if you know one, write /effort LEVEL")
		}
		c.picker = newPicker("Effort", items, c.chooseEffort)
		return nil
	})
}

func (c *chat) chooseMode(name string) tea.Cmd {
	if name != "" {
		return c.configure(protocol.ConfigureParams{PermissionMode: new(protocol.PermissionMode(name))}, func() tea.Cmd {
			return c.say(show.Dim("The mode is " + show.Line(name) + c.fromWhen() + "."))
		})
	}
	acceptEdits := "edit unasked, ask before commands"
	if c.agent() == "codex" { // it has no mode that accepts only edits
		acceptEdits = "edit and run sandboxed commands unasked"
	}
	var items []item
	for _, mode := range [][2]string{
		{"plan", "read only"}, {"ask", "ask before edits and commands"}, {"accept_edits", acceptEdits},
		{"unattended", "never ask, in the agent's sandbox"}, {"bypass", "never ask, with no sandbox"},
	} {
		items = append(items, item{mode[0], mode[0], mode[1], mode[0] == string(protocol.OrZero(c.settings.PermissionMode))})
	}
	c.picker = newPicker("Mode", items, c.chooseMode)
	return nil
}

// fromWhen says so if the turn under way has not taken the mode that was just chosen.
func (c *chat) fromWhen() string {
	if c.working() && !c.settings.MidTurn {
		return " from the next turn"
	}
	return ""
}

// nextMode goes round the modes that the agent has and in which it still asks, so that no slip of the finger lets it loose.
func (c *chat) nextMode() tea.Cmd {
	round, service := []protocol.PermissionMode{protocol.ModeAsk, protocol.ModeAcceptEdits, protocol.ModePlan}, c.Service
	if c.working() && protocol.OrZero(c.settings.PermissionMode) == protocol.ModePlan { // the key could not bring it back
		return c.say(show.Dim("The mode stays plan during this turn; /mode changes it."))
	}
	if c.working() { // to pass through plan would stop the turn
		round = round[:2]
	}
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
		if c.fromWhen() != "" {
			c.say(show.Dim("The mode is " + show.Line(string(protocol.OrZero(now.PermissionMode))) + c.fromWhen() + "."))
		}
		return nil
	})
}
