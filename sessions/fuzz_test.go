package sessions

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

// FuzzClientsAndAnswers takes one text for a client's schema, and another for what a model writes to fit it.
func FuzzClientsAndAnswers(f *testing.F) {
	f.Add(`{"type":"object","properties":{"a":{"type":"integer"}},"required":["a"]}`, "Here:\n```json\n{\"a\": 1}\n```\nDone.")
	f.Add(`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object"}`, `{"questions":[{"question":"Which?"}],"question":1}`)
	f.Add(`true`, "```")
	f.Add(`{}`, "")
	f.Add(`null`, "--from x --resume-session-at=y --resume-drops-turn")
	f.Add(`{"type":"object","$ref":"#"}`, "\"```é\"")
	wanted := regexp.MustCompile("(?i)é|a")
	f.Fuzz(func(t *testing.T, schema, answer string) {
		if resolved, err := resolveSchema("outputSchema", json.RawMessage(schema)); err != nil {
			require.ErrorIs(t, err, protocol.ErrInvalidParams)
		} else if value, err := fit(answer, resolved); err == nil {
			require.True(t, json.Valid(value))
			require.Contains(t, answer, string(value))
		}
		if _, err := checkTools(protocol.OpenParams{Tools: []protocol.ClientTool{{Name: "a", InputSchema: json.RawMessage(schema)}}}); err != nil {
			require.ErrorIs(t, err, protocol.ErrInvalidParams)
		}
		require.LessOrEqual(t, len(questionsIn(protocol.ToolStarted{Name: "question", Input: json.RawMessage(answer)})), len(answer))
		require.True(t, utf8.ValidString(around(wanted, answer)))
		var started settings
		started.Args = strings.Fields(answer)
		require.NotContains(t, started.lastingArgs(), "--resume-session-at")
	})
}
