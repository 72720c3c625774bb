package acpclient

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
)

// FuzzImport takes each line for an update in a conversation's replay, for a session's choices, and for a call's fields.
func FuzzImport(f *testing.F) {
	f.Add(`{"sessionUpdate":"user_message_chunk","content":{"type":"text","text":"Hi"}}
{"sessionUpdate":"agent_thought_chunk","content":{"text":"Hm"}}
{"sessionUpdate":"agent_message_chunk","content":{"text":"Hel"}}
{"sessionUpdate":"agent_message_chunk","content":{"text":"lo"}}`)
	f.Add(`{"sessions":[{"sessionId":"a","title":"One\ntwo","updatedAt":"2026-01-01T00:00:00+02:00"},{"updatedAt":"9999-12-31T23:00:00-02:00"},1]}`)
	f.Add(`{"configOptions":[{"id":"m","category":"model","currentValue":"a","options":[{"value":"a"},{"options":[{"value":"b"},{}]}]}]}
{"models":{"currentModelId":"a","availableModels":[{"modelId":"a"}]}}`)
	f.Add(`{"content":[{"content":{"type":"text","text":"[in /p] a"}}]}
{"content":[{"content":{"type":"text","text":"[in /p] ab"}}]}`)
	f.Fuzz(func(t *testing.T, lines string) {
		var said []agents.Message
		call, output := tool{}, ""
		for line := range strings.Lines(lines) {
			if !json.Valid([]byte(line)) {
				continue
			}
			value := gjson.Parse(strings.ToValidUTF8(line, "?"))
			said = withChunk(said, value)
			output += call.growth(value)
			require.Equal(t, call[printed].Str, output, "some output was told twice, or not at all")
			for _, choice := range selectorOf(value, "model").choices {
				require.NotEmpty(t, choice.ID)
			}
			_, err := json.Marshal(conversationsIn(value))
			require.NoError(t, err, "one entry spoils the whole list")
		}
		for i, message := range said {
			require.NotEmpty(t, message.Text)
			require.True(t, i == 0 || said[i-1].FromUser != message.FromUser, "the speakers take turns")
		}
	})
}
