package bob

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A reader is the grammar of one run of either version.
type reader struct {
	c *cli.Conversation

	// On resuming, 2.0.0 replays the history. Lines are held until this turn's prompt is echoed.
	prompt    string
	replaying bool
	held      []gjson.Result

	prose   prose
	failure *protocol.Failure
}

func (r *reader) Line(t *report.Turn, line gjson.Result) {
	kind := line.Get("type").Str
	switch {
	case !r.replaying:
	case line.Get("role").Str == "user":
		r.held, r.replaying = nil, strings.TrimSpace(line.Get("content").Str) != r.prompt
		return
	case kind == "result":
		r.release(t)
	default:
		r.held = append(r.held, line)
		return
	}
	r.c.SaveID(cmp.Or(report.First(line, "session_id", "stats.task_id").Str, r.c.State().ID))
	t.Started(r.c.State().ID, line.Get("model").Str)
	if kind != "message" {
		r.prose.flush(t)
	}
	switch kind {
	case "message":
		r.message(t, line)
	case "tool_use":
		toolUse(t, line)
	case "tool_result":
		t.ToolFinished(protocol.ToolFinished{
			ToolID: line.Get("tool_id").Str, OK: line.Get("status").Str == "success", Output: cmp.Or(line.Get("output").Str, line.Get("error.message").Str),
		})
	case "error":
		if line.Get("severity").Str == "error" { // a cap on cost or turns is this, and then a result of success
			r.failure = r.c.Phrases.Classify(line.Get("message").Str, 0)
		}
		t.Notice(protocol.LevelWarning, line.Get("message").Str)
	case "result":
		r.result(t, line)
	case "init":
	default:
		t.Unknown(kind)
	}
}

// release reads the lines that were held, when no echo came to show that they were history.
func (r *reader) release(t *report.Turn) {
	held := r.held
	r.held, r.replaying = nil, false
	for _, line := range held {
		r.Line(t, line)
	}
}

func (r *reader) message(t *report.Turn, line gjson.Result) {
	switch piece := line.Get("content").Str; {
	case line.Get("role").Str != "assistant":
		t.Abandon("") // what came before a prompt was the answer to an older one with the same words
	case line.Get("isReasoning").Bool():
		t.Thinking("", piece)
	case line.Get("delta").Bool(): // only 1.x says so
		r.prose.add(t, piece)
	default:
		t.Text("", piece)
	}
}

func toolUse(t *report.Turn, line gjson.Result) {
	name, input := line.Get("tool_name").Str, line.Get("parameters")
	if name == "attempt_completion" { // the answer, which 1.x may have streamed already
		if answer := strings.TrimSpace(input.Get("result").Str); !strings.HasSuffix(strings.TrimSpace(t.LastMessage()), answer) {
			t.EndMessage()
			t.Text("", answer)
		}
		return
	}
	t.ToolStarted(t.Call(line.Get("tool_id").Str, name, kinds.Of(name), input))
	if name != "update_todo_list" {
		return
	}
	states := map[string]protocol.PlanState{"[ ": protocol.PlanPending, "[-": protocol.PlanInProgress, "[x": protocol.PlanCompleted}
	steps := []protocol.PlanStep{}
	for entry := range strings.Lines(input.Get("todos").Str) {
		if box, text, _ := strings.Cut(strings.TrimSpace(entry), "]"); states[box] != "" {
			steps = append(steps, protocol.PlanStep{Text: strings.TrimSpace(text), State: states[box]})
		}
	}
	t.Emit(protocol.PlanUpdated{Steps: steps})
}

func (r *reader) result(t *report.Turn, line gjson.Result) {
	// Its session_costs is in Bobcoins, which are not dollars.
	t.Spent(report.Counts{Input: "input_tokens", Output: "output_tokens", CacheRead: "cache_read_tokens", CacheWrite: "cache_write_tokens"}.Read(line.Get("stats")), nil)
	if r.failure == nil && line.Get("status").Str != "success" {
		r.failure = r.c.Phrases.Classify(cmp.Or(line.Get("error.message").Str, "Bob gave no reason."), 0)
	}
	t.End(r.failure)
}

func (r *reader) Exited(t *report.Turn, code int, stderr string) {
	r.release(t)
	r.prose.flush(t)
	if r.failure != nil {
		t.End(r.failure)
	} else if code != 0 && strings.Contains(strings.ToLower(stderr), "license") {
		t.End(protocol.NewFailure(protocol.CodeInvalidConfiguration,
			cli.LastLines(stderr)+"\nTo accept IBM's terms, run `bob` once, or add --accept-license to the session's args."))
	}
}

var kinds = report.Kinds{
	protocol.ToolExecute: {"execute_command"},
	protocol.ToolEdit:    {"write_file", "write_to_file", "apply_diff", "insert_content", "search_and_replace"},
	protocol.ToolRead:    {"read_file"},
	protocol.ToolSearch:  {"search_files", "list_files", "grep", "glob"},
}
