package agents_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/acp"
	"github.com/harnessd/harness/agents/bob"
	"github.com/harnessd/harness/agents/claude"
	"github.com/harnessd/harness/agents/codex"
	"github.com/harnessd/harness/agents/copilot"
	"github.com/harnessd/harness/agents/cursor"
	"github.com/harnessd/harness/agents/gemini"
	"github.com/harnessd/harness/agents/openclaw"
	"github.com/harnessd/harness/agents/opencode"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/replay"
	"github.com/harnessd/harness/protocol"
)

func TestMain(m *testing.M) {
	replay.Main()
	goleak.VerifyTestMain(m)
}

// adapters returns each adapter that runs a program, by the name of that program.
func adapters() map[string]func(agents.Runner) agents.Agent {
	return map[string]func(agents.Runner) agents.Agent{
		"claude": claude.New, "codex": codex.New, "gemini": gemini.New, "copilot": copilot.New,
		"opencode": opencode.New, "cursor-agent": cursor.New, "bob": bob.New,
	}
}

func anyACP() agents.Agent {
	return acp.New(agents.Runner{Name: "any", Argv: []string{"any", "--acp"}})
}

// TestContract plays recordings of the real agents, and for Cursor and Bob samples in their documented formats.
func TestContract(t *testing.T) {
	t.Parallel()
	recording := func(name, scene string) string { return filepath.Join("testdata", name, scene+".txt") }
	for program, adapter := range adapters() {
		agent := adapter(agents.Runner{})
		name := agent.Describe().Name
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stage := func(t *testing.T, scene string) agents.Config {
				return replay.StandIn(t, program, recording(name, scene))
			}
			contract.Run(t, agent, stage)
			contract.RunLasting(t, agent, stage)
		})
	}
	// Users don't all upgrade, so what earlier versions said must still be understood.
	for name, version := range map[string]string{"claude": "2.1.328", "codex": "0.169.0", "gemini": "0.61.0"} {
		t.Run(name+"-"+version, func(t *testing.T) {
			t.Parallel()
			contract.Run(t, adapters()[name](agents.Runner{}), func(t *testing.T, scene string) agents.Config {
				return replay.StandIn(t, name, recording(filepath.Join(name, version), scene))
			})
		})
	}
	t.Run("acp", func(t *testing.T) {
		t.Parallel()
		agent := acp.New(agents.Runner{Name: "acp", Argv: []string{"opencode", "acp"}})
		contract.Run(t, agent, func(t *testing.T, scene string) agents.Config {
			return replay.StandIn(t, "opencode", recording("acp", scene))
		})
	})
	t.Run("openclaw", func(t *testing.T) {
		t.Parallel()
		contract.Run(t, openclaw.New(agents.Runner{}), func(t *testing.T, scene string) agents.Config { return replay.Gateway(t, recording("openclaw", scene)) })
	})
}

// printing opens a runner in the format of the named program, which prints the lines and exits.
// A line that starts with a recording's mark stands as it is.
func printing(t *testing.T, program string, lines ...string) *contract.Talk {
	t.Helper()
	script := []string{"$ *"}
	for _, line := range lines {
		if !strings.Contains("$>.<!=", line[:1]) {
			line = "< " + line
		}
		script = append(script, line)
	}
	agent := adapters()[program](agents.Runner{Name: "mine", Argv: []string{"mine", "-"}, Verbatim: true})
	return contract.Open(t, agent, replay.Script(t, "mine", append(script, "= 0")...))
}

func requireRefusal(t *testing.T, err error, code protocol.ErrorCode, says string) {
	t.Helper()
	var refusal *protocol.Error
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, code, refusal.Code)
	require.Contains(t, refusal.Message, says)
}
