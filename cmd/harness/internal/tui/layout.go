package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/harnessd/harness/internal/front/show"
)

// sides puts left and right on one line, cutting left if both don't fit.
func sides(left, right string, width int) string {
	if right == "" {
		return show.Cut(left, width)
	}
	room := width - lipgloss.Width(right) - 1
	return show.Cut(show.Pad(show.Cut(left, room), room)+" "+right, width)
}

func rule(width int) string { return show.Dim(strings.Repeat("─", max(width, 0))) }

func fullScreen(lines []string) tea.View {
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

// header is the top line: a name, what it is about, and a rule that runs up to the figures.
func header(name, about, figures string, width int) string {
	badge := lipgloss.NewStyle().Foreground(lipgloss.Cyan).Reverse(true).Bold(true).Render(" " + show.Line(name) + " ")
	left := badge + " " + about + " "
	room := width - lipgloss.Width(left)
	if figures != "" {
		room -= lipgloss.Width(figures) + 1
	}
	return sides(left+rule(room), figures, width)
}

func pointAt(line string, chosen bool) string {
	if chosen {
		return show.Accent("▸ " + line)
	}
	return "  " + line
}

// around returns the range of at most size of a list's n items in which to show the one at index.
func around(index, n, size int) (first, last int) {
	first = max(min(index-size/2, n-size), 0)
	return first, min(first+size, n)
}
