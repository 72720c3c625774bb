package claude

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A reader reads stream-json. On its own it is the grammar of a one-shot run.
type reader struct {
	c *cli.Conversation

	message   string // the id of the message that is streaming
	streamed  bool   // some of its text or thinking came as deltas
	textBlock int64  // the index of its last block of either

	keySource  string
	todos      []todo
	meter      meter
	trouble    trouble
	result     *ending  // the latest of this turn
	delegated  bool     // work of this turn runs in the background, and may outlast a result
	background []string // what runs there now, by its description
}

// An ending is what a result line says.
type ending struct{ failure *protocol.Failure }

// Skim reads a piece of the main agent's text without decoding the line around it.
func (r *reader) Skim(t *report.Turn, line []byte) bool {
	const (
		head   = `{"type":"stream_event","event":{"type":"content_block_delta","index":`
		middle = `,"delta":{"type":"text_delta","text":`
		parent = `"parent_tool_use_id":"`
	)
	if len(line) < len(head) || string(line[:len(head)]) != head || line[len(line)-1] != '}' {
		return false
	}
	rest := line[len(head):]
	for len(rest) > 0 && rest[0] >= '0' && rest[0] <= '9' {
		rest = rest[1:]
	}
	if len(rest) <= len(middle) || string(rest[:len(middle)]) != middle || rest[len(middle)] != '"' {
		return false
	}
	rest = rest[len(middle):]
	end, escaped := endOfString(rest)
	if end < 0 || bytes.Contains(rest[end:], []byte(parent)[1:]) {
		return false
	}
	if r.streamed = true; escaped {
		t.Text(r.message, gjson.ParseBytes(rest[:end+1]).Str)
	} else {
		t.TextBytes(r.message, rest[1:end])
	}
	return true
}

// endOfString returns the index of the quote that closes the JSON string at the start of data, or -1.
func endOfString(data []byte) (end int, escaped bool) {
	for i := 1; i < len(data); i++ {
		switch data[i] {
		case '"':
			return i, escaped
		case '\\':
			escaped = true
			i++
		}
	}
	return -1, escaped
}

func (r *reader) Line(t *report.Turn, line gjson.Result) {
	parent := line.Get("parent_tool_use_id").Str
	switch kind := line.Get("type").Str; kind {
	case "stream_event":
		if parent == "" { // a sub-agent's text is taken from its whole messages
			r.streamEvent(t, line)
		}
	case "assistant":
		r.assistant(t.Under(parent), line, parent != "")
	case "user":
		r.toolResults(t.Under(parent), line)
	case "system":
		r.system(t, line)
	case "rate_limit_event":
		r.trouble.quotas(t, r.c.Name(), line.Get("rate_limit_info"))
	case "result":
		if parent == "" {
			r.readResult(t, line)
		}
	case "control_response", "command_lifecycle", "tool_progress", "tool_use_summary", "keep_alive", "auth_status", "prompt_suggestion":
	default:
		t.Unknown(kind)
	}
	if r.result != nil && r.c.Verbatim() && !r.delegated {
		t.End(r.result.failure)
	}
}

func (r *reader) Exited(t *report.Turn, _ int, _ string) {
	if r.result != nil && r.c.Verbatim() {
		t.End(r.result.failure)
	}
}

func (r *reader) streamEvent(t *report.Turn, line gjson.Result) {
	switch event := line.Get("event"); event.Get("type").Str {
	case "message_start":
		r.message, r.streamed, r.textBlock = event.Get("message.id").Str, false, 0
		r.meter.stream(t, r.message, event.Get("message.usage"))
		noteAnswerer(t, event.Get("message.model").Str)
	case "message_delta":
		r.meter.stream(t, r.message, event.Get("usage"))
	case "content_block_start":
		if kind := event.Get("content_block.type").Str; kind == "text" || kind == "thinking" {
			r.textBlock = event.Get("index").Int()
		}
	case "content_block_delta":
		switch delta := event.Get("delta"); delta.Get("type").Str {
		case "text_delta":
			r.streamed = true
			t.Text(r.message, delta.Get("text").Str)
		case "thinking_delta":
			r.streamed = true
			t.Thinking(r.message, delta.Get("thinking").Str)
		}
	case "message_stop":
		if from := line.Get("abandoned_blocks.from_block_index"); from.Exists() && from.Int() <= r.textBlock && r.streamed && !t.Interrupted {
			t.Abandon(r.message)
		}
	}
}

func (r *reader) assistant(t *report.Turn, line gjson.Result, isSubAgent bool) {
	message := line.Get("message")
	id := message.Get("id").Str
	if line.Get("is_api_error_message").Bool() || line.Get("error").Type == gjson.String {
		if !isSubAgent {
			r.trouble.cause = line.Get("error").Str
		}
		return
	}
	if id != r.message {
		r.meter.stream(t, id, message.Get("usage"))
	}
	repeats := !isSubAgent && r.streamed && (id == r.message || r.message == "")
	for _, block := range message.Get("content").Array() {
		switch kind := block.Get("type").Str; {
		case kind == "tool_use":
			r.toolUse(t, block)
		case kind == "text" && !repeats:
			t.Text(id, block.Get("text").Str)
		case kind == "thinking" && !repeats:
			t.Thinking(id, block.Get("thinking").Str)
		}
	}
}

func (r *reader) toolUse(t *report.Turn, block gjson.Result) {
	name, input := block.Get("name").Str, block.Get("input")
	t.ToolStarted(t.Call(block.Get("id").Str, name, kinds.Of(name), input))
	r.plan(t, block.Get("id").Str, name, input)
}

func (r *reader) toolResults(t *report.Turn, line gjson.Result) {
	details := line.Get("tool_use_result")
	for _, block := range line.Get("message.content").Array() {
		if block.Get("type").Str != "tool_result" {
			continue
		}
		result := protocol.ToolFinished{ToolID: block.Get("tool_use_id").Str, OK: !block.Get("is_error").Bool(), Output: report.Join(block.Get("content"))}
		first, _, _ := strings.Cut(result.Output, "\n")
		if number, found := strings.CutPrefix(first, "Exit code "); found && !result.OK {
			if code, err := strconv.Atoi(number); err == nil {
				result.ExitCode = &code
			}
		} else if result.OK && details.Get("stdout").Exists() && !report.First(details, "backgroundTaskId", "returnCodeInterpretation").Exists() {
			result.ExitCode = new(0)
		}
		if result.Output == planShown { // only the CLI is to take it as a refusal
			result.OK, result.Output = true, ""
		}
		t.ToolFinished(result)
		r.nameTodo(result.ToolID, details.Get("task.id").String())
	}
}

var kinds = report.Kinds{
	protocol.ToolExecute: {"Bash", "PowerShell", "Monitor"},
	protocol.ToolRead:    {"Read"},
	protocol.ToolEdit:    {"Edit", "MultiEdit", "Write", "NotebookEdit"},
	protocol.ToolSearch:  {"Glob", "Grep", "WebSearch"},
	protocol.ToolFetch:   {"WebFetch"},
}

func (r *reader) system(t *report.Turn, line gjson.Result) {
	switch subtype := line.Get("subtype").Str; subtype {
	case "init":
		r.start(t, line)
	case "api_retry":
		r.trouble.retry(r.c, t, line, r.keySource == "ANTHROPIC_API_KEY")
	case "compact_boundary":
		t.Emit(protocol.Compacted{
			TokensBefore: report.Number[int64](line.Get("compact_metadata.pre_tokens")),
			TokensAfter:  report.Number[int64](line.Get("compact_metadata.post_tokens")),
		})
	case "task_started":
		if kind := line.Get("task_type").Str; line.Get("is_backgrounded").Type != gjson.False && (kind == "local_agent" || kind == "local_workflow") {
			r.delegated = true
		}
	case "background_tasks_changed":
		r.background = nil
		for _, task := range line.Get("tasks").Array() {
			if !task.Get("ambient").Bool() {
				r.background = append(r.background, task.Get("description").Str)
			}
		}
		// In a conversation a command may go on after its turn, and its end then begins another.
		r.delegated = r.delegated || len(r.background) > 0 && (r.c.Config.OneTurn || r.c.Verbatim())
	case "model_fallback", "model_refusal_fallback":
		r.changeModel(t, line)
	case "permission_denied":
		r.denied(t, line)
	case "informational", "notification", "model_refusal_no_fallback", "local_command_output":
		t.Notice(protocol.LevelInfo, report.First(line, "content", "message", "text").Str)
	case "status", "thinking_tokens", "session_state_changed", "ui_invalidate", "files_persisted", "commands_changed":
	default:
		if !strings.HasPrefix(subtype, "task_") && !strings.HasPrefix(subtype, "hook_") {
			t.Unknown("system/" + subtype)
		}
	}
}

// noteAnswerer puts a model on the bill that the CLI has chosen with no word, as it does for Haiku in plan mode.
// One model has several spellings: with a date, a cloud's prefix or the size of its window.
func noteAnswerer(t *report.Turn, model string) {
	named, _, _ := strings.Cut(t.Outcome.Model, "[")
	if strings.HasPrefix(model, "claude-") && strings.HasPrefix(named, "claude-") && !strings.HasPrefix(model, named) && !strings.HasPrefix(named, model) {
		t.Once(protocol.LevelInfo, "The answer comes from "+model+", not "+named+".")
		t.Outcome.Model = strings.Clone(model)
	}
}

// changeModel reads that another model takes over, which is then the one to be named on the bill.
func (r *reader) changeModel(t *report.Turn, line gjson.Result) {
	model := line.Get("fallback_model").Str
	if line.Get("scope").Str != "local" && model != "" { // a local change is a sub-agent's
		t.Outcome.Model = model
		if r.streamed {
			t.Abandon(r.message)
			r.streamed = false
		}
	}
	t.Notice(protocol.LevelWarning, cmp.Or(line.Get("content").Str, "Claude Code changed the model to "+model+"."))
}

func (r *reader) denied(t *report.Turn, line gjson.Result) {
	name := line.Get("tool_name").Str
	cure := `To allow it, add "` + name + `" to permissions.allow in .claude/settings.json.`
	switch line.Get("decision_reason_type").Str {
	case "rule", "subcommandResults":
		cure = "To allow it, remove the rule against it from permissions.deny in Claude Code's settings."
	case "hook":
		cure = "One of Claude Code's hooks refused it: see its settings."
	}
	t.Denied(line.Get("tool_use_id").Str, name, cure)
}

func (r *reader) start(t *report.Turn, line gjson.Result) {
	id := line.Get("session_id").Str
	r.meter.resumed = r.meter.resumed || r.keySource == "" && r.c.State().ID != ""
	r.keySource = cmp.Or(line.Get("apiKeySource").Str, "none")
	r.c.SaveID(id)
	t.Outcome.Provider = "anthropic"
	t.Started(id, line.Get("model").Str)
	for _, server := range line.Get(`mcp_servers.#(status=="failed")#.name`).Array() {
		t.Once(protocol.LevelWarning, "The MCP server "+server.Str+" failed to start.")
	}
}

// unprompted reports whether a result is of work that no prompt asked for.
func unprompted(result gjson.Result) bool {
	origin := result.Get("origin.kind").Str
	return origin != "" && origin != "human"
}

func (r *reader) readResult(t *report.Turn, line gjson.Result) {
	r.delegated = r.delegated || r.c.Verbatim() && unprompted(line)
	r.meter.settle(t, line)
	r.result = &ending{r.trouble.failure(r.c, line)}
	r.message, r.streamed = "", false
	if r.result.failure == nil {
		t.Outcome.Text = line.Get("result").Str
		if t.LastMessage() == "" { // as with --output-format json, or a slash command
			t.Text("", t.Outcome.Text)
		}
	}
}
