package wire

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

// Classify tells the failure from an HTTP status, which is 0 for an error inside a 200, and the body.
func Classify(status int, body []byte) *protocol.Failure {
	root := gjson.ParseBytes(body)
	if root.IsArray() { // Gemini, when it was asked for a stream
		root = root.Get("0")
	}
	detail := root.Get("error")
	if !detail.IsObject() {
		detail = root
	}
	said := cmp.Or(detail.Get("message").Str, root.Get("error").Str, root.Get("detail").Str)
	labels := strings.ToLower(detail.Get("[type,code,status,details.#.reason]").Raw)
	if inner := int(detail.Get("code").Int()); status == 0 && inner >= 400 && inner < 600 {
		status = inner
	}
	message := cmp.Or(said, http.StatusText(status), "the provider reported an error")
	if status != 0 {
		message = fmt.Sprintf("HTTP %d: %s", status, message)
	}
	failure := protocol.NewFailure(code(status, labels, strings.ToLower(said)), message)
	if wait, err := time.ParseDuration(detail.Get("details.#.retryDelay|0").Str); err == nil && wait >= 0 {
		failure.RetryAfterSeconds = new(wait.Seconds())
	}
	return failure
}

func code(status int, labels, said string) protocol.FailureCode {
	has := func(text string, signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
	}
	byStatus := protocol.CodeForStatus(status)
	switch {
	// Gemini's passing limits use the very words of OpenAI's empty account, so only the label tells.
	case has(labels, "insufficient_quota", "billing"), has(said, "credit balance", "insufficient credit", "insufficient balance"):
		return protocol.CodeBillingUnavailable
	case has(labels, "api_key_invalid", "invalid_api_key", "authentication_error"), has(said, "api key not valid"):
		return protocol.CodeInvalidCredential
	case byStatus == protocol.CodeRateLimited, has(labels, "rate_limit"):
		return protocol.CodeRateLimited
	case has(labels, "context_length", "exceed_context_size"),
		has(said, "prompt is too long", "input is too long", "maximum context length", "context window", "context size",
			"context limit", "the context length", "exceeds the maximum number of tokens", "maximum prompt length"):
		return protocol.CodeContextLengthExceeded
	case has(labels, "overloaded"):
		return protocol.CodeOverloaded
	case has(labels, "unsupported_parameter", "unsupported_value", "not_supported"), has(said, "does not support", "requires --jinja"):
		return protocol.CodeUnsupportedCapability
	case status != 0:
		return byStatus
	case has(labels, "api_error", "server_error", "internal"):
		return protocol.CodeServerError
	case has(labels, "timeout"):
		return protocol.CodeTimeout
	case has(labels, "permission"):
		return protocol.CodePermissionDenied
	case has(labels, "invalid_", "not_found"):
		return protocol.CodeInvalidRequest
	default:
		return protocol.CodeUnclassified
	}
}

// retryAfter reads the wait that a response asks for: in milliseconds, in seconds or as a date.
func retryAfter(header http.Header, now time.Time) *float64 {
	number := func(name string) (float64, bool) {
		n, err := strconv.ParseFloat(header.Get(name), 64)
		return n, err == nil && n >= 0 && !math.IsInf(n, 0)
	}
	if milliseconds, ok := number("Retry-After-Ms"); ok {
		return new(milliseconds / 1000)
	}
	if seconds, ok := number("Retry-After"); ok {
		return &seconds
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return new(max(0, date.Sub(now).Seconds()))
	}
	return nil
}
