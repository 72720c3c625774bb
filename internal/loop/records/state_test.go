package records

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/protocol"
)

func read(t *testing.T, path string) (*State, string) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	s, err := Parse(path, data)
	require.NoError(t, err)
	return s, string(data)
}

func list(t *testing.T, text string) *tasks.List {
	l, err := tasks.Parse("a.md", tasks.Markdown, []byte(text))
	require.NoError(t, err)
	return l
}

func TestCarryingOnFromRalphGold(t *testing.T) {
	s, _ := read(t, "testdata/ralph-gold.json")
	assert.Equal(t, []int{8, 2}, []int{s.NextIteration(), s.Streak})
	assert.Equal(t, &protocol.LastIteration{
		IterationID: "7", TaskID: "2", Status: protocol.StatusFailed, ExitCode: 1, StartedAt: "2026-01-20T09:00:00Z", FinishedAt: "2026-01-20T09:01:01Z",
	}, s.Last())
	blocked := s.For(list(t, "- [x] a\n- [ ] b"))["2"]
	assert.Equal(t, "gates failed", blocked.BlockReason())

	path := filepath.Join(t.TempDir(), "state.json")
	require.NoError(t, s.Save(path))
	_, saved := read(t, path)
	assert.Equal(t, `["2026-01-20T09:00:00+00:00",12345678901234567890,0.10000000000000001,1,1]`,
		gjson.Get(saved, "[createdAt,snapshots.0.big,history.0.risk_score,blocked_tasks.2.extra,task_attempts.3]").Raw)
}

func TestWhatIsRememberedFollowsTheUsersEdits(t *testing.T) {
	s, _ := read(t, "testdata/v1.json")
	same := s.For(list(t, "- [-] a\n- [ ] b\n- [x] c"))
	assert.Equal(t, []any{3, "ralph/3-c"}, []any{same["1"].Failures, same["3"].Branch})
	assert.Equal(t, ByGates{Snapshot: "s3", Paths: []string{"go.sum"}}, s.ByGates)

	edited := s.For(list(t, "- [ ] b\n- [ ] a\n- [ ] c"))
	assert.Equal(t, []any{1, []string{"b.go"}}, []any{edited["1"].Failures, edited["1"].Work[0].Paths})
	assert.Nil(t, edited["2"].Blocked, "reopening a task unblocks it")
	assert.NotContains(t, edited, "3")
}

func TestOldHistoryMovesAside(t *testing.T) {
	dir, s := t.TempDir(), &State{}
	for i := range keptHistory + 5 {
		require.NoError(t, s.Add(Entry{Iteration: i + 1}))
	}
	require.NoError(t, s.Save(filepath.Join(dir, "state.json")))
	again, _ := read(t, filepath.Join(dir, "state.json"))
	assert.Equal(t, []int{keptHistory, keptHistory + 6}, []int{len(again.history), again.NextIteration()})
	old, err := os.ReadFile(filepath.Join(dir, "logs", "history.jsonl"))
	require.NoError(t, err)
	assert.Equal(t, 5, strings.Count(string(old), "\n"))
}

func TestANewerFormatIsRefused(t *testing.T) {
	_, err := Parse("state.json", []byte(`{"harness": {"version": 2, "tasks": []}}`))
	assert.ErrorContains(t, err, "upgrade")
}

func TestReplaceKeepsTheLinkAndTheMode(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "real"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.WriteFile(target, nil, 0o600))
	require.NoError(t, os.Symlink(target, link))
	require.NoError(t, Replace(link, []byte("new"), PowerLoss))
	info, err := os.Stat(target)
	require.NoError(t, err)
	assert.Equal(t, []any{int64(3), os.FileMode(0o600)}, []any{info.Size(), info.Mode()})
}

func TestReplaceTakesOverWhatIsAtItsTemporaryNameAndFollowsNoLinkThere(t *testing.T) {
	other, path := filepath.Join(t.TempDir(), "other"), filepath.Join(t.TempDir(), "new", "file")
	require.NoError(t, Replace(other, []byte("other"), Crash))
	require.NoError(t, Replace(path, []byte("old"), Crash))
	require.NoError(t, os.Symlink(other, path+tempSuffix))
	require.NoError(t, Replace(path, []byte("new"), Crash))
	for file, want := range map[string]string{other: "other", path: "new"} {
		got, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	assert.NoFileExists(t, path+tempSuffix)
}

func FuzzKeysOf(f *testing.F) {
	for _, text := range []string{` {"a" : 1 , "a":[{"b":"}"}], "\u0068\ud83d\ude00\n": -1e3,"":null} `, `{}`, `null`, `[1]`, `{"a":1}x`, `{"a":}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?") // the decoder does the like to a key, and the encoder to ours
		var want map[string]json.RawMessage
		wantErr := json.Unmarshal([]byte(text), &want)
		got, err := keysOf([]byte(text))
		require.Equal(t, wantErr, err)
		require.Equal(t, want, got)
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"history": [{"ts": 1}], "task_attempts": {"1": {"count": 2}}, "blocked_tasks": [], "harness": {"tasks": {"1": {"title": "a", "nth": -1}}}}`))
	f.Add([]byte(`{"a": {"history": 1}, "history": [null, "<\\", [], {"history": []}], "History": 2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := Parse("state.json", data); err != nil {
			require.ErrorContains(t, err, "state.json")
		} else {
			s.Tasks = s.For(list(t, "- [ ] a"))
			require.Equal(t, len(s.history) == 0, s.Last() == nil)
			path := filepath.Join(t.TempDir(), "state.json")
			require.NoError(t, s.Save(path))
			saved, err := os.ReadFile(path)
			require.NoError(t, err)
			again, err := Parse(path, saved)
			require.NoError(t, err)
			require.Equal(t, s.history, again.history)
		}
	})
}
