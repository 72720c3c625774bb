package records

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
)

// FuzzStored puts one text in the place of each record that the loop reads back.
func FuzzStored(f *testing.F) {
	for _, sample := range []string{"../testdata/iteration.json", "testdata/pulls-v1/pulls.json", "testdata/user-settings-v1.jsonl"} {
		data, err := os.ReadFile(sample)
		require.NoError(f, err)
		f.Add(data)
	}
	const job = `"listPath":"TODO.md","format":"md","list":"LSBbIF0gb25lCg=="`
	for _, seed := range []string{
		`{"version":2,` + job + `,"sites":[{}]}`, `{"version":2,` + job + `,"sites":[{}],"settings":null}`, `{"version":1,` + job + `,"sites":[]}`,
		`{"version":1,` + job + `,"shelved":true,"sites":[{"branch":"a"},{"branch":"b"}],"decider":1}`, `{"version":3}`,
		`{"version":2,` + job + `,"sites":[{}],"phase":"` + string(Delivering) + `"}`,
		`{"pulls":[null,{"task":{"nth":-1}}]}`, `{"story_id":"1","title":"one","done":true,"nth":-1}` + "\n{", "Élan " + strings.Repeat("é ", 40),
	} {
		f.Add([]byte(seed))
	}
	private := Private{Dir: f.TempDir()}
	path, stateFile := filepath.Join(private.Dir, "pulls.json"), filepath.Join(private.Dir, "state.json")
	require.NoError(f, os.MkdirAll(filepath.Dir(olderHistory(stateFile)), 0o700))
	require.NoError(f, os.WriteFile(path, nil, 0o600))
	require.NoError(f, os.Link(path, olderHistory(stateFile)))
	require.NoError(f, os.Link(path, private.UserSettingsFile()))
	todo, err := tasks.Parse("TODO.md", tasks.Markdown, []byte("- [x] one\n- [ ] two\n"))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		if it, err := ReadIteration(path, func() (*config.Config, error) { return config.Default(), nil }); err != nil {
			require.ErrorContains(t, err, path)
		} else {
			require.Less(t, it.Decider, len(it.Sites))
			require.True(t, it.Phase != Delivering || it.Delivery != nil, "there is nothing to deliver")
			require.NotEmpty(t, it.CommitMessage()+it.BranchName())
		}
		if pulls, err := private.Pulls(); err == nil {
			require.LessOrEqual(t, len(pulls.For(todo)), min(len(pulls.All), len(todo.Tasks)))
			require.LessOrEqual(t, len(pulls.Open()), len(pulls.All))
		}
		for _, attempts := range new(State).AttemptsThatFinished(stateFile, todo) {
			require.True(t, attempts[len(attempts)-1].Done)
		}
		require.LessOrEqual(t, len(private.UserSettings("", "")), bytes.Count(data, []byte("\n"))+1)
		require.LessOrEqual(t, utf8.RuneCountInString(asSubject(string(data))), 64)
	})
}
