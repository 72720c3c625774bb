package report

import (
	"context"
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// Approve asks whether a call may go ahead. A yes is for this one call: what
// an agent would make of "always" is often far more than the user was shown.
func Approve(ctx context.Context, host agents.Host, request agents.Approval) (allowed bool, message string) {
	var decision protocol.Decision
	if approver, ok := host.(agents.Approver); ok {
		decision, message = approver.Approve(ctx, request)
	} else {
		decision, message = host.AskPermission(ctx, request.Call)
	}
	return decision == protocol.Allow || decision == protocol.AllowAlways, message
}

// ApproveInput is [Approve] for an agent that can run a call as the user has edited it. The input is the one to run it with.
func ApproveInput(ctx context.Context, host agents.Host, request agents.Approval) (allowed bool, message string, input json.RawMessage) {
	approver, ok := host.(agents.InputApprover)
	if !ok {
		allowed, message = Approve(ctx, host, request)
		return allowed, message, request.Call.Input
	}
	verdict := approver.ApproveInput(ctx, request)
	if verdict.Input == nil {
		verdict.Input = request.Call.Input
	}
	return verdict.Decision == protocol.Allow, verdict.Message, verdict.Input
}

// Question reads a question in the form that several agents share.
func Question(asked gjson.Result) protocol.Question {
	question := protocol.Question{
		Text: asked.Get("question").Str, Header: asked.Get("header").Str, Options: Strings(asked.Get("options.#.label")), Multiple: asked.Get("multiSelect").Bool(),
	}
	for _, option := range asked.Get("options").Array() {
		question.Descriptions = append(question.Descriptions, option.Get("description").Str)
	}
	return question
}

// Denied reports that the agent refused one of its own calls, and how the user can allow it.
// The call is known by its id if it has started, and otherwise by name.
func (t *Turn) Denied(toolID, name, cure string) {
	denial := protocol.Denial{Name: name, Title: name, Cure: cure}
	if call := t.main.names[toolID]; call.Name != "" {
		denial.Name, denial.Title = call.Name, call.Title
	}
	if approver, ok := t.host.(agents.Approver); ok {
		t.main.Flush()
		approver.Denied(denial)
	} else {
		t.Notice(protocol.LevelWarning, "Denied: "+denial.Title+". "+cure)
	}
}

// PutBack warns that the agent had gone into another permission mode, and was returned to the session's.
func (t *Turn) PutBack(drifted, wanted string) {
	t.Notice(protocol.LevelWarning, "The agent went into its mode "+drifted+", and was put back into "+wanted+".")
}
