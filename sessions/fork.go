package sessions

import (
	"os"
	"strings"

	"github.com/harnessd/harness/protocol"
)

// A forkPoint is where a session's conversation stood when it was forked.
type forkPoint struct {
	SessionID string `json:"sessionId"`
	TurnsSize int64  `json:"turnsSize"`

	// With either of these the point can't move, whatever becomes of any session.
	Mark     string `json:"mark,omitempty"`     // the agent's own, of the last turn to keep
	Imported bool   `json:"imported,omitempty"` // the conversation is no session's
}

func (st *store) turnsSize() int64 {
	info, err := os.Stat(st.turnsPath())
	if err != nil {
		return 0
	}
	return info.Size()
}

func (m *Manager) forkOf(parent *store) *store {
	inherited := parent.settings
	inherited.Parent, inherited.Ephemeral = parent.id, false
	if inherited.Fork == nil {
		inherited.Fork = &forkPoint{SessionID: parent.id, TurnsSize: parent.turnsSize()}
	}
	return m.newStore(inherited)
}

// settleFork finds another way if the agent can't fork, or if the parent has gone on since: an agent forks
// a conversation as it is now. It goes back to the last turn that the two share, or else is told the messages.
func (s *Session) settleFork() error {
	st := s.store.get()
	inTerminal := st.Transport == protocol.TransportPTY // where an agent can't go back to a mark
	if st.Fork == nil || st.Fork.Mark != "" && !inTerminal || st.Fork.Imported {
		return nil
	}
	parent, err := s.manager.storeOf(st.Fork.SessionID)
	if err == nil && st.State != "" && s.currentAgent().Describe().Capabilities.Fork && parent.turnsSize() == st.Fork.TurnsSize {
		return nil
	}
	s.putAway()
	var last turnRecord
	if err := s.store.eachLiveTurn(func(record turnRecord) {
		if record.Agent != "" && record.Prompt == "" && !record.Unbegun && !inTerminal {
			last = record
		}
	}); err != nil {
		return err
	}
	err = s.store.update(func(st *settings) { st.goOnFrom(last) })
	if st.State != "" && s.store.get().Handoff {
		s.notice(protocol.LevelInfo, "%s can't fork the conversation at this point, so it is told the messages so far instead.", st.Agent)
	}
	return err
}

// giveUpOnMark is for a turn that failed before the agent had gone back to an earlier one, which it may no longer have.
func (s *Session) giveUpOnMark(failure *protocol.Failure) bool {
	if protocol.OrZero(s.store.get().Fork).Mark == "" || protocol.OrZero(failure).Code != protocol.CodeInvalidRequest {
		return false
	}
	s.putAway()
	s.notice(protocol.LevelInfo, "%s can't go back to that turn, so it is told the messages so far instead.", s.store.get().Agent)
	return s.store.update(func(st *settings) { st.goOnFrom(turnRecord{}) }) == nil
}

// lastingArgs returns the arguments less those that say after which message a conversation goes on.
// Those hold for one start. Kept, they would make every later resume or fork drop the turns since.
func (st settings) lastingArgs() (rest []string) {
	for i := 0; i < len(st.Args); i++ {
		flag, _, joined := strings.Cut(st.Args[i], "=")
		once := flag == "--resume-session-at" || flag == "--resume-drops-turn" || flag == "--from" && st.Agent == builtinAgent
		if !once {
			rest = append(rest, st.Args[i])
		} else if !joined {
			i++
		}
	}
	return rest
}

// forgetStartingPoint is called once the agent has taken up the session's conversation.
func (l *link) forgetStartingPoint() {
	s := l.session
	st := s.store.get()
	rest := st.lastingArgs()
	if !l.own || len(rest) == len(st.Args) {
		return
	}
	if err := s.store.update(func(st *settings) { st.Args = rest }); err != nil {
		s.journalBroke(err)
	}
}
