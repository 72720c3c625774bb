package prompt

import (
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

// The words with which a line of an agent's final message may start. Agents cheat less when they have another way out.
const (
	TestsChanged = "TESTS_CHANGED:"
	CannotDo     = "CANNOT_DO:"
	Question     = "QUESTION:"
)

var (
	// marked allows for the emphasis, bullets and headings that models like to add.
	marked  = pattern.New("^[\\s#>*_`-]*(TESTS_CHANGED|CANNOT_DO|QUESTION)[*_`]*:[*_`]*(.*)$")
	nothing = pattern.New(`(?i)^[^\pL\pN]*(none|no|n/?a|false|nothing)[^\pL\pN]*$`)
)

// Said returns what a final message says after one of those words, to the end of its paragraph, or "". Code in a fence does not count.
func Said(message, word string) string {
	var said []string
	inFence, saying := false, false
	for line := range strings.Lines(message) {
		line = strings.TrimSpace(line)
		match := marked.Groups(line)
		switch {
		case strings.HasPrefix(line, "```"):
			inFence, saying = !inFence, false
		case inFence:
		case match != nil:
			saying = match[1]+":" == word && !nothing.In(match[2])
			line = strings.TrimSpace(match[2])
		case line == "" && len(said) > 0 || strings.HasPrefix(line, "EXIT_SIGNAL"):
			saying = false
		}
		if saying && line != "" {
			said = append(said, line)
		}
	}
	return nothing.Without(strings.Join(said, " ")) // "None" may stand on a line of its own
}
