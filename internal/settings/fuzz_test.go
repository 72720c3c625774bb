package settings

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/scope"
)

// FuzzTrustAndModel takes one text for the list of trusted folders, and another for a model's name.
func FuzzTrustAndModel(f *testing.F) {
	f.Add(`{"version":1,"folders":["/elsewhere"]}`, "sonnet")
	f.Add(`{"version":2,"folders":["/"]}`, "openrouter/meta-llama/Llama-4")
	f.Add(`{"folders":["",".","..",null]}`, "claude-opus-5-5[1m]")
	f.Add(`{"folders":["/"],"version":"1"}`, "/")
	f.Add(`null`, "")
	home := f.TempDir()
	path := filepath.Join(home, trustFile)
	f.Fuzz(func(t *testing.T, text, model string) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		list, err := readTrust(home)
		if err != nil {
			require.ErrorContains(t, err, trustFile)
			require.False(t, Trusted(scope.Scope{Home: home, Dir: home}), "a list that can't be read trusts nothing")
		} else if list.covers(home) {
			require.True(t, slices.ContainsFunc(list.Folders, filepath.IsAbs), "a folder is trusted that no entry names")
		}
		if err == nil && json.Valid([]byte(text)) && utf8.ValidString(text) {
			require.NoError(t, os.WriteFile(path, []byte("\ufeff"+text), 0o600))
			marked, err := readTrust(home)
			require.NoError(t, err)
			require.Equal(t, list, marked)
		}
		if full, err := (&Settings{home: home}).FullName(model, nil, nil); err == nil {
			require.Contains(t, full, "/")
		}
	})
}
