package openclaw

import (
	"cmp"
	"context"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/agents/openclaw/internal/gateway"
	"github.com/harnessd/harness/protocol"
)

// catchUp asks a new connection for what happened while there was none.
func (r *run) catchUp(ctx context.Context, conn *gateway.Conn) error {
	state, err := conn.Call(ctx, "agent.wait", cli.Object{"runId": r.id, "timeoutMs": 0})
	if err != nil {
		return err
	}
	history, err := conn.Call(ctx, "chat.history", cli.Object{"sessionKey": r.key, "maxChars": 500_000})
	if err != nil {
		return err
	}
	approvals, err := conn.Call(ctx, "exec.approval.list", cli.Object{})
	if err != nil {
		return err
	}
	r.c.locked(func() {
		if !r.turn.Ended() {
			r.replay(gjson.ParseBytes(state), gjson.ParseBytes(history), gjson.ParseBytes(approvals))
		}
	})
	return nil
}

func (r *run) replay(state, history, approvals gjson.Result) {
	var final string
	for _, message := range history.Get("messages").Array() {
		if message.Get("__openclaw.runId").Str != r.id {
			continue
		}
		r.count(message)
		for _, call := range message.Get(`content.#(type=="toolCall")#`).Array() {
			r.turn.ToolStarted(r.turn.Call(call.Get("id").Str, call.Get("name").Str, kinds.Of(call.Get("name").Str), call.Get("arguments")))
		}
		if r.toolResult(message, message); message.Get("role").Str == "assistant" {
			final = report.Join(message.Get("content"))
		}
	}
	for _, approval := range approvals.Array() {
		if r.owns(approval) {
			r.ask(approval)
		}
	}
	switch status := state.Get("status").Str; {
	case status == "ok":
		r.conclude(final)
	case status == "error":
		r.turn.End(phrases.Classify(cmp.Or(state.Get("error").Str, "OpenClaw gave no reason."), 0))
	case history.Get("sessionInfo.hasActiveRun").Type == gjson.False && r.started():
		r.turn.GiveUp(protocol.NewFailure(protocol.CodeConnectionFailed, "OpenClaw's gateway restarted, and lost this turn."))
	}
}

func (r *run) started() bool { return r.turn.Outcome.Model != "" }
