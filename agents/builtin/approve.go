package builtin

import (
	"context"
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
func (w *worker) approve(ctx context.Context, call *tool.Call, started protocol.ToolStarted, about HookInput) error {
	mode := w.mode()
	verdict, why := w.policy.Decide(mode, started.Name, call)
	if verdict == permit.Deny {
		return w.deny(started, why)
	}
	if _, err := w.runHooks(ctx, about); err != nil {
		return err
	}
	if verdict == permit.Allow {
		return ctx.Err()
	}
	if mode == protocol.ModeUnattended {
		return w.deny(started, why+", and nobody is there to ask")
	}
	request := agents.Approval{Call: started, Reason: why, Dir: call.Dir, Always: w.policy.Grant(started.Name, call), Cure: rulesCure}
	grant := grants.Grant{Words: request.Always, Command: protocol.OrZero(started.Command), Dir: request.Dir}
	// A grant was given by someone who was watching, and is for no other kind of work. A secret in it would be stored.
	mayLast := mode != protocol.ModePlan && !w.config.Unattended && w.policy.MayLast(started.Name, call) && w.main.history.Secrets.String(grant.Command) == grant.Command
	if mayLast && w.isSaved(grant) {
		return ctx.Err()
	}
	if allowed, message := w.ask(ctx, request, grant); !allowed {
		return errors.New(strings.TrimSpace("permission was denied. " + message))
	}
	if mayLast {
		w.approved.add(grant)
	}
	return ctx.Err()
}

// ask remembers "always" only for a host that leaves that to the agent. A session remembers it itself.
func (w *worker) ask(ctx context.Context, request agents.Approval, covered grants.Grant) (allowed bool, message string) {
	if _, granted := w.granted.Load(covered); granted {
		return true, ""
	}
	var decision protocol.Decision
	if approver, ok := w.host.(agents.Approver); ok {
		decision, message = approver.Approve(ctx, request)
	} else {
		decision, message = w.host.AskPermission(ctx, request.Call)
	}
	if decision == protocol.AllowAlways {
		w.granted.Store(covered, true)
	}
	return decision == protocol.Allow || decision == protocol.AllowAlways, message
}

// deny returns the error for the model. If nobody is watching, it also leaves word for the user.
func (w *worker) deny(call protocol.ToolStarted, why string) error {
	if approver, ok := w.host.(agents.Approver); ok && w.mode() == protocol.ModeUnattended {
		approver.Denied(protocol.Denial{Name: call.Name, Title: call.Title, Cure: "It was refused because " + why + ". " + rulesCure})
	}
	return errors.New(why)
}
