package sessions

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

// A request is an approval, some questions or a call of a tool, which waits for the client.
type request struct {
	event    protocol.Event // that told the clients of it
	since    time.Time
	worker   string
	reply    chan *reply // has room for the one reply
	taken    *reply      // what the agent got; set under session.mu, before resolved is closed
	resolved chan struct{}
}

type reply struct {
	decision protocol.Decision
	message  string
	answers  []protocol.Answer
	input    *json.RawMessage // of a call that the user has edited
	unheard  bool             // nobody was there to ask
	stopped  bool             // the turn ended first
}

func refusal() reply {
	return reply{decision: protocol.Deny, message: "Nobody is there to ask.", unheard: true}
}

func (r *request) decline() {
	select {
	case r.reply <- new(refusal()):
	default:
	}
}

func (h host) AskQuestions(ctx context.Context, questions []protocol.Question) []protocol.Answer {
	if len(questions) == 0 {
		return nil
	}
	for _, question := range questions {
		h.link.turn.Load().noteUnheard(question.Text)
	}
	id := newID("q")
	return h.wait(ctx, id, protocol.QuestionRequested{QuestionID: id, Questions: questions}, func(r reply) protocol.Event {
		return protocol.QuestionResolved{QuestionID: id, Answers: r.answers, Unanswered: r.unheard || r.stopped}
	}).answers
}

// questionsIn returns what a call of a question tool asks. Such tools are not offered when nobody is there, but a model may call one all the same.
func questionsIn(call protocol.ToolStarted) (texts []string) {
	if slices.Contains([]string{"AskUserQuestion", "request_user_input", "ask_user", "question"}, call.Name) {
		for _, text := range gjson.GetBytes(call.Input, "[questions.#.question,question].@flatten").Array() {
			texts = append(texts, text.String())
		}
	}
	return texts
}

// noteUnheard keeps questions for the result of the turn, which may be nil, if nobody is there to answer them.
func (t *turn) noteUnheard(questions ...string) {
	if t == nil || len(questions) == 0 || t.canAsk() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	const most = 10
	for _, question := range questions {
		if !t.over && len(t.unheard) < most && !slices.Contains(t.unheard, question) {
			t.unheard = append(t.unheard, question)
		}
	}
}

// canAsk reports whether a request would reach anyone. A client that left out the neutral tier would never see it.
func (t *turn) canAsk() bool {
	return t.attended && !t.session.manager.unattended.Load() && t.session.stream.wants(protocol.TierNeutral)
}

// wait sends requested, waits for the user with the turn's clock stopped, and sends the resolution.
func (h host) wait(ctx context.Context, id string, requested protocol.Event, resolution func(reply) protocol.Event) reply {
	s, t := h.link.session, h.link.turn.Load()
	if t == nil || !t.beginAsking() {
		return refusal()
	}
	defer t.endAsking()

	waiting := &request{worker: h.from.worker, event: requested, since: time.Now().UTC(), reply: make(chan *reply, 1), resolved: make(chan struct{})}
	defer close(waiting.resolved)
	s.mu.Lock()
	s.requests[id] = waiting
	s.mu.Unlock()
	if !t.canAsk() {
		waiting.decline()
	}
	s.stream.emit(h.from, requested)

	got := &reply{decision: protocol.Deny, message: "The turn was stopped.", stopped: true}
	select {
	case got = <-waiting.reply:
	case <-ctx.Done():
	case <-t.ctx.Done():
	}
	s.mu.Lock()
	waiting.taken = got
	delete(s.requests, id)
	s.mu.Unlock()
	s.stream.emit(h.from, resolution(*got))
	return *got
}

// RespondToPermission answers a permission_requested event.
func (s *Session) RespondToPermission(params protocol.PermissionParams) error {
	if !slices.Contains([]protocol.Decision{protocol.Allow, protocol.AllowAlways, protocol.Deny}, params.Decision) {
		return invalid("decision: %q is none of allow, allow_always and deny", params.Decision)
	}
	waiting, requested := waitingFor[protocol.PermissionRequested](s, params.PermissionID)
	if waiting != nil && params.Input != nil {
		if err := checkEdit(requested, params); err != nil {
			return err
		}
	}
	if waiting == nil || !waiting.answer(reply{decision: params.Decision, message: params.Message, input: params.Input}) {
		return invalid("permissionId: no request %.80q is waiting; it may be resolved already", params.PermissionID)
	}
	return nil
}

func checkEdit(requested protocol.PermissionRequested, params protocol.PermissionParams) error {
	switch {
	case !requested.Editable:
		return invalid("input: this agent can't run a call as you edit it; deny the call, and say in message what to do instead")
	case params.Decision != protocol.Allow:
		return invalid("input: it goes only with the decision allow")
	case len(gjson.ParseBytes(*params.Input).Map()) == 0: // Claude Code takes an empty one for the call as it was
		return invalid("input: it must be an object with all of the call's arguments, like the request's own input")
	default:
		return nil
	}
}

// RespondToQuestion answers a question_requested event.
func (s *Session) RespondToQuestion(params protocol.QuestionParams) error {
	waiting, requested := waitingFor[protocol.QuestionRequested](s, params.QuestionID)
	if len(params.Answers) == 0 {
		params.Answers = nil
	} else if waiting != nil && len(params.Answers) != len(requested.Questions) {
		return invalid("answers: give one for each of the %d question(s), or none to decline", len(requested.Questions))
	}
	if waiting == nil || !waiting.answer(reply{answers: params.Answers}) {
		return invalid("questionId: no question %.80q is waiting; it may be resolved already", params.QuestionID)
	}
	return nil
}

// Waiting returns the ids of the approvals, questions and calls of tools that wait for a client.
func (s *Session) Waiting() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.requests))
}

// Requests describes the approvals and questions that wait for the user, with secrets masked as in their events.
func (s *Session) Requests() (requests []protocol.PendingRequest) {
	s.mu.Lock()
	waiting := slices.Collect(maps.Values(s.requests))
	s.mu.Unlock()
	for _, r := range waiting {
		var masked protocol.Envelope
		if json.Unmarshal(s.stream.encode([]entry{{event: r.event}}, 0), &masked) != nil {
			continue
		}
		pending := protocol.PendingRequest{SessionID: s.ID(), Cwd: s.Dir(), Since: r.since, Worker: r.worker}
		switch event := masked.Event.(type) {
		case protocol.PermissionRequested:
			pending.Permission = &event
		case protocol.QuestionRequested:
			pending.Question = &event
		default:
			continue
		}
		requests = append(requests, pending)
	}
	return requests
}

// waitingFor returns the request with an id, and its event, or nil unless that is of the type given.
func waitingFor[Requested protocol.Event](s *Session, id string) (*request, Requested) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requested, is := protocol.OrZero(s.requests[id]).event.(Requested)
	if !is {
		return nil, requested
	}
	return s.requests[id], requested
}

// answer reports whether this was the reply that the agent got. Several clients may answer at once.
func (r *request) answer(with reply) bool {
	select {
	case r.reply <- &with:
		<-r.resolved
		return r.taken == &with
	default:
		return false
	}
}
