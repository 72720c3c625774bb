//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
)

func TestTheDemo(t *testing.T) {
	bin := t.TempDir()
	// With the usual compiler flags, the cache that make install fills has all but the packages that the tag changes.
	cmd := exec.Command("make", "--no-print-directory", "-C", "..", "demo", "AGENT=", "DEMO_BIN="+bin, "DEMO_GCFLAGS=")
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Regexp(t, `(?s)is a script.*I cheat.*gate FAILED: checks.*Iteration 2, task 1(.*done, proven){3}.*Run stopped \(complete\)`+
		`.*ralph: 3 .*ralph: 2 .*ralph: 1 .*HARNESS_HOME='.*/harness' -C '.*/project' web\n$`, string(out))
	assertShows(t, "…"+exampleIn(t, "README.md", "console")+"…", string(out))

	t.Run("its programs have no SDK, and say so", func(t *testing.T) {
		for _, name := range []string{"harnessd", "harness"} {
			program := filepath.Join(bin, name)
			modules, err := exec.Command("go", "version", "-m", program).Output()
			require.NoError(t, err)
			assert.Contains(t, string(modules), "modernc.org/sqlite")
			assert.NotRegexp(t, "openai-go|anthropic-sdk-go|google.golang.org/genai|go.temporal.io|google.golang.org/grpc", string(modules))
			release, err := exec.Command(program, "--version").Output()
			require.NoError(t, err)
			assert.Regexp(t, `\+demo\n$`, string(release))
		}
	})

	t.Run("they run an agent that is a program", func(t *testing.T) {
		r := rig.New(t, func(modelserver.Request) modelserver.Reply { return modelserver.Say("Hello, demo.") }, "claude")
		out, err := r.Command(filepath.Join(bin, "harness"), "--agent", "claude", "hello").CombinedOutput()
		require.NoError(t, err, string(out))
		assert.Contains(t, string(out), "Hello, demo.")
	})

	t.Run("asked for a model or for traces, they name the cure", func(t *testing.T) {
		r := rig.New(t, nil)
		out, err := r.Command(filepath.Join(bin, "harness"), "--agent", "harness", "--model", "anthropic/claude-opus-5-5", "hello").CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), "make install")

		daemon := r.Command(filepath.Join(bin, "harnessd"))
		daemon.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"step","params":{"agent":"harness","model":"anthropic/claude-opus-5-5","prompt":"hello"}}` + "\n")
		daemon.Env = append(daemon.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+r.Model.URL)
		out, err = daemon.Output()
		require.NoError(t, err)
		assert.Contains(t, gjson.GetBytes(out, "..#(id==1).result.error.message").Str, "make install", "%s", out)
		assert.Regexp(t, "traces are not being sent: [^\"]*make install", string(out))
	})
}

func TestOnlyTheBuiltInAgentsDemoCompilesTheSDKs(t *testing.T) {
	for target, slim := range map[string]bool{"demo AGENT=claude": true, "demo AGENT=harness": false, "build": false, "install": false, "dist": false} {
		out, err := exec.Command("make", append([]string{"-C", "..", "--dry-run"}, strings.Fields(target)...)...).Output()
		require.NoError(t, err)
		assert.Equal(t, slim, strings.Contains(string(out), "-tags harnessdemo"), target)
	}
}
