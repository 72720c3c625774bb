package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/cmd/harness/internal/mention"
	"github.com/harnessd/harness/internal/front/show"
)

const (
	longestPasteShown = 1000 // bytes
	longestTextShown  = 8 << 10
)

// paste puts a label in the place of text that the area would be slow with, or would change.
func (c *composer) paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if image := mention.Dropped(text); image != "" {
		text = mention.Of(image) + " "
		if strings.TrimRight(c.beforeCursor(), " \n") == c.beforeCursor() && !c.empty() {
			text = " " + text
		}
	} else if len(text) > longestPasteShown || len(show.Lines(text)) > tallestInput || strings.Contains(text, "\t") {
		text = c.label(text)
	}
	c.update(tea.PasteMsg{Content: text})
}

// set replaces what the area holds. Only text that it can't hold as it is becomes a label.
func (c *composer) set(text string) {
	if len(text) > longestTextShown || strings.Contains(text, "\t") {
		text = c.label(c.spelledOut(text))
	}
	c.area.SetValue(text)
}

func (c *composer) label(text string) string {
	for i := 0; i < len(c.pastes); i += 2 {
		if c.pastes[i+1] == text {
			return c.pastes[i]
		}
	}
	label := fmt.Sprintf("[paste %d: %s]", len(c.pastes)/2+1, show.Plural(len(show.Lines(text)), "line"))
	c.pastes = append(c.pastes, label, text)
	return label
}

func (c *composer) spelledOut(shown string) string {
	return strings.NewReplacer(c.pastes...).Replace(shown)
}

// keepLabelsWhole mends an edit that broke a label, which would be sent in the place of its text.
// To delete a part of one deletes it all, and what is typed inside one goes after it.
func (c *composer) keepLabelsWhole(before string, selected bool) {
	after := c.area.Value()
	// The edit put inserted, which ends at the cursor, in the place of before[from:to].
	cursor := len(c.beforeCursor())
	to := len(before) - (len(after) - cursor)
	if after == before {
		return
	}
	if to < 0 || before[to:] != after[cursor:] { // it reached past the cursor, as a swap of two letters can
		if c.countLabels(after) < c.countLabels(before) {
			c.area.SetValue(before)
		}
		return
	}
	from := 0
	for from < min(to, cursor) && before[from] == after[from] {
		from++
	}
	inserted, broken := after[from:cursor], false
	for i := 0; i < len(c.pastes); i += 2 {
		for _, span := range spans(before, c.pastes[i]) {
			switch {
			case from == to && from > span[0] && from < span[1]:
				from, to, broken = span[1], span[1], true
			case from < span[1] && to > span[0]:
				from, to, broken = min(from, span[0]), max(to, span[1]), true
			}
		}
	}
	switch {
	case !broken:
	case inserted != "" && from < to && !selected: // it rewrote letters, as a change of case does
		c.area.SetValue(before)
	default:
		c.place(before[:from]+inserted, before[to:])
	}
}

func (c *composer) countLabels(text string) (n int) {
	for i := 0; i < len(c.pastes); i += 2 {
		n += strings.Count(text, c.pastes[i])
	}
	return n
}

// spans returns where in text each copy of part begins and ends.
func spans(text, part string) (found [][2]int) {
	for at := 0; ; {
		i := strings.Index(text[at:], part)
		if i < 0 {
			return found
		}
		found = append(found, [2]int{at + i, at + i + len(part)})
		at += i + len(part)
	}
}
