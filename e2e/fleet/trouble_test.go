//go:build e2e && linux

package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// byTask is a runner that does whichever task it is given.
const byTask = `
[runners.plain]
argv = ["sh", "-c", "sh work.sh $(sed -n 's/^Task .: Write //p')", "-"]
`

func TestWhatACutOffWorkerSpendsReachesTheLedgerOnce(t *testing.T) {
	t.Parallel()
	cut := make(chan struct{})
	var healed atomic.Bool
	w := newWorld(t, func(request modelserver.Request) modelserver.Reply {
		switch results := len(request.Results("## Your task")); {
		case healed.Load():
			return byModel(request)
		case results == 0:
			return modelserver.Reply{Shell: "echo $MACHINE >> begun.txt"}
		}
		return modelserver.Reply{Text: []string{"More."}, Hold: cut, Shell: "sh work.sh 9"}
	}, 2, "[loop]\nmax_attempts_per_task = 1")
	w.hold(9)
	returning, restarted := w.worker("returning", "--agent", "harness"), w.worker("restarted", "--agent", "harness")
	run := w.run("--fleet")
	w.await("the first reports", func() bool {
		return protocol.OrZero(protocol.OrZero(protocol.OrZero(ask[protocol.StatusResult](w, "status").Run).Usage).TotalTokens) == 2*modelserver.PerReply().Total()
	})
	returning.setCut(true)
	restarted.setCut(true)
	close(cut)
	w.awaitAgent("returning", true)
	w.awaitAgent("restarted", true)
	restarted.kill()
	run.awaitOutput("was lost, so", 2)
	unsent, _ := filepath.Glob(filepath.Join(restarted.home, ".harness/fleet/*/*/bills/*.json"))
	require.Len(t, unsent, 1)
	bill, err := os.ReadFile(unsent[0])
	require.NoError(t, err)

	restart := func() {
		restarted = w.startWorker(restarted.home, "restarted", "--agent", "another")
		restarted.awaitOutput("a late bill has been sent", 1)
		restarted.kill()
	}
	restart()
	w.hold(1, 2)
	healed.Store(true)
	returning.setCut(false)
	returning.awaitOutput("a late bill has been sent", 1)
	w.release(1, 2)
	require.Zero(t, run.exitCode())
	assert.Equal(t, 2, strings.Count(run.output(), "more tokens on task"))
	w.requireExactBill()

	require.NoError(t, os.WriteFile(unsent[0], bill, 0o600)) // as if it had been killed before it could delete that
	restart()
	require.Zero(t, w.run("--fleet").exitCode())
	assert.Equal(t, w.Model.Served().Total(), *ask[protocol.UsageResult](w, "usage").Usage.TotalTokens)
	w.requireTidy(returning, restarted)
}

func TestWorkOutlastsAnOutageOfTheRemoteAndASecondSignal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, "[loop]\nmax_attempts_per_task = 1"+byTask)
	w.hold(1)
	first, run := w.worker("first", "--agent", "plain"), w.run("--fleet")
	w.awaitAgent("first", true)
	twin := w.startWorker(t.TempDir(), "first", "--agent", "plain")
	assert.Equal(t, 1, twin.exitCode())
	assert.Contains(t, twin.output(), "give this one another --name")

	require.NoError(t, first.Process.Signal(syscall.SIGTSTP))
	require.NoError(t, first.Process.Signal(syscall.SIGHUP))
	first.awaitOutput("draining", 1)
	require.NoError(t, first.Process.Signal(syscall.SIGTERM))
	assert.Zero(t, first.exitCode())
	run.awaitOutput("first was shut down, and has handed it back", 1)

	second := w.worker("second", "--agent", "plain")
	w.awaitAgent("second", true)
	require.NoError(t, os.Rename(w.remote, w.remote+".away"))
	w.release(1)
	run.awaitOutput("second can't fetch from the remote, or push to it", 1)
	assert.Contains(t, second.output(), "a push has failed")
	require.NoError(t, os.Rename(w.remote+".away", w.remote))
	require.Zero(t, run.exitCode())
	assert.Equal(t, "first\nsecond", w.Git(t, "show", "HEAD:1.txt"))
	w.requireTidy(first, second)
}

func TestAFallbackTakesOverOnceEveryMachineIsLimitedAndIsJudgedThere(t *testing.T) {
	t.Parallel()
	refusing := func(modelserver.Request) modelserver.Reply { return modelserver.Fail(401) }
	w := newWorld(t, refusing, 3, "[loop]\nmax_attempts_per_task = 1\nfallback_agents = ['plain']\n[gates.llm_judge]\nenabled = true\nagent = 'judge'"+byTask+
		"[runners.judge]\nargv = ['sh', '-c', 'cat >/dev/null; echo $MACHINE >> $NOTES/judged; echo JUDGE_SIGNAL: true', '-']")
	one, two := w.worker("one", "--agent", "harness,plain,judge"), w.worker("two", "--agent", "harness,plain,judge")
	run := w.run("--fleet", "--agent", "harness", "--workers", "3")
	require.Zero(t, run.exitCode())
	assert.Contains(t, run.output(), "plain takes over from harness")
	assert.Len(t, w.Model.Requests(), 2, "each machine has asked once")
	assert.Regexp(t, `one .* harness \(limited for `, w.pool())
	for _, task := range ask[protocol.Report](w, "report").Tasks {
		assert.Equal(t, []any{"plain", 1}, []any{task.Agent, task.Attempts})
		assert.Contains(t, task.Agents, "judge")
	}
	judges, err := os.ReadFile(filepath.Join(w.notes, "judged"))
	require.NoError(t, err)
	assert.Regexp(t, `^((one|two)\n){3}$`, string(judges))
	w.requireTidy(one, two)
}

func TestAMachineThatLacksSomethingCostsNoAttempt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 3, "[loop]\nmax_attempts_per_task = 1\n[parallel]\nsetup = 'test $MACHINE != full'\n"+
		"[gates]\ncommands = ['test $MACHINE != bare || no-such-tool']"+byTask)
	w.hold(1, 2, 3)
	bare, full := w.worker("bare", "--agent", "plain"), w.worker("full", "--agent", "plain")
	run := w.run("--fleet")
	run.awaitOutput("full gets no more of this run's work: on full: the worktree could not be prepared", 1)
	w.awaitAgent("bare", true)
	sound := w.worker("sound", "--agent", "plain", "--slots", "2")
	w.await("the run's growing with the pool", func() bool { begun, _ := w.begun("sound"); return len(begun) == 2 })
	w.release(1, 2, 3)
	require.Zero(t, run.exitCode())
	assert.Contains(t, run.output(), "bare gets no more of this run's work, since a gate fails there and passes elsewhere")
	for _, task := range ask[protocol.Report](w, "report").Tasks {
		assert.Equal(t, []any{"sound", 1}, []any{task.Machine, task.Attempts})
	}
	w.requireTidy(bare, full, sound)
}

func TestWhatAKilledRunHasLeftCanBeSeenAndStopped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, byModel, 2, "")
	w.hold(1, 2)
	only, run := w.worker("only", "--agent", "harness"), w.run("--fleet", "--workers", "2", "--permission-mode", "bypass", "--agent", "harness")
	w.awaitAgent("only", true)
	run.kill()
	assert.Equal(t, 2, ask[protocol.StatusResult](w, "status").InterruptedRun.OnFleet)
	out, err := w.Command(rig.Binary(t, "harness"), "stop").CombinedOutput()
	require.NoError(t, err, "%s", out)
	begun, alive := w.begun("only")
	assert.False(t, alive)
	assert.Equal(t, "only", w.Git(t, "show", strings.ReplaceAll("ralph/N-write-N:N.txt", "N", begun[0])))
	assert.Nil(t, ask[protocol.StatusResult](w, "status").InterruptedRun)
	w.requireExactBill()
	w.requireTidy(only)
}

func TestAStopThatAWorkerDoesNotAnswerLeavesNoOrderOpen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, byTask)
	w.Write(t, "ralph.toml", strings.Replace(w.Git(t, "show", "HEAD:ralph.toml"), "lost_after_seconds = 12", "lost_after_seconds = 600", 1))
	w.Git(t, "commit", "-qam", "Be patient")
	w.hold(1)
	deaf, run := w.worker("deaf", "--agent", "plain"), w.run("--fleet")
	w.awaitPush("1.txt")
	deaf.setCut(true)
	require.NoError(t, run.Process.Signal(syscall.SIGINT))
	assert.NotZero(t, run.exitCode())
	assert.Equal(t, "deaf", w.Git(t, "show", "ralph/1-write-1:1.txt"))
	deaf.setCut(false)
	w.awaitAgent("deaf", false)
	w.requireTidy(deaf)
}

func TestARunSaysWhichRulesStayHereAndItsTimeHoldsWhileNobodyWatches(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, "[loop]\nmax_runtime_seconds = 15"+byTask)
	w.hold(1)
	w.Write(t, ".claude/settings.json", `{"permissions":{"deny":["Bash"]}}`)
	require.NoError(t, os.MkdirAll(filepath.Join(w.Home, ".harness"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(w.Home, ".harness/config.toml"), []byte("sandbox.hidden = ['secret']"), 0o600))
	only, run := w.worker("only", "--agent", "plain"), w.run("--fleet")
	w.awaitAgent("only", true)
	assert.Contains(t, run.output(), "only what is committed of .claude/settings.json")
	assert.Regexp(t, `don't get your own rules in .* \(sandbox.hidden\)`, run.output())
	run.kill()
	only.awaitOutput("msg=ended", 1)
	_, alive := w.begun("only")
	assert.False(t, alive)
}

func TestACheckThatIsAddedMeanwhileIsRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, "[loop]\nmax_attempts_per_task = 1"+byTask)
	w.hold(1)
	only, run := w.worker("only", "--agent", "plain"), w.run("--fleet")
	w.awaitAgent("only", true)
	w.Write(t, "TODO.md", "- [ ] Write 1\n  - Verify: test -e required.txt\n")
	w.release(1)
	assert.Equal(t, 1, run.exitCode())
	assert.Contains(t, run.output(), "the gate `test -e required.txt` failed")
	assert.Equal(t, "Begin", w.Git(t, "log", "--format=%s"))
	assert.Equal(t, "only\nonly", w.Git(t, "show", "ralph/1-write-1-2:1.txt"))
	w.requireTidy(only)
}

func TestSerialGatesHoldBetweenAWorkersSlots(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 3, "[loop]\nmax_attempts_per_task = 1\n[gates]\nserial = true\ncommands = ['mkdir $NOTES/gate && sleep 0.5 && rmdir $NOTES/gate']"+byTask)
	w.hold(1, 2, 3)
	only, run := w.worker("only", "--agent", "plain", "--slots", "3"), w.run("--fleet", "--workers", "100")
	w.await("three agents", func() bool { begun, _ := w.begun("only"); return len(begun) == 3 })
	w.release(1, 2, 3)
	require.Zero(t, run.exitCode())
	w.requireTidy(only)
}

func TestTheNextTaskBeginsWhileOneIsVerifiedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 4, "[gates]\ncommands = ['[ $(ls *.txt | wc -l) -lt 2 ] || while [ -f $NOTES/hold-9 ]; do sleep 0.1; done']"+byTask)
	w.hold(3, 4, 9)
	only, run := w.worker("only", "--agent", "plain", "--slots", "2"), w.run("--fleet")
	w.await("four agents", func() bool { begun, _ := w.begun("only"); return len(begun) == 4 })
	only.awaitOutput(`agents=""`, 1)
	assert.Equal(t, "2", w.Git(t, "rev-list", "--count", "HEAD"))
	w.release(3, 4, 9)
	require.Zero(t, run.exitCode())
	assert.Equal(t, "5", w.Git(t, "rev-list", "--count", "HEAD"))
	w.requireTidy(only)
}

func TestWhatCannotWorkIsRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, "")
	settings, err := os.ReadFile(filepath.Join(w.Dir, "ralph.toml"))
	require.NoError(t, err)
	for more, refusal := range map[string]string{
		"qeue = 'ours'":         "there is no setting fleet.qeue",
		"namespace = 'nowhere'": `has no namespace "nowhere"`,
		byTask:                  "would not know the runner plain",
	} {
		w.Write(t, "ralph.toml", string(settings)+more)
		agent := map[bool]string{true: "plain", false: "harness"}[more == byTask]
		run := w.run("--fleet", "--agent", agent)
		assert.Equal(t, 2, run.exitCode())
		assert.Contains(t, run.output(), refusal)
	}
	worker := w.Command(rig.Binary(t, "harness-fleet"), "worker", "--temporal", w.temporal.Address, "--repo", w.url, "--agent", "plain")
	worker.Env = append(worker.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+t.TempDir()+".pushInsteadOf", "GIT_CONFIG_VALUE_0="+w.url)
	out, err := worker.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "--repo: this machine can't push to it")
}
