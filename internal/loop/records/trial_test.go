package records

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStoredNotesOfATrial(t *testing.T) {
	const worktree = "/home/me/.harness/worktrees/app/trial"
	written := filepath.Join(t.TempDir(), "trial")
	require.NoError(t, WriteTrial(written, worktree))
	for _, file := range []string{"testdata/trial-v0", "testdata/trial-v1", written} {
		noted, err := ReadTrial(file)
		require.NoError(t, err)
		assert.Equal(t, worktree, noted, file)
	}
	data, err := os.ReadFile(written)
	require.NoError(t, err)
	assert.Contains(t, string(data), `"version": 1`)

	require.NoError(t, WriteTrial(written, "/caf\xe9/trial"))
	noted, err := ReadTrial(written)
	require.NoError(t, err)
	assert.Equal(t, "/caf\xe9/trial", noted)

	require.NoError(t, os.WriteFile(written, []byte(`{"version": 2, "worktree": "/trial"}`), 0o644))
	_, err = ReadTrial(written)
	assert.ErrorContains(t, err, "upgrade")
}
