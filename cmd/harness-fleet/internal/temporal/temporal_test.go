package temporal

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/harnessd/harness/internal/loop/fleet"
)

var silent = slog.New(slog.DiscardHandler)

// The histories are a real server's, from the -record flag of e2e/fleet. Add to them, and never replace one.
func TestRecordedHistoriesReplay(t *testing.T) {
	files, err := filepath.Glob("testdata/v*/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(order, workflow.RegisterOptions{Name: workflowName})
	for _, file := range files {
		require.NoError(t, replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(silent), file), file)
	}
}

func TestAProjectThatIsNotTrustedCannotRedirectTheKey(t *testing.T) {
	t.Setenv("TEMPORAL_CONFIG_FILE", filepath.Join(t.TempDir(), "none.toml"))
	t.Setenv("TEMPORAL_API_KEY", "made-up")
	t.Setenv("TEMPORAL_ADDRESS", "ours.invalid:7233")
	_, err := Dial(t.Context(), fleet.Server{Address: "theirs.invalid:7233"}, silent)
	require.ErrorContains(t, err, "would send your key")
}
