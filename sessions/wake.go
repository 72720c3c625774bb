package sessions

import (
	"cmp"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// An agent may go back to work between turns, as when a command that it left in the background
// ends. That work is a turn like any other, with its events, its approvals, its diff and its undo.

func (h host) Wake(released <-chan struct{}) {
	s := h.link.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == h.link {
		h.link.woken = released
		s.startQueued()
	}
}

// startWoken makes a turn of what the agent has begun, if anything. It needs s.mu, and a free session.
func (s *Session) startWoken() {
	l := s.link
	if l == nil || l.woken == nil {
		return
	}
	released := l.woken
	l.woken = nil
	select {
	case <-released: // another turn has taken the work over
		return
	default:
	}
	if _, can := l.conversation.(agents.Follower); !can {
		return
	}
	activity := s.newActivity(false)
	activity.follows = l
	go s.converse(activity, Job{Agent: s.agent}, userInput{unprompted: true})
}

// follow takes the turn that l's agent began. It keeps l even if the model has been changed since.
func (s *Session) follow(activity *Activity, job Job, input userInput) (Result, error) {
	l, t := activity.follows, s.newTurn(job, origin{})
	t.attended = true
	t.meter.setModel(l.config.Model)
	result, err := t.run(activity.ctx, l, input)
	if activity.ctx.Err() != nil { // a stop that came before the turn began has not reached the agent
		l.discard()
	}
	return result, err
}

// A waitingStep is a prompt that came during such a turn. Its sender could
// not have known of that turn, so it is queued where another would be refused as busy.
type waitingStep struct {
	job    Job
	tiers  []protocol.Tier
	result chan protocol.StepResult // has room for the one result
}

// queueStep returns nil unless the prompt must wait for a turn that the agent began.
func (s *Session) queueStep(params protocol.StepParams, job Job) (take func() protocol.StepResult, err error) {
	activity, st := s.Activity(), s.store.get()
	switches := cmp.Or(params.Agent, st.Agent) != st.Agent || cmp.Or(params.Model, st.Model) != st.Model
	if activity == nil || activity.follows == nil || switches {
		return nil, nil
	}
	job.Agent = s.currentAgent()
	input, err := s.input(job.Agent.Describe(), protocol.OrZero(params.Prompt), params.Attachments)
	if err = cmp.Or(err, input.expect(params.OutputSchema), checkTiers(params.Events)); err != nil {
		return nil, err
	}
	input.traceparent = params.Traceparent
	input.step = &waitingStep{job: job, tiers: params.Events, result: make(chan protocol.StepResult, 1)}
	if err := s.enqueue(input); err != nil {
		return nil, err
	}
	return func() protocol.StepResult { return <-input.step.result }, nil
}

func (w *waitingStep) take(activity *Activity, input userInput) {
	s := activity.session
	if w.tiers != nil {
		s.stream.setTiers(w.tiers)
	}
	w.result <- s.converse(activity, w.job, input)
}

func (w *waitingStep) cancel() {
	failure := protocol.NewFailure(protocol.CodeCancelled, "The agent was stopped before it was given the prompt.")
	w.result <- protocol.StepResult{
		Agent: w.job.Agent.Describe().Name, ReturnCode: exitInterrupted, RepoClean: true,
		Outcome: protocol.Outcome{Status: protocol.StatusCancelled, Error: failure},
	}
}
