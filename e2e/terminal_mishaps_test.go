//go:build e2e && linux

package e2e

import (
	"bufio"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/host/socket"
	"github.com/harnessd/harness/internal/testbed/rig"
)

func TestTheTerminalSaysWhatACrashCutShort(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	p := newPane(t, r)
	p.enter(`sh -c 'echo $$ >~/pid; exec harness'; stty sane; harness --continue`)
	p.expect(idle)
	p.enter("MOCK:run touch made")
	p.expect(firstOK)
	text, err := os.ReadFile(r.Home + "/pid")
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	screen := p.expect(`(?s)✗ \$ touch made.*Stopped by a crash, and may have changed files: /diff 1 shows.*` + idle)
	assert.NotRegexp(t, "(?i)denied|Allow this", screen)
}

// addUnknownParam stands in front of a host's socket, and gives each request a param that the host does not know.
func addUnknownParam(t *testing.T, path string) {
	t.Helper()
	behind := path[:len(path)-1] + "~"
	require.NoError(t, os.Rename(path, behind))
	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = listener.Close()
		assert.NoError(t, os.Rename(behind, path))
	})
	relay := func(client net.Conn) {
		defer client.Close()
		host, err := net.Dial("unix", behind)
		if err != nil {
			return
		}
		defer host.Close()
		go io.Copy(client, host) //nolint:errcheck // either side may leave first
		for lines := bufio.NewScanner(client); lines.Scan(); {
			_, _ = io.WriteString(host, strings.Replace(lines.Text(), `"params":{"`, `"params":{"colour":"red","`, 1)+"\n")
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
}

func TestTheTerminalSaysWhatAHostIgnored(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	r.Write(t, "TODO.md", "- [ ] Wait\n")
	writeUserSettings(t, r, "runners.sleeper.argv = ['sh', '-c', 'sleep 600', '-']")
	r.Git(t, "init", "-q")
	t.Cleanup(func() { stopHosts(t, r) })
	harness := func(args ...string) string {
		output, err := r.Command(rig.Binary(t, "harness"), args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	assert.NotContains(t, harness("run", "--detach", "--agent", "sleeper"), "ignored")
	addUnknownParam(t, socket.All(r.Home + "/.harness")[0])
	for _, command := range []string{"pause", "stop"} {
		output := harness(command)
		assert.Equal(t, 1, strings.Count(output, `ignored "colour", so that had no effect`), output)
	}
}
