package protocol

import (
	"encoding/json"
	"time"
)

// ToolOutput is a piece of what a running command has printed. The [ToolFinished] that follows has the output that counts.
type ToolOutput struct {
	ToolID string `json:"toolId"`
	Text   string `json:"text"`
}

// ContextUpdated says how full the model's context is. It replaces the one before.
type ContextUpdated struct {
	UsedTokens   int64  `json:"usedTokens"`
	WindowTokens *int64 `json:"windowTokens"`
}

// A Command is one of the agent's own commands or skills. A prompt that starts with a slash and its name runs it.
type Command struct {
	Name        string `json:"name"` // with no slash
	Description string `json:"description"`
	Hint        string `json:"hint,omitempty"` // what may follow the name
}

// CommandsUpdated gives all of the agent's commands, whenever they have changed.
type CommandsUpdated struct {
	Commands []Command `json:"commands"`
}

// CommandsResult is the reply to session/commands.
type CommandsResult struct {
	Commands []Command `json:"commands"`
}

// CompactParams are the params of session/compact.
type CompactParams struct {
	SessionParams
	Instructions string `json:"instructions,omitempty"` // what the summary should keep
}

// PlanProposed says that the agent has made a plan in the mode plan. After the turn, plan/approve has it carried out.
type PlanProposed struct {
	Text string `json:"text"` // in Markdown
	// MessageID names the message in which the same text has just come, so show only one of the two. The session makes both.
	MessageID string `json:"messageId"`
}

// ApprovePlanParams are the params of plan/approve.
type ApprovePlanParams struct {
	SessionParams
	PermissionMode PermissionMode `json:"permissionMode,omitempty"` // in which the work is done; that of a new session if left out
	Message        string         `json:"message,omitempty"`        // anything more that the user has to say
}

// TurnUndone says that a turn's changes to some files were taken back.
type TurnUndone struct {
	Iteration int      `json:"iteration"`
	Paths     []string `json:"paths"`
}

// TurnRedone says that what was undone is back.
type TurnRedone struct {
	Iteration int      `json:"iteration"`
	Paths     []string `json:"paths"`
}

// RewindParams are the params of session/rewind.
type RewindParams struct {
	SessionParams
	Iteration int   `json:"iteration,omitempty"` // the first turn to drop; the last if left out
	Files     *bool `json:"files,omitempty"`     // false leaves the files as they are
}

// RewindResult is the reply to session/rewind.
type RewindResult struct {
	ChangesResult
	Prompt string `json:"prompt"` // of the first turn that was dropped, to be edited and sent again
}

// SessionRewound says that the turns from Iteration on are no longer part of the conversation. Their numbers are not used again.
type SessionRewound struct {
	Iteration int `json:"iteration"`
}

// RenameParams are the params of session/rename.
type RenameParams struct {
	SessionParams
	Title string `json:"title"`
}

// SessionRenamed gives a session's new title.
type SessionRenamed struct {
	Title string `json:"title"`
}

// ConversationsParams are the params of agents/conversations.
type ConversationsParams struct {
	Agent string            `json:"agent"`
	Cwd   string            `json:"cwd,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
}

// An AgentConversation is one that the agent keeps in its own store, such as one that was begun in its own CLI.
type AgentConversation struct {
	AgentSessionID string    `json:"agentSessionId"`
	Title          string    `json:"title"`
	UpdatedAt      time.Time `json:"updatedAt"`
}

// ConversationsResult is the reply to agents/conversations, newest first.
type ConversationsResult struct {
	Conversations []AgentConversation `json:"conversations"`
}

// ImportParams are the params of session/import. The rest are as for session/open.
type ImportParams struct {
	OpenParams
	AgentSessionID string `json:"agentSessionId"`
}

// A ClientTool is a tool that the client runs for the agent.
type ClientTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"inputSchema,omitempty"` // a JSON Schema of an object; any object if left out
	ReadOnly    bool            `json:"readOnly,omitempty"`    // it changes nothing
}

// ToolCallRequested asks the client to run one of its tools. The turn waits for tool/respond.
type ToolCallRequested struct {
	CallID  string          `json:"callId"`
	Name    string          `json:"name"`
	Input   json.RawMessage `json:"input"`             // it fits the tool's schema
	AddDirs []string        `json:"addDirs,omitempty"` // the session's other folders
}

// ToolCallResolved ends a [ToolCallRequested], whether or not it was answered.
type ToolCallResolved struct {
	CallID string `json:"callId"`
}

// ToolDeclineParams are the params of tool/decline, by which a client leaves a call to the others.
type ToolDeclineParams struct {
	SessionParams
	CallID string `json:"callId"`
}

// ToolResponseParams are the params of tool/respond.
type ToolResponseParams struct {
	SessionParams
	CallID  string `json:"callId"`
	Output  string `json:"output"`
	IsError bool   `json:"isError,omitempty"`
}
