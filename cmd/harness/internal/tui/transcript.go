package tui

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/harnessd/harness/internal/front/show"
)

// A look is all that a block's lines depend on, besides its content.
type look struct {
	width    int
	detailed bool // whole outputs and diffs, not their beginnings
	light    bool // the terminal's background
}

// A block is one thing in the transcript. It is drawn only when it is on the screen.
type block struct {
	draw  func(look) []string
	tight bool // no blank line before it
	look  look // that lines were drawn for; zero if they are stale
	lines []string
}

func (b *block) changed() { b.look = look{} }

func (b *block) erase() {
	b.draw = func(look) []string { return nil }
	b.changed()
}

func (b *block) render(l look) []string {
	if b.look != l {
		b.look, b.lines = l, b.draw(l)
		if !b.tight && len(b.lines) > 0 {
			b.lines = append([]string{""}, b.lines...)
		}
	}
	return b.lines
}

// A transcript is the conversation so far. Showing it costs the same however long it is.
type transcript struct {
	blocks   []*block
	scrolled bool // the user has left the end
	top      position
}

type position struct{ block, line int }

func (t *transcript) add(draw func(look) []string) *block {
	b := &block{draw: draw}
	t.blocks = append(t.blocks, b)
	return b
}

// insertAfter adds a block behind another, and leaves what the user is reading where it is.
func (t *transcript) insertAfter(before *block, draw func(look) []string) *block {
	at := len(t.blocks)
	for at > 0 && t.blocks[at-1] != before {
		at--
	}
	t.blocks = slices.Insert(t.blocks, at, &block{draw: draw})
	if at <= t.top.block {
		t.top.block++
	}
	return t.blocks[at]
}

// say adds lines that are already harmless.
func (t *transcript) say(lines ...string) *block {
	return t.add(func(l look) []string { return indent("  ", "  ", wrap(lines, l.width-2)) })
}

func (t *transcript) last() *block {
	if len(t.blocks) == 0 {
		return nil
	}
	return t.blocks[len(t.blocks)-1]
}

// window returns the height lines that are on the screen.
func (t *transcript) window(l look, height int) []string {
	if t.scrolled && len(t.from(t.top, l, height+1)) <= height {
		t.scrolled = false
	}
	if !t.scrolled {
		t.top = t.back(position{block: len(t.blocks)}, l, height)
	}
	lines := t.from(t.top, l, height)
	return append(lines, make([]string, height-len(lines))...)
}

// scroll moves the window down by n lines, or up if n is negative.
func (t *transcript) scroll(l look, n int) {
	t.scrolled = true
	if n < 0 {
		t.top = t.back(t.top, l, -n)
		return
	}
	for t.top.line += n; t.top.block < len(t.blocks); t.top.block++ {
		size := len(t.blocks[t.top.block].render(l))
		if t.top.line < size {
			return
		}
		t.top.line -= size
	}
}

func (t *transcript) back(p position, l look, n int) position {
	for p.line -= n; p.line < 0 && p.block > 0; {
		p.block--
		p.line += len(t.blocks[p.block].render(l))
	}
	p.line = max(p.line, 0)
	return p
}

func (t *transcript) from(p position, l look, n int) []string {
	var lines []string
	for ; p.block < len(t.blocks) && len(lines) < n; p = (position{block: p.block + 1}) {
		drawn := t.blocks[p.block].render(l)
		drawn = drawn[min(p.line, len(drawn)):]
		lines = append(lines, drawn[:min(len(drawn), n-len(lines))]...)
	}
	return lines
}

// wrap breaks lines at width, and carries a line's style over to its other parts.
func wrap(lines []string, width int) []string {
	var wrapped []string
	for _, line := range lines {
		if ansi.StringWidth(line) <= width {
			wrapped = append(wrapped, line)
			continue
		}
		wrapped = append(wrapped, strings.Split(lipgloss.Wrap(line, max(width, 1), ""), "\n")...)
	}
	return wrapped
}

func indent(first, others string, lines []string) []string {
	indented := make([]string, len(lines))
	for i, line := range lines {
		indented[i], first = first+line, others
	}
	return indented
}

func styled(style func(string) string, lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = style(line)
	}
	return out
}

// abridged keeps the first n lines, unless the user has asked for all.
func abridged(l look, lines []string, n int) []string {
	if l.detailed || len(lines) <= n+1 {
		return lines
	}
	return append(lines[:n:n], show.Dim("… "+show.Plural(len(lines)-n, "more line")+" (ctrl+o)"))
}
