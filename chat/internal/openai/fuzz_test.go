package openai

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzReasoning takes a text for the details of reasoning that a stored message has.
func FuzzReasoning(f *testing.F) {
	f.Add(`[{"type":"reasoning.text","format":"anthropic-claude-v1","text":"a"},{"type":"reasoning.encrypted","format":"google-gemini-v1","data":"b"}]`)
	f.Add(`[1,{"type":"reasoning.text","signature":"s"},{"a":`)
	f.Fuzz(func(t *testing.T, details string) {
		sent, err := json.Marshal(sendable(details))
		require.NoError(t, err, "the request could not be sent")
		require.Len(t, sendable(string(sent)), len(sendable(details)))
	})
}
