package show

import (
	"slices"
	"strconv"
	"strings"

	"github.com/harnessd/harness/protocol"
)

// Numbered returns the indexes of the options that a reply such as "2" or "1, 3" chooses. It is nil for any other words.
func Numbered(question protocol.Question, reply string) (indexes []int) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(reply, ",", " ")) {
		n, _ := strconv.Atoi(word)
		if n < 1 || n > len(question.Options) || len(indexes) > 0 && !question.Multiple {
			return nil
		}
		if !slices.Contains(indexes, n-1) {
			indexes = append(indexes, n-1)
		}
	}
	return indexes
}

// Question returns what is asked, after its subject if it has one.
func Question(question protocol.Question) string {
	if question.Header == "" {
		return Line(question.Text)
	}
	return Line(question.Header + ": " + question.Text)
}
