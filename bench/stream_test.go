//go:build e2e && linux

package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/testbed/rig"
)

const piece = " a piece"

// withStandin returns a rig whose claude is the stand-in, and the stand-in's path.
func withStandin(b *testing.B, env ...string) (*rig.Rig, string) {
	r := rig.New(b, nil)
	standin := filepath.Join(b.TempDir(), "claude")
	output, err := exec.Command("go", "build", "-o", standin, "./standin").CombinedOutput()
	require.NoError(b, err, "%s", output)
	r.Write(b, ".ralph/ralph.toml", "")
	require.NoError(b, os.MkdirAll(filepath.Join(r.Home, ".harness"), 0o700))
	require.NoError(b, os.WriteFile(filepath.Join(r.Home, ".harness", "config.toml"), fmt.Appendf(nil, "runners.claude.argv = [%q]\n", standin), 0o600))
	r.Env = append(r.Env, env...)
	return r, standin
}

// deltas writes a file of Claude Code's text deltas, about 280 bytes each.
func deltas(b *testing.B, lines int) string {
	path := filepath.Join(b.TempDir(), "deltas.jsonl")
	file, err := os.Create(path)
	require.NoError(b, err)
	buffered := bufio.NewWriter(file)
	for i := range lines {
		fmt.Fprintf(buffered, `{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%q}},`+
			`"session_id":"00000000-0000-4000-8000-000000000000","parent_tool_use_id":null,"uuid":"00000000-0000-4000-8000-%012d","api_message_id":"msg_%016d"}`+"\n", piece, i, 1)
	}
	require.NoError(b, buffered.Flush())
	require.NoError(b, file.Close())
	return path
}

// streamer returns a function that times a turn of that many lines, from the request to the reply.
func streamer(b *testing.B, r *rig.Rig, lines int) (*child, func() time.Duration) {
	c := spawn(b, r, harnessd(b))
	return c, func() time.Duration {
		characters := 0
		took := timed(func() {
			c.call("step", object{"agent": "claude", "prompt": "go"}, func(event gjson.Result) { characters += len(textOf(event)) })
		})
		require.Equal(b, lines*len(piece), characters)
		return took
	}
}

func BenchmarkStream(b *testing.B) {
	const lines = 200_000
	file := deltas(b, lines)
	r, standin := withStandin(b, "STANDIN_FILE="+file)
	script, err := filepath.Abs("testdata/sdk.mjs")
	require.NoError(b, err)
	sdk := func(maker string) func() time.Duration {
		return func() (took time.Duration) {
			output, err := r.Command("node", script, filepath.Join(rig.Cache(), "node-sdks"), maker, standin).CombinedOutput()
			require.NoError(b, err, "%s", output)
			var characters int
			_, err = fmt.Sscan(string(output), &characters, &took)
			require.NoError(b, err, "%s", output)
			require.Equal(b, lines*len(piece), characters)
			return took
		}
	}
	cat := func() time.Duration {
		cmd := exec.Command("cat", file)
		cmd.Stdout = io.Discard
		return timed(func() { require.NoError(b, cmd.Run()) })
	}
	daemon, ours := streamer(b, r, lines)
	took := medians(7, ours, sdk("claude"), sdk("codex"), cat)
	for i, name := range []string{"`@anthropic-ai/claude-agent-sdk`", "`@openai/codex-sdk`", "`cat`"} {
		against("200,000 text deltas", took[0], name, took[i+1])
	}
	b.Run("tenfold", func(b *testing.B) {
		r, _ := withStandin(b, "STANDIN_FILE="+deltas(b, 10*lines))
		larger, ours := streamer(b, r, 10*lines)
		grown("2,000,000 text deltas", medians(3, ours)[0], took[0])
		grown("peak memory for those", memory(b, larger.cmd.Process.Pid, "VmHWM"), memory(b, daemon.cmd.Process.Pid, "VmHWM"))
	})
}

func BenchmarkReplay(b *testing.B) {
	replay := func(lines int) (*child, func() time.Duration) {
		r, _ := withStandin(b, "STANDIN_FILE="+deltas(b, lines))
		c := spawn(b, r, harnessd(b))
		c.call("step", object{"agent": "claude", "prompt": "go", "events": []string{"raw"}})
		return c, func() time.Duration {
			return timed(func() {
				var seq int64
				for more := true; more; {
					page := c.call("session/events", object{"afterSeq": seq})
					seq, more = seq+page.Get("events.#").Int(), page.Get("more").Bool()
				}
				require.Greater(b, seq, int64(lines))
			})
		}
	}
	small, replaySmall := replay(20_000)
	large, replayLarge := replay(200_000)
	took := medians(11, replaySmall, replayLarge)
	grown("replaying 200,000 events", took[1], took[0])
	grown("peak memory for those", memory(b, large.cmd.Process.Pid, "VmHWM"), memory(b, small.cmd.Process.Pid, "VmHWM"))
}

// delays adds how long ago each of the stand-in's ticks in text was written.
func delays(all []time.Duration, text string) []time.Duration {
	now := time.Now()
	for tick := range strings.SplitSeq(text, ";") {
		if written, err := strconv.ParseInt(tick, 10, 64); err == nil {
			all = append(all, now.Sub(time.Unix(0, written)))
		}
	}
	return all
}

func BenchmarkLatency(b *testing.B) {
	r, standin := withStandin(b, "STANDIN_TICKS=500", "STANDIN_PAUSE=2ms")
	daemon, direct := spawn(b, r, harnessd(b)), spawn(b, r, []string{standin})
	var ours, bare []time.Duration
	for range 5 {
		daemon.call("step", object{"agent": "claude", "prompt": "go"}, func(event gjson.Result) { ours = delays(ours, textOf(event)) })
		direct.write(object{"type": "user"})
		direct.until(func(line gjson.Result) bool {
			bare = delays(bare, line.Get("event.delta.text").Str)
			return line.Get("type").Str == "result"
		})
	}
	require.Len(b, ours, len(bare))
	more("one line to the client, 99th percentile", percentile(ours, 99), "a bare pipe", percentile(bare, 99))
}

func more(work string, ours time.Duration, peer string, theirs time.Duration) {
	row(work, ours, peer, theirs, fmt.Sprintf("ours is %+.2f ms", (ours-theirs).Seconds()*1000))
}

func BenchmarkManySessions(b *testing.B) {
	const sessions, ticks = 200, 1000
	r, _ := withStandin(b, fmt.Sprint("STANDIN_TICKS=", ticks), "STANDIN_PAUSE=10ms")
	c := spawn(b, r, harnessd(b))
	received, lastSeq := map[string]int{}, map[string]int64{}
	for range sessions {
		received[c.call("session/open", object{"agent": "claude"}).Get("sessionId").Str] = 0
	}
	for id := range received {
		c.send("step", object{"sessionId": id, "prompt": "go"})
	}
	replies := 0
	c.until(func(line gjson.Result) bool {
		event := line.Get("params")
		if !event.Exists() {
			replies++
			return replies == sessions
		}
		id := event.Get("sessionId").Str
		if lastSeq[id]++; lastSeq[id] != event.Get("seq").Int() {
			b.Fatal("a gap before ", event.Raw)
		}
		received[id] += strings.Count(textOf(event), ";")
		return false
	})
	for _, count := range received {
		require.Equal(b, ticks, count)
	}

	var keepers megabytes
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", c.cmd.Process.Pid))
	require.NoError(b, err)
	for _, list := range lists {
		pids, _ := os.ReadFile(list) // a thread may have ended
		for pid := range strings.FieldsSeq(string(pids)) {
			number, _ := strconv.Atoi(pid)
			keepers += memory(b, number, "RssAnon")
		}
	}
	row("200 sessions of 100 deltas a second, none lost: peak memory", memory(b, c.cmd.Process.Pid, "VmHWM"), "their 200 keepers' private memory", keepers, "")
	against("those keepers", keepers, "as many Go programs that only wait", sessions*idleProgram(b))
}

// idleProgram returns the private memory of a Go program that does nothing.
func idleProgram(b *testing.B) megabytes {
	program := filepath.Join(b.TempDir(), "idle")
	output, err := exec.Command("go", "build", "-o", program, "./idle").CombinedOutput()
	require.NoError(b, err, "%s", output)
	r := rig.New(b, nil)
	r.Env = []string{"GOMAXPROCS=1"} // as a keeper has
	return medians(11, func() megabytes {
		c := spawn(b, r, []string{program})
		defer c.close()
		c.until(gjson.Result.IsObject)
		return memory(b, c.cmd.Process.Pid, "RssAnon")
	})[0]
}
