package claude

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/internal/cli"
)

func TestAProjectsSettingsMayNameAGateway(t *testing.T) {
	project := t.TempDir()
	program := cli.Program{Env: []string{"HOME=" + t.TempDir(), "PWD=" + project}}
	assert.False(t, mayUseGateway(program))
	require.NoError(t, os.Mkdir(filepath.Join(project, ".claude"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(project, ".claude", "settings.local.json"), []byte(`{"env":{"ANTHROPIC_BASE_URL":"x"}}`), 0o600))
	assert.True(t, mayUseGateway(program))
}
