package builtin

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/builtin/internal/strict"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/settings/skills"
)

// FuzzSubAgentAndSchema takes a text for a sub-agent's file, and for the schema of a server's tool.
func FuzzSubAgentAndSchema(f *testing.F) {
	for _, seed := range []string{
		"---\ndescription: Reviews\ntools: Read, LS, Bash(git diff:*), Bash (*), mcp__a__*\ndisallowedTools: [Edit, \"Read(./.env)\"]\n---\nReview it.",
		"---\ntools:\n- Bash(\n- Agent(a)\n- Bash()\n---\n", "---\ntools: inherit\n---\n",
		`{"type":"object","properties":{"a.b":{"type":["array","null"],"items":{"type":"string","enum":["x"]}}},"required":["a.b"],"additionalProperties":false}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":false}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var sub subAgent
		if d, err := skills.ParseDocument(text); err == nil && sub.readTools(d, tool.Place{Dir: "/p"}, nil) == nil {
			require.Subset(t, sub.Tools, sub.narrowed)
			require.True(t, len(sub.narrowed) == 0 || sub.limits != nil, "a tool has lost its limits")
		}
		if schema := gjson.Parse(text); json.Valid([]byte(text)) && strict.Fits(json.RawMessage(text)) {
			require.Equal(t, gjson.False, schema.Get("additionalProperties").Type)
			for name := range schema.Get("properties").Map() {
				require.True(t, slices.ContainsFunc(schema.Get("required").Array(), func(item gjson.Result) bool { return item.Str == name }), name)
			}
		}
	})
}
