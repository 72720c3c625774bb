package sessions

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

const maxQueued = 100

// Steer speaks to the agent during its turn. If the agent can't be steered, or
// no turn is under way, the text becomes the next turn and queued is true.
func (s *Session) Steer(ctx context.Context, params protocol.SteerParams) (queued bool, err error) {
	if strings.TrimSpace(params.Text) == "" && len(params.Attachments) == 0 {
		return false, invalid("text: it is empty")
	}
	s.mu.Lock()
	l, agent := s.steerable, s.agent
	s.mu.Unlock()
	var t *turn
	if l != nil {
		if t = l.turn.Load(); t != nil && agent == nil {
			agent = t.job.Agent
		}
	}
	if agent == nil {
		return false, invalid("sessionId: the default session has no turn to steer, and no conversation to go on with; send a step")
	}
	input, err := s.input(agent.Describe(), params.Text, params.Attachments)
	if err != nil {
		return false, err
	}
	input.agent = agent
	if t != nil && !params.FollowUp && l.steer(ctx, t, input) {
		return false, nil
	}

	return true, s.enqueue(input)
}

// SteerJobs speaks to every agent that is at work on a [Job], and returns how many took the text. Nothing is queued.
func (s *Session) SteerJobs(ctx context.Context, text string) int {
	s.mu.Lock()
	turns := slices.Collect(maps.Keys(s.working))
	s.mu.Unlock()
	var taken atomic.Int64
	var steering sync.WaitGroup
	for _, t := range turns {
		input, err := s.input(t.job.Agent.Describe(), text, nil)
		if err != nil || t.parent != nil || t.link.turn.Load() != t {
			continue
		}
		steering.Go(func() {
			if t.link.steer(ctx, t, input) {
				taken.Add(1)
			}
		})
	}
	steering.Wait()
	return int(taken.Load())
}

func (s *Session) enqueue(input userInput) error {
	s.Activity()
	s.mu.Lock()
	full, busy := len(s.queued) >= maxQueued, s.activity != nil
	s.mu.Unlock()
	if full {
		return protocol.Errorf(protocol.ErrBusy, "%d messages are queued, which is the limit: wait for the agent, or stop it", maxQueued)
	}
	s.remember(turnRecord{Queued: new(s.stream.secrets().String(input.text))})
	if busy {
		s.Emit(protocol.MessageQueued(input.event()))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed { // nothing would take it off the queue, and a step would wait for ever
		return protocol.Errorf(protocol.ErrNoSession, "session %s has been closed: give it to session/open as resume", s.ID())
	}
	input.env = s.nextEnv.Load()
	s.queued = append(s.queued, input)
	s.startQueued()
	return nil
}

// steer reports whether the agent took input. The turn's ending waits, so that the message comes before it.
func (l *link) steer(ctx context.Context, t *turn, input userInput) (taken bool) {
	steerer, ok := l.conversation.(agents.Steerer)
	if !ok || !t.beginAsking() {
		return false
	}
	defer t.endAsking()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	defer host{link: l}.Recover()
	if steerer.Steer(ctx, input.prompt) != nil {
		return false
	}
	l.session.stream.emit(t.from, input.event())
	l.session.remember(turnRecord{Steer: input.prompt.Text})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steers = append(t.steers, input)
	return true
}

// returnSteers gives the user back the last few steers of a turn that is over.
func (t *turn) returnSteers(unread int) {
	unread = min(unread, len(t.steers))
	if unread <= 0 {
		return
	}
	for _, input := range t.steers[len(t.steers)-unread:] {
		t.session.stream.emit(t.from, input.returned())
	}
	t.session.remember(turnRecord{Returned: unread})
}

// returnQueued gives the user back the messages that were taken off the queue unsent.
func (s *Session) returnQueued(dropped []userInput) {
	if len(dropped) == 0 {
		return
	}
	s.remember(turnRecord{Dequeued: len(dropped)})
	s.notice(protocol.LevelWarning, "The stop also dropped %d queued message(s).", len(dropped))
	for _, input := range dropped {
		s.Emit(input.returned())
		if input.step != nil {
			input.step.cancel()
		}
	}
}

// startQueued makes a turn of the oldest queued message, or else of what the agent has begun, if the session is free. It needs s.mu.
func (s *Session) startQueued() {
	if s.activity != nil || s.closed {
		return
	}
	if len(s.queued) == 0 {
		s.startWoken()
		return
	}
	input := s.queued[0]
	s.queued = s.queued[1:]
	if s.agent != nil {
		input.agent = s.agent
	}
	s.adoptEnv(input.env)
	activity := s.newActivity(false)
	go func() {
		s.remember(turnRecord{Dequeued: 1})
		if input.step != nil {
			input.step.take(activity, input)
		} else {
			s.converse(activity, Job{Agent: input.agent}, input)
		}
	}()
}

// offerSteering lets steers reach l, unless it is one of several agents at work.
func (s *Session) offerSteering(l *link, t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.from == (origin{}) {
		s.steerable = l
	}
}

func (s *Session) withdrawSteering(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.steerable == l {
		s.steerable = nil
	}
}
