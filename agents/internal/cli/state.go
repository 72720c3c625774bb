package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/harnessd/harness/protocol"
)

const stateVersion = 1

// State is what it takes to go on with a conversation. If that is only the
// agent's own id for it, the id is all that is stored.
type State struct {
	Version int             `json:"version"`
	ID      string          `json:"id"`
	Usage   *protocol.Usage `json:"usage,omitempty"` // of an agent that gives only running totals

	Planning bool `json:"planning,omitempty"` // the agent is in a plan mode of its own, which it has to be told to leave
}

// ParseState reads what [State.String] wrote.
func ParseState(stored string) State {
	var state State
	if !strings.HasPrefix(stored, "{") || json.Unmarshal([]byte(stored), &state) != nil {
		return State{ID: stored}
	}
	state.Version = 0
	return state
}

func (s State) String() string {
	if s == (State{ID: s.ID}) {
		return s.ID
	}
	s.Version = stateVersion
	return string(Encode(s))
}

// State returns where the conversation stands. Its ID is empty for a new one.
func (c *Conversation) State() State { return c.state }

// Forking reports whether the next start is to branch off from [Conversation.State].
func (c *Conversation) Forking() bool { return c.Config.Fork && c.state.ID != "" }

// Mark returns the last turn that the next start is to keep, or "" for all.
func (c *Conversation) Mark() string {
	if !c.Forking() {
		return ""
	}
	return c.Config.Mark
}

// HasStarted reports whether the agent has taken the conversation up since it was opened.
func (c *Conversation) HasStarted() bool { return c.started }

// Save records where the conversation stands, if that has changed.
func (c *Conversation) Save(state State) {
	if state.ID == "" || state.String() == c.state.String() {
		return
	}
	c.state, c.Config.Fork = state, false
	if !c.verbatim {
		c.Host.SaveState(state.String())
	}
}

// SaveID is [Conversation.Save] for the id alone.
func (c *Conversation) SaveID(id string) {
	c.started = c.started || id != ""
	if id != c.state.ID {
		c.Save(State{ID: strings.Clone(id)})
	}
}

// Forget makes the next start begin a new conversation.
func (c *Conversation) Forget() { c.state = State{} }

// Lost is the failure for a conversation that the agent does not have. The next turn starts a new one.
func (c *Conversation) Lost(detail string) *protocol.Failure {
	c.Forget()
	return protocol.NewFailure(protocol.CodeInvalidRequest,
		fmt.Sprintf("%s can't resume this conversation, so the next turn starts a new one: %s", c.Name(), detail))
}
