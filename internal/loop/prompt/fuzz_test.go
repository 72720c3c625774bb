package prompt

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzSaid(f *testing.F) {
	for _, seed := range []string{
		"Done.\n\n**QUESTION:** Which one?\r\nA or B\n\nEXIT_SIGNAL: false", "```\nCANNOT_DO: x\n```\n- TESTS_CHANGED: none",
		"## CANNOT_DO:\n\nThere is no key.", "QUESTION:\nNone.", "QUESTION: \xff\n```",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		for _, word := range []string{TestsChanged, CannotDo, Question} {
			said := Said(message, word)
			require.LessOrEqual(t, len(said), len(message))
			require.NotContains(t, said, "\n")
			require.False(t, nothing.In(said), "%q says that there is nothing", said)
			require.True(t, said == "" || strings.Contains(message, strings.TrimSuffix(word, ":")))
			require.True(t, utf8.ValidString(said) || !utf8.ValidString(message))
			require.True(t, strings.HasPrefix(Said(word+" 该用 N/A 吗\n\n"+message, word), "该用 N/A 吗"), "words in another script were dropped")
		}
	})
}
