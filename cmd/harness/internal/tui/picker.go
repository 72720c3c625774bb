package tui

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/show"
)

// searchDelay lets a word be typed before it is searched for.
const searchDelay = 150 * time.Millisecond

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
	// search, if set, finds the items for a query in more than their labels. Until it has, those are matched.
	search func(query string) ([]item, error)
	// rename, if set, gives an item another label.
	rename func(value, label string) error

	query    string
	cursor   int
	found    *[]item // by search, for the query as it is
	renaming *item   // the query is then its new label
	trouble  string
}

func newPicker(title string, items []item, choose func(value string) tea.Cmd) *picker {
	return &picker{title: title, items: items, choose: choose, cursor: max(slices.IndexFunc(items, func(i item) bool { return i.current }), 0)}
}

// matches returns the items that have every word of the query.
func (p *picker) matches() []item {
	if p.found != nil {
		return *p.found
	}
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
	p.trouble = ""
	switch key.String() {
	case "esc", "ctrl+c", "ctrl+d":
		if p.renaming == nil {
			return nil, true
		}
		p.renaming, p.query = nil, ""
	case "enter":
		if p.renaming != nil {
			p.finishRenaming()
		} else if len(matches) > 0 {
			return p.choose(matches[min(p.cursor, len(matches)-1)].value), true
		}
	case "ctrl+r":
		if p.rename != nil && p.renaming == nil && len(matches) > 0 {
			p.renaming, p.query, p.found = &matches[min(p.cursor, len(matches)-1)], "", nil
		}
	case "up", "ctrl+p":
		p.cursor = max(p.cursor-1, 0)
	case "down", "ctrl+n":
		p.cursor = max(min(p.cursor+1, len(matches)-1), 0)
	case "backspace":
		query := []rune(p.query)
		cmd = p.narrow(string(query[:max(len(query)-1, 0)]))
	case "ctrl+u":
		cmd = p.narrow("")
	default:
		cmd = p.narrow(p.query + key.Text)
	}
	return cmd, false
}

func (p *picker) narrow(query string) tea.Cmd {
	if query == p.query {
		return nil
	}
	p.query, p.cursor, p.found = query, 0, nil
	if p.search == nil || strings.TrimSpace(query) == "" {
		return nil
	}
	isWanted := func() bool { return p.query == query && p.renaming == nil }
	search := func() tea.Msg {
		found, err := p.search(strings.TrimSpace(query))
		return replyMsg(func() tea.Cmd {
			if isWanted() && err != nil {
				p.trouble = show.Line(explain(err))
			} else if isWanted() {
				p.addFound(found)
			}
			return nil
		})
	}
	return tea.Tick(searchDelay, func(time.Time) tea.Msg {
		return replyMsg(func() tea.Cmd {
			if !isWanted() {
				return nil
			}
			return search
		})
	})
}

// addFound puts what a search found below the matches, so that nothing moves under the cursor.
func (p *picker) addFound(found []item) {
	matches := p.matches()
	for _, each := range found {
		if !slices.ContainsFunc(matches, func(i item) bool { return i.value == each.value }) {
			matches = append(matches, each)
		}
	}
	p.found = &matches
}

func (p *picker) finishRenaming() {
	if err := p.rename(p.renaming.value, p.query); err != nil {
		p.trouble = show.Line(explain(err))
		return
	}
	if at := slices.IndexFunc(p.items, func(i item) bool { return i.value == p.renaming.value }); at >= 0 {
		p.cursor, p.items[at].label = at, show.Line(p.query)
	}
	p.renaming, p.query = nil, ""
}

func (p *picker) draw(width, height int) []string {
	title, matches := p.title, p.matches()
	if p.renaming != nil {
		title, matches = "The new title", []item{*p.renaming}
	}
	lines := []string{show.Cut(show.Bold(title+": ")+show.Line(p.query+"▏"), width)}
	if p.trouble != "" {
		lines = append(lines, show.Cut(show.Bad("✗ "+p.trouble), width))
	}
	first, last := around(p.cursor, len(matches), max(height-len(lines), 1))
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

func (p *picker) hint() string {
	switch {
	case p.renaming != nil:
		return "enter rename · esc back"
	case p.rename != nil:
		return "type to search · ctrl+r rename · esc cancel"
	}
	return "type to search · ↑↓ and enter · esc cancel"
}
