package builtin

import (
	"context"
	"errors"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/protocol"
)

// proposesPlans reports whether the worker's plan goes to a user, who can then have it carried out.
func (w *worker) proposesPlans() bool {
	return w.sub == nil && w.mode() == protocol.ModePlan && w.isAttended() && !w.config.OneTurn
}

func (w *worker) planTool() tool.Tool {
	type input struct {
		Plan string `json:"plan"`
	}
	const (
		description = "Put your finished plan for a change to the user, which ends your turn. You can change files only once they approve it. A question is answered without this."
		schema      = `{"type": "object", "properties": {"plan": {"type": "string", "description": "In Markdown"}}, "required": ["plan"]}`
	)
	return tool.New("ExitPlanMode", protocol.ToolOther, description, schema, func(in input) (*tool.Call, error) {
		if strings.TrimSpace(in.Plan) == "" {
			return nil, errors.New("the plan is empty")
		}
		return &tool.Call{Effect: tool.Harmless, Title: "Propose a plan", Run: func(context.Context, string) tool.Result {
			w.proposed = in.Plan
			w.host.Emit(protocol.PlanProposed{Text: in.Plan})
			return tool.Result{Text: "The user has the plan. Their next message says whether to carry it out."}
		}}, nil
	})
}
