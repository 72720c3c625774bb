package loop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/sjson"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

// trainRig has five tasks, of which "one" lands first, "two" is then rechecked alone, and the other three queue behind that.
// Its gate notes each set of files that passes, and runs also once more files than one are there.
func trainRig(t *testing.T, also string) (r *rig, notes string) {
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

func (r *rig) runTrain(notes string) protocol.RunStopped {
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
	r.requireEveryCommitPassed(filepath.Join(notes, "passed"))
	r.requireNoWorktree()
	return stopped
}

// requireEveryCommitPassed takes the file in which a gate has noted each set of files that it passed.
func (r *rig) requireEveryCommitPassed(notes string) {
	passed := strings.Split(r.read(notes), "\n")
	for _, commit := range strings.Fields(r.sh("git rev-list HEAD"))[:len(r.subjects())] {
		require.Contains(r.t, passed, r.sh("echo $(git ls-tree --name-only "+commit+" | grep txt)"), "a commit's files never passed the gate")
	}
}

func TestWaitingWorkIsVerifiedAtOnce(t *testing.T) {
	t.Parallel()
	r, notes := trainRig(t, `touch $cd/in-$n; await 'test $(ls $cd | grep -c in-) = 3'`)
	assert.Equal(t, protocol.ReasonComplete, r.runTrain(notes).Reason)
	assert.Len(t, r.subjects(), 5)
	assert.Len(t, eventsOf[protocol.GateFinished](r), 5+4)
	assert.Equal(t, []string{"main"}, r.branches())
	assert.Empty(t, r.sh("git status --porcelain"))
}

func TestWorkIsVerifiedWithoutWaitingForTheWorkAheadOfIt(t *testing.T) {
	t.Parallel()
	r, notes := trainRig(t, `if [ $n = 5 ]; then touch $cd/queued; fi`) // the gate of "two" waits for that
	r.run(protocol.RunParams{Workers: 5}, "complete")
	r.requireEveryCommitPassed(filepath.Join(notes, "passed"))
	assert.Len(t, eventsOf[protocol.GateFinished](r), 5+4)
}

// Each of c and d passes alone, and together they fail, so exactly one of them may land.
func TestKilledWhileWorkWaitsToLand(t *testing.T) {
	t.Parallel()
	newVictim := func(t *testing.T, killAt int) (r *rig, passed string) {
		passed = filepath.Join(t.TempDir(), "passed")
		r = newRig(t, todo("a", "b", "c", "d", "e"), commits+"[loop]\nmax_attempts_per_task = 2\n[gates]\ncheck_at_start = false\ncommands = ['sh gate']",
			"gate", `sh "${HARNESS_STEP:-/dev/null}"; test -f c.txt && test -f d.txt && exit 1; echo *.txt >> `+passed)
		_ = victimIn(t, r, 5, killAt).Run() // it may end before the kill
		return r, passed
	}
	const never = 1 << 20
	r, _ := newVictim(t, never)
	steps := strings.Count(r.read(filepath.Join(r.home, "steps")), "\n")
	random := rand.New(rand.NewPCG(seed(t), 0))
	run, wait := atOnce(t)
	defer wait()
	for range *kills / 2 {
		at := steps/2 + random.IntN(steps/2)
		run(fmt.Sprint("step ", at), func(t *testing.T) {
			r, passed := newVictim(t, at)
			r.plays["a"] = crashPlay(r.home, func() {})
			r.run(protocol.RunParams{Workers: 5, Resume: r.status().InterruptedRun != nil}, "no_progress/blocked")
			r.requireEveryCommitPassed(passed)
			assert.Len(t, r.subjects(), 4)
			for _, task := range r.tasks() {
				assert.Equal(t, task.State == protocol.TaskDone, r.sh("git ls-tree --name-only HEAD "+task.Title+".txt") != "", task.Title)
			}
			everywhere := r.sh("git log --branches -p") + "\n"
			for turn := range strings.Lines(r.read(filepath.Join(r.home, "turns"))) {
				assert.Contains(t, everywhere, turn, "an agent's edit was lost")
			}
			r.requireNoWorktree()
		})
	}
}

// crashedWhileLanding has its crash when b is ticked and not yet merged, while a, which fails beside b, waits to land.
func crashedWhileLanding(t *testing.T) *rig {
	r := newRig(t, todo("a", "b"), commits+"[loop]\nmax_attempts_per_task = 2\n[gates]\ncheck_at_start = false\ncommands = ['sh gate']",
		"gate", `if test -f a.txt; then WAIT=1 sh "${HARNESS_STEP:-/dev/null}"; test ! -f b.txt; fi`)
	victim, step := victimIn(t, r, 2, 1), filepath.Join(t.TempDir(), "step")
	require.NoError(t, os.WriteFile(step, fmt.Appendf(nil, `project=%s
await() { for i in $(seq 3000); do eval "$1" && return; sleep 0.02; done; exit 9; }
ticked() { grep -q 'x. b' $project/TODO.md; }
[ -z "$WAIT" ] || await ticked
if [ . -ef $project ] && ticked; then
	await '[ $(grep -l phase.:.delivering .git/harness/*/iteration*.json | wc -l) = 2 ]'; kill -9 $VICTIM_PID; exit 9
fi`, r.dir), 0o644))
	victim.Env = append(victim.Env, "HARNESS_STEP="+step)
	require.ErrorContains(t, victim.Run(), "killed")
	return r
}

func TestACrashLeavesNoTickForOtherWorkToCommit(t *testing.T) {
	t.Parallel()
	r := crashedWhileLanding(t)
	r.plays["a"] = crashPlay(r.home, func() {})
	r.run(protocol.RunParams{Workers: 2, Resume: true}, "no_progress/blocked")
	assert.Equal(t, "- [-] a\n- [x] b\n", r.read("TODO.md"))
	assert.Equal(t, []string{"ralph: 2 b"}, r.subjects())
}

// The crash's records are made a fleet's. It has no remote and no server, as work that has passed needs neither to land.
func TestAResumedFleetLandsFirstWhatWasLanding(t *testing.T) {
	t.Parallel()
	r := crashedWhileLanding(t)
	files, err := filepath.Glob(filepath.Join(r.dir, ".git/harness/*/iteration*.json"))
	require.NoError(t, err)
	for _, file := range files {
		record, err := sjson.Set(r.read(file), "fleet", records.Assignment{Orders: "orders/"})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file, []byte(record), 0o600))
	}
	run, err := r.project.take(t.Context(), r.host)
	require.NoError(t, err)
	defer run.release()
	require.Len(t, run.away, 2)
	run.opening, err = run.board(t.Context())
	require.NoError(t, err)
	run.workers, run.isolated, run.pool = 2, true, &pool{}

	ctx, stop := context.WithCancel(t.Context())
	c := newCoordinator(run)
	c.resumeAway(ctx)
	assert.Equal(t, []string{"ralph: 2 b"}, r.subjects(), "its place in line must not depend on which goroutine comes back first")
	for stop(); len(c.busy()) > 0; {
		c.wait(ctx, time.Time{})
	}
	assert.Equal(t, "- [ ] a\n- [x] b", r.sh("git show HEAD:TODO.md"))
}

func TestATrainThatFailsCostsOnlyTheTaskToBlame(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{"three", "four", "five"} {
		t.Run(bad, func(t *testing.T) {
			t.Parallel()
			r, notes := trainRig(t, "test ! -f "+bad+".txt || exit 1")
			assert.Equal(t, "blocked", r.runTrain(notes).Detail)
			assert.Len(t, r.prompts, 5)
			assert.Len(t, r.subjects(), 4)
			assert.Contains(t, r.read("TODO.md"), "[-] "+bad)
			require.Len(t, r.branches(), 2)
			assert.Equal(t, "1", r.sh("git rev-list --count main.."+r.branches()[1]), "its branch has its own work alone")
		})
	}
}

// verifiedWork returns a worker's iteration that is about to land, for a test to take through its phases by hand.
func (r *rig) verifiedWork() *iteration {
	activity, err := r.host.Session.BeginRun(nil)
	require.NoError(r.t, err)
	defer activity.End()
	run, err := r.project.BeginRun(activity.Context(), r.host, protocol.RunParams{Workers: 2})
	require.NoError(r.t, err)
	it := run.newIteration(run.opening, 0, 1, "1")
	it.advance(activity.Context())
	it.advance(activity.Context())
	require.Equal(r.t, records.Delivering, it.Phase, it.Result.Reason)
	return it
}

func TestRecheckedWorkThatFailsToLandIsKeptOnItsBranch(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits)
	it := r.verifiedWork()
	defer it.run.release()
	r.sh("touch mine && git add mine && git commit -qm mine")
	ctx, stop := context.WithCancel(t.Context())
	it.advance(ctx)
	it.advance(ctx)
	require.Equal(t, records.Delivering, it.Phase)
	r.write("one.txt", "the user's own, which is in the way")
	stop()
	for it.Phase != records.Over {
		it.advance(ctx)
	}
	require.NoError(t, it.fault)
	assert.Equal(t, todo("one"), r.read("TODO.md"))
	require.Len(t, r.branches(), 2)
	assert.Equal(t, "one.txt", r.sh("git diff --name-only main "+r.branches()[1]))
}

func TestACrashLeavesNoOtherWorkOnABranchThatWaitsToBeMerged(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits)
	ahead := r.sh("git checkout -q --detach && touch unverified && git add -A && git commit -qm ahead && git rev-parse HEAD && git checkout -q main")
	it := r.verifiedWork()
	require.NoError(t, it.stackOn(t.Context(), ahead))
	it.endRace()
	it.run.release()
	r.sh("git checkout -qb elsewhere")
	next, err := r.project.take(t.Context(), r.host)
	require.NoError(t, err)
	next.release()
	assert.Contains(t, r.notices(), "which is yours to merge")
	assert.Equal(t, "one.txt", r.sh("git diff --name-only main "+it.Delivery.Branch))
}
