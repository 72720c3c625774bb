package opencode

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzFolders takes a text for the user's own rule about other folders.
func FuzzFolders(f *testing.F) {
	for _, seed := range []string{`"ask"`, `{"*":"deny","/a \"b\"/*":"allow"}`, `["ask",{}]`, `null`, `{"":1}`, ` {} `} {
		f.Add(seed, "/more")
	}
	f.Fuzz(func(t *testing.T, rule, dir string) {
		if !json.Valid([]byte(rule)) || !utf8.ValidString(dir) {
			return
		}
		var actions map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(withFolders(json.RawMessage(rule), []string{dir}), &actions))
		require.JSONEq(t, `"allow"`, string(actions[filepath.Join(dir, "*")]))
	})
}
