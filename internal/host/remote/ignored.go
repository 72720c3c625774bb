package remote

import (
	"context"
	"encoding/json"
)

type ignoredKey struct{}

// OnIgnored returns a context whose calls report the params that a host of another release did not act on.
// The report may come from any goroutine.
func OnIgnored(ctx context.Context, report func(pid int, names []string)) context.Context {
	return context.WithValue(ctx, ignoredKey{}, report)
}

func (c *Client) reportIgnored(ctx context.Context, reply json.RawMessage) {
	var result struct {
		IgnoredParams []string `json:"ignoredParams"`
	}
	report, wanted := ctx.Value(ignoredKey{}).(func(int, []string))
	if wanted && json.Unmarshal(reply, &result) == nil && len(result.IgnoredParams) > 0 {
		report(c.PID, result.IgnoredParams)
	}
}
