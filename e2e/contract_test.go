//go:build e2e

package e2e

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/acp"
	"github.com/harnessd/harness/internal/host/roster"
	"github.com/harnessd/harness/internal/testbed"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/replay"
	"github.com/harnessd/harness/internal/testbed/rig"
)

var rerecord = flag.Bool("record", false, "record the contract's scenes again, for the tests that have no real agent")

func recordingOf(agent, scene string) string {
	return filepath.Join("..", "agents", "testdata", agent, scene+".txt")
}

func builtinAgent(t *testing.T, name string) agents.Agent {
	t.Helper()
	for _, agent := range roster.Builtin() {
		if agent.Describe().Name == name {
			return agent
		}
	}
	t.Fatalf("there is no agent %s", name)
	return nil
}

// onRealAgents runs test for each agent named, or for all that can be installed, in parallel.
func onRealAgents(t *testing.T, test func(t *testing.T, name string), names ...string) {
	t.Helper()
	t.Parallel()
	if len(names) == 0 {
		names = testbed.Agents()
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

func TestContract(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		agent := builtinAgent(t, name)
		contract.Run(t, agent, realStage(agent, name))
		contract.RunLasting(t, agent, realStage(agent, name))
	})
}

// TestContractOfAnyACPAgent drives a real one as an agent that we know nothing of.
func TestContractOfAnyACPAgent(t *testing.T) {
	t.Parallel()
	agent := acp.New(agents.Runner{Name: "acp", Argv: []string{"opencode", "acp"}})
	contract.Run(t, agent, realStage(agent, "opencode", `OPENCODE_PERMISSION={"bash":"ask"}`))
}

func realStage(agent agents.Agent, program string, env ...string) contract.Stage {
	return func(t *testing.T, scene string) agents.Config {
		r := rig.New(t, nil, program)
		r.Env = append(r.Env, env...)
		if *rerecord {
			r.Env = replay.Record(t, rig.Program(t, program), recordingOf(agent.Describe().Name, scene), r.Env)
		}
		return agents.Config{Dir: r.Dir, Env: r.Env}
	}
}
