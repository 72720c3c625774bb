package agents

import (
	"context"
	"encoding/json"

	"github.com/harnessd/harness/protocol"
)

// A ModeSwitcher is a [Conversation] that can change its permission mode during a turn.
type ModeSwitcher interface {
	// SwitchMode makes mode hold for every call that has not begun, a sub-agent's too, and reports whether it does.
	// After false nothing has changed. It is never asked to switch to plan: a session stops the turn for that.
	SwitchMode(ctx context.Context, mode protocol.PermissionMode) bool
}

// An InputApprover is a [Host] whose user may edit a call before allowing it. Every session's is one.
type InputApprover interface {
	// ApproveInput is [Approver.Approve] for an agent that can run the call with other arguments.
	ApproveInput(ctx context.Context, request Approval) Verdict
}

// A Verdict is the user's answer to an [Approval].
type Verdict struct {
	Decision protocol.Decision
	Message  string
	// Input takes the place of the call's own if it is not nil. It is a JSON object, which the agent
	// must check as it would the model's, and which the rules that deny calls still apply to.
	Input json.RawMessage
}

// A CommandLister is an [Agent] that can name its commands and skills before any turn.
type CommandLister interface {
	// Commands returns what [protocol.CommandsUpdated] would give in a conversation that was opened with config. It calls no model.
	Commands(ctx context.Context, config Config) ([]protocol.Command, error)
}

// A ModelChecker is an [Agent] that knows which models it can use.
type ModelChecker interface {
	// CheckModel calls no model. It says unsupported only if a turn with the model is sure to fail. PWD in env is the project's folder.
	// An empty status says that the agent knows no more than its list of models.
	CheckModel(ctx context.Context, env []string, model string) protocol.Compatibility
}

// An Importer is an [Agent] that has conversations in a store of its own. The id of one serves as [Config.State].
type Importer interface {
	// Conversations lists those of the folder dir.
	Conversations(ctx context.Context, dir string, env []string) ([]protocol.AgentConversation, error)
	// Messages returns what was said in one, oldest first.
	Messages(ctx context.Context, dir string, env []string, id string) ([]Message, error)
}

// A Message is something that the user or the agent said.
type Message struct {
	FromUser bool
	Text     string
}

// Buffers are the files as an editor has them, with the changes that its user has not saved.
type Buffers interface {
	// Read returns the editor's text of the file at an absolute path. After false, what is on disk counts.
	Read(ctx context.Context, path string) (text string, ok bool)
	// Write gives the editor the file's new text. It is for a file whose text in the editor was not that on
	// disk, and comes after the agent has written the same text there.
	Write(ctx context.Context, path, text string) error
}
