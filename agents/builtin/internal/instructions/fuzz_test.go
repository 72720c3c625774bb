package instructions

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzMentions(f *testing.F) {
	for _, seed := range []string{
		"See @docs/a.md, (@b\\ c.md) and me@home.", "- ```go\n@a\n```\n@b `@c` ``@d`` <!-- @e\n-->", "~~~\n```\n@a\n~~~~\r\n（@说明.md）", "<!-- @a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		names := mentions(text)
		require.LessOrEqual(t, len(names), strings.Count(text, "@"))
		for _, name := range names {
			require.True(t, name != "" && !strings.ContainsAny(name, "@\n"), "%q", name)
		}
		require.Empty(t, mentions("<!--"+strings.ReplaceAll(text, ">", "")+"-->"), "a comment imports nothing")
	})
}
