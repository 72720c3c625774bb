package gemini

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A reader is the grammar of one run with --output-format stream-json.
type reader struct {
	c         *cli.Conversation
	meter     *meter
	sessionID string
	echo      report.Echoes
	lastError string
	failed    bool
	totalled  bool // the result had the turn's usage
}

func newReader(c *cli.Conversation) *reader { return &reader{c: c, meter: newMeter(c)} }

func (r *reader) Line(t *report.Turn, line gjson.Result) {
	kind := line.Get("type").Str
	if kind == "tool_use" || line.Get("role").Str == "assistant" {
		r.c.SaveID(r.sessionID) // not before: a session that has had no answer can't be resumed
	}
	switch kind {
	case "init":
		r.sessionID, t.Outcome.Provider = line.Get("session_id").Str, provider
		t.Started(r.sessionID, line.Get("model").Str)
	case "message":
		if piece := line.Get("content").Str; line.Get("role").Str == "assistant" {
			r.echo.Check(t, piece, line.Get("timestamp").Time())
			t.Text("", piece)
		}
	case "tool_use":
		name, input := line.Get("tool_name").Str, line.Get("parameters")
		t.ToolStarted(t.Call(line.Get("tool_id").Str, name, kinds.Of(name), input))
		if name == "write_todos" {
			t.Plan(input.Get("todos"))
		}
	case "tool_result":
		r.meter.bill(t) // so that a budget need not wait for the end of the turn
		if line.Get("error.type").Str == "policy_violation" {
			t.Denied(line.Get("tool_id").Str, "a tool call", "To allow it, change the rule against it in Gemini CLI's settings, or under ~/.gemini/policies.")
		}
		t.ToolFinished(protocol.ToolFinished{
			ToolID: line.Get("tool_id").Str, OK: line.Get("status").Str == "success", Output: report.First(line, "output", "error.message").Str,
		})
	case "error":
		r.lastError = line.Get("message").Str
		t.Notice(protocol.LevelWarning, r.lastError)
	case "result":
		r.result(t, line)
	default:
		t.Unknown(kind)
	}
}

func (r *reader) result(t *report.Turn, line gjson.Result) {
	stats := line.Get("stats")
	if r.totalled = stats.Get("total_tokens").Int() > 0; r.totalled { // a failed run shows zeros, whatever it spent
		usage := report.Counts{Input: "input_tokens", Output: "output_tokens", CacheRead: "cached", InputHasCache: true}.Read(stats)
		// Thinking is billed as output, and shows only in the total.
		if thinking := stats.Get("total_tokens").Int() - protocol.OrZero(protocol.OrZero(usage).TotalTokens); usage != nil && thinking > 0 {
			usage = usage.Plus(&protocol.Usage{OutputTokens: &thinking, ThinkingTokens: &thinking, TotalTokens: &thinking})
		}
		t.Spent(usage, nil)
	}
	var most int64
	for model, counts := range stats.Get("models").Map() { // with the model "auto", the one that did the work
		if total := counts.Get("total_tokens").Int(); total > most {
			most, t.Outcome.Model = total, model
		}
	}
	if r.failed = line.Get("status").Str != "success"; r.failed {
		t.End(r.c.Phrases.Classify(cmp.Or(line.Get("error.message").Str, r.lastError, "Gemini CLI gave no reason."), 0))
	} else {
		t.End(nil)
	}
}

func (r *reader) Stderr(t *report.Turn, line string) { noticeRetry(t, line) }

func (r *reader) Exited(t *report.Turn, code int, stderr string) {
	const noLogin, badInput, noSandbox, badConfig, turnLimit, untrusted = 41, 42, 44, 52, 53, 55
	if !r.totalled {
		r.meter.bill(t)
	}
	said := cli.LastLines(stderr)
	switch {
	case r.failed && t.Outcome.Failure.Code == protocol.CodeUnclassified && code >= 400-256:
		t.Outcome.Failure = r.c.Phrases.Classify(t.Outcome.Failure.Message, code+256) // the HTTP status, less what a byte can't hold
	case code == noLogin:
		t.End(protocol.NewFailure(protocol.CodeInvalidCredential, said))
	case code == badInput && strings.Contains(stderr, "resuming session"):
		t.End(r.c.Lost(said))
	case code == noSandbox, code == badConfig, code == untrusted:
		t.End(protocol.NewFailure(protocol.CodeInvalidConfiguration, said))
	case code == turnLimit:
		t.End(protocol.NewFailure(protocol.CodeInvalidRequest, said))
	}
}

// noticeRetry passes on the only sign that the CLI is waiting to try again.
func noticeRetry(t *report.Turn, line string) {
	if strings.HasPrefix(line, "Attempt ") && strings.Contains(line, " failed") {
		t.Notice(protocol.LevelWarning, report.Clip(line))
	}
}

var kinds = report.Kinds{
	protocol.ToolExecute: {"run_shell_command"},
	protocol.ToolEdit:    {"replace", "write_file"},
	protocol.ToolRead:    {"read_file", "read_many_files", "list_directory"},
	protocol.ToolSearch:  {"glob", "grep_search", "google_web_search"},
	protocol.ToolFetch:   {"web_fetch"},
}
