package sessions

import (
	"context"
	"errors"
	"slices"

	"github.com/harnessd/harness/protocol"
)

// rewound says that the turns From to Through are no longer part of the conversation.
type rewound struct {
	From    int `json:"from"`
	Through int `json:"through"`
}

// Rewind takes the conversation, and unless told otherwise the files, back to just before a turn.
// If some file can't be taken back, it changes neither. What it has undone, [Session.Redo] can put back.
func (s *Session) Rewind(ctx context.Context, params protocol.RewindParams) (result protocol.RewindResult, err error) {
	if s.isDefault() {
		return result, invalid("sessionId: the default session has no conversation to rewind; name an opened one, or use session/undo")
	}
	if s.store.get().Transport == protocol.TransportPTY {
		return result, invalid("sessionId: a terminal's conversation is rewound in its own interface; session/undo takes back its files")
	}
	activity, err := s.BeginStep(nil)
	if err != nil {
		return result, err
	}
	defer activity.End()
	cut, err := s.cutAt(params.Iteration)
	if err != nil {
		return result, err
	}
	s.putAway() // a command that it left in the background could write again
	result.Prompt = cut.prompt
	result.ChangesResult = protocol.ChangesResult{Iteration: cut.From, Root: s.folders[0].root, Changes: []protocol.Change{}}
	withFiles := params.Files == nil || *params.Files
	if withFiles {
		if result.ChangesResult, err = s.undoFrom(ctx, cut); err != nil {
			return result, withAdvice(err, "; or rewind to that turn with files false, which leaves its files as they are")
		}
	}
	s.remember(turnRecord{Rewound: &cut.rewound})
	if err := s.store.update(func(st *settings) { st.goOnFrom(cut.kept) }); err != nil {
		return result, unwritable(err)
	}
	if s.news = ""; !withFiles {
		s.news = "[The user has taken back later turns of this conversation, and kept the files as those left them.]\n\n"
	}
	s.Emit(protocol.SessionRewound{Iteration: cut.From})
	return result, nil
}

func withAdvice(err error, advice string) error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		refusal.Message += advice
	}
	return err
}

// A cut is where a rewind divides the conversation.
type cut struct {
	rewound
	found  bool       // the turn From is part of the conversation
	prompt string     // of that turn
	kept   turnRecord // the last record of the last turn that stays
}

// cutAt takes 0 for the last turn.
func (s *Session) cutAt(iteration int) (c cut, err error) {
	if iteration == 0 {
		err = s.store.eachLiveTurn(func(record turnRecord) { iteration = max(iteration, record.Iteration) })
	}
	c.From = iteration
	err = errors.Join(err, s.store.eachLiveTurn(func(record turnRecord) {
		switch {
		case record.Iteration == 0:
		case record.Iteration < iteration:
			if record.Agent != "" && !record.Unbegun { // the agent has heard nothing of an iteration of the loop
				c.kept = record
			}
		default:
			c.found, c.Through = c.found || record.Iteration == iteration, max(c.Through, record.Iteration)
			if record.Iteration == iteration && c.prompt == "" {
				c.prompt = record.typed()
			}
		}
	}))
	switch {
	case err != nil || c.found:
		return c, err
	case iteration == 0:
		return c, invalid("iteration: the conversation has no turn to take back")
	default:
		return c, invalid("iteration: the conversation has no iteration %d; it may be rewound already", iteration)
	}
}

// undoFrom takes back the files of the turns that c drops, the latest first.
func (s *Session) undoFrom(ctx context.Context, c cut) (result protocol.ChangesResult, err error) {
	turns, err := s.pastTurns()
	if err != nil {
		return result, err
	}
	var steps []restoring
	// The files of a turn that was rewound without them are part of what came after, and so go too.
	for _, turn := range slices.Backward(turns) {
		if turn.Iteration < c.From || turn.rewound && turn.After == "" { // the user has already chosen to keep what can't be told apart
			continue
		}
		if err := turn.unrecorded(); err != nil {
			return result, err
		}
		more, err := s.prepare(turn, restoring{undo: true, verb: "undone"})
		if err != nil {
			return result, err
		}
		steps = append(steps, more...)
	}
	return s.carryOut(ctx, protocol.ChangesResult{Iteration: c.From, Root: s.folders[0].root}, steps)
}

// goOnFrom has the next turn follow the one that record ends. An agent that can't go back there is told the messages instead.
func (st *settings) goOnFrom(record turnRecord) {
	if record.Mark == "" || record.Agent != st.Agent {
		st.State, st.Fork, st.Handoff = "", nil, true
		return
	}
	st.State, st.Fork, st.Handoff = record.State, &forkPoint{Mark: record.Mark}, false
}
