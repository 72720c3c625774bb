package land

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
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

func TestATitleMayLookLikeAnOutcome(t *testing.T) {
	list, err := tasks.Parse("TODO.md", tasks.Markdown, []byte("- [ ] Say (it\n- [ ] Say (it): done\n- [ ] Log (x): blocked: no\n- [ ] Go (on\n"))
	require.NoError(t, err)
	own := List{Project: records.Project{Dir: t.TempDir()}, Job: &records.Job{Settings: config.Default()}}
	for _, entry := range []records.Entry{
		{TaskID: "1", Title: "Say (it", Reason: "a gate (make): done"},
		{TaskID: "2", Title: "Say (it): done", Blocked: true, Reason: "why"},
		{TaskID: "an id", Title: "Log (x): blocked: no", Reason: "not yet"},
		{TaskID: "5", Title: "Go (on): done or not", Reason: "it has left the list"},
	} {
		require.NoError(t, own.Note(entry))
	}
	outcomes := map[int]string{}
	for position, note := range Notes(own.Project.Path(own.Job.Settings.Files.Progress), list) {
		outcomes[position] = note.Outcome
	}
	require.Equal(t, map[int]string{0: "not done: a gate (make): done", 1: "blocked: why", 2: "not done: not yet"}, outcomes)
}

// FuzzNotes reads a block that the loop has noted after whatever people and agents have written.
func FuzzNotes(f *testing.F) {
	f.Add("- [2026-01-02T03:04:05Z] iteration 7, a, task 1 (one): done\r\nnotes", "a gate (make): done with 2")
	list, err := tasks.Parse("TODO.md", tasks.Markdown, []byte("- [ ] one\n"))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, earlier, reason string) {
		own := List{Project: records.Project{Dir: t.TempDir()}, Job: &records.Job{Settings: config.Default()}}
		file := own.Project.Path(own.Job.Settings.Files.Progress)
		require.NoError(t, records.Append(file, []byte(earlier)))
		Notes(file, list)
		require.NoError(t, records.Replace(file, []byte("# Progress\n"+strings.ToValidUTF8(strings.ReplaceAll(earlier, "\x00", ""), "")), records.Crash))
		entry := records.Entry{StartedAt: time.Now().UTC(), Iteration: 8, Agent: "a", TaskID: "1", Title: "one", Blocked: true, Reason: "since " + reason}
		require.NoError(t, own.Note(entry))
		note := Notes(file, list)[0]
		require.Equal(t, records.AttemptID(entry.StartedAt, 8), note.AttemptID)
		require.True(t, strings.HasPrefix(note.Outcome, "blocked: since"), note.Outcome)
	})
}
