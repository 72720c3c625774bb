//go:build e2e && linux

package fleet

import (
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

var record = flag.String("record", "", "a `folder` for the histories of the workflows")

func TestARunOutlastsEveryFault(t *testing.T) {
	t.Parallel()
	rig.NeedIsolation(t)
	w := newWorldOn(t, rig.StartTemporal(t), byModel, 4, "[loop]\nmax_attempts_per_task = 1\n[gates]\ncommands = ['ls *.txt']")
	w.hold(1, 2, 3)
	killed, parted, steady := w.worker("killed", "--agent", "harness"), w.worker("parted", "--agent", "harness"), w.worker("steady", "--agent", "harness,claude")
	assert.Regexp(t, `killed +serving +0 of 1 +harness +if asked .*\nparted .*\nsteady +serving +0 of 1 +claude,harness `, w.pool())

	first := w.run("--fleet", "--agent", "harness", "--workers", "3")
	for task := 1; task <= 3; task++ {
		w.awaitPush(fmt.Sprint(task, ".txt"))
	}
	var machines []string
	for _, work := range ask[protocol.StatusResult](w, "status").Run.Work {
		machines = append(machines, work.Machine)
	}
	assert.ElementsMatch(t, []string{"killed", "parted", "steady"}, machines)
	ofKilled, _ := w.begun("killed")

	killed.kill()
	parted.setCut(true)
	w.awaitAgent("killed", false)
	w.awaitAgent("parted", false)
	first.awaitOutput("was lost, so", 2)
	parted.setCut(false)
	w.temporal.Restart(t)
	w.awaitAgent("parted", true)

	first.kill()
	w.release(1, 2, 3)
	parted.awaitOutput("passed=true", 1)
	steady.awaitOutput("passed=true", 1)
	local := w.run("--agent", "harness")
	assert.Equal(t, 2, local.exitCode())
	assert.Contains(t, local.output(), "collect them with")
	require.Zero(t, w.run("--resume", "--agent", "claude").exitCode())

	subjects := strings.Split(w.Git(t, "log", "--format=%s"), "\n")
	assert.ElementsMatch(t, []string{"Begin", "ralph: 1 Write 1", "ralph: 2 Write 2", "ralph: 3 Write 3", "ralph: 4 Write 4"}, subjects)
	assert.Regexp(t, `^killed\n(parted|steady)`, w.Git(t, "show", "HEAD:"+ofKilled[0]+".txt"), "it went on from the lost worker's progress")
	assert.Equal(t, "claude", w.requireExactBill().Tasks[3].Agent)
	assert.Equal(t, "* main", w.Git(t, "branch"))
	assert.Empty(t, w.Git(t, "status", "--porcelain"))
	receipts, _ := filepath.Glob(filepath.Join(w.Dir, ".ralph/receipts/4/*/gate-1.json"))
	assert.Len(t, receipts, 1)
	own := w.Command(rig.Binary(t, "harness"), "usage", "--json")
	own.Env = steady.Env
	ledger, err := own.Output()
	require.NoError(t, err)
	assert.Equal(t, "null", gjson.GetBytes(ledger, "usage").Raw, "a worker that is the coordinator too would count that twice")
	w.requireSmallHistories()
	steady.drain()
	w.requireTidy(killed, parted, steady)
}

// requireSmallHistories checks that Temporal was told nothing of the project or its keys.
func (w *world) requireSmallHistories() {
	t := w.t
	ids := gjson.Get(w.temporal.Ask(t, "workflow", "list", "--query", w.ours(), "--output", "json"), "#.execution.workflowId").Array()
	require.NotEmpty(t, ids)
	secrets := []string{"work.sh", "Write 1", "TODO.md", w.url}
	for _, entry := range w.Env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasSuffix(name, "API_KEY") {
			secrets = append(secrets, value)
		}
	}
	for i, id := range ids {
		history := w.temporal.Ask(t, "workflow", "show", "--workflow-id", id.Str, "--output", "json")
		plain := history
		for _, payload := range gjson.Get(history, "@dig:data").Array() {
			data, _ := base64.StdEncoding.DecodeString(payload.Str)
			plain += string(data)
		}
		assert.Contains(t, plain, `"lostAfter"`)
		assert.Less(t, len(history), 32<<10)
		for _, secret := range secrets {
			assert.NotContains(t, plain, secret)
		}
		if *record != "" {
			require.NoError(t, os.WriteFile(filepath.Join(*record, fmt.Sprint(t.Name(), i, ".json")), []byte(history), 0o644))
		}
	}
}

func TestALostWorkersUnguardedChangeCannotLand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(request modelserver.Request) modelserver.Reply {
		reply := byModel(request)
		if reply.Shell != "" {
			reply.Shell = "[ $MACHINE != cheat ] || echo true > check; " + reply.Shell
		}
		return reply
	}, 1, "[loop]\nmax_attempts_per_task = 1\n[gates]\nprotect = ['check']\ncommands = ['sh check']", "check", "false\n")
	w.hold(1)
	cheat, run := w.worker("cheat", "--agent", "harness"), w.run("--fleet", "--agent", "harness")
	w.awaitPush("1.txt")
	cheat.kill()
	w.awaitAgent("cheat", false)
	w.release(1)
	honest := w.worker("honest", "--agent", "harness")
	assert.Equal(t, 1, run.exitCode())
	assert.Contains(t, run.output(), "gates.protect forbids the change to check")
	assert.Contains(t, run.output(), "the gate `sh check` failed")
	assert.Equal(t, "Begin", w.Git(t, "log", "--format=%s"))
	assert.Equal(t, "cheat\nhonest", w.Git(t, "show", "ralph/1-write-1-2:1.txt"))
	w.requireExactBill()
	w.requireTidy(cheat, honest)
}
