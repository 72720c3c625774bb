package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/show"
)

// An item is one of the things among which a picker chooses. Its texts are harmless.
type item struct {
	value, label, about string
	current             bool
}

// A picker is a list that typing narrows. While it is open it has all the keys.
type picker struct {
	title  string
	items  []item
	choose func(value string) tea.Cmd
	// other, if set, gives an item for words that match none.
	other func(query string) item

	query  string
	cursor int
}

func newPicker(title string, items []item, choose func(value string) tea.Cmd) *picker {
	return &picker{title: title, items: items, choose: choose, cursor: max(slices.IndexFunc(items, func(i item) bool { return i.current }), 0)}
}

// matches returns the items that have every word of the query.
func (p *picker) matches() []item {
	words := strings.Fields(strings.ToLower(p.query))
	matches := slices.DeleteFunc(slices.Clone(p.items), func(i item) bool {
		text := strings.ToLower(i.label + " " + i.about)
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
	if len(matches) == 0 && len(words) > 0 && p.other != nil {
		return []item{p.other(strings.TrimSpace(p.query))}
	}
	return matches
}

func (p *picker) press(key tea.KeyPressMsg) (cmd tea.Cmd, closed bool) {
	matches := p.matches()
	switch key.String() {
	case "esc", "ctrl+c", "ctrl+d":
		return nil, true
	case "enter":
		if len(matches) > 0 {
			return p.choose(matches[p.cursor].value), true
		}
	case "up", "ctrl+p":
		p.cursor = max(p.cursor-1, 0)
	case "down", "ctrl+n":
		p.cursor = max(min(p.cursor+1, len(matches)-1), 0)
	case "backspace":
		query := []rune(p.query)
		p.narrow(string(query[:max(len(query)-1, 0)]))
	case "ctrl+u":
		p.narrow("")
	default:
		p.narrow(p.query + key.Text)
	}
	return nil, false
}

func (p *picker) narrow(query string) {
	if query != p.query {
		p.query, p.cursor = query, 0
	}
}

func (p *picker) draw(width, height int) []string {
	lines, matches := []string{show.Cut(show.Bold(p.title+": ")+show.Line(p.query+"▏"), width)}, p.matches()
	first, last := around(p.cursor, len(matches), max(height-1, 1))
	for i := first; i < last; i++ {
		label := matches[i].label
		if matches[i].current {
			label += " ✓"
		}
		about := matches[i].about
		if about != "" {
			about = show.Dim(show.Cut(about, width/2))
		}
		lines = append(lines, sides(pointAt(label, i == p.cursor), about, width))
	}
	if len(matches) == 0 {
		lines = append(lines, show.Dim("  Nothing matches."))
	}
	return lines
}

func (p *picker) hint() string { return "type to search · ↑↓ and enter · esc cancel" }
