package protocol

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
