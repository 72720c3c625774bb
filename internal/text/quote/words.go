package quote

import (
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

var word = pattern.New(`"[^"]+"|\S+`)

// Words splits what a user typed at its spaces, except those between double quotes. It is nil if there are none.
func Words(text string) []string {
	words := word().FindAllString(text, -1)
	for i := range words {
		words[i] = strings.Trim(words[i], `"`)
	}
	return words
}

// IsCommand reports whether what a user typed starts as an agent's command does, such as /clear, and not as a path such as /api/users.
func IsCommand(text string) bool {
	return strings.HasPrefix(text, "/") && strings.Count(strings.Fields(text)[0], "/") == 1
}

// SplitCommand parts a command, as [IsCommand] knows one, into its name, without the slash, and the rest. Other text has no name.
func SplitCommand(text string) (name, rest string) {
	if !IsCommand(text) {
		return "", text
	}
	name = strings.Fields(text)[0]
	return name[1:], strings.TrimSpace(text[len(name):])
}

// Shell returns text as one argument for any POSIX shell.
// The Quote of mvdan.cc/sh can't do that: for such a shell it refuses a line break, a tab and bytes that are not UTF-8.
func Shell(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,:/-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
