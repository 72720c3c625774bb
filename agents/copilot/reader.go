package copilot

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A reader is the grammar of one run with --output-format json.
type reader struct {
	c         *cli.Conversation
	state     cli.State
	usageFile string // where the CLI writes the session's totals as it exits
	log       eventLog

	streaming string // the id of the message whose pieces are coming
	streamed  map[string]bool
	failure   *protocol.Failure
	aborted   bool
}

func (r *reader) Line(t *report.Turn, line gjson.Result) {
	kind, data := line.Get("type").Str, line.Get("data")
	if parent := data.Get("parentToolCallId").Str; parent != "" {
		t = t.Under(parent)
	}
	switch kind {
	case "session.tools_updated", "assistant.turn_start":
		t.Main().Started(r.state.ID, data.Get("model").Str)
	case "assistant.message_delta", "assistant.reasoning_delta", "assistant.message", "assistant.reasoning":
		r.c.Save(r.state)
		r.message(t, kind, data)
	case "tool.execution_start":
		name := data.Get("toolName").Str
		t.ToolStarted(t.Call(data.Get("toolCallId").Str, name, kinds.Of(name), data.Get("arguments")))
	case "tool.execution_complete":
		if data.Get("error.code").Str == "denied" {
			t.Denied(data.Get("toolCallId").Str, "a tool call", "To allow it, add --add-dir, --allow-url or --allow-tool to the runner's argv, or use the permission mode bypass.")
		}
		t.ToolFinished(protocol.ToolFinished{
			ToolID: data.Get("toolCallId").Str, OK: data.Get("success").Bool(),
			Output: report.First(data, "result.content", "error.message").Str, ExitCode: report.Number[int](data.Get("shellExecution.exitCode")),
		})
	case "assistant.turn_retry":
		if r.streaming != "" {
			t.Abandon(r.streaming)
			r.streaming = ""
		}
	case "session.info":
		t.Notice(protocol.LevelInfo, data.Get("message").Str)
	case "session.warning":
		t.Notice(protocol.LevelWarning, data.Get("message").Str)
	case "session.compaction_complete":
		t.Emit(protocol.Compacted{TokensBefore: report.Number[int64](data.Get("preCompactionTokens")), TokensAfter: report.Number[int64](data.Get("postCompactionTokens"))})
	case "session.error":
		r.failure = r.c.Phrases.Classify(data.Get("message").Str, int(data.Get("statusCode").Int()))
	case "abort", "agent.interrupted":
		r.aborted = true
	case "result":
		r.c.Save(r.state)
		if r.failure != nil || line.Get("exitCode").Int() == 0 {
			t.End(r.failure)
		}
	default:
		switch family, _, _ := strings.Cut(kind, "."); family {
		case "session", "assistant", "model", "tool", "user", "subagent", "permission", "hook", "skill", "system", "mcp":
		default:
			t.Unknown(kind)
		}
	}
}

func (r *reader) message(t *report.Turn, kind string, data gjson.Result) {
	id, piece := report.First(data, "messageId", "reasoningId").Str, data.Get("deltaContent")
	if r.streamed == nil {
		r.streamed = map[string]bool{}
	}
	text := piece.Str
	if piece.Exists() {
		r.streamed[id] = true
	} else if !r.streamed[id] {
		text = data.Get("content").Str
	}
	switch kind {
	case "assistant.message_delta":
		r.streaming = id
		t.Text(id, text)
	case "assistant.message":
		r.streaming, r.failure = "", nil
		t.Text(id, text)
	default:
		t.Thinking(id, text)
	}
}

func (r *reader) Exited(t *report.Turn, _ int, stderr string) {
	if strings.Contains(stderr, "No session, task, or name matched") {
		t.End(r.c.Lost(report.Clip(stderr)))
		return
	}
	if r.failure != nil {
		t.End(r.failure)
	}
	r.bill(t)
}

var kinds = report.Kinds{
	protocol.ToolExecute: {"bash", "powershell"},
	protocol.ToolEdit:    {"edit", "create", "apply_patch", "str_replace_editor"},
	protocol.ToolRead:    {"view"},
	protocol.ToolSearch:  {"grep", "rg", "glob", "web_search"},
	protocol.ToolFetch:   {"web_fetch"},
}
