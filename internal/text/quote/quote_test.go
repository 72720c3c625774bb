package quote

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestValues(t *testing.T) {
	for got, want := range map[string]string{
		Printable("a\x1b[2J\tb\r\n"):                           "a[2J\tb\n",
		Flat(" a\r\n\x00 b "):                                  "a b",
		Line("één\ntwee", 5):                                   "één t…",
		List(strings.Split("abcdefghijklmnopqrstuv", ""))[54:]: "s, t and 2 more",
		Tail("añb€", 3):                                        "ñb€",
		CutEnd("añb", 2):                                       "a…",
		CutMiddle("0123456789", 4):                             "01\n[6 bytes left out]\n89",
		Fence("a\n````\nb\n"):                                  "`````\na\n````\nb\n`````",
	} {
		assert.Equal(t, want, got)
	}
}

func TestNoCutSplitsACharacterAndNothingClosesAFence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("a `\n\x1bñ€😀"))).Draw(t, "text")
		limit := rapid.IntRange(0, 20).Draw(t, "limit")
		for _, cut := range []string{Line(text, limit), Tail(text, limit), CutEnd(text, limit), CutMiddle(text, limit)} {
			assert.True(t, utf8.ValidString(cut), "%q", cut)
		}
		assert.False(t, strings.ContainsFunc(Line(text, limit), unicode.IsControl))
		fence, _, _ := strings.Cut(Fence(text), "\n")
		assert.NotContains(t, text, fence)
	})
}

func TestAShellTakesQuotedTextAsText(t *testing.T) {
	texts := []string{"", "plain/a.b", "it's", "''", "a b", "a\nb\t\r", "$(echo x)", "`echo x`", "$HOME", "~", "*", "{a,b}", `\`, `"`, "#", "a;b", "a=b", "!!", "\xff\x1b", "é"}
	script := `printf '%s\0'`
	for _, text := range texts {
		script += " " + Shell(text)
	}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", script).Output()
	require.NoError(t, err)
	assert.Equal(t, append(texts, ""), strings.Split(string(out), "\x00"))
}

func FuzzWhatAUserTypes(f *testing.F) {
	f.Add(`/add "my file.go" b`)
	f.Add("/api/users\u00a0is slow")
	f.Fuzz(func(t *testing.T, text string) {
		name, rest := SplitCommand(text)
		if IsCommand(text) {
			assert.Equal(t, strings.Fields(text), strings.Fields("/"+name+" "+rest))
		} else {
			assert.Equal(t, []string{"", text}, []string{name, rest})
		}
		for _, word := range Words(text) {
			assert.Contains(t, text, word)
		}
	})
}
