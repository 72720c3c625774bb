package tui

import (
	"encoding/json"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
	"github.com/tidwall/sjson"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func (c *chat) approval(asked protocol.PermissionRequested) *ask {
	question := protocol.Question{Text: "Allow this? ", Options: []string{"Yes", "Yes, and for this session allow " + asked.Always, "No"}}
	if asked.Unsandboxed {
		question.Text = "Allow this outside the sandbox? "
	}
	question.Text += show.Tool(c.Dir, asked.ToolStarted)
	if asked.Editable {
		question.Options = append(question.Options, "Edit it first")
	}
	a := &ask{id: asked.PermissionID, toolID: asked.ToolID, questions: []protocol.Question{question}, placeholder: "Or refuse, and say what to do instead"}
	decide := func(params protocol.PermissionParams) tea.Cmd {
		c.dismiss(a.id)
		params.SessionParams, params.PermissionID = c.session(), a.id
		return request(c, c.Service.RespondToPermission, params, nil)
	}
	a.pick = func(options []int) tea.Cmd {
		if decisions := []protocol.Decision{protocol.Allow, protocol.AllowAlways, protocol.Deny}; options[0] < len(decisions) {
			return decide(protocol.PermissionParams{Decision: decisions[options[0]]})
		}
		a.editing = true
		c.input.set(editable(asked.Input))
		return nil
	}
	a.words = func(text string) tea.Cmd {
		if !a.editing {
			c.story.user(text)
			return decide(protocol.PermissionParams{Decision: protocol.Deny, Message: text})
		}
		input, ok := edited(asked.Input, text)
		if !ok {
			return c.complain("that is not a JSON object, so nothing was allowed")
		}
		return decide(protocol.PermissionParams{Decision: protocol.Allow, Input: &input})
	}
	return a
}

// editable returns what a user edits of a call: its command, or else all of its input.
func editable(input json.RawMessage) string {
	if hasOneCommand(input) {
		return gjson.GetBytes(input, "command").Str
	}
	return strings.TrimSpace(string(pretty.Pretty(input)))
}

// hasOneCommand is false if a model has written the name twice, since the agent might run the one that was not edited.
func hasOneCommand(input json.RawMessage) bool {
	count := 0
	for name := range gjson.ParseBytes(input).ForEach {
		if strings.EqualFold(name.Str, "command") {
			count++
		}
	}
	return count == 1 && gjson.GetBytes(input, "command").Type == gjson.String
}

// edited is the reverse of [editable].
func edited(input json.RawMessage, text string) (_ json.RawMessage, ok bool) {
	if hasOneCommand(input) {
		input, err := sjson.SetBytes(input, "command", text)
		return input, err == nil
	}
	return json.RawMessage(text), gjson.Valid(text) && gjson.Parse(text).IsObject()
}

// pressInEdit takes Enter and Esc while the input holds a call, which is then no message, command or number.
func (c *chat) pressInEdit(name string) (cmd tea.Cmd, taken bool) {
	a := c.asks[0]
	switch name {
	case "esc", "ctrl+c":
		a.editing = false
		c.input.area.Reset()
	case "enter":
		if text := c.input.text(); strings.TrimSpace(text) != "" {
			cmd = a.words(text)
		}
	default:
		return nil, false
	}
	return cmd, true
}

// planAsk is the id of the ask that follows a plan. No turn waits for it.
const planAsk = "plan"

func (c *chat) planApproval() *ask {
	a := &ask{id: planAsk, placeholder: "Or say what to change", questions: []protocol.Question{{
		Text: "Carry out this plan?", Options: []string{"Yes, and ask before each edit", "Yes, and accept its edits", "Not yet"},
	}}}
	a.pick = func(options []int) tea.Cmd {
		c.dismiss(planAsk)
		if modes := []protocol.PermissionMode{protocol.ModeAsk, protocol.ModeAcceptEdits}; options[0] < len(modes) {
			return c.approvePlan(string(modes[options[0]]))
		}
		return c.say(show.Dim("When it is right, /approve has it carried out."))
	}
	a.words = func(text string) tea.Cmd {
		c.dismiss(planAsk)
		return c.send(text, text)
	}
	return a
}

func (c *chat) approvePlan(mode string) tea.Cmd {
	return takeTurn(c, c.Service.ApprovePlan, protocol.ApprovePlanParams{SessionParams: c.session(), PermissionMode: protocol.PermissionMode(mode)})
}
