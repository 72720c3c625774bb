package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin/internal/grants"
	"github.com/harnessd/harness/agents/builtin/internal/permit"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/protocol"
)

const rulesCure = "To allow it, change the rules under [permissions] in ~/.harness/config.toml, or in the project's."

// approve goes by the rules, then the hooks, then the user, who is not asked about what a hook would block.
// If the user has allowed other arguments than the call's, it returns those.
func (w *worker) approve(ctx context.Context, call *tool.Call, started protocol.ToolStarted) (edited json.RawMessage, err error) {
	verdict, why, err := w.screen(ctx, call, started)
	if err != nil || verdict == permit.Allow {
		return nil, err
	}
	if w.mode() == protocol.ModeUnattended {
		return nil, w.deny(started, why+", and nobody is there to ask")
	}
	request := agents.Approval{Call: started, Reason: why, Dir: call.Dir, Always: w.policy.Grant(started.Name, call), Cure: rulesCure}
	grant := grants.Grant{Words: request.Always, Command: protocol.OrZero(started.Command), Dir: request.Dir}
	// A saved grant is for work that someone is watching. A command with a secret in it is never stored.
	mayLast := w.mode() != protocol.ModePlan && w.isAttended() && w.policy.MayLast(started.Name, call) && w.main.history.Secrets.String(grant.Command) == grant.Command
	if mayLast && w.isSaved(grant) {
		return nil, nil
	}
	answer := w.ask(ctx, request, grant)
	if answer.Decision != protocol.Allow && answer.Decision != protocol.AllowAlways {
		return nil, errors.New(strings.TrimSpace("permission was denied. " + answer.Message))
	}
	if mayLast && answer.Input == nil {
		w.approved.add(grant)
	}
	return answer.Input, ctx.Err()
}

// screen returns an error for a call that the rules deny or a hook blocks.
func (w *worker) screen(ctx context.Context, call *tool.Call, started protocol.ToolStarted) (verdict permit.Verdict, why string, err error) {
	mode := w.mode()
	if verdict, why = w.policy.Decide(mode, started.Name, call); verdict != permit.Deny {
		if _, err := w.runHooks(ctx, hookInput(BeforeTool, call, started)); err != nil {
			return permit.Deny, "", err
		}
		if w.mode() != mode { // while the hooks ran
			verdict, why = w.policy.Decide(w.mode(), started.Name, call)
		}
	}
	if verdict == permit.Deny {
		return verdict, why, w.deny(started, why)
	}
	return verdict, why, ctx.Err()
}

// ask remembers "always" only for a host that leaves that to the agent. A session remembers it itself.
func (w *worker) ask(ctx context.Context, request agents.Approval, covered grants.Grant) (answer agents.Verdict) {
	if _, granted := w.granted.Load(covered); granted {
		return agents.Verdict{Decision: protocol.Allow}
	}
	switch host := w.host.(type) {
	case agents.InputApprover:
		answer = host.ApproveInput(ctx, request)
	case agents.Approver:
		answer.Decision, answer.Message = host.Approve(ctx, request)
	default:
		answer.Decision, answer.Message = w.host.AskPermission(ctx, request.Call)
	}
	if answer.Decision == protocol.AllowAlways && answer.Input == nil {
		w.granted.Store(covered, true)
	}
	return answer
}

// deny returns the error for the model. If nobody is watching, it also leaves word for the user.
func (w *worker) deny(call protocol.ToolStarted, why string) error {
	if approver, ok := w.host.(agents.Approver); ok && w.mode() == protocol.ModeUnattended {
		approver.Denied(protocol.Denial{Name: call.Name, Title: call.Title, Cure: "It was refused because " + why + ". " + rulesCure})
	}
	return errors.New(why)
}
