package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

const (
	narrowest     = 12
	commandsShown = 6
	waitingShown  = 3
)

func (c *chat) View() tea.View {
	if c.height == 0 {
		return fullScreen(nil)
	}
	width := c.look.width
	c.input.area.Placeholder = c.placeholder()
	panel, input := c.panel(), strings.Split(c.input.area.View(), "\n")
	const others = 4 // the header, two rules and the hints
	window := c.story.window(c.look, max(c.height-len(panel)-len(input)-others, 0))
	above := slices.Concat([]string{c.header()}, window, panel, []string{rule(width)})
	lines := slices.Concat(above, input, []string{rule(width), c.hints()})

	hidden := max(len(lines)-c.height, 0) // in a very short terminal the top gives way
	view := fullScreen(lines[hidden:])
	view.MouseMode = tea.MouseModeCellMotion
	if c.picker != nil {
		return view
	}
	if view.Cursor = c.input.area.Cursor(); view.Cursor != nil {
		view.Cursor.Y += len(above) - hidden
	}
	return view
}

func (c *chat) header() string {
	effort := protocol.OrZero(c.settings.Effort)
	if c.switching.Agent != "" {
		effort = ""
	}
	return header(c.agent(), show.Line(show.Join(cmp.Or(c.model, "default model"), effort)), c.meter.String(), c.look.width)
}

func (c *chat) agent() string { return cmp.Or(c.switching.Agent, c.Session.Agent) }

// panel is what stands between the transcript and the input.
func (c *chat) panel() []string {
	width, lines := c.look.width, []string{""}
	if c.picker != nil {
		return append(lines, c.picker.draw(width, c.height/2)...)
	}
	if offered := c.offered(); len(offered) > 0 {
		first, last := around(c.chosen, len(offered), commandsShown)
		for i := first; i < last; i++ {
			lines = append(lines, show.Cut(pointAt(offered[i].label, i == c.chosen)+show.Dim(offered[i].about), width))
		}
		return lines
	}
	if len(c.asks) > 0 {
		const kept = 9 // for the frame, the input and some of the call, which in a short terminal matters more than the options
		return append(lines, c.asks[0].draw(c.input.area.Value(), width, min(c.height/2, c.height-kept))...)
	}
	if c.notice != "" {
		lines = append(lines, indent("  ", "  ", styled(show.Dim, wrap([]string{c.notice}, width-2)))...)
	}
	if len(c.Attachments) > 0 {
		lines = append(lines, show.Dim(show.Cut("  with your next message: "+attachmentNames(c.Dir, c.Attachments), width)))
	}
	if c.shell != nil {
		return append(lines, spinner(c.shell.since)+" Running "+show.Dim(elapsed(c.shell.since)))
	}
	if !c.working() {
		return lines
	}
	lines = append(lines, spinner(c.since)+" "+c.activity+" "+show.Dim(elapsed(c.since)))
	for _, text := range c.waiting[:min(len(c.waiting), waitingShown)] {
		lines = append(lines, show.Dim(show.Cut("  next: "+show.Line(text), width)))
	}
	return lines
}

func (c *chat) placeholder() string {
	switch {
	case len(c.asks) > 0:
		return c.asks[0].placeholder
	case c.working():
		return "Type to steer"
	}
	return "Ask for anything"
}

func (c *chat) hints() string {
	hint := "/ commands · @ files · ! shell · ctrl+d quit"
	switch {
	case c.leaving:
		hint = "ctrl+c again to quit"
	case c.picker != nil:
		hint = c.picker.hint()
	case c.story.scrolled:
		hint = "↓ more below · pgdn"
	case len(c.offered()) > 0:
		hint = "↑↓ choose · tab complete"
	case len(c.asks) > 0:
		hint = c.asks[0].hint()
	case c.escaped:
		hint = "esc again to go back to an earlier turn"
	case c.busy():
		hint = "esc stop · ctrl+o details"
	}
	mode := protocol.OrZero(c.settings.PermissionMode)
	style := show.Dim
	if mode == protocol.ModeBypass || mode == protocol.ModeUnattended {
		style = show.Warn
	}
	return sides(show.Dim(hint), show.Join(c.gauge(), style("mode: "+string(mode))), c.look.width)
}

// gauge says how full the agent's context is, if the agent does.
func (c *chat) gauge() string {
	const nearlyFull = 80
	window := protocol.OrZero(c.context.WindowTokens)
	switch {
	case c.context.UsedTokens == 0, c.switching.Agent != "":
		return ""
	case window <= 0:
		return show.Dim("context " + show.Count(&c.context.UsedTokens) + " tokens")
	}
	percent, style := (c.context.UsedTokens*100+window-1)/window, show.Dim
	if percent >= nearlyFull {
		style = show.Warn
	}
	return style(fmt.Sprintf("context %d%%", percent))
}
