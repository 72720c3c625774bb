package sessions

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// A grant is what allow_always covers. The session keeps it and the agent is never told,
// since agents make far more of "always": a rule for a prefix, a folder, or another mode.
type grant struct {
	words       string // for the user
	tool        string
	dir         string
	subject     string
	unsandboxed bool
}

func grantFor(request agents.Approval, dir string) grant {
	call := request.Call
	g := grant{tool: call.Name, dir: dir + "\x00" + request.Dir, unsandboxed: request.Unsandboxed}
	switch {
	case request.Always != "":
		g.words, g.tool = request.Always, ""
	case call.Command != nil:
		g.words, g.subject = "this exact command", *call.Command
	case call.Kind == protocol.ToolEdit && len(call.Changes) > 0:
		var paths []string
		for _, change := range call.Changes {
			paths = append(paths, change.Path)
		}
		g.words, g.tool, g.subject = "any change to this file", "", strings.Join(paths, "\x00")
		if len(paths) > 1 {
			g.words = "any change to these files together"
		}
	case request.WholeTool:
		g.words = "any call of " + call.Name
	default:
		g.words, g.subject = "this exact call", call.Title+"\x00"+string(call.Input)
	}
	if request.Unsandboxed {
		g.words += ", outside the sandbox"
	}
	return g
}

func (h host) AskPermission(ctx context.Context, call protocol.ToolStarted) (protocol.Decision, string) {
	// An adapter that asks this way is told of allow_always, and we can't know what it makes of that.
	verdict := h.decide(ctx, agents.Approval{Call: call}, ", and whatever else "+h.link.agent.Name+" takes that to cover", false)
	return verdict.Decision, verdict.Message
}

func (h host) Approve(ctx context.Context, request agents.Approval) (protocol.Decision, string) {
	verdict := once(h.decide(ctx, request, "", false))
	return verdict.Decision, verdict.Message
}

func (h host) ApproveInput(ctx context.Context, request agents.Approval) agents.Verdict {
	return once(h.decide(ctx, request, "", true))
}

func once(verdict agents.Verdict) agents.Verdict {
	if verdict.Decision == protocol.AllowAlways {
		verdict.Decision = protocol.Allow
	}
	return verdict
}

// decide answers from what is always allowed, or else asks the user. The caveat is added to what "always" is said to cover.
func (h host) decide(ctx context.Context, request agents.Approval, caveat string, editable bool) agents.Verdict {
	s, mode := h.link.session, h.link.mode()
	covered := grantFor(request, h.link.config.Dir)
	s.mu.Lock()
	granted, known := s.alwaysAllowed[covered]
	s.mu.Unlock()
	// What was allowed in another mode does not hold in a read-only one.
	if known && (mode != protocol.ModePlan || granted == protocol.ModePlan) {
		return agents.Verdict{Decision: protocol.AllowAlways}
	}

	id := newID("p")
	requested := protocol.PermissionRequested{
		PermissionID: id, ToolStarted: request.Call, Reason: request.Reason, Unsandboxed: request.Unsandboxed, Always: covered.words + caveat,
		Editable: editable,
	}
	got := h.wait(ctx, id, requested, func(r reply) protocol.Event {
		return protocol.PermissionResolved{PermissionID: id, Decision: r.decision, Input: r.input, Unanswered: r.unheard || r.stopped}
	})
	switch {
	case got.input != nil:
		s.writes.toolEdited(h.from, request.Call.ToolID)
	case got.decision == protocol.AllowAlways:
		s.mu.Lock()
		s.alwaysAllowed[covered] = mode
		s.mu.Unlock()
	case got.unheard, got.decision == protocol.Deny && mode == protocol.ModeUnattended && ctx.Err() == nil:
		cure := cmp.Or(request.Cure, "Allow it in the agent's own settings, or choose a permission mode that allows it.")
		h.Denied(protocol.Denial{Name: request.Call.Name, Title: cmp.Or(request.Call.Title, request.Call.Name), Cure: cure})
	}
	return agents.Verdict{Decision: got.decision, Message: got.message, Input: protocol.OrZero(got.input)}
}

func (h host) Denied(denial protocol.Denial) {
	s, t := h.link.session, h.link.turn.Load()
	// In a read-only session the mode is the cause, and there is nothing to cure.
	if t == nil || h.link.mode() == protocol.ModePlan {
		return
	}
	secrets := s.stream.secrets()
	denial.Title, denial.Cure = secrets.String(denial.Title), secrets.String(denial.Cure)
	if t.countDenial(denial) {
		s.stream.emit(h.from, protocol.Notice{Level: protocol.LevelWarning, Message: "Denied: " + denial.Title + ". " + denial.Cure})
	}
}

// countDenial enters a denial in the result of the turn that the user sees, and reports whether it is news.
func (t *turn) countDenial(denial protocol.Denial) bool {
	if t.parent != nil {
		return t.parent.countDenial(denial)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return false
	}
	if t.denials == nil {
		t.denials = &protocol.Denials{}
	}
	t.denials.Count++
	return listDenial(t.denials, denial)
}

// listDenial names a denial once, if there is room, and reports whether it was not named yet.
func listDenial(denials *protocol.Denials, denial protocol.Denial) bool {
	const mostListed = 20
	if slices.Contains(denials.Calls, denial) {
		return false
	}
	if len(denials.Calls) < mostListed {
		denials.Calls = append(denials.Calls, denial)
	}
	return true
}
