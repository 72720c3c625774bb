package protocol

import (
	"encoding/json"
	"time"
)

// UserMessage is what the user, or the loop, said to the agent.
type UserMessage struct {
	Text        string       `json:"text"`
	Attachments []Attachment `json:"attachments"`
}

// SessionConfigured says that some client has changed a session's settings. It has them as they are from now on.
type SessionConfigured struct {
	Model          *string        `json:"model"`
	Effort         *string        `json:"effort"`
	PermissionMode PermissionMode `json:"permissionMode"`
}

// MessageQueued says that a message waits for the turn under way to end. A [UserMessage] or a [MessageReturned] follows.
type MessageQueued struct {
	Text        string       `json:"text"`
	Attachments []Attachment `json:"attachments"`
}

// MessageReturned gives back a steer or a queued message that never reached the model.
type MessageReturned struct {
	Text        string       `json:"text"`
	Attachments []Attachment `json:"attachments"`
}

// AgentStarted says that the agent has taken up the turn.
type AgentStarted struct {
	AgentSessionID *string `json:"agentSessionId"`
	Model          *string `json:"model"`
}

// TextDelta is a piece of the agent's text. Joined, the pieces are that text exactly once.
type TextDelta struct {
	MessageID string `json:"messageId"`
	Text      string `json:"text"`
}

// ThinkingDelta is a piece of the agent's reasoning.
type ThinkingDelta struct {
	MessageID string `json:"messageId"`
	Text      string `json:"text"`
}

// MessageAbandoned says that the agent starts a message again: drop its text so far.
type MessageAbandoned struct {
	MessageID string `json:"messageId"`
}

// A ToolKind says what a tool does, whatever the agent calls it.
type ToolKind string

// The kinds of tool.
const (
	ToolRead    ToolKind = "read"
	ToolEdit    ToolKind = "edit"
	ToolExecute ToolKind = "execute"
	ToolSearch  ToolKind = "search"
	ToolFetch   ToolKind = "fetch"
	ToolOther   ToolKind = "other"
)

// A Change is one file before and after. OldText is nil for a new file, NewText for a deleted one.
type Change struct {
	Path    string  `json:"path"`
	OldText *string `json:"oldText"`
	NewText *string `json:"newText"`
	// Omitted says why both texts are nil, for a file that is binary or too large to send.
	Omitted string `json:"omitted,omitempty"`
}

// ToolStarted announces a tool call. Exactly one [ToolFinished] follows it.
type ToolStarted struct {
	ToolID  string          `json:"toolId"`
	Name    string          `json:"name"`
	Kind    ToolKind        `json:"kind"`
	Title   string          `json:"title"`
	Command *string         `json:"command"`
	Changes []Change        `json:"changes" schema:"nullable"`
	Input   json.RawMessage `json:"input"` // the agent's own arguments
}

// ToolFinished ends a tool call.
type ToolFinished struct {
	ToolID   string `json:"toolId"`
	OK       bool   `json:"ok"`
	Output   string `json:"output"`
	ExitCode *int   `json:"exitCode"`
}

// A Decision answers a [PermissionRequested].
type Decision string

// The decisions.
const (
	Allow       Decision = "allow"
	AllowAlways Decision = "allow_always" // also what the request's Always says, for this session
	Deny        Decision = "deny"
)

// PermissionRequested asks whether a tool call may go ahead. The turn waits for the answer.
type PermissionRequested struct {
	PermissionID string `json:"permissionId"`
	ToolStarted
	Reason      string `json:"reason,omitempty"`      // why the agent asks, in its own words
	Unsandboxed bool   `json:"unsandboxed,omitempty"` // the call would run outside the agent's sandbox
	Always      string `json:"always,omitempty"`      // what allow_always would cover, such as "this exact command"
	Editable    bool   `json:"editable,omitempty"`    // permission/respond may give another input
}

// A Denial is a call that was refused because nobody was there to allow it.
type Denial struct {
	Name  string `json:"name"` // the tool's
	Title string `json:"title"`
	Cure  string `json:"cure"` // how to allow it the next time, as a sentence
}

// Denials are the calls that a turn was denied.
type Denials struct {
	Count int      `json:"count"`
	Calls []Denial `json:"calls"` // each only once, and at most 20
}

// PermissionResolved ends a [PermissionRequested], whoever decided.
type PermissionResolved struct {
	PermissionID string   `json:"permissionId"`
	Decision     Decision `json:"decision"`

	Input *json.RawMessage `json:"input,omitempty"` // what was allowed, if the user edited the call

	Unanswered bool `json:"unanswered,omitempty"` // nobody denied it: a stop or a crash came first, or nobody was there
}

// A Question is something that the agent asks of the user.
type Question struct {
	Text     string   `json:"text"`
	Options  []string `json:"options"`
	Multiple bool     `json:"multiple"`

	Header       string   `json:"header,omitempty"`       // a word or two that name the subject
	Descriptions []string `json:"descriptions,omitempty"` // of each option, in the same order
	Optional     bool     `json:"optional,omitempty"`     // its answer may be empty
}

// An Answer holds the options chosen for one [Question], or the user's own words.
type Answer []string

// UnmarshalJSON also accepts a lone string, which is how most clients send a single choice.
func (a *Answer) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		*a = Answer{""}
		return json.Unmarshal(data, &(*a)[0])
	}
	return json.Unmarshal(data, (*[]string)(a))
}

// QuestionRequested puts questions to the user. The turn waits for the answers.
type QuestionRequested struct {
	QuestionID string     `json:"questionId"`
	Questions  []Question `json:"questions"`
}

// QuestionResolved ends a [QuestionRequested]. Answers is nil if the questions were declined.
type QuestionResolved struct {
	QuestionID string   `json:"questionId"`
	Answers    []Answer `json:"answers" schema:"nullable"`

	Unanswered bool `json:"unanswered,omitempty"` // nobody declined them: a stop or a crash came first, or nobody was there
}

// A PlanState is the progress of a [PlanStep].
type PlanState string

// The states of a step of a plan.
const (
	PlanPending    PlanState = "pending"
	PlanInProgress PlanState = "in_progress"
	PlanCompleted  PlanState = "completed"
)

// A PlanStep is one entry of the agent's own to-do list.
type PlanStep struct {
	Text  string    `json:"text"`
	State PlanState `json:"state"`
}

// PlanUpdated gives the agent's whole plan.
type PlanUpdated struct {
	Steps []PlanStep `json:"steps"`
}

// UsageUpdated gives the figures of the step so far. It replaces the one before.
type UsageUpdated struct {
	Usage   *Usage   `json:"usage"`
	CostUSD *float64 `json:"costUsd"`
	// AssumedUSD is what a budget counts, besides CostUSD, for the work whose price is unknown: its tokens at the provider's highest price.
	AssumedUSD *float64 `json:"assumedUsd,omitempty"`
}

// Compacted says that the agent shortened its context.
type Compacted struct {
	TokensBefore *int64 `json:"tokensBefore"`
	TokensAfter  *int64 `json:"tokensAfter"`
}

// A Level is how much a [Notice] matters.
type Level string

// The levels of a notice.
const (
	LevelInfo    Level = "info"
	LevelWarning Level = "warning"
	LevelError   Level = "error"
)

// Notice is a remark for the user that is not the agent's text, such as a retry or a warning.
type Notice struct {
	Level   Level     `json:"level"`
	Message string    `json:"message"`
	Until   time.Time `json:"until,omitzero"`    // set if it says that a run waits
	Machine string    `json:"machine,omitempty"` // of a fleet, that has the attempt which it is about
}

// A ScreenState is what the program in a terminal is doing.
type ScreenState string

// The states of a screen.
const (
	ScreenStarting ScreenState = "starting"
	ScreenIdle     ScreenState = "idle"
	ScreenBusy     ScreenState = "busy"
	ScreenWaiting  ScreenState = "waiting" // for the user: an approval, a login or a trust dialog
)

// ScreenUpdated is the rendered screen of a PTY session.
type ScreenUpdated struct {
	Text     string      `json:"text"`
	State    ScreenState `json:"state"`
	ExitCode *int        `json:"exitCode,omitempty"` // set once the program has exited; a step starts it again
}

// GateStarted announces one of the project's checks.
type GateStarted struct {
	Command string `json:"command"`
}

// GateFinished ends a [GateStarted]. Output is the tail of what the command printed.
type GateFinished struct {
	Command string `json:"command"`
	OK      bool   `json:"ok"`
	Output  string `json:"output"`
}

// FallbackSelected says that work moves to another agent or model, and why.
type FallbackSelected struct {
	From  string   `json:"from"`
	To    string   `json:"to"`
	Error *Failure `json:"error"`
}

// AttemptCompleted carries a row that was added to the ledger.
type AttemptCompleted struct {
	Attempt Attempt `json:"attempt"`
}
