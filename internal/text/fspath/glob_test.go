package fspath

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFoldersNameIsNoPattern(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "[slug]")
	wanted := filepath.Join(folder, "deep", "a.pyc")
	require.NoError(t, os.MkdirAll(wanted, 0o755))
	require.Equal(t, []string{wanted}, Glob(folder, "*/*.pyc"))
}
