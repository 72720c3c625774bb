package loop

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/protocol"
)

func editLockIn(task string) func(*play) {
	return func(p *play) {
		if p.finish(); p.title == task {
			p.sh("echo dependency >> deps.lock")
		}
	}
}

func TestWhatAGateWroteKeepsNoWorkOutOfACommit(t *testing.T) {
	t.Parallel()
	for _, atStart := range []bool{false, true} {
		settings := commits + fmt.Sprintf("[gates]\ncheck_at_start = %t\ncommands = ['grep -q gate deps.lock || echo gate >> deps.lock']", atStart)
		r := newRig(t, todo("one", "two", "three"), settings, "deps.lock", "start\n")
		r.plays["a"] = editLockIn("three")
		r.run(protocol.RunParams{MaxIterations: new(2)}, "max_iterations")
		assert.Equal(t, "start", r.sh("git show HEAD:deps.lock"), "a gate's writing alone is not committed")

		result := r.step()
		assert.Equal(t, "start\ngate\ndependency", r.sh("git show HEAD:deps.lock"), r.notices())
		assert.True(t, result.RepoClean)
		assert.Contains(t, r.notices(), "while earlier gates ran, in deps.lock")
	}
}

func TestAFileThatAGateWroteIsTheUsersOnceTheyEditIt(t *testing.T) {
	t.Parallel()
	for _, edit := range []string{"before", "after"} {
		r := newRig(t, todo("one", "two"), commits+"[gates]\ncommands = ['echo gate >> deps.lock']", "deps.lock", "start\n")
		r.plays["a"] = editLockIn("two")
		if edit == "before" {
			r.sh("echo mine >> deps.lock")
		}
		r.run(protocol.RunParams{MaxIterations: new(1)}, "max_iterations")
		if edit == "after" {
			r.sh("echo mine >> deps.lock")
		}
		r.step()
		assert.Equal(t, "start", r.sh("git show HEAD:deps.lock"), edit)
		assert.Contains(t, r.notices(), "not this task's: deps.lock", edit)
	}
}
