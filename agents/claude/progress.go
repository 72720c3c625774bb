package claude

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A tail reads the output of a command while it runs. The CLI sends none, but gives the last 8 KiB to whoever asks.
type tail struct {
	taskID, toolID string
	began          time.Time
	read           int64 // bytes
}

// followOutput reads a line task_started, which comes once a command has run for a few seconds.
func (k *talker) followOutput(t *report.Turn, line gjson.Result) {
	if line.Get("task_type").Str == "local_bash" && line.Get("is_backgrounded").Type == gjson.False && !t.Ended() {
		k.askForOutput(t, &tail{taskID: line.Get("task_id").Str, toolID: line.Get("tool_use_id").Str, began: time.Now()})
	}
}

func (k *talker) askForOutput(t *report.Turn, of *tail) {
	owner := t.Under(k.parents[of.toolID])
	if !owner.ToolIsOpen(of.toolID) {
		return
	}
	k.call(cli.Object{"subtype": "get_task_output", "task_id": of.taskID}, func(_ *report.Turn, reply gjson.Result) {
		if t.Ended() || !reply.Get("total_bytes").Exists() {
			return
		}
		owner.ToolOutput(of.toolID, of.news(reply.Get("output").Str, reply.Get("total_bytes").Int()))
		// Each reply goes into the turn's log, so a long command is asked less often.
		k.c.After(t, min(500*time.Millisecond+time.Since(of.began)/20, 5*time.Second), func() { k.askForOutput(t, of) })
	})
}

// news returns the part of the output's end that has not been read.
func (of *tail) news(end string, total int64) string {
	grown := max(total-of.read, 0)
	of.read = total
	if grown <= int64(len(end)) {
		return strings.ToValidUTF8(end[int64(len(end))-grown:], "")
	}
	_, whole, _ := strings.Cut(end, "\n") // half of a secret would not be masked
	return "\n[…]\n" + whole
}

// A gauge says how full the main agent's context is.
type gauge struct{ used, window int64 }

func (g *gauge) set(t *report.Turn, used, window int64) {
	if now := (gauge{used, window}); now != *g && used > 0 {
		*g = now
		t.Emit(protocol.ContextUpdated{UsedTokens: used, WindowTokens: protocol.NonZero(window)})
	}
}

// askForWindow learns the size of the window, which the process would not tell before its first result. A summary costs no call of the API.
func (k *talker) askForWindow() {
	k.call(cli.Object{"subtype": "get_context_usage", "detail": "summary"}, func(_ *report.Turn, reply gjson.Result) {
		k.gauge.window = cmp.Or(k.gauge.window, reply.Get("rawMaxTokens").Int())
	})
}

func (k *talker) followContext(t *report.Turn, kind string, line gjson.Result) {
	switch {
	case line.Get("parent_tool_use_id").Str != "":
	case kind == "stream_event" && line.Get("event.type").Str == "message_delta":
		k.gauge.set(t, protocol.OrZero(protocol.OrZero(k.meter.messages[k.message]).TotalTokens), k.gauge.window)
	case kind == "compact_boundary":
		k.gauge.set(t, line.Get("compact_metadata.post_tokens").Int(), k.gauge.window)
	case line.Get("type").Str == "result":
		if window := line.Get("modelUsage." + gjson.Escape(t.Outcome.Model) + ".contextWindow"); window.Exists() {
			k.gauge.set(t, k.gauge.used, window.Int())
		}
	}
}
