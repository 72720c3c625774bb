package loop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

// batchRig has five tasks, of which "one" lands first, "two" is then rechecked alone, and the other three queue behind that.
// Its gate notes each set of files that passes, and runs also once more files than one are there.
func batchRig(t *testing.T, also string) (r *rig, notes string) {
	notes = t.TempDir()
	r = newRig(t, todo("one", "two", "three", "four", "five"), "[loop]\nmax_attempts_per_task = 1\n[gates]\ncheck_at_start = false\ncommands = ['sh gate']",
		"gate", fmt.Sprintf(`cd=%s; files=$(echo *.txt); n=$(ls *.txt | wc -l)
await() { for i in $(seq 3000); do eval "$1" && return; sleep 0.02; done; exit 9; }
if [ $n = 2 ]; then touch $cd/rechecking; await 'test -f $cd/queued'; fi
if [ $n -gt 2 ]; then %s; fi
echo "$files" >> $cd/passed`, notes, also))
	together := meeting(5)
	r.plays["a"] = func(p *play) {
		p.finish()
		together()
		switch p.title {
		case "one":
		case "two":
			r.await(func() bool { return len(eventsOf[protocol.IterationFinished](r)) > 0 })
		default:
			r.await(func() bool { _, err := os.Stat(filepath.Join(notes, "rechecking")); return err == nil })
		}
	}
	return r, notes
}

func (r *rig) runBatch(notes string) protocol.RunStopped {
	run, wait := r.start(protocol.RunParams{Workers: 5})
	r.await(func() bool {
		queued := make(chan int, 1)
		run.requests <- func() {
			files, _ := run.private.IterationFiles()
			n := 0
			for _, file := range files {
				if data, _ := os.ReadFile(file); strings.Contains(string(data), `"phase":"delivering"`) {
					n++
				}
			}
			queued <- n
		}
		return <-queued == 4 && len(eventsOf[protocol.IterationFinished](r)) == 1
	})
	require.NoError(r.t, os.WriteFile(filepath.Join(notes, "queued"), nil, 0o644))
	stopped := wait()
	passed := strings.Split(r.read(filepath.Join(notes, "passed")), "\n")
	for _, commit := range strings.Fields(r.sh("git rev-list HEAD"))[:len(r.subjects())] {
		assert.Contains(r.t, passed, r.sh("echo $(git ls-tree --name-only "+commit+" | grep txt)"), "a commit's files never passed the gate")
	}
	r.requireNoWorktree()
	return stopped
}

func TestWaitingWorkIsVerifiedAtOnce(t *testing.T) {
	t.Parallel()
	r, notes := batchRig(t, `touch $cd/in-$n; await 'test $(ls $cd | grep -c in-) = 3'`)
	assert.Equal(t, protocol.ReasonComplete, r.runBatch(notes).Reason)
	assert.Len(t, r.subjects(), 5)
	assert.Len(t, eventsOf[protocol.GateFinished](r), 5+4)
	assert.Equal(t, []string{"main"}, r.branches())
	assert.Empty(t, r.sh("git status --porcelain"))
}

func TestABatchThatFailsCostsOnlyTheTaskToBlame(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{"three", "four", "five"} {
		t.Run(bad, func(t *testing.T) {
			t.Parallel()
			r, notes := batchRig(t, "test ! -f "+bad+".txt || exit 1")
			assert.Equal(t, "blocked", r.runBatch(notes).Detail)
			assert.Len(t, r.prompts, 5)
			assert.Len(t, r.subjects(), 4)
			assert.Contains(t, r.read("TODO.md"), "[-] "+bad)
			require.Len(t, r.branches(), 2)
			assert.Equal(t, "1", r.sh("git rev-list --count main.."+r.branches()[1]), "its branch has its own work alone")
		})
	}
}
