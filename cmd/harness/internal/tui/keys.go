package tui

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/cmd/harness/internal/history"
)

const (
	wheelLines = 3
	// repeatDelay is longer than a keyboard waits before it repeats a key that is held down, which is 250 to 660 ms.
	repeatDelay = 750 * time.Millisecond
)

func (c *chat) press(press tea.KeyPressMsg) tea.Cmd {
	name, leaving := press.String(), c.leaving
	escaped := c.escaped
	c.leaving, c.escaped, c.notice = false, false, ""
	mayBeHeld := name == "enter" && time.Since(c.entered) < repeatDelay
	c.entered = time.Time{}
	if name == "enter" {
		c.entered = time.Now()
	}
	if open := c.picker; open != nil {
		cmd, closed := open.press(press)
		if closed && c.picker == open { // else the choice has led to another
			c.picker = nil
		}
		if len(c.asks) > 0 { // the picker has hidden it until now
			c.asks[0].shownAt = time.Now()
		}
		return cmd
	}
	if len(c.asks) > 0 && mayBeHeld {
		return nil
	}
	if len(c.asks) > 0 && c.asks[0].editing {
		if cmd, taken := c.pressInEdit(name); taken {
			return cmd
		}
	}
	if len(c.asks) > 0 && c.input.empty() {
		if cmd, taken := c.pressInAsk(name); taken {
			return cmd
		}
	}
	if c.pressInMenu(name) {
		return nil
	}
	busy := c.busy()
	switch {
	case name == "enter":
		return c.submit()
	case (name == "esc" || name == "alt+esc") && busy, name == "ctrl+c" && busy && !leaving:
		c.leaving = name == "ctrl+c"
		return c.stop()
	case !busy && c.input.empty() && (name == "esc" && escaped || name == "alt+esc"): // two that come together read as one key
		c.dismiss(planAsk)
		return c.pickTurn("")
	case name == "esc":
		c.story.scrolled, c.escaped = false, c.input.empty()
	case name == "ctrl+c" && leaving, name == "ctrl+d" && c.input.empty():
		return tea.Quit
	case name == "ctrl+c":
		c.leaving = c.input.empty()
		c.input.take()
	case name == "shift+tab":
		return c.nextMode()
	case name == "ctrl+g":
		return c.editDraft()
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+o":
		c.look.detailed = !c.look.detailed
	case name == "pgup":
		c.scrollUp(max(c.height/2, 1))
	case name == "pgdown":
		c.story.scroll(c.look, max(c.height/2, 1))
	default:
		c.chosen = 0
		return c.input.update(press)
	}
	return nil
}

func (c *chat) wheel(button tea.MouseButton) {
	switch button {
	case tea.MouseWheelUp:
		c.scrollUp(wheelLines)
	case tea.MouseWheelDown:
		c.story.scroll(c.look, wheelLines)
	}
}

func (c *chat) submit() tea.Cmd {
	if c.input.continued() {
		return nil
	}
	typed := strings.TrimSpace(c.input.area.Value())
	if len(c.asks) > 0 && c.asks[0].numbered(typed) != nil {
		return c.answerByNumber(typed)
	}
	isShell := len(typed) > 1 && typed[0] == '!' && len(c.asks) == 0
	if c.shell != nil || isShell && c.busy() {
		return c.complain("one thing runs at a time: wait for it, or press Esc")
	}
	shown, text := c.input.take()
	if strings.TrimSpace(text) == "" {
		return nil
	}
	if len(c.asks) == 0 { // an answer may be a password
		if err := history.Of(c.Scope).Add(text); err != nil {
			c.complain("the history can't be saved: " + err.Error())
		}
	}
	name, argument, isCommand := parseCommand(text)
	switch {
	case isShell:
		return c.runShell(strings.TrimSpace(strings.TrimSpace(text)[1:]))
	case isCommand:
		return c.execute(name, argument)
	case len(c.asks) > 0:
		return c.asks[0].words(text)
	}
	return c.send(shown, text)
}
