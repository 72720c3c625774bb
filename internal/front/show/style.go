package show

import (
	"strings"

	"charm.land/lipgloss/v2" //nolint:depguard // only the command imports this package, so the daemon does not load it
)

// Bold styles a line as a heading.
func Bold(line string) string { return lipgloss.NewStyle().Bold(true).Render(line) }

// Dim styles a line that matters less.
func Dim(line string) string { return lipgloss.NewStyle().Faint(true).Render(line) }

// Accent styles a line that is the user's, or has the focus.
func Accent(line string) string { return lipgloss.NewStyle().Foreground(lipgloss.Cyan).Render(line) }

// Good styles a success.
func Good(line string) string { return lipgloss.NewStyle().Foreground(lipgloss.Green).Render(line) }

// Warn styles what needs attention.
func Warn(line string) string { return lipgloss.NewStyle().Foreground(lipgloss.Yellow).Render(line) }

// Bad styles a failure.
func Bad(line string) string { return lipgloss.NewStyle().Foreground(lipgloss.Red).Render(line) }

// Mark returns a tick or a cross.
func Mark(ok bool) string {
	if ok {
		return Good("✓")
	}
	return Bad("✗")
}

// Bar draws part of a whole in width cells.
func Bar(part, whole, width int) string {
	filled := 0
	width = max(width, 0)
	if whole > 0 {
		filled = min(width*part/whole, width)
	}
	return Good(strings.Repeat("█", filled)) + Dim(strings.Repeat("░", width-filled))
}

// Join puts a dot between the parts that are not empty.
func Join(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, " · ")
}
