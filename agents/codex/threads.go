package codex

import (
	"cmp"
	"context"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// conversations lists a folder's threads, less those that we began.
func conversations(ctx context.Context, program cli.Program, dir string) ([]protocol.AgentConversation, error) {
	threads, err := askForAll(ctx, program, "thread/list", cli.Object{"cwd": dir, "limit": 100})
	return conversationsIn(threads), err
}

func conversationsIn(threads []gjson.Result) (found []protocol.AgentConversation) {
	for _, thread := range threads {
		if thread.Get("originator").Str != clientName {
			found = append(found, protocol.AgentConversation{
				AgentSessionID: thread.Get("id").Str, Title: report.Clip(cmp.Or(thread.Get("name").Str, thread.Get("preview").Str)),
				UpdatedAt: protocol.OrZero(report.UnixTime(thread.Get("updatedAt"))),
			})
		}
	}
	return found
}

func messages(ctx context.Context, program cli.Program, _, id string) ([]agents.Message, error) {
	turns, err := askForAll(ctx, program, "thread/turns/list", cli.Object{"threadId": id, "sortDirection": "asc", "limit": 100})
	return messagesIn(turns), err
}

func messagesIn(turns []gjson.Result) (said []agents.Message) {
	for _, turn := range turns {
		for _, item := range turn.Get("items").Array() {
			switch item.Get("type").Str {
			case "userMessage":
				said = append(said, agents.Message{FromUser: true, Text: report.Join(item.Get("content"))})
			case "agentMessage", "plan":
				said = append(said, agents.Message{Text: item.Get("text").Str})
			}
		}
	}
	return said
}
