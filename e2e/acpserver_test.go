//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
)

func printed(t *testing.T, r *rig.Rig, program string, args ...string) string {
	t.Helper()
	cmd := r.Command(program, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", output, &stderr)
	return string(output)
}

func TestACPServerWithTheOfficialSDK(t *testing.T) {
	rig.Program(t, "acpx")
	r := rig.New(t, nil, "claude")
	r.Write(t, ".ralph/PRD.md", "- [ ] Tick\n")
	r.Write(t, ".ralph/PROMPT_build.md", "MOCK:run echo '- [x] Tick' >.ralph/PRD.md\n")
	r.Write(t, ".ralph/ralph.toml", "gates.commands = ['test -f allowed.txt']\n")
	r.Git(t, "init")
	r.Git(t, "add", ".")
	r.Git(t, "commit", "-m", "Start")
	script, err := filepath.Abs("testdata/acp-client.mjs")
	require.NoError(t, err)

	seen := gjson.Parse(printed(t, r, "node", script, filepath.Join(rig.Cache(), "acpx"), rig.Binary(t, "harnessd"), "claude"))
	require.JSONEq(t, `{
		"mode": "ask", "commands": ["run", "undo", "redo", "compact"], "allowed": "completed", "denied": "failed", "cancelled": "cancelled", "exit": 0,
		"replayed": "MOCK:run touch allowed.txtMOCK:run touch denied.txtMOCK:slow", "recalled": "turns=4",
		"login": ["--login"], "options": ["mode", "model", "thought_level"], "chosen": ["ask", "sonnet", "low"]
	}`, seen.Get("{mode,commands,allowed,denied,cancelled,exit,replayed,recalled,login,options,chosen}").Raw)
	first := r.Model.Requests()[0]
	require.Contains(t, first.Model, "sonnet")
	require.Contains(t, string(first.Body), `"effort":"low"`)
	require.Len(t, first.UserTurns("Not saved yet."), 1)
	require.Equal(t, modelserver.PerReply().Total(), seen.Get("usage.used").Int())
	require.Greater(t, seen.Get("costAfterLoad").Num, 2*seen.Get("usage.cost.amount").Num, "the cost is that of the whole session")
	require.Equal(t, "touch allowed.txt", seen.Get("asked.0").Str)
	require.Equal(t, "in_progress", seen.Get("plans.0").Str)
	require.Equal(t, "completed", seen.Get("plans|@reverse|0").Str)
	require.NoFileExists(t, filepath.Join(r.Dir, "denied.txt"))
}

func TestACPServerWithACPX(t *testing.T) {
	acpx := rig.Program(t, "acpx")
	r := rig.New(t, nil, "codex")
	run := func(prompt string) string {
		return printed(t, r, acpx, "--agent", rig.Binary(t, "harnessd")+" acp --agent codex", "--approve-all", "--format", "quiet", "exec", prompt)
	}
	require.Equal(t, modelserver.Hello, strings.TrimSpace(run("MOCK:text")))
	run("MOCK:tool")
	made, err := os.ReadFile(filepath.Join(r.Dir, "made.txt"))
	require.NoError(t, err)
	require.Equal(t, "hi\n", string(made))
}
