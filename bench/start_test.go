//go:build e2e && linux

package bench

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/rig"
)

func BenchmarkStart(b *testing.B) {
	r := project(b, size{tasks: 3})
	resident := map[string][]megabytes{}
	var ours []time.Duration
	start := func(name string, argv []string, method string, params object) func() time.Duration {
		if argv == nil {
			return nil
		}
		return func() time.Duration {
			var c *child
			took := timed(func() {
				c = spawn(b, r, argv)
				c.call(method, params)
			})
			resident[name] = append(resident[name], memory(b, c.cmd.Process.Pid, "RssAnon"))
			if name == "harnessd" {
				ours = append(ours, took)
			}
			c.close()
			return took
		}
	}
	launcher, hello := rig.Program(b, "codex"), object{"clientInfo": object{"name": "bench", "version": "1"}}
	took := medians(31,
		start("harnessd", harnessd(b), "ping", nil),
		start("peer", peer(b), "ping", nil),
		start("codex", []string{launcher, "app-server"}, "initialize", hello),
		start("bare codex", []string{programBehind(b, launcher), "app-server"}, "initialize", hello),
	)
	const work = "spawn to the reply to `ping`"
	against(work, took[0], peerName, took[1])
	against(work, took[0], "`codex app-server`, to `initialize`", took[2])
	against(work, took[0], "the same without npm's launcher", took[3])
	row(work+", 90th percentile", percentile(ours, 90), "its 10th", percentile(ours, 10), "")
	against("private memory at rest", percentile(resident["harnessd"], 50), peerName, percentile(resident["peer"], 50))
}

// programBehind returns the native program that Codex's launcher, a script for Node, starts.
func programBehind(b *testing.B, launcher string) string {
	found, err := filepath.Glob(filepath.Join(launcher, "../../@openai/codex-linux-*/vendor/*/*/codex"))
	require.NoError(b, err)
	require.Len(b, found, 1)
	return found[0]
}
