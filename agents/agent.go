// Package agents says what a coding agent is to the rest of harness.
// Each sub-package teaches it one agent's grammar; this package imports none of them.
package agents

import (
	"context"
	"time"

	"github.com/harnessd/harness/protocol"
)

// An Agent opens conversations with one coding agent. Making one does no work,
// and its methods may be called from many goroutines.
type Agent interface {
	// Describe returns what is true of the agent on every machine.
	Describe() Description

	// Probe finds out whether the agent is ready in the environment env. When ctx
	// ends it returns what it knows by then. It runs nothing from the user's project.
	Probe(ctx context.Context, env []string) Readiness

	// Open prepares a conversation, and starts a program only for a terminal.
	// An error is a *protocol.Error: ErrAgentUnavailable saying how to get the
	// agent, or ErrInvalidParams naming the option that it can't honour.
	Open(ctx context.Context, config Config, host Host) (Conversation, error)
}

// A Description names an agent and says what it can do. Sessions refuse an
// option that Capabilities rules out before it reaches the agent.
type Description struct {
	Name         string
	Transports   []protocol.Transport // the first is the default
	Capabilities protocol.Capabilities
}

// Readiness is the result of a probe.
type Readiness struct {
	Installed bool
	LoggedIn  *bool // nil if there is no telling
	Version   string
	Hint      string // how to install the agent or log in, if that is needed
}

// Config is fixed for the life of a conversation. To change it, a session
// closes the conversation and opens another with the State that it saved.
type Config struct {
	Dir            string
	Env            []string // the whole environment, as NAME=value
	Secrets        []string // values that belong in no file that the agent keeps
	Args           []string // added to the program's command line
	Transport      protocol.Transport
	Model          string
	Effort         string
	PermissionMode protocol.PermissionMode
	SystemPrompt   string
	MaxTurns       int
	MCPServers     []protocol.MCPServer
	Cols, Rows     int // of a terminal; 0 for the default size

	// AddDirs are more folders, by their absolute paths, in which the agent has the rights that it has in Dir.
	AddDirs []string
	// Untrusted are those of Dir and AddDirs that the user has not trusted. What is set up in them must not widen the mode.
	Untrusted []string
	// ReplaceSystemPrompt says that SystemPrompt takes the place of the agent's own.
	ReplaceSystemPrompt bool
	// Buffers is nil unless the client is an editor that shares them. An agent that reads files itself may then read those.
	Buffers Buffers
	// Lasting says that this is a session's own conversation, for which a client wants [protocol.CommandsUpdated].
	Lasting bool

	// Unattended says that nobody is there to answer, so no tool that needs a person should be offered.
	Unattended bool
	// OneTurn says that the conversation is closed after its first turn,
	// so that turn should last until the agent's work in the background is done.
	OneTurn bool
	Timeout time.Duration // after which that one turn is stopped; 0 for none

	StoreDir string // for the agent's own files, which go when the session does; it may not exist yet

	State string // what was last given to [Host.SaveState]; empty for a new conversation
	Fork  bool   // go on from State in a new conversation, and leave the old one as it is
	Mark  string // with Fork, the [Outcome.Mark] of the last turn to keep; empty for all of them
}

// A Conversation is an open exchange with an agent.
type Conversation interface {
	// Turn sends prompt and reports to the host, in order, until the agent stops.
	// Turns never overlap, and a program that died since the last one is started
	// again where it left off. When ctx ends, Turn interrupts the agent and returns
	// what it has within two seconds. An agent that ran and failed is an Outcome;
	// an error means that it never ran.
	Turn(ctx context.Context, prompt Prompt) (Outcome, error)

	// Close ends the agent and all that it started, and unblocks a running Turn.
	// It may be called more than once, from any goroutine.
	Close() error
}

// An Outcome is how a turn ended. Its figures are for this turn alone.
type Outcome struct {
	Text     string // the final message
	Provider string // who served the model, such as anthropic; empty if unknown
	Model    string
	Usage    *protocol.Usage
	CostUSD  *float64          // only if the agent itself gives one
	Failure  *protocol.Failure // nil if the turn succeeded
	ExitCode int               // of a program that ended with the turn
	Unread   int               // how many of the turn's steers, counted from the last, never reached the model
	// Mark says where the conversation stood at the turn's end, for [Config.Mark]. It is empty if the agent can't go back there.
	Mark string
}

// A ModelLister is an [Agent] that can name its models.
type ModelLister interface {
	Models(ctx context.Context, env []string) ([]protocol.Model, error)
}

// A LoginCommander is an [Agent] with an interactive login of its own.
type LoginCommander interface {
	// LoginCommand returns the command to run in a terminal.
	LoginCommand(env []string) ([]string, error)
}

// A Steerer is a [Conversation] that can be spoken to during a turn.
type Steerer interface {
	// Steer adds prompt to the running turn. After an error the agent has not
	// been given it, and the session makes it the next turn.
	Steer(ctx context.Context, prompt Prompt) error
}

// A Follower is a [Conversation] whose agent may go back to work by itself. It tells a [Waker] when that happens.
type Follower interface {
	// Follow is [Conversation.Turn] for that work, with no prompt.
	Follow(ctx context.Context) (Outcome, error)
}

// A Terminal is a [Conversation] with a program in a terminal. It reports to
// its host between turns too, and outlives a cancelled turn.
type Terminal interface {
	Write(keystrokes string) error
	Resize(cols, rows int) error
	Screen() protocol.ScreenUpdated
}
