package opencode

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A reader is the grammar of `opencode run --format json`, which has no opening line and no closing one.
type reader struct {
	c       *cli.Conversation
	reason  string // why the last model call ended; empty while one is under way
	failure *protocol.Failure

	began     time.Time
	subAgents []string // the session of each task call; empty for one that does not name it
}

func newReader(c *cli.Conversation) *reader { return &reader{c: c, began: time.Now()} }

func (r *reader) Line(t *report.Turn, line gjson.Result) {
	part := line.Get("part")
	r.c.SaveID(cmp.Or(line.Get("sessionID").Str, r.c.State().ID))
	switch kind := line.Get("type").Str; kind {
	case "step_start":
		r.reason = ""
		t.Started(line.Get("sessionID").Str, r.c.Config.Model)
	case "text":
		t.Text(part.Get("id").Str, part.Get("text").Str)
	case "reasoning":
		t.Thinking(part.Get("id").Str, part.Get("text").Str)
	case "tool_use":
		if readTool(t, part); part.Get("tool").Str == "task" {
			r.subAgents = append(r.subAgents, part.Get("state.metadata.sessionId").Str)
		}
	case "step_finish":
		r.reason = cmp.Or(part.Get("reason").Str, "unknown")
		t.Spend(readTokens(part.Get("tokens")), protocol.NonZero(part.Get("cost").Num)) // 0 stands for no known price
	case "error":
		r.failure = r.classify(line.Get("error"))
	default:
		t.Unknown(kind)
	}
}

// readTool reads the one line that a call gets, when it is over.
func readTool(t *report.Turn, part gjson.Result) {
	id, name, state := part.Get("callID").Str, part.Get("tool").Str, part.Get("state")
	call := t.Call(id, name, kinds.Of(name), state.Get("input"))
	if name == "write" && len(call.Changes) == 1 && call.Changes[0].OldText != nil { // what is there now is the new text
		if call.Changes[0].OldText = nil; state.Get("metadata.exists").Bool() {
			call.Changes[0] = t.Touch(call.Changes[0].Path)
		}
	} else if diff := state.Get("metadata.diff").Str; diff != "" && len(call.Changes) == 1 {
		call.Changes[0] = t.Patch(call.Changes[0].Path, diff)
	}
	t.ToolStarted(call)
	if report.Mentions(state.Get("error").Str, "rule which prevents you", "rejected permission") {
		t.Denied(id, name, `To allow it, change its rule under "permission" in opencode.json.`)
	}
	if name == "todowrite" {
		t.Plan(state.Get("input.todos"))
	}
	t.ToolFinished(protocol.ToolFinished{
		ToolID: id, OK: state.Get("status").Str == "completed",
		Output: report.First(state, "output", "error").Str, ExitCode: report.Number[int](state.Get("metadata.exit")),
	})
}

func (r *reader) Exited(t *report.Turn, code int, stderr string) {
	switch {
	case r.failure != nil:
		t.End(r.failure)
	case code != 0 && strings.Contains(stderr, "Session not found"):
		t.End(r.c.Lost(cli.LastLines(stderr)))
	case code != 0 || r.reason == "":
	case r.reason == "tool-calls":
		t.Notice(protocol.LevelWarning, "OpenCode ended the turn at a tool call that it had nobody to ask about.")
		t.End(nil)
	case r.reason == "length":
		t.End(protocol.NewFailure(protocol.CodeInvalidResponse, "The model stopped at its limit of tokens."))
	default:
		t.End(nil)
	}
	warnIfCutShort(t)
}

func (r *reader) classify(problem gjson.Result) *protocol.Failure {
	name, data := problem.Get("name").Str, problem.Get("data")
	message := cmp.Or(data.Get("message").Str, name, "OpenCode gave no reason.")
	switch name {
	case "ProviderAuthError":
		return protocol.NewFailure(protocol.CodeInvalidCredential, message)
	case "ContextOverflowError":
		return protocol.NewFailure(protocol.CodeContextLengthExceeded, message)
	case "UnknownError":
		message += " (Is the model's name right, and does its provider have a key? `opencode models` lists those that do.)"
	}
	failure := r.c.Phrases.Classify(message, int(data.Get("statusCode").Int()))
	if wait := data.Get("responseHeaders.retry-after").Float(); wait > 0 && wait < 1e9 && failure.Retryable {
		failure.RetryAfterSeconds = &wait
	}
	return failure
}

var kinds = report.Kinds{
	protocol.ToolExecute: {"bash"},
	protocol.ToolEdit:    {"edit", "write", "apply_patch"},
	protocol.ToolRead:    {"read", "list"},
	protocol.ToolSearch:  {"glob", "grep", "websearch"},
	protocol.ToolFetch:   {"webfetch"},
}
