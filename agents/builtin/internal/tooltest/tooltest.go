// Package tooltest calls tools from tests.
package tooltest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/fspath"
)

// Args are a call's arguments.
type Args = map[string]any

// Prepare prepares a call of the named tool.
func Prepare(t testing.TB, tools []tool.Tool, name string, args Args) (*tool.Call, error) {
	t.Helper()
	input, err := json.Marshal(args)
	require.NoError(t, err)
	return tools[slices.IndexFunc(tools, func(candidate tool.Tool) bool { return candidate.Name == name })].Prepare(input)
}

// Run prepares a call and runs it. One that is refused gives a failed result.
func Run(t testing.TB, tools []tool.Tool, name string, args Args) tool.Result {
	t.Helper()
	call, err := Prepare(t, tools, name, args)
	if err != nil {
		return tool.Failf("%v", err)
	}
	return call.Run(t.Context(), "id")
}

// Folder returns the real path of a new folder that holds files.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := fspath.Real(t.TempDir())
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}
