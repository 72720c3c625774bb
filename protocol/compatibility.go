package protocol

// CompatibilityParams are the params of agents/compatibility.
type CompatibilityParams struct {
	Agent string            `json:"agent,omitempty"`
	Model string            `json:"model"`
	Env   map[string]string `json:"env,omitempty"`
}

// Support says whether a model will work.
type Support string

// The answers.
const (
	Supported      Support = "supported"
	Unsupported    Support = "unsupported"
	SupportUnknown Support = "unknown" // only a call of the model would tell
)

// Compatibility is the reply to agents/compatibility: whether a model works with the installed agent and the user's kind of login.
type Compatibility struct {
	Status         Support  `json:"status"`
	Reason         string   `json:"reason"`         // a sentence or two, with the cure
	MinimumVersion *string  `json:"minimumVersion"` // of the agent, if the model needs one
	AuthModes      []string `json:"authModes"`      // the kinds of login that the model is known to work with: api_key, subscription
	FallbackModel  *string  `json:"fallbackModel"`  // one that would work, unless this one does
}
