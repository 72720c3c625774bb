package sessions

import (
	"cmp"
	"context"
	"slices"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/store/spans"
	"github.com/harnessd/harness/protocol"
)

// A host is a session as one conversation, or a sub-agent inside it, sees it.
type host struct {
	link *link
	from origin
	sub  bool
}

func (h host) Emit(event protocol.Event) {
	s, t := h.link.session, h.link.turn.Load()
	if updated, ok := event.(protocol.CommandsUpdated); ok && !h.learnCommands(updated.Commands) {
		return
	}
	if t == nil {
		h.emitBetweenTurns(event)
		return
	}
	switch e := event.(type) {
	case protocol.UsageUpdated:
		if !h.sub {
			t.meter.setOwn(e)
		}
		return
	case protocol.AttemptCompleted:
		spans.Call(t.ctx, e.Attempt)
		t.meter.addAttempt(h.from, e.Attempt, h.sub)
		return
	case protocol.AgentStarted:
		if !h.sub {
			t.meter.setModel(protocol.OrZero(e.Model))
			h.link.forgetStartingPoint()
		}
	case protocol.ToolStarted:
		t.startTool(h.from, e.ToolID)
		t.span.Tool(e)
		t.noteUnheard(questionsIn(e)...)
		if t.job.OnTool != nil {
			t.job.OnTool(e)
		}
		s.writes.toolStarted(h.from, h.link.config.Dir, e)
	case protocol.ToolOutput:
		if e.Text = t.admitOutput(h.from, e); e.Text == "" {
			return
		}
		event = e
	case protocol.ContextUpdated:
		if h.sub || t.parent != nil {
			return
		}
	case protocol.PlanProposed:
		// A client that knows nothing of plans still has to show one.
		e.MessageID = newID("plan")
		s.stream.emit(h.from, protocol.TextDelta{MessageID: e.MessageID, Text: e.Text})
		if h.sub {
			return
		}
		t.plan.Store(&e.Text)
		event = e
	case protocol.ToolFinished:
		if !t.finishTool(h.from, e.ToolID) {
			return
		}
		t.span.EndPart(e.ToolID, e.OK)
		s.writes.toolFinished(h.from, e)
	case protocol.ScreenUpdated:
		t.clock.setHeld(e.State == protocol.ScreenWaiting)
		if e.State == protocol.ScreenWaiting && s.manager.unattended.Load() {
			s.cancelActivity()
		}
	}
	s.stream.emit(h.from, event)
}

// emitBetweenTurns keeps a late or early event out of the way of a turn's one ending.
func (h host) emitBetweenTurns(event protocol.Event) {
	_, isNotice := event.(protocol.Notice)
	_, isCommands := event.(protocol.CommandsUpdated)
	_, isScreen := event.(protocol.ScreenUpdated)
	switch {
	case isScreen, isNotice && h.link.config.Transport == protocol.TransportPTY:
		h.link.session.stream.emit(h.from, event)
	case isNotice, isCommands:
		h.link.keepForNextTurn(event)
	}
}

func (h host) Output(source agents.Stream, data []byte) {
	if t := h.link.turn.Load(); t != nil {
		t.log(source, data)
	}
	h.link.session.stream.output(h.from, source, data)
}

func (h host) SaveState(state string) {
	s := h.link.session
	if !h.link.own || h.sub {
		return
	}
	if st := s.store.get(); st.Agent != h.link.agent.Name || st.State == state {
		return
	}
	if err := s.store.update(func(st *settings) { st.State, st.Fork = state, nil }); err != nil {
		s.journalBroke(err)
	}
}

func (h host) ReportQuota(quota protocol.Quota) {
	quota.Agent = h.link.agent.Name
	h.link.session.manager.reportQuota(quota)
}

func (h host) Under(toolID string) agents.Host {
	h.from.parentToolID, h.sub = toolID, true
	return h
}

func (h host) Delegate(ctx context.Context, task agents.Delegation) (agents.Outcome, error) {
	s, parent := h.link.session, h.link.turn.Load()
	if parent == nil {
		return agents.Outcome{}, invalid("a sub-agent can be started only during a turn")
	}
	agent, err := s.manager.options.FindAgent(task.Agent, s.Dir(), s.Env(), true)
	if err != nil {
		return agents.Outcome{}, err
	}
	mode := h.link.mode()
	if slices.Contains(modesByReach(), task.PermissionMode) && exceeds(mode, task.PermissionMode) {
		mode = task.PermissionMode
	}
	job := Job{
		Agent: agent, Dir: h.link.config.Dir, Model: task.Model, PermissionMode: mode, RunID: parent.job.RunID, TaskID: parent.job.TaskID,
		OnUsage: parent.meter.addDelegate(), OnTool: parent.job.OnTool,
	}
	if h.link.cell != nil {
		job.Env, job.Files, job.OnRefusedHost = sandbox.Ask(nil), parent.job.Files, parent.job.OnRefusedHost
	}
	from := h.from
	from.parentToolID = cmp.Or(from.parentToolID, newID("agent"))
	child := s.newTurn(job, from)
	child.parent, child.attended = parent, parent.attended
	result, err := s.runFresh(parent.span.In(ctx), child, userInput{text: task.Prompt, prompt: agents.Prompt{Text: task.Prompt}})
	return agents.Outcome{Text: result.Text, Usage: result.Usage, CostUSD: result.CostUSD, Failure: result.Error, ExitCode: result.ReturnCode}, err
}
