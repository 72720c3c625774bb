package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/sahilm/fuzzy"

	"github.com/harnessd/harness/cmd/harness/internal/mention"
	"github.com/harnessd/harness/internal/front/show"
)

const mostFilesOffered = 50

// An offer is a way to finish the command or the mention that is being typed.
type offer struct {
	label, about string // both harmless
	typed, whole string // the text before the cursor, and what takes its place
}

// A fileMenu has the project's files, for as long as a mention is being typed.
type fileMenu struct {
	paths   []string
	written string // the mention that offers are for
	offers  []offer
}

func (c *chat) offered() []offer {
	if c.input.recalling() {
		return nil
	}
	if c.files != nil {
		return c.files.offersFor(mention.Begun(c.input.beforeCursor()))
	}
	return c.offeredCommands()
}

// offeredCommands returns those whose name is being typed, an exact match first.
func (c *chat) offeredCommands() (offers []offer) {
	typed := c.input.area.Value()
	if !strings.HasPrefix(typed, "/") || typed != c.input.beforeCursor() {
		return nil
	}
	for _, cmd := range c.commands() {
		if whole := "/" + cmd.name; whole == typed {
			offers = slices.Insert(offers, 0, offer{cmd.usage(), cmd.about, typed, whole})
		} else if strings.HasPrefix(whole, typed) {
			offers = append(offers, offer{cmd.usage(), cmd.about, typed, whole})
		}
	}
	return offers
}

func (m *fileMenu) offersFor(written, path string) []offer {
	if written == m.written {
		return m.offers
	}
	found := m.paths
	if slices.Contains(m.paths, path) && !strings.HasSuffix(path, "/") {
		found = []string{path}
	} else if path != "" {
		found = nil
		for _, match := range fuzzy.Find(path, m.paths) {
			found = append(found, match.Str)
		}
	}
	m.written, m.offers = written, nil
	for _, path := range found[:min(len(found), mostFilesOffered)] {
		m.offers = append(m.offers, offer{label: show.Line(path), typed: written, whole: mention.Of(path)})
	}
	return m.offers
}

// followMention reads the project's files anew when a mention is begun, as the agent may have added some.
func (c *chat) followMention() tea.Cmd {
	if written, _ := mention.Begun(c.input.beforeCursor()); written == "" {
		c.files = nil
		return nil
	}
	if c.files != nil {
		return nil
	}
	menu, dir := &fileMenu{}, c.Dir
	c.files = menu
	return func() tea.Msg {
		paths := mention.Files(c.ctx, dir)
		return replyMsg(func() tea.Cmd {
			*menu = fileMenu{paths: paths}
			return nil
		})
	}
}

// pressInMenu moves among the offers, and takes one.
func (c *chat) pressInMenu(name string) (taken bool) {
	offered := c.offered()
	if len(offered) == 0 {
		return false
	}
	c.chosen = min(c.chosen, len(offered)-1)
	switch chosen := offered[c.chosen]; name {
	case "up":
		c.chosen = (c.chosen + len(offered) - 1) % len(offered)
	case "down":
		c.chosen = (c.chosen + 1) % len(offered)
	case "tab", "enter":
		// Half a name is only completed, so that a slip of the finger starts no paid turn.
		if chosen.whole == chosen.typed && name == "enter" {
			return false
		}
		if !strings.HasSuffix(chosen.whole, "/") { // in a folder, the user may go on
			chosen.whole += " "
		}
		c.input.complete(chosen.typed, chosen.whole)
		c.chosen = 0
	default:
		return false
	}
	return true
}
