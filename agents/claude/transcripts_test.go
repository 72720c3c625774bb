package claude

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/internal/cli"
)

func FuzzTranscript(f *testing.F) {
	f.Add(`{"type":"user","uuid":"a","message":{"content":"hi"}}
{"type":"assistant","uuid":"b","parentUuid":"a","message":{"content":[{"type":"text","text":"hello"}]}}
`)
	f.Add(`{"type":"user","uuid":"a","parentUuid":"a","message":{"content":"round"}}` + "\n{\"type\":")
	config := f.TempDir()
	path := filepath.Join(config, "projects", "-no-project", "id.jsonl")
	require.NoError(f, os.MkdirAll(filepath.Dir(path), 0o700))
	program := cli.Program{Env: []string{"CLAUDE_CONFIG_DIR=" + config}}
	f.Fuzz(func(t *testing.T, transcript string) {
		require.NoError(t, os.WriteFile(path, []byte(transcript), 0o600))
		said, err := messages(t.Context(), program, "/no/project", "id")
		require.NoError(t, err)
		assert.LessOrEqual(t, len(said), strings.Count(transcript, "\n"), "each message has a whole line of its own")
		listed, err := conversations(t.Context(), program, "/no/project")
		require.NoError(t, err)
		assert.LessOrEqual(t, len(listed), 1)
	})
}
