//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/conformance"
	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/protocol"
)

const asDaemon = "HARNESSD_TEST_AS_DAEMON"

func TestMain(m *testing.M) {
	if os.Getenv(asDaemon) != "" || slices.Contains(os.Args, "host") { // a lasting host is given almost no variables
		main()
	}
	os.Exit(m.Run())
}

// daemonIn returns the command for harnessd in a new project that holds files.
func daemonIn(t *testing.T, files map[string]string, args ...string) *exec.Cmd {
	t.Helper()
	program, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(program, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{asDaemon + "=1", "PATH=/usr/bin:/bin", "HOME=" + t.TempDir(), "HARNESS_SEARCH_PATH=", "GORACE=atexit_sleep_ms=0"}
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(cmd.Dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, name), []byte(content), 0o755))
	}
	return cmd
}

func TestCommandLine(t *testing.T) {
	for args, want := range map[string]struct {
		code int
		says string
	}{
		"--version":       {0, "harnessd " + version.Number},
		"version":         {0, "harnessd " + version.Number},
		"--help":          {0, "--rate-limit"},
		"brigde":          {2, "bridge"},
		"--rate-limit -1": {2, "--rate-limit"},
		"--idle 1m":       {1, "--idle is for --attach"},
	} {
		cmd := daemonIn(t, nil, strings.Fields(args)...)
		output, _ := cmd.CombinedOutput()
		require.Equal(t, want.code, cmd.ProcessState.ExitCode(), args)
		require.Contains(t, string(output), want.says)
	}
}

func TestAttachConforms(t *testing.T) {
	var report strings.Builder
	env := []string{asDaemon + "=1", "HOME=" + t.TempDir(), "HARNESS_SEARCH_PATH=", "GORACE=atexit_sleep_ms=0"}
	failed, err := conformance.Suite{Command: []string{os.Args[0], "--attach", "--idle", "100ms"}, Env: env}.Run(&report)
	require.NoError(t, err)
	require.Empty(t, failed, report.String())
	require.Contains(t, report.String(), "ok    pause")
}

func TestOnATerminalItSaysWhatItWaitsFor(t *testing.T) {
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	_, err = keyboard.WriteString("\x04")
	require.NoError(t, err)
	cmd := daemonIn(t, nil)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = terminal, &stderr
	require.NoError(t, cmd.Run())
	require.Contains(t, stderr.String(), "waiting for JSON-RPC requests")
}

func TestMissingAgentSaysHowToGetIt(t *testing.T) {
	cmd := daemonIn(t, nil)
	cmd.Env = append(cmd.Env, "PATH="+t.TempDir())
	client, err := conformance.Start(cmd)
	require.NoError(t, err)
	defer client.Kill()
	for _, agent := range []string{"claude", "codex", ""} {
		refusal, ok := errors.AsType[*protocol.Error](client.Call("step", map[string]any{"agent": agent, "prompt": "hello"}, nil))
		require.True(t, ok)
		require.Equal(t, protocol.ErrAgentUnavailable, refusal.Code)
		require.Contains(t, refusal.Message, "npm install")
	}
}

func TestACPLoginRunsTheAgentsOwnAndFailsWithIt(t *testing.T) {
	for status, succeeds := range map[string]bool{"0": true, "3": false} {
		cmd := daemonIn(t, map[string]string{"bin/codex": "#!/bin/sh\necho \"given $*\"\nexit " + status}, "acp", "--agent", "codex", "--login")
		cmd.Env = append(cmd.Env, "PATH="+filepath.Join(cmd.Dir, "bin"))
		output, err := cmd.CombinedOutput()
		require.Contains(t, string(output), "given login")
		require.Equal(t, succeeds, err == nil, err)
	}
}

// stubborn is an agent whose children ignore SIGTERM, one of them as an orphan in a session of its own.
var stubborn = map[string]string{
	".ralph/ralph.toml": "[runners.stubborn]\nargv = ['sh', 'agent.sh', '-']\n",
	".ralph/PRD.md":     "- [ ] Wait\n",
	"agent.sh": `trap '' TERM HUP INT
sleep 600 & child=$!
orphan=$($(command -v setsid) sleep 600 >/dev/null 2>&1 & echo $!)
echo "pids $$ $child $orphan."
wait`,
}

func requireGone(t *testing.T, announced string) {
	t.Helper()
	_, list, _ := strings.Cut(announced, "pids ")
	list, _, _ = strings.Cut(list, ".")
	require.Len(t, strings.Fields(list), 3, announced)
	for field := range strings.FieldsSeq(list) {
		pid, err := strconv.Atoi(field)
		require.NoError(t, err)
		require.Eventually(t, func() bool { return syscall.Kill(pid, 0) != nil }, 30*time.Second, 10*time.Millisecond, "process %d", pid)
	}
}

func TestNothingOutlivesAnyEnding(t *testing.T) {
	signalled := func(signal syscall.Signal) func(*testing.T, *conformance.Client, *exec.Cmd) {
		return func(t *testing.T, client *conformance.Client, cmd *exec.Cmd) {
			require.NoError(t, cmd.Process.Signal(signal))
			require.NoError(t, client.Wait())
			events := client.Events()
			require.Equal(t, protocol.ReasonStopped, events[len(events)-2].Event.(protocol.RunStopped).Reason)
			require.Equal(t, protocol.BridgeStopped{}, events[len(events)-1].Event)
		}
	}
	for name, end := range map[string]func(*testing.T, *conformance.Client, *exec.Cmd){
		"stop": func(t *testing.T, c *conformance.Client, _ *exec.Cmd) { require.NoError(t, c.Call("stop", nil, nil)) },
		"timeout": func(t *testing.T, c *conformance.Client, _ *exec.Cmd) {
			finished, err := c.ExpectEvent("iteration_finished")
			require.NoError(t, err)
			require.Equal(t, 124, finished.Event.(protocol.IterationFinished).ReturnCode)
		},
		"end of input": func(t *testing.T, c *conformance.Client, _ *exec.Cmd) { require.NoError(t, c.Close()) },
		"SIGTERM":      signalled(syscall.SIGTERM),
		"SIGINT":       signalled(syscall.SIGINT),
		"SIGHUP":       signalled(syscall.SIGHUP),
		"SIGKILL":      func(_ *testing.T, c *conformance.Client, _ *exec.Cmd) { c.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := daemonIn(t, stubborn)
			client, err := conformance.Start(cmd)
			require.NoError(t, err)
			defer client.Kill()
			run := map[string]any{"agent": "stubborn", "maxIterations": 1}
			if name == "timeout" {
				run["timeoutSeconds"] = 3
			}
			require.NoError(t, client.Call("run", run, nil))
			text, err := client.ExpectEvent("text_delta")
			require.NoError(t, err)
			end(t, client, cmd)
			requireGone(t, text.Event.(protocol.TextDelta).Text)
		})
	}
}

func TestClosedStdoutEndsASilentAgent(t *testing.T) {
	t.Parallel()
	cmd := daemonIn(t, stubborn)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	fmt.Fprintln(stdin, `{"id":1,"method":"step","params":{"agent":"stubborn","prompt":"go"}}`)
	var line string
	for reader := bufio.NewReader(stdout); !strings.Contains(line, "pids "); {
		line, err = reader.ReadString('\n')
		require.NoError(t, err)
	}
	require.NoError(t, stdout.Close())
	require.NoError(t, cmd.Wait())
	requireGone(t, line)
}

func TestSignalEndsADaemonWhoseStdoutIsBlocked(t *testing.T) {
	t.Parallel()
	cmd := daemonIn(t, nil, "--rate-limit", "0")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	_, err = cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	// More than a pipe holds, so the daemon has read most of it, and its replies fill stdout.
	_, err = io.WriteString(stdin, strings.Repeat(`{"id":1,"method":"ping"}`+"\n", 8000))
	require.NoError(t, err)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
}

func TestAClientThatNeverReadsStderrIsServed(t *testing.T) {
	const requests = 5000 // their log fills a pipe several times
	unread, stderr, err := os.Pipe()
	require.NoError(t, err)
	defer unread.Close()
	defer stderr.Close()
	cmd := daemonIn(t, nil, "--log-level", "debug", "--rate-limit", "0")
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Repeat(`{"id":1,"method":"ping"}`+"\n", requests)), stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	require.Equal(t, requests, strings.Count(string(out), `"result"`))
}
