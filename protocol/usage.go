package protocol

import "time"

// Usage counts tokens. An unknown count is nil, never 0.
type Usage struct {
	InputTokens      *int64 `json:"inputTokens"` // cache reads and writes are not included
	OutputTokens     *int64 `json:"outputTokens"`
	CacheReadTokens  *int64 `json:"cacheReadTokens"`
	CacheWriteTokens *int64 `json:"cacheWriteTokens"`
	ThinkingTokens   *int64 `json:"thinkingTokens"` // a part of OutputTokens
	TotalTokens      *int64 `json:"totalTokens"`
}

// Totalled returns u with TotalTokens worked out from the other counts.
func (u Usage) Totalled() *Usage {
	u.TotalTokens = Sum(u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens)
	return &u
}

// Plus adds up what is known in u and v. Either may be nil.
func (u *Usage) Plus(v *Usage) *Usage {
	if u == nil && v == nil {
		return nil
	}
	a, b := OrZero(u), OrZero(v)
	return &Usage{
		InputTokens:      Sum(a.InputTokens, b.InputTokens),
		OutputTokens:     Sum(a.OutputTokens, b.OutputTokens),
		CacheReadTokens:  Sum(a.CacheReadTokens, b.CacheReadTokens),
		CacheWriteTokens: Sum(a.CacheWriteTokens, b.CacheWriteTokens),
		ThinkingTokens:   Sum(a.ThinkingTokens, b.ThinkingTokens),
		TotalTokens:      Sum(a.TotalTokens, b.TotalTokens),
	}
}

// A Status is how a step, a chat call or an attempt ended.
type Status string

// The statuses. A step is never partial, and a chat call is never timed_out.
const (
	StatusSucceeded Status = "succeeded"
	StatusFailed    Status = "failed"
	StatusCancelled Status = "cancelled"
	StatusTimedOut  Status = "timed_out"
	StatusPartial   Status = "partial"
)

// An Attempt is a row of the ledger: one request to a model API, or one turn of an agent's CLI.
type Attempt struct {
	AttemptID        string    `json:"attemptId"`
	RequestID        string    `json:"requestId"`
	Number           int       `json:"number"`
	Provider         string    `json:"provider"`
	Model            string    `json:"model"`
	Status           Status    `json:"status"`
	StartedAt        time.Time `json:"startedAt"`
	FinishedAt       time.Time `json:"finishedAt"`
	Usage            *Usage    `json:"usage"`
	ProviderReported bool      `json:"providerReported"` // whether Usage holds the provider's own figures
	Error            *Failure  `json:"error"`
	Cost             *Cost     `json:"cost"`

	Agent     string `json:"agent,omitempty"`
	SessionID string `json:"sessionId,omitempty"`
	RunID     string `json:"runId,omitempty"`
	TaskID    string `json:"taskId,omitempty"`
}

// A CostSource says who worked out a [Cost].
type CostSource string

// The sources of a cost.
const (
	CostProviderReported CostSource = "provider_reported"
	CostEstimated        CostSource = "estimated"
)

// Cost is the price of an [Attempt], fixed at PricedAt. A part that is not known apart is nil.
type Cost struct {
	Input      *float64   `json:"input"`
	Output     *float64   `json:"output"`
	CacheRead  *float64   `json:"cacheRead"`
	CacheWrite *float64   `json:"cacheWrite"`
	Thinking   *float64   `json:"thinking"` // a part of Output
	Total      float64    `json:"total"`
	Currency   string     `json:"currency"`
	Source     CostSource `json:"source"`
	PricedAt   time.Time  `json:"pricedAt"`
}

// A Quota is how much of one of an agent's usage windows is spent, as the agent last reported it.
type Quota struct {
	Agent       string     `json:"agent"`
	Window      string     `json:"window"` // the agent's own name for it, such as five_hour
	UsedPercent *float64   `json:"usedPercent"`
	ResetsAt    *time.Time `json:"resetsAt"`
}
