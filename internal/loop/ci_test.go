package loop

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func (r *rig) freshClone() *rig {
	dir := r.t.TempDir()
	r.sh("git add -A; git commit -qm states --allow-empty; git clone -q . " + dir)
	clone := openRig(r.t, dir, r.t.TempDir())
	clone.sh("git config user.name T; git config user.email t@example.com")
	return clone
}

func TestAFreshCloneKnowsWhatIsBlockedAndWhy(t *testing.T) {
	for name, list := range map[string]string{
		"TODO.md":  todo("one (hard): really"),
		"prd.json": `{"userStories": [{"id": "1", "title": "one (hard): really", "passes": false}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "", "files.prd = '"+name+"'\n"+commits)
			r.write(name, list)
			r.plays["a"] = says("CANNOT_DO: there is no database (yet): sorry")
			r.run(protocol.RunParams{}, "no_progress/blocked")

			clone := r.freshClone()
			task := clone.tasks()[0]
			assert.Equal(t, []any{protocol.TaskBlocked, r.tasks()[0].Reason}, []any{task.State, task.Reason})
			clone.run(protocol.RunParams{}, "no_progress/blocked")
			assert.Empty(t, clone.prompts)

			require.NoError(t, clone.project.Unblock(t.Context(), clone.host, protocol.UnblockParams{TaskID: "1"}))
			assert.Equal(t, protocol.TaskOpen, clone.tasks()[0].State)
			assert.Equal(t, protocol.TaskOpen, clone.freshClone().tasks()[0].State)
		})
	}
}

func TestTheReportIsTheJobsSummary(t *testing.T) {
	summary := filepath.Join(t.TempDir(), "summary")
	require.NoError(t, os.WriteFile(summary, []byte("earlier\n"), 0o600))
	t.Setenv("GITHUB_STEP_SUMMARY", summary)
	r := newRig(t, todo("one"), commits)
	r.run(protocol.RunParams{}, "complete")
	written, err := os.ReadFile(summary)
	require.NoError(t, err)
	assert.Equal(t, "earlier\n"+r.report().Markdown+"\n", string(written))
}
