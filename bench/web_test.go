//go:build e2e && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/testbed/rig"
)

// webAgent does a task at once. For the first it writes 10,000 lines.
const webAgent = `if ! test -e large.go; then seq 10000 | sed 's/.*/var name& = fmt.Sprint("line", &)/' >large.go; fi
cat >/dev/null; date +%N >stamp; sed -i '0,/\[ \]/s//[x]/' TODO.md; echo Done.`

// toolCalls writes a file of Claude Code's lines, in which each call and each result is an event.
func toolCalls(b *testing.B, calls int) string {
	var lines strings.Builder
	for i := range calls {
		fmt.Fprintf(&lines, `{"type":"assistant","message":{"id":"m%d","content":[{"type":"tool_use","id":"t%[1]d","name":"Bash","input":{"command":"echo %[1]d"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t%[1]d","content":"%[1]d"}]}}
`, i)
	}
	path := filepath.Join(b.TempDir(), "calls.jsonl")
	require.NoError(b, os.WriteFile(path, []byte(lines.String()), 0o600))
	return path
}

func BenchmarkWeb(b *testing.B) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		rig.Missing(b, "chromium is not installed: run e2e/install-editors.sh")
	}
	r, _ := withStandin(b)
	harness := filepath.Join(filepath.Dir(harnessd(b)[0]), "harness")
	output := func(env []string, program string, args ...string) []byte {
		cmd := r.Command(program, args...)
		cmd.Env = append(env, cmd.Env...)
		var errors strings.Builder
		cmd.Stderr = &errors
		printed, err := cmd.Output()
		require.NoError(b, err, "%.2000s", errors.String())
		return printed
	}
	b.Cleanup(func() { output(nil, harness, "hosts", "stop") })
	var list strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&list, "- [ ] Do thing number %d\n", i+1)
	}
	r.Write(b, "TODO.md", list.String())
	r.Write(b, "agent.sh", webAgent)
	r.Write(b, ".ralph/ralph.toml", "git.auto_commit = true\nrunners.sh.argv = ['sh', 'agent.sh', '-']\n")
	r.Git(b, "init")
	r.Git(b, "add", ".")
	r.Git(b, "commit", "-m", "Begin")
	output(nil, harness, "run", "--agent", "sh", "--max-iterations", "1000")
	output([]string{"STANDIN_FILE=" + toolCalls(b, 25_000)}, harness, "--agent", "claude", "go")
	conversation := gjson.GetBytes(output(nil, harness, "sessions", "--json"), `sessions.#(title=="go")`)
	require.Greater(b, conversation.Get("lastSeq").Int(), int64(50_000))

	driver, err := filepath.Abs("../editors/dist/web/bench.js")
	require.NoError(b, err)
	env := []string{"HARNESS=" + harness, "CHROMIUM=" + chromium, "CONVERSATION=" + conversation.Get("sessionId").Str, "STANDIN_TICKS=200", "STANDIN_PAUSE=25ms"}
	figures := gjson.ParseBytes(output(env, "node", driver))
	for _, figure := range [][2]string{
		{"run", "loading a run of 1,000 tasks"}, {"transcript", "loading a transcript of 50,000 events"}, {"diff", "loading a diff of 10,000 lines"},
		{"wholeDiff", "the same, to its last line"},
		{"median", "from the agent to the screen, median"}, {"slow", "from the agent to the screen, 99th percentile"},
	} {
		row("the page: "+figure[1], time.Duration(figures.Get(figure[0]).Float()*float64(time.Millisecond)), "", "", "")
	}
}
