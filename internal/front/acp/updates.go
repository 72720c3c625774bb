package acp

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/protocol"
)

// updatesFor returns what the client is to show of an event.
func (s *session) updatesFor(envelope protocol.Envelope) []acp.SessionUpdate {
	one := func(update acp.SessionUpdate) []acp.SessionUpdate { return []acp.SessionUpdate{update} }
	main := envelope.ParentToolID == ""
	switch e := envelope.Event.(type) {
	case protocol.TextDelta:
		if main {
			return one(acp.UpdateAgentMessageText(e.Text))
		}
	case protocol.ThinkingDelta:
		if main {
			return one(acp.UpdateAgentThoughtText(e.Text))
		}
	case protocol.MessageAbandoned:
		return one(aside("The connection was lost, and the agent starts this message again."))
	case protocol.Notice:
		return one(aside(e.Message))
	case protocol.MessageReturned:
		return one(aside("This never reached the model: " + e.Text))
	case protocol.SessionRewound:
		return one(aside(fmt.Sprintf("The conversation was taken back to before turn %d.", e.Iteration)))
	case protocol.Compacted:
		return one(aside("The context was compacted."))
	case protocol.ErrorReported:
		return one(aside(e.Message))
	case protocol.FallbackSelected:
		return one(aside(fmt.Sprintf("%s takes over from %s.", e.To, e.From)))
	case protocol.ToolStarted:
		return one(acp.SessionUpdate{ToolCall: s.toolCall(e)})
	case protocol.ToolFinished:
		// An update's content replaces the call's, so the diffs go again.
		content := s.diffs[e.ToolID]
		delete(s.diffs, e.ToolID)
		delete(s.printed, e.ToolID)
		return one(finished(e.ToolID, e.OK, e.Output, content))
	case protocol.GateStarted:
		s.gates[envelope.Worker] = fmt.Sprint("gate-", envelope.Seq)
		return one(acp.StartToolCall(acp.ToolCallId(s.gates[envelope.Worker]), "Check: "+e.Command,
			acp.WithStartKind(acp.ToolKindExecute), acp.WithStartStatus(acp.ToolCallStatusInProgress)))
	case protocol.GateFinished:
		return one(finished(s.gates[envelope.Worker], e.OK, e.Output, nil))
	case protocol.PlanUpdated:
		if main && !s.running {
			entries := []acp.PlanEntry{}
			for _, step := range e.Steps {
				entries = append(entries, planEntry(step.Text, acp.PlanEntryStatus(step.State)))
			}
			return one(acp.UpdatePlan(entries...))
		}
	}
	return nil
}

// printing shows the end of a running command's output. An update's content replaces the call's, so it is kept short.
func (s *session) printing(piece protocol.ToolOutput) acp.SessionUpdate {
	const shown = 4 << 10
	end := s.printed[piece.ToolID] + piece.Text
	s.printed[piece.ToolID] = strings.ToValidUTF8(end[max(len(end)-shown, 0):], "")
	return acp.UpdateToolCall(acp.ToolCallId(piece.ToolID), acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(s.printed[piece.ToolID]))}))
}

// aside shows something that is not the agent's answer. Few clients show ACP's own notices, and all show thoughts.
func aside(text string) acp.SessionUpdate { return acp.UpdateAgentThoughtText("\n" + text + "\n") }

func planEntry(text string, status acp.PlanEntryStatus) acp.PlanEntry {
	return acp.PlanEntry{Content: text, Status: status, Priority: acp.PlanEntryPriorityMedium}
}

func (s *session) toolCall(call protocol.ToolStarted) *acp.SessionUpdateToolCall {
	started := &acp.SessionUpdateToolCall{
		SessionUpdate: "tool_call", ToolCallId: acp.ToolCallId(call.ToolID), Title: call.Title,
		Kind: acp.ToolKind(call.Kind), Status: acp.ToolCallStatusInProgress, RawInput: call.Input,
	}
	if call.Command != nil {
		started.Title = *call.Command
	}
	for _, change := range call.Changes {
		path := change.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.dir, path)
		}
		started.Locations = append(started.Locations, acp.ToolCallLocation{Path: path})
		if change.OldText != nil || change.NewText != nil {
			diff := acp.ToolDiffContent(path, protocol.OrZero(change.NewText))
			diff.Diff.OldText = change.OldText
			started.Content = append(started.Content, diff)
		}
	}
	if started.Content != nil {
		s.diffs[call.ToolID] = started.Content
	}
	return started
}

func finished(id string, ok bool, output string, content []acp.ToolCallContent) acp.SessionUpdate {
	status := acp.ToolCallStatusCompleted
	if !ok {
		status = acp.ToolCallStatusFailed
	}
	if output != "" {
		content = append(content, acp.ToolContent(acp.TextBlock(output)))
	}
	return acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateStatus(status), acp.WithUpdateContent(append([]acp.ToolCallContent{}, content...)))
}
