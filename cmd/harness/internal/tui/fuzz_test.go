package tui

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/quote"
)

// FuzzTyped takes one text for a call's input, and another for what a user types.
func FuzzTyped(f *testing.F) {
	f.Add(`{"command":"ls","timeout":1}`, `/undo 3 "my file" b`)
	f.Add(`{"command":"ls","command":"rm a"}`, "ls -l")
	f.Add(`{"command":"ls","Command":"rm a"}`, "/")
	f.Add(`{"path":"a"}`, `{"path":"b"}`)
	f.Fuzz(func(t *testing.T, input, typed string) {
		for _, word := range quote.Words(typed) {
			require.Contains(t, typed, word)
		}
		require.True(t, !quote.IsCommand(typed) || typed[0] == '/')
		require.Len(t, spans(typed, "ls"), strings.Count(typed, "ls"))
		if !json.Valid([]byte(input)) || !gjson.Parse(input).IsObject() || !utf8.ValidString(typed) {
			return
		}
		var call struct{ Command any }
		if changed, ok := edited(json.RawMessage(input), typed); ok && string(changed) != typed && json.Unmarshal(changed, &call) == nil {
			require.Equal(t, typed, call.Command, "another command would run than the one that was typed")
			require.Equal(t, typed, editable(changed))
		}
	})
}
