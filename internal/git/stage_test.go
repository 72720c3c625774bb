package git

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// staged runs a script with the stage's git, and then carries its work over.
func (c checkout) staged(script string) error {
	stage, err := NewStage(c.Repo, c.t.TempDir(), c.env)
	require.NoError(c.t, err)
	defer stage.Close()
	require.NoError(c.t, stage.Sync())
	c.sh("PATH=" + stage.Bin() + ":$PATH stage=" + stage.Dir() + "\n" + script)
	return stage.Sync()
}

func TestAStagesObjectsReachTheRepository(t *testing.T) {
	c := newCheckout(t, "echo small > a; seq 1000 > b; git config core.bigFileThreshold 1k")
	require.NoError(t, c.staged("git add a b; test -f $stage/objects/pack/*.pack"))
	assert.Equal(t, "small\n1000", c.sh("git fsck --no-dangling --no-progress; git show :a; git show :b | wc -l | xargs"))
}

func TestAnObjectUnderAnothersNameIsNotTaken(t *testing.T) {
	c := newCheckout(t, "echo honest > a; echo planted > b")
	err := c.staged(`git add b; file() { git hash-object $1 | sed "s|^..|$stage/objects/&/|"; }
mkdir -p $(dirname $(file a)); cp $(file b) $(file a)`)
	require.ErrorContains(t, err, "does not hold what its name says")
	_, err = c.commit("a")
	require.NoError(t, err)
	assert.Equal(t, "honest", c.sh("git show HEAD:a"))
}
