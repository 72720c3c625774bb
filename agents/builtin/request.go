package builtin

import (
	"slices"

	"github.com/harnessd/harness/agents/builtin/internal/strict"
	"github.com/harnessd/harness/agents/builtin/internal/texttools"
	"github.com/harnessd/harness/protocol"
)

// chatParams fits the conversation to the current model.
func (w *worker) chatParams() protocol.ChatParams {
	m := w.model()
	params := protocol.ChatParams{
		Messages: append([]protocol.Message{{Role: protocol.RoleSystem, Content: protocol.Text(w.systemPrompt())}}, w.history.Messages...),
		Effort:   w.chosenEffort(), Cache: true,
	}
	if params.Effort == "" && w.config.Effort != "none" {
		params.Effort = m.defaultEffort
	}
	// Google's models, and most servers, can't call tools while they are held to a schema.
	if m.holdsAnswers && !m.textTools && strict.Fits(w.outputSchema) {
		params.OutputSchema = w.outputSchema
	}
	for _, t := range w.offered() {
		if m.strict && !m.textTools {
			if t.TakesNull {
				t.InputSchema = strict.Close(t.InputSchema)
			}
			t.Strict = strict.Fits(t.InputSchema)
		}
		params.Tools = append(params.Tools, t.Tool)
	}
	if m.blind {
		params.Messages = withoutImages(params.Messages)
	}
	if m.textTools {
		params.Messages, params.Tools = texttools.Rewrite(params.Messages, params.Tools), nil
	}
	return params
}

// chosenEffort gives the session's effort only to the session's model, since another may have other efforts, or none.
func (w *worker) chosenEffort() string {
	if w.sub == nil && w.current == 0 {
		return w.config.Effort
	}
	return ""
}

func withoutImages(messages []protocol.Message) []protocol.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		content := slices.Clone(messages[i].Content)
		for j, part := range content {
			if part.Type == protocol.AttachImage {
				content[j] = protocol.Text("[An image, which you can't be shown.]")[0]
			}
		}
		messages[i].Content = content
	}
	return messages
}
