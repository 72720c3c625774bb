package catalog

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

// FuzzStoredCopy looks a model up in a stored copy of the catalogue.
func FuzzStoredCopy(f *testing.F) {
	const start = `{"version":1,"fetchedAt":"2099-01-01T00:00:00Z","providers":{"anthropic":[`
	f.Add(start+`{"id":"claude-opus-9-20990101","contextTokens":200000,"input":3,"output":15,"cacheRead":0.3,"efforts":["low"]}]}}`, "claude-opus-9[1m]")
	f.Add(start+`{"id":"a","input":-1,"output":-1},null]}}`, "a")
	f.Add(start+`{"id":"a","input":1e308,"output":1}]}}`, "a-2099-01-01")
	f.Add(start+`{"id":"a","contextTokens":-1}]}}`, "a")
	f.Add(`{"version":2}`, "us.anthropic/claude-sonnet-99.1@20990101:0")
	f.Add(`null`, "sonnet")
	home := f.TempDir()
	f.Fuzz(func(t *testing.T, text, id string) {
		require.NoError(t, os.WriteFile(storedPath(home), []byte(text), 0o600))
		index := Open(home, nil)
		if _, err := index.Date(); err != nil {
			require.ErrorContains(t, err, "models.json")
		}
		model, _ := index.Describe("anthropic", id)
		require.GreaterOrEqual(t, min(model.ContextTokens, model.MaxOutputTokens), int64(0))
		for _, named := range index.Named("anthropic", id) {
			_, known := index.Lookup("anthropic", named)
			require.True(t, known, named)
		}
		tokens := new(int64(1e6))
		usage := &protocol.Usage{InputTokens: tokens, OutputTokens: tokens, CacheReadTokens: tokens, CacheWriteTokens: tokens}
		for _, cost := range []*protocol.Cost{index.Price("anthropic", id, usage), index.HighestPrice("", id, usage)} {
			_, err := json.Marshal(cost)
			require.NoError(t, err)
			require.GreaterOrEqual(t, protocol.OrZero(cost).Total, 0.0)
		}
	})
}
