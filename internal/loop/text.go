package loop

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/harnessd/harness/internal/quote"
)

// slug makes a part of a file's or a branch's name from any text.
func slug(text string) string {
	const longest = 40
	words := strings.FieldsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	joined := strings.Join(words, "-")
	if joined = strings.TrimSuffix(joined[:min(len(joined), longest)], "-"); joined == "" {
		return "task"
	}
	return joined
}

// names lists paths or titles in a notice.
func names(items []string) string {
	const most = 20
	if len(items) > most {
		return quote.Line(strings.Join(items[:most], ", "), 2000) + fmt.Sprintf(" and %d more", len(items)-most)
	}
	return quote.Line(strings.Join(items, ", "), 2000)
}
