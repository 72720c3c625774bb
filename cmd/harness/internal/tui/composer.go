package tui

import (
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
)

const (
	tallestInput    = 6
	unboundedHeight = 1 << 20
)

// A composer is where the user writes.
type composer struct {
	area    textarea.Model
	pastes  []string // each label, and then the text that it stands for
	history []string
	recall  int            // the entry of history that is shown; len(history) for the draft
	drafts  map[int]string // what the user left in the area at each value of recall
	unsent  string         // what the area held after a message was last given back
}

func newComposer(history []string) *composer {
	area := textarea.New()
	area.ShowLineNumbers = false
	area.DynamicHeight, area.MinHeight, area.MaxHeight, area.MaxContentHeight = true, 1, tallestInput, unboundedHeight
	area.MaxWidth = 0
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("ctrl+j", "alt+enter", "shift+enter"))
	area.SetPromptFunc(2, func(info textarea.PromptInfo) string {
		if info.LineNumber == 0 {
			return "❯ "
		}
		return "  "
	})
	state := textarea.StyleState{
		Prompt: lipgloss.NewStyle().Foreground(lipgloss.Cyan), Placeholder: lipgloss.NewStyle().Faint(true),
		Selection: lipgloss.NewStyle().Reverse(true),
	}
	area.SetStyles(textarea.Styles{Focused: state, Blurred: state, Cursor: textarea.CursorStyle{Blink: true}})
	area.SetVirtualCursor(false)
	area.SetHeight(1)
	area.Focus()
	return &composer{area: area, history: history, recall: len(history), drafts: map[int]string{}}
}

func (c *composer) empty() bool { return c.area.Value() == "" }

// text returns the whole text that the area stands for.
func (c *composer) text() string { return c.spelledOut(c.area.Value()) }

// recalling reports whether the area shows an earlier message, as it was sent.
func (c *composer) recalling() bool {
	return c.recall < len(c.history) && c.text() == c.spelledOut(c.history[c.recall])
}

func (c *composer) beforeCursor() string {
	lines := strings.Split(c.area.Value(), "\n")[:c.area.Line()+1]
	last := []rune(lines[len(lines)-1])
	lines[len(lines)-1] = string(last[:min(c.area.Column(), len(last))])
	return strings.Join(lines, "\n")
}

// place fills the area, with the cursor between before and after.
func (c *composer) place(before, after string) {
	c.area.SetValue(after)
	c.area.MoveToBegin()
	c.area, _ = c.area.Update(tea.PasteMsg{Content: before})
}

// complete replaces typed, which ends at the cursor.
func (c *composer) complete(typed, whole string) {
	before := c.beforeCursor()
	c.place(strings.TrimSuffix(before, typed)+whole, c.area.Value()[len(before):])
}

// giveBack puts a message that was not sent after any others, unless the user has written something since.
func (c *composer) giveBack(text string) {
	switch c.area.Value() {
	case "":
	case c.unsent:
		text = c.unsent + "\n" + text
	default:
		return
	}
	c.set(text)
	c.unsent = c.area.Value()
}

// take empties the area, and returns what it showed and the whole text that this stands for.
func (c *composer) take() (shown, text string) {
	shown = c.area.Value()
	if n := len(c.history); strings.TrimSpace(shown) != "" && (n == 0 || c.history[n-1] != shown) {
		c.history = append(c.history, shown)
	}
	c.recall = len(c.history)
	clear(c.drafts)
	c.area.Reset()
	return shown, c.spelledOut(shown)
}

// continued turns a backslash before the cursor into a new line, which every terminal can type.
func (c *composer) continued() bool {
	line := []rune(strings.Split(c.area.Value(), "\n")[c.area.Line()])
	if column := c.area.Column(); column == 0 || column != len(line) || line[column-1] != '\\' {
		return false
	}
	c.area, _ = c.area.Update(tea.KeyPressMsg{Code: tea.KeyBackspace})
	c.area, _ = c.area.Update(tea.KeyPressMsg{Code: 'j', Mod: tea.ModCtrl})
	return true
}

func (c *composer) update(msg tea.Msg) (cmd tea.Cmd) {
	if press, ok := msg.(tea.KeyPressMsg); ok {
		row := c.area.LineInfo()
		switch {
		case press.String() == "up" && c.area.Line() == 0 && row.RowOffset == 0:
			c.browse(-1)
			return nil
		case press.String() == "down" && c.area.Line() == c.area.LineCount()-1 && row.RowOffset >= row.Height-1:
			c.browse(1)
			return nil
		}
	}
	before, selected := c.area.Value(), c.area.HasSelection()
	c.area, cmd = c.area.Update(msg)
	c.keepLabelsWhole(before, selected)
	return cmd
}

func (c *composer) browse(step int) {
	next := c.recall + step
	if next < 0 || next > len(c.history) {
		return
	}
	c.drafts[c.recall] = c.area.Value()
	c.recall = next
	if draft := c.drafts[next]; draft != "" || next == len(c.history) {
		c.area.SetValue(draft)
	} else {
		c.set(c.history[next])
	}
}
