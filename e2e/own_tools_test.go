//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/rig"
)

const commandTools = `[
  {"name": "answer", "command": ["sh", "-c", "touch ran; echo $((6 * 7))nd"]},
  {"name": "linger", "command": ["sh", "-c", "echo $$ >lingers; exec sleep 600"]}
]`

func TestTheTerminalOffersCommandsAsTools(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	r.Write(t, "tools.json", "\ufeff"+strings.ReplaceAll(commandTools, "\n", "\r\n"))
	p := newPane(t, r)
	p.enter("harness --tools tools.json --permission-mode bypass")
	p.expect(idle)
	p.says("MOCK:text", "Hello from the model")
	p.enter("/fork")
	p.expect("This is a copy")
	p.says("MOCK:call mcp__client__answer {}", `✓ client: answer.*Done`)
	assert.Contains(t, lastBody(r), "42nd")

	p.enter("MOCK:call mcp__client__linger {}")
	var process string
	require.Eventually(t, func() bool {
		pid, _ := os.ReadFile(filepath.Join(r.Dir, "lingers"))
		process = "/proc/" + strings.TrimSpace(string(pid))
		return len(pid) > 0
	}, time.Minute, 50*time.Millisecond)
	p.keys("Escape")
	p.expect(`Stopped`)
	require.Eventually(t, func() bool {
		_, err := os.Stat(process)
		return err != nil
	}, time.Minute, 50*time.Millisecond)
}

func TestTheTerminalKeepsItsToolsForAnAgentThatTakesThem(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	r.Write(t, "tools.json", commandTools)
	writeUserSettings(t, r, "runners.shell.argv = ['sh', '-c', '{prompt}']")
	p := newPane(t, r)
	p.enter("harness --agent shell --tools tools.json --permission-mode bypass")
	p.expect("can't be given tools")
	p.enter("/agent harness")
	p.expect("goes on with harness")
	p.says("MOCK:call mcp__client__answer {}", `✓ client: answer.*Done`)
	assert.Contains(t, lastBody(r), "42nd")
}

func TestACommandToolIsBoundByTheTimeoutAndTheSandbox(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	r.Write(t, "tools.json", commandTools)
	call := func(tool string, flags ...string) string {
		flags = append(flags, "--tools", "tools.json", "--permission-mode", "bypass", "MOCK:call mcp__client__"+tool+" {}")
		output, _ := r.Command(rig.Binary(t, "harness"), flags...).CombinedOutput()
		return string(output)
	}
	assert.Contains(t, call("linger", "--timeout", "5s"), "The tool was ended after 5s")
	assert.Contains(t, call("answer", "--sandbox"), "would be outside it")
	assert.NoFileExists(t, filepath.Join(r.Dir, "ran"))
}
