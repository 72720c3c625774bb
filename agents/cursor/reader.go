package cursor

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A reader is the grammar of one run. Text comes in pieces and then again as a whole segment.
type reader struct {
	c       *cli.Conversation
	segment strings.Builder // what has been reported of the current segment
	held    string          // a piece that equals the segment so far: the next line tells whether it is a repeat
}

func (r *reader) Line(t *report.Turn, line gjson.Result) {
	kind, subtype := line.Get("type").Str, line.Get("subtype").Str
	if kind == "retry" || kind == "interaction_query" {
		r.endSegment(t)
	}
	r.release(t)
	switch kind {
	case "system":
		if subtype == "init" {
			r.c.SaveID(line.Get("session_id").Str)
			t.Started(line.Get("session_id").Str, line.Get("model").Str)
			t.Outcome.Model = cmp.Or(r.c.Config.Model, t.Outcome.Model) // the line has only a display name
		} else {
			t.Once(protocol.LevelInfo, line.Get("message").Str)
		}
	case "thinking":
		t.Thinking("", line.Get("text").Str)
	case "assistant":
		r.assistant(t, line)
	case "tool_call":
		r.segment.Reset()
		readTool(t, line, subtype == "completed")
	case "retry", "connection":
		t.Notice(protocol.LevelWarning, strings.TrimSpace("Cursor: "+kind+" "+subtype))
	case "interaction_query":
		t.Once(protocol.LevelInfo, "Cursor had a question, and skipped it, as it does when it is not in a terminal.")
	case "result":
		r.result(t, line)
	case "user":
	default:
		t.Unknown(kind)
	}
}

func (r *reader) assistant(t *report.Turn, line gjson.Result) {
	text := strings.Join(report.Strings(line.Get("message.content.#.text")), "")
	isPiece := line.Get("timestamp_ms").Exists() && !line.Get("model_call_id").Exists()
	switch {
	case !isPiece:
		if rest, covers := strings.CutPrefix(text, r.segment.String()); covers {
			t.Text("", rest)
		}
		r.endSegment(t)
	case text == r.segment.String():
		r.held = text
	default:
		r.segment.WriteString(text)
		t.Text("", text)
	}
}

func (r *reader) release(t *report.Turn) {
	r.segment.WriteString(r.held)
	t.Text("", r.held)
	r.held = ""
}

func (r *reader) endSegment(t *report.Turn) {
	r.segment.Reset()
	r.held = ""
	t.EndMessage()
}

func (r *reader) Exited(t *report.Turn, _ int, _ string) { r.release(t) }

func (r *reader) result(t *report.Turn, line gjson.Result) {
	t.Spent(report.Counts{Input: "inputTokens", Output: "outputTokens", CacheRead: "cacheReadTokens", CacheWrite: "cacheWriteTokens"}.Read(line.Get("usage")), nil)
	if line.Get("is_error").Bool() {
		t.End(r.c.Phrases.Classify(cmp.Or(line.Get("result").Str, line.Get("error").String(), "Cursor gave no reason."), 0))
		return
	}
	if t.LastMessage() == "" { // as with --output-format json
		t.Text("", line.Get("result").Str)
	}
	t.End(nil)
}

func readTool(t *report.Turn, line gjson.Result, completed bool) {
	id, name, body := line.Get("call_id").Str, "tool", gjson.Result{}
	for key, value := range line.Get("tool_call").Map() {
		if short, isTool := strings.CutSuffix(key, "ToolCall"); isTool {
			name, body = short, value
		}
	}
	t.ToolStarted(t.Call(id, name, kinds.Of(name), body.Get("args")))
	if !completed {
		return
	}
	if name == "updateTodos" {
		t.Plan(report.First(body, "result.success.todos", "args.todos"))
	}
	if body.Get("result.rejected").Exists() {
		t.Denied(id, name, "To allow it, change permissions in .cursor/cli.json.")
	}
	detail := report.First(body, "result.success", "result.failure", "result.rejected", "result.error")
	t.ToolFinished(protocol.ToolFinished{
		ToolID: id, OK: body.Get("result.success").Exists(), ExitCode: report.Number[int](detail.Get("exitCode")),
		Output: cmp.Or(detail.Get("stdout").Str+detail.Get("stderr").Str, report.First(detail, "content", "diffString", "reason", "errorMessage", "error").Str),
	})
}

var kinds = report.Kinds{
	protocol.ToolExecute: {"shell"},
	protocol.ToolEdit:    {"edit", "write", "delete"},
	protocol.ToolRead:    {"read"},
	protocol.ToolSearch:  {"grep", "glob", "ls", "semSearch", "webSearch"},
	protocol.ToolFetch:   {"webFetch"},
}
