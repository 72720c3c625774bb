//go:build e2e && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/rig"
)

// A load is some tasks whose agents and gates only wait.
type load struct {
	tasks, slots int
	agent, gate  time.Duration
}

// run returns how long the load takes on local workers, or on a fleet whose server and workers are on this machine too.
// cpu is the processor time of the coordinator and all that it started.
func (l load) run(b *testing.B, onFleet bool) (took, cpu time.Duration) {
	r, remote, list := rig.New(b, nil), b.TempDir(), ""
	for i := range l.tasks {
		list += fmt.Sprintf("- [ ] Write %d\n", i)
	}
	r.Write(b, "TODO.md", list)
	r.Write(b, "agent.sh", fmt.Sprintf(`n=$(sed -n 's/^Task .*: Write //p'); sleep %g; echo $n >$n.txt; sed -i "s/\[ \] Write $n\$/[x] Write $n/" TODO.md`, l.agent.Seconds()))
	r.Write(b, "ralph.toml", fmt.Sprintf("[gates]\ncheck_at_start = false\ncommands = ['sleep %g']\n[loop]\nisolate = true\n[runners.idle]\nargv = ['sh', 'agent.sh', '-']\n", l.gate.Seconds()))
	for _, args := range []string{"init -q --bare " + remote, "init -q", "add .", "commit -qm Begin", "remote add origin " + remote} {
		r.Git(b, strings.Fields(args)...)
	}
	args := []string{"run", "--agent", "idle", "--workers", strconv.Itoa(l.slots), "--max-iterations", strconv.Itoa(l.tasks)}
	if onFleet {
		server := rig.StartTemporal(b)
		defer server.Stop()
		r.Env, args = append(r.Env, "TEMPORAL_ADDRESS="+server.Address), append(args, "--fleet")
		machines := (l.slots + 7) / 8
		for i := range machines {
			defer startWorker(b, r, "--name", fmt.Sprint("worker-", i), "--repo", remote, "--agent", "idle", "--slots", strconv.Itoa(l.slots/machines))()
		}
	}
	run := r.Command(rig.Binary(b, "harness"), args...)
	began := time.Now()
	out, err := run.CombinedOutput()
	took = time.Since(began)
	require.NoError(b, err, "%s", out)
	require.Equal(b, strconv.Itoa(l.tasks+1), r.Git(b, "rev-list", "--count", "HEAD"))
	return took, run.ProcessState.UserTime() + run.ProcessState.SystemTime()
}

func startWorker(b *testing.B, r *rig.Rig, args ...string) (stop func()) {
	log, err := os.Create(filepath.Join(b.TempDir(), "log"))
	require.NoError(b, err)
	defer log.Close()
	worker := r.Command(rig.Binary(b, "harness-fleet"), append([]string{"worker"}, args...)...)
	worker.Stderr = log
	require.NoError(b, worker.Start())
	require.Eventually(b, func() bool {
		said, _ := os.ReadFile(log.Name())
		return strings.Contains(string(said), "serving")
	}, time.Minute, 50*time.Millisecond)
	return func() { _, _ = worker.Process.Kill(), worker.Wait() }
}

// childrensTime returns the processor time of all the programs that have been started and have ended.
func childrensTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkFleetAttempt(b *testing.B) {
	l := load{tasks: 20, slots: 1}
	onFleet, fleetCPU := l.run(b, true)
	local, localCPU := l.run(b, false)
	against("an attempt on a fleet", onFleet/20, "in a local worktree", local/20)
	against("its coordinator's processor time", fleetCPU/20, "in a local worktree", localCPU/20)
}

func BenchmarkFleetSpeedUp(b *testing.B) {
	for _, slots := range []int{32, 8} { // the smaller has as many tasks for each slot, and leaves a small machine some room
		l := load{tasks: 200 * slots / 32, slots: slots, agent: 20 * time.Second, gate: 2 * time.Second}
		ideal := time.Duration(l.tasks) * (l.agent + l.gate) / time.Duration(l.slots)
		for _, kind := range []string{"fleet", "local"} {
			b.Run(fmt.Sprint(kind, slots), func(b *testing.B) {
				rig.Binary(b, "harness")
				rig.Binary(b, "harness-fleet")
				before := childrensTime(b)
				took, coordinator := l.run(b, kind == "fleet")
				all, tasks := childrensTime(b)-before, time.Duration(l.tasks)
				row(fmt.Sprintf("%d tasks on %d %s slots", l.tasks, slots, kind), took, "the ideal", ideal, fmt.Sprintf("%.0f%% of its speed-up", 100*ideal.Seconds()/took.Seconds()))
				row("its processor time for a task, in all", all/tasks, "on the coordinator", coordinator/tasks, "")
			})
		}
	}
}
