package show_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func FuzzText(f *testing.F) {
	for _, seed := range []string{"\x1b]52;c;eA==\a", "\x1b\x1b[0m[2J", "\u009b2J\x9b\x7f", "a\rb\b\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		assert.JSONEq(t, string(encoded), show.JSON(encoded))
		assert.Equal(t, show.Refusal(&protocol.Error{Message: "a " + text}, nil), (&protocol.Error{Message: "a " + text}).Error())
		for _, shown := range []string{show.Text(text), show.Exact(text), show.Line(text), show.Output(text), show.JSON(encoded)} {
			assert.Equal(t, strings.ToValidUTF8(shown, ""), shown)
			assert.Negative(t, strings.IndexFunc(shown, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' || r == '\u202e' }))
		}
	})
}

func TestARequestHidesNothing(t *testing.T) {
	call := protocol.ToolStarted{Command: new("ls\x1b[;mv a b\r#\nrm c")}
	assert.Equal(t, []string{"$ ls␛[;mv a b␍#", "rm c"}, show.Request("/p", call))
	assert.Equal(t, "red\n", show.Text("\x1b[31mred\x1b[0m\r\n"))
}

func TestChanges(t *testing.T) {
	lines := show.Changes(".", []protocol.Change{
		{Path: "a", OldText: new("one\n-- two\n"), NewText: new("one\n++ three")}, {Path: "b", Omitted: "binary"},
	})
	assert.Equal(t, "a +1 -1\n1  one\n2 --- two\n2 +++ three\nb (binary)", ansi.Strip(strings.Join(lines, "\n")))

	const middle = "1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7\r\n8\r\n"
	lines, _ = show.Diff(protocol.Change{OldText: new(middle + "old\r\n"), NewText: new("a\r\nb\r\n" + middle + "new\r\n")})
	assert.Equal(t, " 1 +a\n 2 +b\n 3  1\n 4  2\n ⋮\n 9  7\n10  8\n 9 -old\n11 +new", ansi.Strip(strings.Join(lines, "\n")))
}

func TestARefusalHasNoWordOfTheWire(t *testing.T) {
	for message, want := range map[string]string{
		`permissionId: no request "p1" is waiting`: "that request has been answered already, or its turn has ended",
		"attachments[2]: bob takes no images":      "bob takes no images",
		"paths: it is empty":                       "it is empty",
	} {
		assert.Equal(t, want, show.Refusal(&protocol.Error{Code: protocol.ErrInvalidParams, Message: message}, nil))
	}
}

func TestMeter(t *testing.T) {
	var meter show.Meter
	see := func(worker string, event protocol.Event) string {
		meter.See(protocol.Envelope{Worker: worker, Event: event})
		return meter.String()
	}
	tokens := func(n int64) *protocol.Usage { return &protocol.Usage{TotalTokens: &n} }
	assert.Empty(t, meter.String())
	assert.Equal(t, "100 tokens · cost unknown", see("a", protocol.UsageUpdated{Usage: tokens(100)}))
	assert.Equal(t, "300 tokens · $0.50", see("a", protocol.UsageUpdated{Usage: tokens(300), CostUSD: new(0.5)}), "an update replaces the last")
	assert.Equal(t, "1.3k tokens · $0.50", see("b", protocol.UsageUpdated{Usage: tokens(1000)}))
	assert.Equal(t, "1.4k tokens · $0.75", see("a", protocol.IterationFinished{Outcome: protocol.Outcome{Usage: tokens(400), CostUSD: new(0.75)}}))
	assert.Equal(t, "1.4k tokens · $0.75+", see("b", protocol.IterationFinished{Outcome: protocol.Outcome{Usage: tokens(1000)}}))
	assert.Equal(t, "$0.0001", show.Dollars(new(1e-7), false), "a cost is never shown as none")
	assert.Equal(t, show.Unknown, show.Dollars(new(0.0), true), "nor is one that is unknown")
	assert.Equal(t, "9 tokens · cost unknown", show.Spent(&protocol.Usage{TotalTokens: new(int64(9))}, new(0.0), true))
}
