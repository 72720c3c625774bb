package land

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/settings/config"
)

func TestANoteReplacesOnlyItsOwnIterationsLine(t *testing.T) {
	list := List{Project: records.Project{Dir: t.TempDir()}, Job: &records.Job{Settings: config.Default()}}
	entry := records.Entry{StartedAt: time.Now(), Iteration: 1, Agent: "a"}
	for _, entry.TaskID = range []string{"1", "2", "2"} {
		require.NoError(t, list.Note(entry))
	}
	text, err := os.ReadFile(list.Project.Path(list.Job.Settings.Files.Progress))
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(text), "task 1 ("), "another clone began that in the same second")
	require.Equal(t, 1, strings.Count(string(text), "task 2 ("))
}
