//go:build e2e && linux

package bench

import (
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/testbed/rig"
)

// firstText times from now to the first line that has text, and reads on to the end of the turn.
func firstText(c *child, send func(), hasText, ends func(gjson.Result) bool) time.Duration {
	// An agent tidies up after a turn. A person's pause lets it, and keeps that out of the other contender's sample.
	time.Sleep(150 * time.Millisecond)
	took := timed(func() {
		send()
		c.until(hasText)
	})
	c.until(ends)
	return took
}

func is(path, value string) func(gjson.Result) bool {
	return func(line gjson.Result) bool { return line.Get(path).Str == value }
}

func directClaude(b *testing.B, r *rig.Rig) func() time.Duration {
	c := spawn(b, r, []string{
		rig.Program(b, "claude"), "-p", "--output-format", "stream-json", "--input-format", "stream-json", "--verbose",
		"--include-partial-messages", "--permission-prompt-tool", "stdio", "--permission-mode", "manual",
	})
	return func() time.Duration {
		return firstText(c, func() { c.write(object{"type": "user", "message": object{"role": "user", "content": "hello"}}) },
			is("event.delta.type", "text_delta"), is("type", "result"))
	}
}

func directCodex(b *testing.B, r *rig.Rig) func() time.Duration {
	c := spawn(b, r, []string{rig.Program(b, "codex"), "app-server"})
	c.call("initialize", object{"clientInfo": object{"name": "bench", "version": "1"}})
	c.write(object{"method": "initialized"})
	thread := c.call("thread/start", object{"cwd": r.Dir, "approvalPolicy": "untrusted", "sandbox": "workspace-write"}).Get("thread.id").Str
	return func() time.Duration {
		return firstText(c, func() {
			c.send("turn/start", object{"threadId": thread, "input": []object{{"type": "text", "text": "hello"}}})
		},
			is("method", "item/agentMessage/delta"), is("method", "turn/completed"))
	}
}

func throughHarness(b *testing.B, r *rig.Rig, agent string) func() time.Duration {
	c := spawn(b, r, harnessd(b))
	id := c.call("session/open", object{"agent": agent}).Get("sessionId").Str
	return func() time.Duration {
		return firstText(c, func() { c.send("step", object{"sessionId": id, "prompt": "hello"}) },
			is("params.type", "text_delta"), func(line gjson.Result) bool { return line.Get("id").Exists() })
	}
}

// The agent is the built-in one, since the others look at a large folder themselves. The user saves a file before each turn.
func BenchmarkTurnInALargeFolder(b *testing.B) {
	large := project(b, size{files: 200_000})
	turn := throughHarness(b, large, "harness")
	afterASave := func() time.Duration {
		large.Write(b, "src/7/700.txt", time.Now().String())
		return turn()
	}
	took := medians(11, afterASave, throughHarness(b, rig.New(b, nil), "harness"))
	more("first text of a later turn, 200,000 files", took[0], "an empty folder", took[1])
}

func BenchmarkWarmTurn(b *testing.B) {
	for _, agent := range []struct {
		name   string
		direct func(*testing.B, *rig.Rig) func() time.Duration
	}{{"claude", directClaude}, {"codex", directCodex}} {
		b.Run(agent.name, func(b *testing.B) {
			world := func() *rig.Rig {
				r := rig.New(b, nil, agent.name)
				r.Write(b, "README.md", "A small project.\n")
				r.Git(b, "init", "--quiet")
				return r
			}
			took := medians(31, throughHarness(b, world(), agent.name), agent.direct(b, world()))
			more("first text of a later turn, real `"+agent.name+"`", took[0], "the CLI driven directly", took[1])
		})
	}
}
