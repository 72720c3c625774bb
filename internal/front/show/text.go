// Package show turns events, figures and untrusted text into lines for a terminal.
// Styles use the terminal's own 16 colours; the writer drops them where they are not wanted.
package show

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

var colourCodes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;:]*[mK]`) })

// Exact makes text harmless and hides none of it: each control character but
// newline and tab becomes a visible one. It is for what the user is asked to approve.
func Exact(text string) string {
	const pictures = 0x2400 // ␀, and so on for each C0 control
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r < ' ':
			return pictures + r
		case unicode.IsControl(r) || reordersText(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func reordersText(r rune) bool { return r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069 }

// Text is [Exact] for prose and program output, whose colour codes and carriage returns are only noise.
func Text(text string) string {
	if strings.ContainsRune(text, ansi.ESC) {
		text = colourCodes().ReplaceAllString(text, "")
	}
	return Exact(strings.ReplaceAll(text, "\r", ""))
}

// Output is [Text] for what a command printed. Of a line that was written over, as a progress bar is, it keeps the last state.
func Output(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return Text(strings.Join(lines, "\n"))
}

// Line is [Text] on one line.
func Line(text string) string { return strings.Join(strings.Fields(Text(text)), " ") }

// JSON escapes the control characters that JSON allows in a string. The value is unchanged.
func JSON(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r >= 0x7f && unicode.IsControl(r) || reordersText(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Lines splits harmless text into lines with no tabs.
func Lines(text string) []string {
	if text = strings.TrimRight(text, "\n"); text == "" {
		return nil
	}
	return strings.Split(strings.ReplaceAll(text, "\t", "    "), "\n")
}

// Cut shortens a line to width cells.
func Cut(line string, width int) string { return ansi.Truncate(line, max(width, 1), "…") }

// Pad lengthens a line to width cells.
func Pad(line string, width int) string {
	return line + strings.Repeat(" ", max(width-ansi.StringWidth(line), 0))
}
