package fspath

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFolderThatOnlyStartsAlikeIsNotWithin(t *testing.T) {
	dir := t.TempDir()
	assert.True(t, Within(dir, dir))
	assert.True(t, Within(Resolve(dir, "a/b"), dir+"-other", dir))
	assert.False(t, Within(dir+"-other", dir))
	assert.False(t, Within(Resolve(dir, "../a"), dir))
}

func TestAFolderIsListedWhateverItsNameHolds(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "[a]")
	assert.Empty(t, List(dir, ".log"))
	require.NoError(t, os.Mkdir(dir, 0o700))
	for _, name := range []string{"b.log", "a.log", "a.lock"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	assert.Equal(t, []string{filepath.Join(dir, "a.log"), filepath.Join(dir, "b.log")}, List(dir, ".log"))
}
