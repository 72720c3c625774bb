package report

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/harnessd/harness/protocol"
)

// Classify makes a failure of an agent's own error message and the HTTP status
// behind it, which is 0 if unknown. It is never given what the model wrote.
func Classify(message string, status int) *protocol.Failure {
	lower := strings.ToLower(message)
	if match := statusPattern().FindStringSubmatch(lower); status == 0 && match != nil {
		status, _ = strconv.Atoi(match[1])
	}
	code := narrowCause(lower)
	if code == protocol.CodeUnclassified {
		code = protocol.CodeForStatus(status)
	}
	if code == protocol.CodeUnclassified {
		code = broadCause(lower)
	}
	failure := protocol.NewFailure(code, message)
	if match := waitPattern().FindStringSubmatch(lower); match != nil && failure.Retryable {
		amount, _ := strconv.ParseFloat(match[1], 64)
		failure.RetryAfterSeconds = new(amount * map[string]float64{"ms": 0.001, "s": 1, "m": 60, "h": 3600}[match[2]])
	}
	return failure
}

var (
	statusPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:status|http|code|api error|rejected)\W{0,4}([45]\d\d)\b`)
	})
	waitPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:try again|retry|resets?) (?:in|after) (\d{1,9}(?:\.\d+)?) ?(ms|s|m|h)`)
	})
	escapePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]`) })
)

// narrowCause finds the causes that a status hides: a 429 may mean no credit, and a 400 a bad key.
func narrowCause(message string) protocol.FailureCode {
	switch {
	case Mentions(message, "credit balance", "insufficient_quota", "insufficient credit", "insufficient balance", "payment required", "quota exceeded. check your plan"):
		return protocol.CodeBillingUnavailable
	case Mentions(message, "prompt is too long", "context window", "context length", "context_length", "exceeds the maximum number of tokens"):
		return protocol.CodeContextLengthExceeded
	case Mentions(message, "api key not valid", "api key is not valid", "invalid api key", "incorrect api key", "expired api key"):
		return protocol.CodeInvalidCredential
	default:
		return protocol.CodeUnclassified
	}
}

func broadCause(message string) protocol.FailureCode {
	switch {
	case Mentions(message, "not logged in", "please log in", "authentication required", "authentication failed", "no authentication",
		"invalid authentication", "set an auth method", "invalid auth method", "auth/billing failure",
		"unauthorized", "api key required", "api key is required", "api key is missing", "missing environment variable"):
		return protocol.CodeInvalidCredential
	case Mentions(message, "rate limit", "usage limit", "too many requests", "resource has been exhausted", "resource_exhausted", "quota"):
		return protocol.CodeRateLimited
	case Mentions(message, "overloaded", "high demand", "at capacity"):
		return protocol.CodeOverloaded
	case Mentions(message, "cannot use this model", "model not found", "unknown model"):
		return protocol.CodeInvalidRequest
	case Mentions(message, "unknown option", "unknown argument", "unexpected argument", "invalid value", "is invalid. allowed", "root/sudo",
		"trust required", "trusted directory", "sandbox mode is enabled", "are both set", "error loading config", "--accept-license"):
		return protocol.CodeInvalidConfiguration
	case Mentions(message, "timed out", "etimedout"):
		return protocol.CodeTimeout
	case Mentions(message, "fetch failed", "connection error", "connection refused", "econnre", "enotfound", "unable to connect",
		"cannot connect", "stream disconnected", "stream ended", "network error", "api error: terminated"):
		return protocol.CodeConnectionFailed
	case Mentions(message, "internal server error", "server failed", "internal error has occurred"):
		return protocol.CodeServerError
	default:
		return protocol.CodeUnclassified
	}
}

// Mentions reports whether text holds any of the phrases.
func Mentions(text string, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

// Plain returns text without colour codes and the space around it.
func Plain(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapePattern().ReplaceAllString(text, "")
	}
	return strings.TrimSpace(text)
}

// Cancelled is the failure of a turn that was stopped.
func Cancelled() *protocol.Failure {
	return protocol.NewFailure(protocol.CodeCancelled, "The turn was cancelled.")
}
