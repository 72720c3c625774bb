package toolset

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/scope"
)

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`[{"name":"a","description":"b","inputSchema":{"type":"object"},"readOnly":true,"command":["./tool.exe","x"]}]`,
		"\ufeff[{\"name\":\"a\",\"command\":[\"tool.exe\"]}]\r\n", `[null]`, `[{"command":[""]}]`, `[{"command":["."]}]`, `[{"comand":"a"}]`, `[] []`, "\xff\xfe[\x00]\x00",
	} {
		f.Add([]byte(seed))
	}
	dir := f.TempDir()
	path := filepath.Join(dir, "tools.json")
	require.NoError(f, os.WriteFile(filepath.Join(dir, "tool.exe"), nil, 0o700))
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		tools, err := Read(path, scope.Scope{Dir: dir, Env: []string{"PATH=" + dir}})
		if err != nil {
			require.ErrorContains(t, err, "tools.json")
		}
		for _, one := range tools {
			require.True(t, filepath.IsAbs(one.Command[0]), "a session in another folder would supply its own %q", one.Command[0])
		}
	})
}
