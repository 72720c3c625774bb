package codex

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

func TestAModelIsJudgedByTheVersionAndTheLogin(t *testing.T) {
	catalog := gjson.Parse(`[{"slug":"new","visibility":"list","minimal_client_version":"0.180.0"},
		{"slug":"plan-only","visibility":"list","supported_in_api":false},{"slug":"hidden","visibility":"hide"},{"slug":"old","visibility":"list"}]`).Array()
	for _, c := range []struct {
		model    string
		own      installation
		status   protocol.Support
		fallback string
	}{
		{"new", installation{"0.99.0", true}, protocol.Unsupported, "plan-only"},
		{"new", installation{"0.180.0", false}, protocol.Supported, ""},
		{"new", installation{"", false}, protocol.Supported, ""},
		{"plan-only", installation{"0.99.0", false}, protocol.Unsupported, "old"},
		{"other", installation{"0.180.0", true}, protocol.Unsupported, "new"},
		{"other", installation{"0.180.0", false}, protocol.SupportUnknown, "new"},
	} {
		found := judge(c.model, catalog, c.own)
		assert.Equal(t, c.status, found.Status, "%v", c)
		assert.Equal(t, c.fallback, protocol.OrZero(found.FallbackModel), "%v", c)
	}
}

func TestOnlyASchemaThatOpenAITakesIsStrict(t *testing.T) {
	for schema, want := range map[string]bool{
		`{"type":"object","properties":{"a":{"type":"array","items":{"type":"string"}}},"required":["a"],"additionalProperties":false}`: true,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]}`:                                                       false,
		`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":false}`:                                           false,
		`{"type":"object","properties":{"a":{"type":"array"}},"required":["a"],"additionalProperties":false}`:                           false,
		`{"type":"object","properties":{"a":{"type":"string","not":{}}},"required":["a"],"additionalProperties":false}`:                 false,
	} {
		assert.Equal(t, want, isStrict(gjson.Parse(schema)), schema)
	}
}

func TestAnEditThroughALinkIsWhereItLeads(t *testing.T) {
	project, added, outside := t.TempDir(), t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(outside, "new"), filepath.Join(project, "link")))
	for path, want := range map[string]bool{
		filepath.Join(project, "a", "b"): true, filepath.Join(added, "a"): true,
		filepath.Join(project, "link"): false, filepath.Join(added, ".git", "config"): false, filepath.Join(outside, "a"): false,
	} {
		assert.Equal(t, want, isWritable(path, []string{project, added}), path)
	}
}
