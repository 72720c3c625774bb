package sessions

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Prompt claims the session for a turn of conversation, or refuses. The caller must
// call take, which runs the turn. The default session starts a new conversation each time.
func (s *Session) Prompt(params protocol.StepParams) (take func() protocol.StepResult, err error) {
	text := protocol.OrZero(params.Prompt)
	if strings.TrimSpace(text) == "" && len(params.Attachments) == 0 {
		return nil, invalid("prompt: it is empty; leave it out to work on the next task")
	}
	job := Job{Model: params.Model, Timeout: time.Duration(params.TimeoutSeconds * float64(time.Second))}
	activity, err := s.BeginStep(params.Events)
	if err != nil {
		if take, refusal := s.queueStep(params, job); take != nil || refusal != nil {
			return take, refusal
		}
		return nil, err
	}
	var input userInput
	err = contain(func() (err error) {
		if job.Agent, err = s.agentFor(params.Agent); err != nil {
			return err
		}
		if input, err = s.input(job.Agent.Describe(), text, params.Attachments); err != nil {
			return err
		}
		if err := input.expect(params.OutputSchema); err != nil {
			return err
		}
		input.traceparent = params.Traceparent
		return s.adopt(activity.ctx, job)
	})
	if err != nil {
		activity.End()
		return nil, err
	}
	return func() protocol.StepResult { return s.converse(activity, job, input) }, nil
}

func (s *Session) agentFor(name string) (agents.Agent, error) {
	if current := s.currentAgent(); current != nil && (name == "" || name == current.Describe().Name) {
		return current, nil
	}
	return s.manager.options.FindAgent(name, s.Dir(), s.Env(), false)
}

// adopt makes the job's agent and model the session's own, if the agent takes them.
func (s *Session) adopt(ctx context.Context, job Job) error {
	if s.isDefault() {
		return s.Check(ctx, job)
	}
	agent, before := job.Agent.Describe(), s.store.get()
	if before.Agent == agent.Name && (job.Model == "" || job.Model == before.Model) {
		return nil
	}
	choose := func(st *settings) {
		*st = st.forAgent(agent)
		st.Model = cmp.Or(job.Model, st.Model)
		if st.PermissionMode == protocol.ModeAsk && !hasMode(agent, protocol.ModeAsk) {
			st.PermissionMode = protocol.ModeDefault
		}
	}
	after := before
	choose(&after)
	if err := s.try(ctx, job.Agent, after); err != nil {
		return err
	}
	err := s.unlessReconfigured(before, func() error {
		s.putAway()
		if before.Agent != agent.Name {
			s.mu.Lock()
			s.agent, s.commands = job.Agent, nil
			s.mu.Unlock()
		}
		return s.store.update(choose)
	})
	if errors.Is(err, errReconfigured) {
		return s.adopt(ctx, job)
	}
	if before.PermissionMode == protocol.ModeAsk && after.PermissionMode != protocol.ModeAsk {
		s.notice(protocol.LevelWarning, "%s can't ask before it acts, so it runs as it does by default.", agent.Name)
	}
	if before.Agent != agent.Name && len(s.tools) > 0 && !agent.Capabilities.MCP {
		s.notice(protocol.LevelInfo, "%s can't be given tools, so it works without yours.", agent.Name)
	}
	return err
}

// converse is a whole prompt step, from iteration_started to iteration_finished.
func (s *Session) converse(activity *Activity, job Job, input userInput) protocol.StepResult {
	defer activity.End()
	startedAt := time.Now()
	job.RunID = newID("step")
	s.mu.Lock()
	record := turnRecord{Iteration: s.iteration + 1, Agent: job.Agent.Describe().Name, Prompt: input.prompt.Text}
	s.mu.Unlock()
	ref := protocol.IterationRef{RunID: job.RunID, Iteration: record.Iteration, Agent: record.Agent}
	s.Emit(protocol.IterationStarted{IterationRef: ref, Unprompted: input.unprompted})
	s.entitle(input.text)

	if input.text != input.prompt.Text {
		record.Typed = len(s.stream.secrets().String(input.text))
	}
	files := s.beginRecording(activity.ctx)
	defer files.close()
	record.Unbegun = activity.ctx.Err() != nil && !input.unprompted
	s.remember(files.in(record))
	result, err := s.answerInSchema(activity, job, input, record.Iteration)
	if err != nil {
		failure := s.masked(protocol.NewFailure(protocol.CodeInvalidConfiguration, err.Error()))
		result = Result{Outcome: protocol.Outcome{Status: protocol.StatusFailed, Error: failure}, ReturnCode: exitNotStarted}
	}
	record.Prompt, record.Typed, record.Text = "", 0, result.Text
	if st := s.store.get(); result.mark != "" && st.State != "" && st.Fork == nil && !st.Handoff {
		record.State, record.Mark = st.State, result.mark
	}
	result.FilesChanged = files.end(context.WithoutCancel(activity.ctx))
	s.remember(files.in(record))
	files.close() // before the client hears of the end, and starts another turn
	// The journal may have failed with the turn's last events, or with what undo needs.
	if broken, ok := errors.AsType[journalError](context.Cause(activity.ctx)); ok {
		result.fail(protocol.CodeInvalidConfiguration, broken)
	}

	changed := result.FilesChanged > 0
	step := protocol.StepResult{
		Iteration: record.Iteration, Agent: record.Agent, ReturnCode: result.ReturnCode, Outcome: result.Outcome,
		ExitSignal: strings.HasSuffix(strings.TrimSpace(result.Text), "EXIT_SIGNAL: true"),
		LogPath:    s.store.eventsPath(), ProgressMade: changed, RepoClean: !changed,
	}
	s.Emit(step.Finished(job.RunID, time.Since(startedAt).Seconds()))
	return step
}

func (s *Session) takeTurn(activity *Activity, job Job, input userInput, iteration int) (Result, error) {
	if input.unprompted {
		return s.follow(activity, job, input)
	}
	ctx, t := activity.ctx, s.newTurn(job, origin{})
	if s.isDefault() {
		return s.runFresh(ctx, t, input)
	}
	l, err := s.conversation(context.WithoutCancel(ctx))
	if err != nil && ctx.Err() != nil { // the session was closed under it
		return t.result(agents.Outcome{}, context.Cause(ctx)), nil
	}
	if err != nil {
		return Result{}, err
	}
	// A command such as /compact is one only at the very start of a prompt.
	if l.agent.Capabilities.Resume && l.terminal() == nil && !strings.HasPrefix(input.prompt.Text, "/") {
		input.prompt.Text, s.news = s.news+input.prompt.Text, ""
	}
	handoff := s.store.get().Handoff && !quote.IsCommand(input.prompt.Text)
	if handoff {
		if input.prompt.Text, err = s.withHistory(input.prompt.Text, iteration); err != nil {
			return Result{}, err
		}
	}
	t.attended = true
	t.meter.setModel(l.config.Model)
	result, err := t.run(ctx, l, input)
	if s.giveUpOnMark(result.Error) {
		input.repeated = true
		return s.takeTurn(activity, job, input, iteration)
	}
	if handoff && result.Status == protocol.StatusSucceeded {
		if err := s.store.update(func(st *settings) { st.Handoff = false }); err != nil {
			s.journalBroke(err)
		}
	}
	return result, err
}
