package builtin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

type questionInput struct {
	Questions []struct {
		Question string `json:"question"`
		Header   string `json:"header"`
		Options  []struct {
			Label       string `json:"label"`
			Description string `json:"description"`
		} `json:"options"`
		Multiple bool `json:"multiSelect"`
	} `json:"questions"`
}

// isAttended reports whether there is a user who can answer.
func (w *worker) isAttended() bool {
	return !w.config.Unattended && w.config.PermissionMode != protocol.ModeUnattended
}

func (w *worker) questionTool() tool.Tool {
	const description = "Ask the user to decide what you can't find out yourself. They may also answer in their own words."
	return tool.New("AskUserQuestion", protocol.ToolOther, description, `{"type": "object", "properties": {
		"questions": {"type": "array", "items": {"type": "object", "properties": {
			"question": {"type": "string"},
			"header": {"type": "string", "description": "A word or two"},
			"options": {"type": "array", "items": {"type": "object", "properties": {
				"label": {"type": "string"},
				"description": {"type": "string"}
			}, "required": ["label"]}},
			"multiSelect": {"type": "boolean"}
		}, "required": ["question"]}}
	}, "required": ["questions"]}`, w.prepareQuestions)
}

func (w *worker) prepareQuestions(in questionInput) (*tool.Call, error) {
	const most = 8
	if len(in.Questions) == 0 || len(in.Questions) > most {
		return nil, fmt.Errorf("ask from 1 to %d questions", most)
	}
	var questions []protocol.Question
	for _, asked := range in.Questions {
		if strings.TrimSpace(asked.Question) == "" {
			return nil, errors.New("a question is empty")
		}
		question := protocol.Question{Text: asked.Question, Header: asked.Header, Options: []string{}, Multiple: asked.Multiple}
		for _, option := range asked.Options {
			if strings.TrimSpace(option.Label) == "" {
				return nil, errors.New("an option has no label")
			}
			question.Options = append(question.Options, option.Label)
			question.Descriptions = append(question.Descriptions, option.Description)
		}
		if strings.Join(question.Descriptions, "") == "" {
			question.Descriptions = nil
		}
		questions = append(questions, question)
	}
	return &tool.Call{Effect: tool.Harmless, Title: "Ask: " + quote.Line(questions[0].Text, 80), Run: func(ctx context.Context, _ string) tool.Result {
		answers := w.host.AskQuestions(ctx, questions)
		if len(answers) != len(questions) {
			return tool.Failf("The user did not answer. Don't ask again: go by your own judgement and say what you chose, or stop if it is not yours to choose.")
		}
		text := "The user answered:"
		for i, answer := range answers {
			text += fmt.Sprintf("\n- %s\n  %s", questions[i].Text, strings.Join(answer, "; "))
		}
		return tool.Result{Text: text}
	}}, nil
}
