package loop

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/protocol"
)

func TestAGitThatIsKilledInOurCommitLeavesNoLock(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits)
	r.hook("pre-commit", "kill -KILL $PPID")
	assert.False(t, r.step().TaskDone)
	assert.NoFileExists(t, filepath.Join(r.dir, ".git", "index.lock"))
	r.hook("pre-commit", "true")
	assert.True(t, r.step().TaskDone, r.notices())
}

func TestALockTakenOnceOurCommitIsMadeIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, signal := range []string{"TERM", "KILL"} {
		r := newRig(t, todo("one"), commits)
		r.hook("post-commit", "touch .git/index.lock; kill -"+signal+" $PPID")
		assert.True(t, r.step().TaskDone, signal)
		assert.FileExists(t, filepath.Join(r.dir, ".git", "index.lock"), signal)
	}
}

func TestALockThatAWorkersGitLeftCostsNoWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits+"[loop]\nisolate = true")
	r.plays["a"] = func(p *play) {
		p.finish()
		p.sh("touch $(git rev-parse --git-path index.lock)")
	}
	r.run(protocol.RunParams{}, "complete")
	assert.Equal(t, "a", r.sh("git show HEAD:one.txt"))
}
