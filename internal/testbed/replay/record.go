package replay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/proc"
)

// Record returns env with a stand-in that runs the real program and makes a new recording of it.
func Record(t testing.TB, real, recording string, env []string) []string {
	t.Helper()
	begin(t, recording)
	return proc.Setenv(pose(t, filepath.Base(real), recording, env), realVariable+"="+real)
}

func begin(t testing.TB, recording string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(recording), 0o750))
	require.NoError(t, os.WriteFile(recording, []byte(header), 0o600))
}

// A tape is a recording that is being made.
type tape struct {
	scrubber
	path string
	mu   sync.Mutex
}

func (t *tape) add(mark byte, value string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if file, err := os.OpenFile(t.path, os.O_APPEND|os.O_WRONLY, 0); err == nil {
		_, _ = file.WriteString(strings.TrimSuffix(string(mark)+" "+t.scrub(value), " ") + "\n")
		_ = file.Close()
	}
}

func (t *tape) copyLines(mark byte, to io.Writer, from io.Reader) {
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		if value := strings.TrimSuffix(line, "\n"); mark == '<' && value != "" {
			t.add(mark, abridge(value))
		} else if value != "" && !strings.HasPrefix(value, "    at ") {
			t.add(mark, value)
		}
		if _, _ = io.WriteString(to, line); err != nil {
			return
		}
	}
}

func record(path string) (int, error) {
	real := os.Getenv(realVariable)
	installed, _, _ := strings.Cut(real, "/node_modules/")
	t := &tape{path: path, scrubber: newScrubber(os.Getenv("PWD"), "/project", os.Getenv("HOME"), "/home/user", installed, "/opt/agent")}
	t.add('$', strings.Join(os.Args[1:], " "))
	cmd := exec.Command(real, os.Args[1:]...)
	cmd.Env = proc.Unsetenv(os.Environ(), recordingVariable, realVariable)
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		t.copyLines('>', stdin, os.Stdin)
		t.add('.', "")
		_ = stdin.Close()
	}()
	var streams sync.WaitGroup
	streams.Go(func() { t.copyLines('<', os.Stdout, stdout) })
	streams.Go(func() { t.copyLines('!', os.Stderr, stderr) })
	streams.Wait()
	_ = cmd.Wait()
	var usage bytes.Buffer
	if data, err := os.ReadFile(usageFile()); err == nil && json.Compact(&usage, data) == nil {
		t.add('@', usage.String())
	}
	t.add('=', fmt.Sprint(cmd.ProcessState.ExitCode()))
	return cmd.ProcessState.ExitCode(), nil
}

// abridge empties the long catalogues in a line, which are the agent's own prose.
func abridge(line string) string {
	for _, path := range []string{
		"slash_commands", "skills", "tools", "agents", "plugins", "capabilities", "subagent_stats", "messaging_socket_path", "memory_paths",
		"result.data.0.skills", "response.response.agents", "params.update.configOptions", "data.skills", "data.transformedContent", "data.toolTelemetry",
		"result.thread.path", "params.thread", "result.thread.turns", "payload.features", "payload.snapshot", "payload.auth", "payload.session",
	} {
		if value := gjson.Get(line, path); value.Index > 0 {
			line = line[:value.Index] + "null" + line[value.Index+len(value.Raw):]
		}
	}
	for _, path := range []string{"params.update.availableCommands", "response.response.commands", "commands"} {
		if value := gjson.Get(line, path); value.Index > 0 { // only their names are kept
			line = line[:value.Index] + value.Get("#.{name}").Raw + line[value.Index+len(value.Raw):]
		}
	}
	return line
}
