package sessions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/protocol"
)

// An owedEnding is the event that must follow one that a crashed daemon sent.
type owedEnding struct {
	key   string
	from  origin
	event protocol.Event
	bill  *bill // of an iteration
}

// Settle writes the endings that a crash kept from a stored session, and enters its bills. It starts no agent, and refuses one that is open.
func (m *Manager) Settle(id string) error {
	st, err := m.storeFor(protocol.OpenParams{Resume: id})
	if err != nil {
		return err
	}
	s := m.newSession(st, protocol.OpenParams{})
	return errors.Join(s.recoverFromCrash(), s.close())
}

// recoverFromCrash goes on from the journal's last number, and writes the endings that it lacks, innermost first.
func (s *Session) recoverFromCrash() error {
	lastSeq, err := journal.LastSeq(s.store.eventsPath())
	if err != nil {
		return err
	}
	s.stream.seq.Store(lastSeq)
	var owed []owedEnding
	for line, err := range journal.Lines(s.store.eventsPath(), 0) {
		if err != nil {
			return err
		}
		var envelope protocol.Envelope
		if !mayPair(line) || json.Unmarshal(line, &envelope) != nil {
			continue
		}
		from := origin{envelope.ParentToolID, envelope.Worker}
		if ending := endingFor(envelope.Event); ending != nil {
			owed = append(owed, owedEnding{pairKey(from, ending), from, ending, billFor(envelope)})
		} else if i := slices.IndexFunc(owed, func(o owedEnding) bool { return o.key == pairKey(from, envelope.Event) }); i >= 0 {
			owed = slices.Delete(owed, i, i+1)
		}
		for _, o := range owed {
			if o.bill != nil && o.from.worker == from.worker {
				o.bill.note(envelope)
			}
		}
		if started, ok := envelope.Event.(protocol.IterationStarted); ok {
			s.iteration = max(s.iteration, started.Iteration)
		}
	}

	s.stream.setTiers([]protocol.Tier{protocol.TierNeutral})
	for _, ending := range slices.Backward(owed) {
		if finished, ok := ending.event.(protocol.IterationFinished); ok {
			ending.event = s.settleBill(ending.from, ending.bill, finished)
		}
		s.stream.emit(ending.from, ending.event)
	}
	s.stream.setTiers(s.store.get().Events)
	return nil
}

// catchUpOnTurns finds the last iteration, and gives the user back what a crashed daemon still had
// queued. Sending it now, perhaps days later, would surprise. A fork leaves the queue to its parent.
func (s *Session) catchUpOnTurns(forked bool) error {
	var waiting []string
	err := s.store.eachTurn(func(record turnRecord) {
		s.iteration = max(s.iteration, record.Iteration)
		if record.Queued != nil {
			waiting = append(waiting, *record.Queued)
		}
		waiting = waiting[min(max(record.Dequeued, 0), len(waiting)):]
	})
	if err != nil || len(waiting) == 0 {
		return err
	}
	if !forked {
		for _, text := range waiting {
			s.notice(protocol.LevelWarning, "The daemon ended before this queued message was sent: %s", text)
			s.Emit(userInput{text: text}.returned())
		}
	}
	s.remember(turnRecord{Dequeued: len(waiting)})
	return nil
}

// mayPair spares decoding the bulk of a journal, by looking at the type near the start of a line.
func mayPair(line []byte) bool {
	_, kind, _ := bytes.Cut(line[:min(len(line), 64)], []byte(`"type":"`))
	return slices.ContainsFunc([]string{"run_", "iteration_", "tool_s", "tool_f", "tool_c", "permission_", "question_", "gate_", "usage_", "attempt_", "agent_"},
		func(prefix string) bool { return bytes.HasPrefix(kind, []byte(prefix)) })
}

func endingFor(opening protocol.Event) protocol.Event {
	const cause = "The daemon ended before this did."
	switch e := opening.(type) {
	case protocol.RunStarted:
		return protocol.RunStopped{RunID: e.RunID, Reason: protocol.ReasonUnknown, Detail: "interrupted"}
	case protocol.IterationStarted:
		return protocol.IterationFinished{IterationRef: e.IterationRef, ReturnCode: exitInterrupted, Outcome: protocol.Outcome{
			Status: protocol.StatusCancelled, Error: protocol.NewFailure(protocol.CodeCancelled, cause),
		}}
	case protocol.ToolStarted:
		return unfinishedTool(e.ToolID)
	case protocol.PermissionRequested:
		return protocol.PermissionResolved{PermissionID: e.PermissionID, Decision: protocol.Deny, Unanswered: true}
	case protocol.QuestionRequested:
		return protocol.QuestionResolved{QuestionID: e.QuestionID, Unanswered: true}
	case protocol.ToolCallRequested:
		return protocol.ToolCallResolved{CallID: e.CallID}
	case protocol.GateStarted:
		return protocol.GateFinished{Command: e.Command, Output: cause}
	default:
		return nil
	}
}

// pairKey is the same for an ending and for the one that is owed in its place.
func pairKey(from origin, ending protocol.Event) string {
	switch e := ending.(type) {
	case protocol.RunStopped:
		return "run " + e.RunID
	case protocol.IterationFinished:
		return fmt.Sprint("iteration ", e.RunID, " ", e.Iteration)
	case protocol.ToolFinished:
		return fmt.Sprint("tool ", from, e.ToolID)
	case protocol.PermissionResolved:
		return "permission " + e.PermissionID
	case protocol.QuestionResolved:
		return "question " + e.QuestionID
	case protocol.ToolCallResolved:
		return "call " + e.CallID
	case protocol.GateFinished:
		return fmt.Sprint("gate ", from, e.Command)
	default:
		return ""
	}
}
