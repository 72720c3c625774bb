//go:build e2e && linux

package fleet

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func TestARunWaitsForAWorkerAndBothMayBeTerminated(t *testing.T) {
	t.Parallel()
	w := newWorld(t, byModel, 1, "[gates]\ncommands = ['test -s 1.txt']")
	w.hold(1)
	other := w.worker("other", "--agent", "somebody-else")
	w.joinAs(`{"version":2,"release":"9.0.0","name":"newer","slots":1,"agents":["harness"]}`)
	run := w.run("--fleet", "--agent", "harness")
	run.awaitOutput("the worker newer, of release 9.0.0, has version 2", 1)
	run.awaitOutput("that serves the repository of the remote origin, with harness; those that serve it lack that (other), so start one with "+
		"`harness-fleet worker --temporal "+w.temporal.Address+" --queue "+w.queue+" --repo URL --agent harness`", 1)
	assert.Regexp(t, `newer .* 9.0.0 \(incompatible`, w.pool())
	assert.Contains(t, other.output(), "this machine knows no such agent")
	only := w.worker("only", "--agent", "harness")
	w.awaitAgent("only", true)

	require.NoError(t, run.Process.Signal(syscall.SIGTERM))
	assert.NotZero(t, run.exitCode())
	require.NoError(t, only.Process.Signal(syscall.SIGTERM))
	w.await("the list", func() bool { return regexp.MustCompile(`only +draining +1 of 1 +harness `).MatchString(w.pool()) })
	w.release(1)
	assert.Zero(t, only.exitCode())

	assert.NotContains(t, w.pool(), "only")

	require.Zero(t, w.run("--fleet", "--agent", "harness").exitCode())
	assert.Equal(t, "only", w.Git(t, "show", "HEAD:1.txt"))
	assert.Contains(t, w.Git(t, "log", "-1"), "Harness-Verification: ")
	assert.Len(t, w.Model.Requests(), 2)
	assert.Equal(t, "only", w.requireExactBill().Tasks[0].Machine, "the run that collects an attempt reports it")
	w.requireTidy(only, other)
}

// joinAs lists a worker in the pool as any release does.
func (w *world) joinAs(identity string) {
	connected, err := client.Dial(client.Options{HostPort: w.temporal.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	require.NoError(w.t, err)
	w.t.Cleanup(connected.Close)
	go func() {
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
		defer cancel()
		_, _ = connected.WorkflowService().PollWorkflowTaskQueue(ctx, &workflowservice.PollWorkflowTaskQueueRequest{
			Namespace: "default", TaskQueue: &taskqueue.TaskQueue{Name: w.queue, Kind: enums.TASK_QUEUE_KIND_STICKY}, Identity: identity,
		})
	}()
}

func TestARunsPermissionModeHoldsOnItsWorkers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, byModel, 1, "[loop]\nmax_attempts_per_task = 1")
	only, run := w.worker("only", "--agent", "harness"), w.run("--fleet", "--agent", "harness", "--permission-mode", "accept_edits")
	assert.Equal(t, 1, run.exitCode())
	assert.Len(t, w.Model.Requests(), 2)
	begun, _ := w.begun("only")
	assert.Empty(t, begun, "it may edit files, and not run a command")
	w.requireExactBill()
	w.requireTidy(only)
}

func TestAStopEndsTheAgentAndKeepsItsWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, byModel, 1, "")
	w.hold(1)
	only, run := w.worker("only", "--agent", "harness"), w.run("--fleet")
	w.awaitAgent("only", true)
	require.NoError(t, run.Process.Signal(os.Interrupt))
	assert.Equal(t, 130, run.exitCode())
	_, alive := w.begun("only")
	assert.False(t, alive)
	assert.Equal(t, "only", w.Git(t, "show", "ralph/1-write-1:1.txt"))
	w.requireSmallHistories()
	w.requireExactBill()
	w.requireTidy(only)
}

func TestALimitMovesWorkToAnotherMachine(t *testing.T) {
	t.Parallel()
	var pool atomic.Pointer[[]*machine]
	w := newWorld(t, func(request modelserver.Request) modelserver.Reply {
		if !slices.ContainsFunc(*pool.Load(), func(m *machine) bool { return strings.Contains(m.output(), "msg=ended") }) {
			return modelserver.Fail(429)
		}
		return byModel(request)
	}, 1, "[loop]\nmax_attempts_per_task = 1")
	left, right := w.worker("left", "--agent", "claude"), w.worker("right", "--agent", "claude")
	pool.Store(&[]*machine{left, right})
	run := w.run("--fleet", "--agent", "claude")
	require.Zero(t, run.exitCode())
	other := map[string]string{"left": "right", "right": "left"}
	assert.Contains(t, run.output(), "claude can't work on "+other[w.Git(t, "show", "HEAD:1.txt")]+" now")
	w.requireExactBill()
	w.requireTidy(left, right)
}

func TestAMachineThatJoinsEndsTheWaitForAnothersLimit(t *testing.T) {
	t.Parallel()
	var reset atomic.Bool
	w := newWorld(t, func(request modelserver.Request) modelserver.Reply {
		if !reset.Load() {
			return modelserver.Reply{Status: 429, Header: map[string]string{"Retry-After": "3600"}}
		}
		return byModel(request)
	}, 2, "[loop]\nmax_attempts_per_task = 1")
	spent, run := w.worker("spent", "--agent", "claude"), w.run("--fleet", "--agent", "claude", "--workers", "1")
	run.awaitOutput("no agent can work now", 1)
	reset.Store(true)
	fresh := w.worker("fresh", "--agent", "claude")
	require.Zero(t, run.exitCode())
	assert.Equal(t, "fresh\nfresh", w.Git(t, "show", "HEAD:1.txt", "HEAD:2.txt"))
	w.requireExactBill()
	w.requireTidy(spent, fresh)
}

func TestWhatAHookRewritesIsVerifiedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, byModel, 1, "[loop]\nmax_attempts_per_task = 1\n[gates]\ncommands = ['! grep spoilt 1.txt']")
	require.NoError(t, os.WriteFile(filepath.Join(w.Dir, ".git/hooks/pre-commit"), []byte("#!/bin/sh\necho spoilt >> 1.txt; git add 1.txt\n"), 0o700))
	only, run := w.worker("only", "--agent", "harness"), w.run("--fleet")
	assert.Equal(t, 1, run.exitCode())
	assert.Contains(t, run.output(), "so the gates run again")
	assert.Equal(t, "Begin", w.Git(t, "log", "--format=%s"))
	w.requireTidy(only)
}

func TestAnAttemptKeepsToItsGrantWhileNobodyWatches(t *testing.T) {
	t.Parallel()
	orphaned := make(chan struct{})
	w := newWorld(t, func(modelserver.Request) modelserver.Reply {
		return modelserver.Reply{Text: []string{"More."}, Hold: orphaned, Shell: "date +%N >> spinning"}
	}, 2, "[loop]\nbudget_tokens = 1000")
	only, run := w.worker("only", "--agent", "harness", "--slots", "2"), w.run("--fleet")
	w.await("two requests", func() bool { return len(w.Model.Requests()) == 2 })
	run.kill()
	close(orphaned)
	only.awaitOutput("msg=ended", 2)
	assert.Equal(t, 6*modelserver.PerReply().Total(), w.Model.Served().Total(), "each stops at the reply that passes its half")
	assert.Equal(t, 1, w.run("--resume").exitCode())
	assert.Equal(t, "budget", w.requireExactBill().Detail)
	w.requireTidy(only)
}

const runners = `
[runners.quick]
argv = ["sh", "-c", "cat >/dev/null; sh work.sh 1", "-"]
[runners.slow]
argv = ["sh", "-c", "cat >/dev/null; sh work.sh 9", "-"]
`

func TestARaceAcrossMachinesIsResumed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, runners)
	w.hold(1, 9)
	hare, tortoise := w.worker("hare", "--agent", "quick"), w.worker("tortoise", "--agent", "slow")
	run := w.run("--fleet", "--race", "slow,quick", "--workers", "1")
	w.awaitAgent("tortoise", true)
	w.awaitAgent("hare", true)
	run.kill()
	w.release(1)
	hare.awaitOutput("passed=true", 1)
	require.Zero(t, w.run("--resume").exitCode())
	assert.Equal(t, "hare", w.Git(t, "show", "HEAD:1.txt"))
	_, alive := w.begun("tortoise")
	assert.False(t, alive)
	assert.Equal(t, ".ralph/progress.md\n1.txt\nTODO.md", w.Git(t, "show", "--name-only", "--format="))
	w.requireTidy(hare, tortoise)
}

func TestARunThatAsksForTheSandboxHasItOnEveryMachine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 2, `
[gates]
commands = ['touch $HOME/escaped-gate; true']
[runners.prying]
argv = ["sh", "-c", "n=$(sed -n 's/^Task .: Write //p'); touch $HOME/escaped; echo $n > $n.txt; list=$(sed \"s/. .\\( Write $n\\)/[x]\\1/\" TODO.md); echo \"$list\" > TODO.md", "-"]
`)
	only := w.worker("only", "--agent", "prying", "--slots", "2")
	require.Zero(t, w.run("--fleet", "--sandbox", "--agent", "prying").exitCode())
	assert.Contains(t, only.output(), `agents=""`, "the second task was verified again on the worker")
	escaped, _ := filepath.Glob(filepath.Join(only.home, "escaped*"))
	assert.Empty(t, escaped)
	assert.Equal(t, protocol.TaskDone, ask[protocol.Report](w, "report").Tasks[1].State)
	w.requireTidy(only)
}

func TestTheDemo(t *testing.T) {
	t.Parallel()
	rig.NeedIsolation(t)
	demo, err := filepath.Abs("../../examples/demo/fleet.sh")
	require.NoError(t, err)
	temporal := filepath.Dir(rig.NeedTemporal(t))
	rig.Binary(t, "harness-fleet")
	r := rig.New(t, nil)
	cmd := r.Command("sh", demo)
	cmd.Env = append(cmd.Env, "PROGRAMS="+filepath.Dir(rig.Binary(t, "harness")), "TMPDIR="+t.TempDir(), "PATH="+temporal+":/usr/bin:/bin")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, 4, strings.Count(string(out), " ralph: "), "%s", out)
}

func TestAnOrderThatNobodyHasTakenEndsWithItsCoordinator(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, byTask)
	run := w.run("--fleet", "--agent", "plain")
	run.awaitOutput("waiting for a worker", 1)
	require.NoError(t, run.Process.Signal(syscall.SIGTERM))
	assert.NotZero(t, run.exitCode())
	w.requireTidy()
}

func TestAGateThatPassedOnOneMachineIsNotRunOnTheSameFilesOnAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 2, "[gates]\ncommands = ['echo $MACHINE *.txt >> $NOTES/gates']"+byTask)
	w.hold(1)
	first, run := w.worker("first", "--agent", "plain"), w.run("--fleet", "--workers", "1")
	w.awaitAgent("first", true)
	require.NoError(t, first.Process.Signal(syscall.SIGTERM))
	second := w.worker("second", "--agent", "plain")
	w.release(1)
	require.Zero(t, run.exitCode())
	gates, err := os.ReadFile(filepath.Join(w.notes, "gates"))
	require.NoError(t, err)
	assert.Equal(t, "first 1.txt\nfirst *.txt\nsecond 1.txt 2.txt\n", string(gates))
	w.requireTidy(first, second)
}
