package openclaw

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/agents/openclaw/internal/gateway"
	"github.com/harnessd/harness/protocol"
)

// A run reads the events of one turn, under its conversation's lock.
type run struct {
	c    *conversation
	id   string
	key  string
	turn *report.Turn

	item    string // the gateway's id for the message that is streaming
	sent    int    // how many bytes of it were reported
	counted map[string]bool
	asks    map[string]context.CancelFunc
}

func newRun(c *conversation, t *report.Turn) *run {
	return &run{c: c, id: uuid.NewString(), key: c.key, turn: t, counted: map[string]bool{}, asks: map[string]context.CancelFunc{}}
}

// owns tells this run's events from those of others, which every client is sent.
func (r *run) owns(payload gjson.Result) bool {
	return report.First(payload, "message.__openclaw.runId", "request.runId", "runId").Str == r.id
}

func (r *run) gaveUp() (gaveUp bool) {
	r.c.locked(func() { gaveUp = r.turn.GaveUp() })
	return gaveUp
}

func (r *run) event(name string, payload gjson.Result) {
	if r.turn.Ended() { // an error comes twice, and events trail an abort
		return
	}
	switch name {
	case "agent":
		r.stream(payload.Get("stream").Str, payload.Get("data"))
	case "session.message":
		r.count(payload.Get("message"))
	case "exec.approval.requested":
		r.ask(payload)
	case "exec.approval.resolved":
		if withdraw := r.asks[payload.Get("id").Str]; withdraw != nil {
			withdraw()
		}
	case "chat":
		r.finish(payload)
	}
}

func (r *run) stream(name string, data gjson.Result) {
	t := r.turn
	switch phase := data.Get("phase").Str; {
	case name == "lifecycle" && phase == "model" && data.Get("model").Str != "":
		t.ServedBy(data.Get("provider").Str)
		t.Started(r.key, data.Get("model").Str)
	case name == "assistant":
		r.text(data)
	case name == "thinking":
		t.Thinking("", data.Get("delta").Str)
	case name == "tool" && phase == "start":
		t.ToolStarted(t.Call(data.Get("toolCallId").Str, data.Get("name").Str, kinds.Of(data.Get("name").Str), data.Get("args")))
	case name == "tool" && phase == "result":
		r.toolResult(data, data.Get("result"))
	case name == "run_status" && phase == "retrying":
		r.retry(data)
	case name == "plan":
		t.Plan(report.First(data, "steps", "plan"))
	case name == "compaction" && phase == "end":
		t.Emit(protocol.Compacted{})
	}
}

// retry passes a retry on. A rate limit, which the gateway would sit out for minutes, soon becomes the caller's to handle.
func (r *run) retry(data gjson.Result) {
	const mostAttempts = 3
	if data.Get("reason").Str == "rate_limit" && data.Get("attempt").Int() > mostAttempts {
		r.turn.GiveUp(protocol.NewFailure(protocol.CodeRateLimited, "OpenClaw's model provider keeps answering that the rate limit is reached."))
		return
	}
	r.turn.Notice(protocol.LevelWarning, data.Get("message").Str)
}

// text goes by the message so far, which each event has, so that none that was missed leaves a hole.
func (r *run) text(data gjson.Result) {
	if item := data.Get("itemId").Str; data.Get("replace").Bool() {
		r.turn.Abandon("")
		r.item, r.sent = item, 0
	} else if item != r.item {
		if r.sent > 0 {
			r.turn.EndMessage()
		}
		r.item, r.sent = item, 0
	}
	piece := data.Get("delta").Str
	if whole := data.Get("text").Str; len(whole) >= r.sent+len(piece) {
		piece = whole[r.sent:]
	}
	r.sent += len(piece)
	r.turn.Text("", piece)
}

func (r *run) toolResult(call, result gjson.Result) {
	r.turn.ToolFinished(protocol.ToolFinished{
		ToolID: call.Get("toolCallId").Str, OK: !call.Get("isError").Bool(),
		Output: report.Join(result.Get("content")), ExitCode: report.Number[int](result.Get("details.exitCode")),
	})
	if result.Get("details.status").Str == "running" {
		r.turn.Once(protocol.LevelWarning, "OpenClaw left a command running in the background. Harness can't stop it, nor bill the model call "+
			`that its end may start. To prevent this, add "process" to tools.deny in the gateway's settings.`)
	}
}

// count adds the usage of one model call, once.
func (r *run) count(message gjson.Result) {
	id := message.Get("__openclaw.id").Str
	if message.Get("role").Str != "assistant" || id != "" && r.counted[id] {
		return
	}
	r.counted[id] = true
	usage := report.Counts{Input: "input", Output: "output", CacheRead: "cacheRead", CacheWrite: "cacheWrite"}.Read(message.Get("usage"))
	r.turn.Spend(usage, protocol.NonZero(message.Get("usage.cost.total").Num)) // 0 stands for no known price
}

var phrases = report.Phrases{protocol.CodeInvalidCredential: {"auth/billing failure"}}

func (r *run) finish(payload gjson.Result) {
	switch payload.Get("state").Str {
	case "final":
		r.conclude(report.Join(payload.Get("message.content")))
	case "aborted":
		r.turn.End(report.Cancelled())
	case "error":
		r.turn.End(phrases.Classify(cmp.Or(payload.Get("errorMessage").Str, "OpenClaw gave no reason."), int(payload.Get("errorDetail.httpStatus").Int())))
	}
}

// conclude ends the turn with its final message, and reports what of that has not been streamed.
func (r *run) conclude(final string) {
	t := r.turn
	if rest, continues := strings.CutPrefix(final, t.LastMessage()); continues {
		t.Text("", rest)
	} else if last := strings.TrimSpace(t.LastMessage()); final != "" && !strings.HasSuffix(strings.TrimSpace(final), last) {
		t.EndMessage()
		t.Text("", final)
	}
	t.End(nil)
}

func (r *run) ask(approval gjson.Result) {
	id, request := approval.Get("id").Str, approval.Get("request")
	if r.asks[id] != nil {
		return
	}
	call := r.turn.Call(cmp.Or(request.Get("toolCallId").Str, id), "exec", protocol.ToolExecute, request.Get("{command,cwd}"))
	r.asks[id] = r.turn.Go(func(ctx context.Context, host agents.Host) {
		answer := "deny"
		if allowed, _ := report.Approve(ctx, host, agents.Approval{Call: call, Dir: request.Get("cwd").Str}); allowed {
			answer = "allow-once"
		}
		r.resolve(ctx, id, answer)
	})
}

// resolve sends a decision, again if the connection was down.
func (r *run) resolve(ctx context.Context, id, answer string) {
	for ctx.Err() == nil {
		_, err := r.c.connection().Call(ctx, "exec.approval.resolve", cli.Object{"id": id, "decision": answer})
		if !errors.Is(err, gateway.ErrDropped) {
			return
		}
		select {
		case <-time.After(time.Second / 4):
		case <-ctx.Done():
		}
	}
}

var kinds = report.Kinds{
	protocol.ToolExecute: {"exec"},
	protocol.ToolEdit:    {"edit", "write", "apply_patch"},
	protocol.ToolRead:    {"read", "ls"},
	protocol.ToolSearch:  {"web_search", "memory_search"},
	protocol.ToolFetch:   {"web_fetch"},
}
