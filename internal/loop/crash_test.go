package loop

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/protocol"
)

var (
	kills    = flag.Int("kills", 4, "how many runs TestKilledAtRandom kills")
	killSeed = flag.Uint64("kill-seed", 0, "picks the steps and moments of the kills; 0 takes it from the checked-out commit")
	stride   = flag.Int("kill-stride", 47, "TestKilledAtEveryStep kills at one step in this many")
)

// seed changes with each commit, so that CI tries other kills each time, and a failure can still be had again.
func seed(t *testing.T) uint64 {
	chosen := *killSeed
	if commit, err := shell(".", "git rev-parse HEAD"); chosen == 0 && err == nil {
		chosen, _ = strconv.ParseUint(commit[:8], 16, 64)
	}
	t.Logf("-kill-seed %d", chosen)
	return chosen
}

const victimVariable = "LOOP_TEST_VICTIM"

// The task "flaky" fails its gate until its second attempt, and "bad" fails until it is blocked.
const (
	crashList     = "- [ ] one\n- [ ] flaky\n- [ ] bad\n"
	crashSettings = commits + `[loop]
max_attempts_per_task = 2
[gates]
check_at_start = false
commands = ['sh "${HARNESS_STEP:-/dev/null}"; ! test -f bad.txt && { ! test -f flaky.txt || test -f mended; }']
`
)

// crashPlay leaves a line for each of its turns in the task's file, and notes outside the project that it did.
func crashPlay(home string, step func()) func(*play) {
	return func(p *play) {
		step()
		turn := fmt.Sprintln(p.title, time.Now().UnixNano())
		if p.retried() && p.title == "flaky" {
			p.edit("mended", "", "")
		}
		appendTo(filepath.Join(p.Dir, p.title+".txt"), turn)
		appendTo(filepath.Join(home, "turns"), turn)
		step()
		list, _ := os.ReadFile(filepath.Join(p.Dir, "TODO.md"))
		_ = os.WriteFile(filepath.Join(home, p.title), []byte(strings.ReplaceAll(string(list), "[ ]", "[x]")), 0o644)
		_ = os.Rename(filepath.Join(home, p.title), filepath.Join(p.Dir, "TODO.md"))
		step()
	}
}

func appendTo(path, text string) {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
		_, _ = file.WriteString(text)
		file.Close()
	}
}

// beVictim is the daemon that gets killed. A step is every event, each side of every git command and gate,
// and each act of the agent; at step $KILL_AT, the script $HARNESS_STEP sends SIGKILL.
func beVictim(dir string) {
	home := os.Getenv("HARNESS_HOME")
	os.Setenv("VICTIM_PID", strconv.Itoa(os.Getpid()))
	step := func() {
		if os.Getenv("KILL_AT") != "" {
			_ = exec.Command("sh", os.Getenv("HARNESS_STEP")).Run()
		}
	}
	r := openRig(nil, dir, home)
	r.plays["a"], r.onEvent = crashPlay(home, step), func(protocol.Event) { step() }
	workers, _ := strconv.Atoi(os.Getenv("WORKERS"))
	run, err := r.project.BeginRun(context.Background(), r.host, protocol.RunParams{Workers: workers})
	if err != nil {
		panic(err)
	}
	fmt.Println("begun")
	run.Work(context.Background())
	os.Exit(0)
}

// newVictim returns a project, and the command that runs it to its end unless it is killed.
func newVictim(t *testing.T, workers, killAt int) (*rig, *exec.Cmd) {
	r := newRig(t, crashList, crashSettings, "mine", "old\n")
	r.sh("echo user >> mine")
	return r, victimIn(t, r, workers, killAt)
}

func victimIn(t *testing.T, r *rig, workers, killAt int) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), victimVariable+"="+r.dir, "HARNESS_HOME="+r.home, fmt.Sprint("WORKERS=", workers))
	if killAt == 0 {
		return cmd
	}
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	bin := t.TempDir()
	for name, script := range map[string]string{
		"step": `echo >> "$HARNESS_HOME/steps"; n=$(wc -l < "$HARNESS_HOME/steps")
[ $n -lt "$KILL_AT" ] || [ -e "$HARNESS_HOME/killed" ] || { : > "$HARNESS_HOME/killed"; kill -9 "$VICTIM_PID"; }`,
		"git": `. "$HARNESS_STEP"; '` + git + `' "$@"; code=$?; . "$HARNESS_STEP"; exit $code`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"), "HARNESS_STEP="+filepath.Join(bin, "step"), fmt.Sprint("KILL_AT=", killAt))
	return cmd
}

// requireRecovery checks what the next daemon finds, and that it brings the run to the end that it would have had.
func requireRecovery(t *testing.T, r *rig, workers int) {
	for _, task := range r.tasks() {
		verified := task.Title == "one" || task.Title == "flaky" && r.sh("ls mended 2>/dev/null || true") != ""
		require.False(t, task.State == protocol.TaskDone && !verified, "%s counts as done", task.Title)
	}
	r.plays["a"] = crashPlay(r.home, func() {})
	r.run(protocol.RunParams{Workers: workers, Resume: r.status().InterruptedRun != nil}, "no_progress/blocked")

	assert.Equal(t, "- [x] one\n- [x] flaky\n- [-] bad\n", r.read("TODO.md"))
	assert.ElementsMatch(t, []string{"ralph: 1 one", "ralph: 2 flaky"}, r.subjects())
	assert.Equal(t, "old\nuser\n", r.read("mine"))
	assert.Equal(t, " M mine", r.sh("git status --porcelain -- . ':!TODO.md' ':!.ralph'"))
	assert.Empty(t, r.sh(`git diff --cached --name-only; git log -p TODO.md | grep '^+.*\[x\] bad' || true`))
	assert.Empty(t, r.sh("find .git -name '*.lock' -o -name 'iteration*.json' -o -name run.json"))
	r.requireNoWorktree()

	everywhere := r.sh(`cat one.txt flaky.txt; cat .ralph/receipts/3/*/blocked.patch 2>/dev/null; git log --branches -p`)
	for turn := range strings.Lines(r.read(filepath.Join(r.home, "turns"))) {
		assert.Contains(t, everywhere+"\n", turn, "an agent's edit was lost")
	}
	memory := gjson.Parse(r.read(".ralph/state.json"))
	assert.ElementsMatch(t, []any{"1", "2"}, memory.Get("history.#(done==true)#.story_id").Value())
	assert.Equal(t, int64(2), memory.Get("blocked_tasks.3.attempts").Int())
	assert.Equal(t, 2, strings.Count(r.read(".ralph/progress.md"), "): done"))
}

// atOnce runs subtests side by side, whatever -parallel says: each spends most of its time waiting.
func atOnce(t *testing.T) (run func(name string, test func(*testing.T)), wait func()) {
	var group errgroup.Group
	group.SetLimit(6)
	run = func(name string, test func(*testing.T)) {
		group.Go(func() error { t.Run(name, test); return nil })
	}
	return run, func() { _ = group.Wait() }
}

func TestKilledAtEveryStep(t *testing.T) {
	t.Parallel()
	run, wait := atOnce(t)
	defer wait()
	first := 1 + int(seed(t)%uint64(*stride))
	for _, workers := range []int{1, 2} {
		const never = 1 << 20
		r, cmd := newVictim(t, workers, never)
		require.NoError(t, cmd.Run())
		steps := strings.Count(r.read(filepath.Join(r.home, "steps")), "\n")
		t.Logf("%d workers: %d steps", workers, steps)
		for at := first; at <= steps; at += *stride {
			run(fmt.Sprintf("%d workers/step %d", workers, at), func(t *testing.T) {
				r, cmd := newVictim(t, workers, at)
				if err := cmd.Run(); workers == 1 && at < steps-5 {
					require.ErrorContains(t, err, "killed")
				}
				requireRecovery(t, r, workers)
			})
		}
	}
}

func TestKilledAtRandom(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(seed(t), 0))
	run, wait := atOnce(t)
	for i := range *kills {
		workers, fraction := 1+i%2, random.Float64()
		run(fmt.Sprint(i), func(t *testing.T) {
			// A run that ends before its kill is tried again with an earlier one.
			for span := time.Second; ; span /= 2 {
				r, cmd := newVictim(t, workers, 0)
				output, err := cmd.StdoutPipe()
				require.NoError(t, err)
				require.NoError(t, cmd.Start())
				_, _ = output.Read(make([]byte, 1))
				timer := time.AfterFunc(time.Duration(fraction*float64(span)), func() { _ = cmd.Process.Kill() })
				err = cmd.Wait()
				if timer.Stop(); err != nil {
					require.ErrorContains(t, err, "killed")
					requireRecovery(t, r, workers)
					return
				}
			}
		})
	}
	wait()
}

func TestWorkThatHadLandedIsNotCommittedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits+"[loop]\nisolate = true")
	r.write(".ralph/reports", "a file in the folder's place keeps the iteration from being booked")
	r.run(protocol.RunParams{}, "error/records")
	r.sh("rm .ralph/reports; echo \"another worker's line\" >> .ralph/progress.md")
	r.run(protocol.RunParams{}, "complete")
	assert.Equal(t, []string{"ralph: 1 one"}, r.subjects())
}

func TestWhatTheUserDidAfterACrashIsTheirs(t *testing.T) {
	t.Parallel()
	r, cmd := newVictim(t, 1, 0)
	r.write("ralph.toml", commits+"[gates]\ncheck_at_start = false\ncommands = ['test -z $VICTIM_PID || kill -9 $VICTIM_PID']\n")
	require.ErrorContains(t, cmd.Run(), "killed")
	require.Zero(t, r.status().Done)
	require.Contains(t, r.read("TODO.md"), "[x] one")
	settings := r.read("ralph.toml") + "retries = 1\n"
	for name, text := range map[string]string{"ralph.toml": settings, "morning": "the user's"} {
		r.write(name, text)
		require.NoError(t, os.Chtimes(filepath.Join(r.dir, name), time.Time{}, time.Now().Add(time.Hour)))
	}
	r.plays["a"] = (*play).tick
	assert.True(t, r.step().TaskDone)
	assert.Equal(t, settings, r.read("ralph.toml"))
	assert.Equal(t, []string{".ralph/progress.md", "TODO.md", "one.txt"}, r.committed())
	assert.NotNil(t, r.status().InterruptedRun, "a step leaves the run to be resumed")
}

func TestStoredRecordsOfARunThatLostPowerInItsCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one", "two"), commits)
	private := paths.Inside(r.dir, r.project.Private(git.Find(r.dir)).Dir)
	for sample, path := range map[string]string{
		"iteration.json": private + "/iteration.json", "run.json": private + "/run.json", "torn.jsonl": ".ralph/reports/20260301-010000000-abcd.jsonl",
	} {
		data, err := os.ReadFile(filepath.Join("testdata", sample))
		require.NoError(t, err)
		r.write(path, strings.ReplaceAll(string(data), "HEAD_COMMIT", r.sh("git rev-parse HEAD")))
	}
	r.sh("echo work > one.txt; touch .git/index.lock")

	r.run(protocol.RunParams{Resume: true}, "stopped/budget")
	assert.Equal(t, []string{"ralph: 1 one"}, r.subjects())
	assert.Empty(t, r.prompts)
	report := r.report().Report
	assert.Equal(t, []any{5.0, int64(15), 2}, []any{*report.CostUSD, *report.Usage.TotalTokens, report.Tasks[0].Attempts})
}
