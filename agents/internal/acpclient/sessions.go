package acpclient

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

// A query is a process that is started for one exchange, which begins after the greeting and ends the turn.
type query struct {
	*Client
	begin func(q *query, t *report.Turn)
}

func (q *query) Send(_ *report.Turn, stdin io.Writer, _ agents.Prompt) {
	q.greet(stdin, func(t *report.Turn) { q.begin(q, t) })
}

func ask(ctx context.Context, program cli.Program, args []string, begin func(*query, *report.Turn)) error {
	return program.Query(ctx, args, func(c *cli.Conversation) cli.Talker { return &query{New(c, Quirks{}), begin} })
}

// Models starts the program with args, and returns the models that a new session offers.
func Models(ctx context.Context, program cli.Program, args ...string) (models []protocol.Model, err error) {
	err = ask(ctx, program, args, func(q *query, t *report.Turn) {
		q.openSession(t, func(t *report.Turn, session gjson.Result) {
			offered := selectorOf(session, "model")
			for _, choice := range offered.choices {
				choice.Default = choice.ID == offered.current
				models = append(models, choice)
			}
			t.End(nil)
		})
	})
	return models, err
}

// WithImport lets spec import conversations over ACP, from a program that is started with some more variables, and args.
func WithImport(spec cli.Spec, env []string, args ...string) cli.Spec {
	spec.Capabilities.Import = true
	ask := func(ctx context.Context, program cli.Program, begin func(*query, *report.Turn)) error {
		program.Env = proc.Setenv(program.Env, env...)
		return ask(ctx, program, args, begin)
	}
	spec.Conversations = func(ctx context.Context, program cli.Program, dir string) (found []protocol.AgentConversation, err error) {
		err = ask(ctx, program, func(q *query, _ *report.Turn) { q.list(cli.Object{"cwd": dir}, &found) })
		return found, err
	}
	spec.Messages = func(ctx context.Context, program cli.Program, dir, id string) ([]agents.Message, error) {
		var said []agents.Message
		err := ask(ctx, program, func(q *query, _ *report.Turn) {
			q.onHistory = func(update gjson.Result) { said = withChunk(said, update) }
			q.call("session/load", cli.Object{"sessionId": id, "cwd": dir, "mcpServers": []cli.Object{}}, func(*report.Turn, gjson.Result) {
				q.outlastReplay(func(t *report.Turn) { t.End(nil) })
			})
		})
		if err == nil && len(said) == 0 {
			err = errors.New("it has no messages")
		}
		return said, err
	}
	return spec
}

func (q *query) list(params cli.Object, found *[]protocol.AgentConversation) {
	q.call("session/list", params, func(t *report.Turn, page gjson.Result) {
		*found = append(*found, conversationsIn(page)...)
		if cursor := page.Get("nextCursor").Str; cursor != "" && cursor != params["cursor"] {
			q.list(cli.Object{"cwd": params["cwd"], "cursor": cursor}, found)
		} else {
			t.End(nil)
		}
	})
}

func conversationsIn(page gjson.Result) (found []protocol.AgentConversation) {
	for _, session := range page.Get("sessions").Array() {
		updated := session.Get("updatedAt").Time().UTC()
		if _, err := updated.MarshalJSON(); err != nil { // it would spoil the whole list
			updated = time.Time{}
		}
		found = append(found, protocol.AgentConversation{AgentSessionID: session.Get("sessionId").Str, Title: report.Clip(session.Get("title").Str), UpdatedAt: updated})
	}
	return found
}

// withChunk adds an update of a replay to the messages so far. Chunks from one speaker in a row are one message.
func withChunk(said []agents.Message, update gjson.Result) []agents.Message {
	kind, text := update.Get("sessionUpdate").Str, update.Get("content.text").Str
	fromUser := kind == "user_message_chunk"
	switch last := len(said) - 1; {
	case !fromUser && kind != "agent_message_chunk" || text == "":
	case last >= 0 && said[last].FromUser == fromUser:
		said[last].Text += text
	default:
		said = append(said, agents.Message{FromUser: fromUser, Text: text})
	}
	return said
}
