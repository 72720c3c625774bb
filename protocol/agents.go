package protocol

import (
	"time"
)

// A Transport is the way in which an agent is reached.
type Transport string

// The transports.
const (
	TransportPipe    Transport = "pipe"
	TransportPTY     Transport = "pty"
	TransportGateway Transport = "gateway"
)

// A PermissionMode says what an agent may do unasked.
type PermissionMode string

// The permission modes.
const (
	ModePlan        PermissionMode = "plan" // read only
	ModeAsk         PermissionMode = "ask"
	ModeAcceptEdits PermissionMode = "accept_edits"
	ModeBypass      PermissionMode = "bypass"
	// ModeUnattended is for work that nobody watches: the agent edits and runs
	// commands unasked, inside its own sandbox where it has one.
	ModeUnattended PermissionMode = "unattended"
	// ModeDefault leaves the matter to an agent that cannot ask.
	ModeDefault PermissionMode = "default"
)

// Capabilities are what an agent can do on its first transport.
type Capabilities struct {
	Streaming       bool             `json:"streaming"` // text comes in pieces, as it is written
	Thinking        bool             `json:"thinking"`
	Tools           bool             `json:"tools"` // tool calls are reported
	Approvals       bool             `json:"approvals"`
	Questions       bool             `json:"questions"`
	Steering        bool             `json:"steering"`
	Resume          bool             `json:"resume"`
	Fork            bool             `json:"fork"`
	Warm            bool             `json:"warm"` // one process serves many turns
	Images          bool             `json:"images"`
	Usage           bool             `json:"usage"`
	Cost            bool             `json:"cost"`
	Model           bool             `json:"model"` // the model can be chosen
	Effort          bool             `json:"effort"`
	SystemPrompt    bool             `json:"systemPrompt"`
	MaxTurns        bool             `json:"maxTurns"`
	MCP             bool             `json:"mcp"` // a session can be given MCP servers
	PermissionModes []PermissionMode `json:"permissionModes"`

	ToolOutput          bool `json:"toolOutput"`          // a command's output comes while it runs
	Context             bool `json:"context"`             // it says how full its context is
	Commands            bool `json:"commands"`            // it names its own commands and skills
	Compact             bool `json:"compact"`             // the prompt /compact, with any instructions after it, shortens its context
	Plans               bool `json:"plans"`               // in the mode plan, it sends plan_proposed and ends its turn
	SwitchMode          bool `json:"switchMode"`          // a turn under way can take another permission mode
	EditInput           bool `json:"editInput"`           // a call can be edited as it is allowed
	Elicitation         bool `json:"elicitation"`         // what an MCP server asks of the user comes as questions
	Rewind              bool `json:"rewind"`              // after a rewind it still has all of the earlier turns, and not only their messages
	Import              bool `json:"import"`              // a conversation that was begun in its own CLI can be imported
	AddDirs             bool `json:"addDirs"`             // it can be given more folders to work in
	ReplaceSystemPrompt bool `json:"replaceSystemPrompt"` // its own system prompt can be left out
}

// AgentInfo describes an agent as it is on this machine.
type AgentInfo struct {
	Name         string       `json:"name"`
	Installed    bool         `json:"installed"`
	LoggedIn     *bool        `json:"loggedIn"`
	Version      *string      `json:"version"`
	Transports   []Transport  `json:"transports"`
	Capabilities Capabilities `json:"capabilities"`
	Hint         *string      `json:"hint"` // how to install it or log in, if that is needed
}

// AgentsResult is the reply to agents/list.
type AgentsResult struct {
	Agents []AgentInfo `json:"agents"`
}

// AgentParams are the params of agents/models and agents/login.
type AgentParams struct {
	Agent string            `json:"agent"`
	Env   map[string]string `json:"env,omitempty"`
}

// A Model is a value for a session's model.
type Model struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Default bool   `json:"default"`

	// The lists are pointers so that models can still be compared with ==. Each is left out if it is unknown.
	Efforts       *[]string `json:"efforts,omitempty"` // the values for a session's effort, the least first
	DefaultEffort string    `json:"defaultEffort,omitempty"`
	Inputs        *[]string `json:"inputs,omitempty"` // text, image
}

// ModelsResult is the reply to agents/models.
type ModelsResult struct {
	Models []Model `json:"models"`
}

// A Quota is how much of one of an agent's usage windows is spent, as the agent last reported it.
type Quota struct {
	Agent       string     `json:"agent"`
	Window      string     `json:"window"` // the agent's own name for it, such as five_hour
	UsedPercent *float64   `json:"usedPercent"`
	ResetsAt    *time.Time `json:"resetsAt"`
}
