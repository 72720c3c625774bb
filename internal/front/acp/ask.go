package acp

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/protocol"
)

// choose returns the id of the option that the user picked, or "" if they picked none.
func (s *session) choose(ctx context.Context, about acp.ToolCallUpdate, options []acp.PermissionOption) acp.PermissionOptionId {
	response, err := s.conn.RequestPermission(ctx, acp.RequestPermissionRequest{SessionId: s.id, ToolCall: about, Options: options})
	if err != nil || response.Outcome.Selected == nil {
		return ""
	}
	picked := response.Outcome.Selected.OptionId
	if !slices.ContainsFunc(options, func(option acp.PermissionOption) bool { return option.OptionId == picked }) {
		return ""
	}
	return picked
}

func (s *session) askPermission(ctx context.Context, request protocol.PermissionRequested) {
	call := s.toolCall(request.ToolStarted)
	if request.Unsandboxed { // in the title, which every client shows
		call.Title = "Outside the sandbox: " + call.Title
	}
	if request.Reason != "" {
		call.Content = append(slices.Clone(call.Content), acp.ToolContent(acp.TextBlock("The agent's reason: "+request.Reason)))
	}
	about := acp.ToolCallUpdate{
		ToolCallId: call.ToolCallId, Title: acp.PatchSet(call.Title), Kind: acp.PatchSet(call.Kind), RawInput: acp.PatchSet(call.RawInput),
	}
	if call.Content != nil {
		about.Content, about.Locations = acp.PatchSet(call.Content), acp.PatchSet(call.Locations)
	}
	decision := protocol.Decision(s.choose(ctx, about, []acp.PermissionOption{
		{OptionId: acp.PermissionOptionId(protocol.Allow), Name: "Allow", Kind: acp.PermissionOptionKindAllowOnce},
		{OptionId: acp.PermissionOptionId(protocol.AllowAlways), Name: "For this session, allow " + request.Always, Kind: acp.PermissionOptionKindAllowAlways},
		{OptionId: acp.PermissionOptionId(protocol.Deny), Name: "Deny", Kind: acp.PermissionOptionKindRejectOnce},
	}))
	if decision == "" {
		decision = protocol.Deny
	}
	// It fails only if a stop has resolved the request meanwhile.
	_, _ = s.service.RespondToPermission(ctx, protocol.PermissionParams{SessionParams: s.params(), PermissionID: request.PermissionID, Decision: decision})
}

// askQuestions puts each question as a permission request, which is the one kind of choice that every client can show.
func (s *session) askQuestions(ctx context.Context, request protocol.QuestionRequested) {
	var answers []protocol.Answer
	for i, question := range request.Questions {
		var options []acp.PermissionOption
		for n, option := range question.Options {
			if n < len(question.Descriptions) && question.Descriptions[n] != "" {
				option += ": " + question.Descriptions[n]
			}
			options = append(options, acp.PermissionOption{OptionId: acp.PermissionOptionId(strconv.Itoa(n)), Name: option, Kind: acp.PermissionOptionKindAllowOnce})
		}
		options = append(options, acp.PermissionOption{OptionId: "skip", Name: "Skip", Kind: acp.PermissionOptionKindRejectOnce})
		id := fmt.Sprint(request.QuestionID, "-", i)
		n, err := strconv.Atoi(string(s.choose(ctx, acp.ToolCallUpdate{ToolCallId: acp.ToolCallId(id), Title: acp.PatchSet(question.Text)}, options)))
		s.send(ctx, finished(id, err == nil, "", nil))
		if err != nil {
			answers = nil
			break
		}
		answers = append(answers, protocol.Answer{question.Options[n]})
	}
	_, _ = s.service.RespondToQuestion(ctx, protocol.QuestionParams{SessionParams: s.params(), QuestionID: request.QuestionID, Answers: answers})
}
