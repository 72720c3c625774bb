package shell

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGitsBashComesBeforeThatOfWSL(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{`System32\bash.exe`, `Git\cmd\git.exe`, `Git\bin\bash.exe`} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), nil, 0o755))
	}
	found, err := findShell([]string{"PATH=" + root + `\System32;` + root + `\Git\cmd`})
	require.NoError(t, err)
	require.Equal(t, root+`\Git\bin\bash.exe`, found)
}
