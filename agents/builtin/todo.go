package builtin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/protocol"
)

type todoInput struct {
	Todos []struct {
		Content string             `json:"content"`
		Status  protocol.PlanState `json:"status"`
	} `json:"todos"`
}

func (w *worker) todoTool() tool.Tool {
	const description = "Keep a to-do list, which the user sees, for work of three steps or more. Give the whole list each time, as a step starts or ends."
	return tool.New("TodoWrite", protocol.ToolOther, description, `{"type": "object", "properties": {
		"todos": {"type": "array", "items": {"type": "object", "properties": {
			"content": {"type": "string"},
			"status": {"type": "string", "enum": ["pending", "in_progress", "completed"]}
		}, "required": ["content", "status"]}}
	}, "required": ["todos"]}`, w.prepareTodos)
}

func (w *worker) prepareTodos(in todoInput) (*tool.Call, error) {
	steps := []protocol.PlanStep{}
	for i, todo := range in.Todos {
		states := []protocol.PlanState{protocol.PlanPending, protocol.PlanInProgress, protocol.PlanCompleted}
		if strings.TrimSpace(todo.Content) == "" || !slices.Contains(states, todo.Status) {
			return nil, fmt.Errorf("to-do %d needs a content, and a status that is one of %v", i+1, states)
		}
		steps = append(steps, protocol.PlanStep{Text: todo.Content, State: todo.Status})
	}
	return &tool.Call{Effect: tool.Harmless, Title: "Update the to-do list", Run: func(context.Context, string) tool.Result {
		w.todos = steps
		w.host.Emit(protocol.PlanUpdated{Steps: steps})
		return tool.Result{Text: "The list is updated."}
	}}, nil
}

// openTodos returns the list for a summary to end with, unless all of it is done.
func (w *worker) openTodos() string {
	if !slices.ContainsFunc(w.todos, func(step protocol.PlanStep) bool { return step.State != protocol.PlanCompleted }) {
		return ""
	}
	text := "\n\nYour to-do list:"
	for _, step := range w.todos {
		text += fmt.Sprintf("\n- %s: %s", step.State, step.Text)
	}
	return text
}
