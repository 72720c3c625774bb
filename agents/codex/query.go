package codex

import (
	"context"
	"io"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/calls"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
)

// clientName is how Codex knows us, and marks the threads that we begin.
const clientName = "harness"

// ask starts a server for one call.
func ask(ctx context.Context, program cli.Program, method string, params cli.Object) (gjson.Result, error) {
	q := &query{method: method, params: params}
	err := q.run(ctx, program)
	return q.answer, err
}

// askForAll is [ask] for a list that comes in pages. It returns the entries of them all.
func askForAll(ctx context.Context, program cli.Program, method string, params cli.Object) ([]gjson.Result, error) {
	q := &query{method: method, params: params, paged: true}
	err := q.run(ctx, program)
	return q.entries, err
}

type query struct {
	method string
	params cli.Object
	paged  bool

	peer    *calls.Peer
	answer  gjson.Result
	entries []gjson.Result
}

func (q *query) run(ctx context.Context, program cli.Program) error {
	return program.Query(ctx, []string{"app-server"}, func(*cli.Conversation) cli.Talker { return q })
}

func (q *query) Send(_ *report.Turn, stdin io.Writer, _ agents.Prompt) { q.peer = greet(stdin, q.call) }

func (q *query) call() {
	q.peer.Call(q.method, q.params, must(func(t *report.Turn, result gjson.Result) {
		q.answer, q.entries = result, append(q.entries, result.Get("data").Array()...)
		if cursor := result.Get("nextCursor").Str; q.paged && cursor != "" {
			q.params["cursor"] = cursor
			q.call()
		} else {
			t.End(nil)
		}
	}))
}

func (q *query) Line(t *report.Turn, line gjson.Result) { q.peer.Route(t, line) }

func (*query) Interrupt(*report.Turn) bool { return false }

// greet opens the exchange with a server, and calls next when that is ready.
func greet(stdin io.Writer, next func()) *calls.Peer {
	peer := calls.NewPeer(stdin)
	hello := cli.Object{"clientInfo": cli.Object{"name": clientName, "version": "1"}, "capabilities": cli.Object{"experimentalApi": true}}
	peer.Call("initialize", hello, must(func(*report.Turn, gjson.Result) {
		peer.Notify("initialized", nil)
		next()
	}))
	return peer
}

// must handles the result of a call without which the turn can't go on.
func must(handle func(t *report.Turn, result gjson.Result)) calls.Handler {
	return func(t *report.Turn, result, failure gjson.Result) {
		if failure.Exists() {
			t.GiveUp(phrases.Classify(failure.Get("message").Str, 0))
		} else if !t.Ended() {
			handle(t, result)
		}
	}
}
