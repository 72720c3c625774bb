package protocol

import (
	"encoding/json"
	"time"
)

// An AttachmentType says which fields of an [Attachment] are set.
type AttachmentType string

// The types of attachment.
const (
	AttachText  AttachmentType = "text"  // Text, and maybe Path and Range: a selection
	AttachImage AttachmentType = "image" // MIMEType and Data
	AttachFile  AttachmentType = "file"  // Path
)

// An Attachment is sent to the agent along with a prompt.
type Attachment struct {
	Type     AttachmentType  `json:"type"`
	Text     string          `json:"text,omitempty"`
	Path     string          `json:"path,omitempty"`
	Range    json.RawMessage `json:"range,omitempty"` // in the editor's own form; the agent is shown it as it is
	MIMEType string          `json:"mimeType,omitempty"`
	Data     []byte          `json:"data,omitempty"`
}

// An MCPServer is either a Command to start or a URL to reach.
type MCPServer struct {
	Name    string            `json:"name"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// OpenParams are the params of session/open. Env and MCPServers may hold
// secrets, so they are not stored: send them again with Resume.
type OpenParams struct {
	Agent          string            `json:"agent,omitempty"`
	Cwd            string            `json:"cwd,omitempty"`
	Transport      Transport         `json:"transport,omitempty"`
	Model          string            `json:"model,omitempty"`
	Effort         string            `json:"effort,omitempty"`
	PermissionMode PermissionMode    `json:"permissionMode,omitempty"`
	Events         []Tier            `json:"events,omitzero"`
	Env            map[string]string `json:"env,omitempty"`
	Args           []string          `json:"args,omitempty"`
	SystemPrompt   string            `json:"systemPrompt,omitempty"` // added to the agent's own
	MaxTurns       int               `json:"maxTurns,omitempty"`     // model calls in one step
	MCPServers     []MCPServer       `json:"mcpServers,omitempty"`
	Sandbox        bool              `json:"sandbox,omitempty"` // confines all that works for the session, for good
	Cols           int               `json:"cols,omitempty"`
	Rows           int               `json:"rows,omitempty"`
	Resume         string            `json:"resume,omitempty"`
	Fork           bool              `json:"fork,omitempty"`

	Tools               []ClientTool `json:"tools,omitempty"`               // not stored either
	ToolsOptional       bool         `json:"toolsOptional,omitempty"`       // if the agent takes no tools, they are kept for a later one that does
	AddDirs             []string     `json:"addDirs,omitzero"`              // more folders to work in, which diff and undo cover too
	Ephemeral           bool         `json:"ephemeral,omitempty"`           // the session is deleted when it is closed
	ReplaceSystemPrompt bool         `json:"replaceSystemPrompt,omitempty"` // SystemPrompt is then the whole of it
}

// OpenResult is the reply to session/open and agents/login.
type OpenResult struct {
	SessionID      string         `json:"sessionId"`
	PermissionMode PermissionMode `json:"permissionMode"`
	Agent          string         `json:"agent"`
	LastSeq        int64          `json:"lastSeq"`
}

// ConfigureParams are the params of session/configure. A value that is left out is kept.
type ConfigureParams struct {
	SessionParams
	Model          *string         `json:"model,omitempty"`
	Effort         *string         `json:"effort,omitempty"`
	PermissionMode *PermissionMode `json:"permissionMode,omitempty"`
}

// ConfigureResult is the reply to session/configure: the values from the next turn on.
type ConfigureResult struct {
	SessionID      string          `json:"sessionId"`
	Model          *string         `json:"model"`
	Effort         *string         `json:"effort"`
	PermissionMode *PermissionMode `json:"permissionMode"`
	MidTurn        bool            `json:"midTurn,omitempty"` // the turn under way has taken the new mode too
}

// SessionListParams are the params of session/list.
type SessionListParams struct {
	Cwd   string `json:"cwd,omitempty"`
	Query string `json:"query,omitempty"` // only the sessions with this in their title or a message, in any case
}

// A SessionState is what a session is doing.
type SessionState string

// The states of a session.
const (
	SessionIdle      SessionState = "idle"
	SessionRunning   SessionState = "running"
	SessionWaiting   SessionState = "waiting"   // for an approval or an answer
	SessionElsewhere SessionState = "elsewhere" // open in another daemon
	SessionClosed    SessionState = "closed"
)

// SessionInfo describes a session, open or stored.
type SessionInfo struct {
	SessionID string       `json:"sessionId"`
	Title     string       `json:"title"`
	Agent     string       `json:"agent"`
	Cwd       string       `json:"cwd"`
	State     SessionState `json:"state"`
	UpdatedAt time.Time    `json:"updatedAt"`
	LastSeq   int64        `json:"lastSeq"`

	PermissionMode PermissionMode `json:"permissionMode,omitempty"`
	ParentID       string         `json:"parentId,omitempty"` // the session that it is a fork of
	Match          string         `json:"match,omitempty"`    // the words around a query that was found in a message
}

// SessionListResult is the reply to session/list, newest first.
type SessionListResult struct {
	Sessions []SessionInfo `json:"sessions"`
}

// EventsParams are the params of session/events.
type EventsParams struct {
	SessionParams
	AfterSeq int64 `json:"afterSeq,omitempty"`
	Limit    int   `json:"limit,omitempty"`
	// Types leaves out the events of all others. It is a pointer so that these params can still be compared with ==.
	Types *[]string `json:"types,omitempty"`
	// BeforeSeq asks for the last events below this number, and not the first. They still come oldest first.
	BeforeSeq int64 `json:"beforeSeq,omitempty"`
	// Inherited asks for the history of a fork or an import, from before its own first event. That is numbered by itself, from 1.
	Inherited bool `json:"inherited,omitempty"`
}

// EventsResult is the reply to session/events. Each event is an [Envelope], as first sent.
type EventsResult struct {
	Events []json.RawMessage `json:"events"`
	More   bool              `json:"more"`
}

// SteerParams are the params of session/steer.
type SteerParams struct {
	SessionParams
	Text        string       `json:"text"`
	Attachments []Attachment `json:"attachments,omitempty"`
	FollowUp    bool         `json:"followUp,omitempty"` // make it the next turn, and leave this one alone
}

// SteerResult is the reply to session/steer.
type SteerResult struct {
	OK     bool `json:"ok"`
	Queued bool `json:"queued"` // the text becomes the next turn
}

// ChangesParams are the params of session/diff, session/undo and session/redo.
type ChangesParams struct {
	SessionParams
	Iteration int      `json:"iteration,omitempty"`
	Paths     []string `json:"paths,omitempty"` // for undo and redo: only these files or folders
	All       bool     `json:"all,omitempty"`   // for diff: all that the session's turns have changed, less what is undone
}

// ChangesResult is the reply to session/diff, session/undo and session/redo.
type ChangesResult struct {
	Iteration int      `json:"iteration"`
	Root      string   `json:"root"` // the folder that the paths start from
	Changes   []Change `json:"changes"`
	Unified   *string  `json:"unified,omitempty"` // from session/diff
	Unsure    []string `json:"unsure,omitempty"`  // from session/diff: those of Changes that another session may have written
	Kept      []string `json:"kept,omitempty"`    // from session/diff: those that undo leaves unless they are in its paths
	LeftOut   []string `json:"leftOut,omitempty"` // changed during the turn, and not in Changes
	Message   string   `json:"message,omitempty"` // from undo and redo: what was not done, and why
}

// PermissionParams are the params of permission/respond.
type PermissionParams struct {
	SessionParams
	PermissionID string   `json:"permissionId"`
	Decision     Decision `json:"decision"`
	Message      string   `json:"message,omitempty"`
	// Input is the call's input as the user edited it. It goes with allow, for a request that is editable.
	Input *json.RawMessage `json:"input,omitempty"`
}

// QuestionParams are the params of question/respond: an answer for each question, or none to decline.
type QuestionParams struct {
	SessionParams
	QuestionID string   `json:"questionId"`
	Answers    []Answer `json:"answers,omitempty"`
}

// TerminalWriteParams are the params of terminal/write.
type TerminalWriteParams struct {
	SessionParams
	Data string `json:"data"`
}

// TerminalResizeParams are the params of terminal/resize.
type TerminalResizeParams struct {
	SessionParams
	Cols int `json:"cols"`
	Rows int `json:"rows"`
}
