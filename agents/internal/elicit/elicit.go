// Package elicit puts what an MCP server asks of the user as questions, and makes its reply from the answers.
package elicit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// tries is how often a form is put before it is declined.
const tries = 3

// A Request is a form to fill in, or else a page to visit.
type Request struct {
	Server  string
	Message string
	Schema  json.RawMessage // of a form: an object whose properties are plain values or lists of choices
	URL     string
}

// A Reply is what the server is sent.
type Reply struct {
	Action  string // accept or decline
	Content map[string]any
}

// Object returns the reply for an agent that passes it on as it is.
func (r Reply) Object() map[string]any {
	if r.Content == nil {
		return map[string]any{"action": r.Action}
	}
	return map[string]any{"action": r.Action, "content": r.Content}
}

// Ask waits for the user. Answers that don't fit the form are asked for again, with the reason.
func Ask(ctx context.Context, host agents.Host, request Request) Reply {
	preface := fmt.Sprintf("The MCP server %s asks: %s", request.Server, request.Message)
	fields := fieldsOf(gjson.ParseBytes(request.Schema))
	if request.URL != "" || len(fields) == 0 {
		return confirm(ctx, host, preface, request)
	}
	problem := ""
	for range tries {
		var questions []protocol.Question
		for _, field := range fields {
			questions = append(questions, field.question())
		}
		questions[0].Text = problem + preface + "\n\n" + questions[0].Text
		answers := host.AskQuestions(ctx, questions)
		if len(answers) != len(fields) {
			break
		}
		content, err := fill(fields, answers)
		if err == nil {
			return Reply{Action: "accept", Content: content}
		}
		problem = fmt.Sprintf("That answer was not sent: %v.\n\n", err)
	}
	return Reply{Action: "decline"}
}

// confirm asks for a plain yes or no. A page is only named, since opening it is the user's choice.
func confirm(ctx context.Context, host agents.Host, preface string, request Request) Reply {
	question, accepted := protocol.Question{Text: preface, Options: []string{yes, no}}, Reply{Action: "accept", Content: map[string]any{}}
	if request.URL != "" {
		question.Text += "\n\nIt wants you to open " + request.URL + "\nWill you?"
		accepted.Content = nil
	}
	answers := host.AskQuestions(ctx, []protocol.Question{question})
	if len(answers) == 1 && slices.EqualFunc(answers[0], []string{yes}, strings.EqualFold) {
		return accepted
	}
	return Reply{Action: "decline"}
}

func fill(fields []field, answers []protocol.Answer) (map[string]any, error) {
	content := map[string]any{}
	for i, field := range fields {
		value, err := field.read(answers[i])
		if err != nil {
			return nil, fmt.Errorf("%s %w", cmp.Or(field.schema.Get("title").Str, field.name), err)
		}
		if value != nil {
			content[field.name] = value
		}
	}
	return content, nil
}
