package claude

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// longestRetry is the longest wait that is left to the CLI. Past it the caller is told, and may do better.
const longestRetry = time.Minute

// trouble gathers what the lines before a result say of why it may fail.
type trouble struct {
	cause   string    // the CLI's own word for the last API error
	retryAt time.Time // when it was going to try again
	resetAt time.Time // when the usage limit that was reached ends
}

// retry reads an api_retry line. The CLI would go on for three minutes with a key that is refused.
func (tr *trouble) retry(c *cli.Conversation, t *report.Turn, line gjson.Result, keyIsFixed bool) {
	cause, status, attempt := line.Get("error").Str, int(line.Get("error_status").Int()), line.Get("attempt").Int()
	delay := time.Duration(line.Get("retry_delay_ms").Int()) * time.Millisecond
	tr.retryAt = time.Now().Add(delay)
	what := "The request to the model failed: " + cause
	if status != 0 {
		what += fmt.Sprintf(" (HTTP %d)", status)
	}
	failure := tr.classify(c, what+".", cause, status)
	// A login is given one retry, in which its token may be refreshed.
	refused := failure.Category == protocol.CategoryAuthentication && (keyIsFixed || attempt > 1)
	if refused || failure.Category == protocol.CategoryBilling || delay > longestRetry {
		t.GiveUp(failure)
		return
	}
	t.Notice(protocol.LevelWarning, fmt.Sprintf("%s. Retry %d of %d is in %s.", what, attempt, line.Get("max_retries").Int(), delay.Round(time.Second/10)))
}

func (tr *trouble) quotas(t *report.Turn, agent string, info gjson.Result) {
	windows := info.Get("unifiedWindows").Map()
	if name := info.Get("rateLimitType").Str; name != "" && !windows[name].Exists() {
		windows[name] = info
	}
	for name, window := range windows {
		quota := protocol.Quota{Agent: agent, Window: name, ResetsAt: report.UnixTime(window.Get("resetsAt"))}
		if used := report.Number[float64](window.Get("utilization")); used != nil {
			quota.UsedPercent = new(*used * 100)
		}
		t.Quota(quota)
	}
	if tr.resetAt = (time.Time{}); info.Get("status").Str == "rejected" {
		tr.resetAt = protocol.OrZero(report.UnixTime(info.Get("resetsAt")))
	}
}

// failure returns why a result is an error, or nil.
func (tr *trouble) failure(c *cli.Conversation, result gjson.Result) *protocol.Failure {
	defer func() { tr.cause, tr.retryAt = "", time.Time{} }()
	subtype := result.Get("subtype").Str
	if !result.Get("is_error").Bool() && !strings.HasPrefix(subtype, "error") {
		return nil
	}
	message := cmp.Or(result.Get("result").Str, strings.Join(report.Strings(result.Get("errors")), "\n"), subtype)
	switch {
	case strings.HasPrefix(result.Get("terminal_reason").Str, "aborted"):
		return report.Cancelled()
	case strings.HasPrefix(message, "No conversation found"):
		return c.Lost(message)
	case strings.HasPrefix(subtype, "error_max_"), strings.HasPrefix(message, "No message found with message.uuid"):
		return protocol.NewFailure(protocol.CodeInvalidRequest, message)
	default:
		return tr.classify(c, message, tr.cause, int(result.Get("api_error_status").Int()))
	}
}

func (tr *trouble) classify(c *cli.Conversation, message, cause string, status int) *protocol.Failure {
	failure := c.Phrases.Classify(message, status)
	code := map[string]protocol.FailureCode{
		"authentication_failed": protocol.CodeInvalidCredential, "cloud_credential_error": protocol.CodeInvalidCredential,
		"oauth_org_not_allowed": protocol.CodePermissionDenied, "verification_required": protocol.CodePermissionDenied,
		"account_on_hold": protocol.CodeBillingUnavailable, "billing_error": protocol.CodeBillingUnavailable,
		"rate_limit": protocol.CodeRateLimited, "overloaded": protocol.CodeOverloaded, "server_error": protocol.CodeServerError,
		"invalid_request": protocol.CodeInvalidRequest, "model_not_found": protocol.CodeInvalidConfiguration, "max_output_tokens": protocol.CodeInvalidResponse,
	}[cause]
	if code != "" && (failure.Code == protocol.CodeUnclassified || code == protocol.CodeBillingUnavailable || cause == "model_not_found") {
		failure = protocol.NewFailure(code, message)
	}
	if wait := max(time.Until(tr.resetAt), time.Until(tr.retryAt)); failure.Code == protocol.CodeRateLimited && wait > 0 {
		failure.RetryAfterSeconds = new(wait.Round(time.Millisecond).Seconds())
	}
	return failure
}
