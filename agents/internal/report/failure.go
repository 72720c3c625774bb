package report

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

// Phrases are the words, in lower case, in which one agent tells of each cause of failure.
type Phrases map[protocol.FailureCode][]string

// Classify makes a failure of an agent's own error message and the HTTP status
// behind it, if that is known. It is never given what the model wrote.
func (own Phrases) Classify(message string, status int) *protocol.Failure {
	lower := strings.ToLower(message)
	if match := statusPattern.Groups(lower); (status < 400 || status > 599) && match != nil {
		status, _ = strconv.Atoi(match[1])
	}
	// The status hides these causes: a 429 may mean no credit, and a 400 a bad key.
	code := own.cause(lower, protocol.CodeBillingUnavailable, protocol.CodeContextLengthExceeded)
	if code == protocol.CodeUnclassified && Mentions(lower, "api key not valid", "api key is not valid", "invalid api key", "incorrect api key", "expired api key") {
		code = protocol.CodeInvalidCredential
	}
	isRetired := strings.Contains(lower, "model") && Mentions(lower, "is no longer available", "has been deprecated", "has been decommissioned", "model is not supported")
	if code == protocol.CodeUnclassified && (status == http.StatusNotFound || isRetired) {
		code = protocol.CodeInvalidConfiguration // a retired model or a wrong address, which no other prompt would mend
	}
	if code == protocol.CodeUnclassified {
		code = protocol.CodeForStatus(status)
	}
	if code == protocol.CodeUnclassified {
		code = own.cause(lower, protocol.CodeInvalidCredential, protocol.CodeRateLimited, protocol.CodeOverloaded,
			protocol.CodeInvalidConfiguration, protocol.CodeTimeout, protocol.CodeConnectionFailed, protocol.CodeServerError)
	}
	failure := protocol.NewFailure(code, message)
	if match := waitPattern.Groups(lower); match != nil && failure.Retryable {
		amount, _ := strconv.ParseFloat(match[1], 64)
		failure.RetryAfterSeconds = new(amount * map[string]float64{"ms": 0.001, "s": 1, "m": 60, "h": 3600}[match[2]])
	}
	return failure
}

var (
	statusPattern = pattern.New(`(?:status|http|code|api error|rejected)\W{0,4}([45]\d\d)\b`)
	waitPattern   = pattern.New(`(?:try again|retry|resets?) (?:in|after) (\d{1,9}(?:\.\d+)?) ?(ms|s|m|h)`)
)

// cause returns the first of the codes for which message has a phrase, of the agent's own or of anyone's.
func (own Phrases) cause(message string, codes ...protocol.FailureCode) protocol.FailureCode {
	for _, code := range codes {
		if Mentions(message, own[code]...) || Mentions(message, common[code]...) {
			return code
		}
	}
	return protocol.CodeUnclassified
}

// common holds the words of the models' APIs, which every agent passes on, and those of any program.
var common = Phrases{
	protocol.CodeBillingUnavailable: {"credit balance", "insufficient_quota", "insufficient credit", "insufficient balance", "payment required",
		"api usage limits", "spend_limit_reached", "spend_limit_exceeded", "reached its spend limit", "enforced spend limit", "billing_hard_limit", "billing hard limit", "spending cap"},
	protocol.CodeContextLengthExceeded: {"prompt is too long", "context window", "context length", "context_length", "exceeds the maximum number of tokens"},
	protocol.CodeInvalidCredential:     {"not logged in", "please log in", "authentication required", "authentication failed", "invalid authentication", "unauthorized", "api key is missing"},
	protocol.CodeRateLimited:           {"rate limit", "usage limit", "too many requests", "resource has been exhausted", "resource_exhausted", "quota"},
	protocol.CodeOverloaded:            {"overloaded", "high demand", "at capacity"},
	protocol.CodeInvalidConfiguration: {"unknown option", "unknown argument", "unexpected argument", "invalid value", "is invalid. allowed",
		"model not found", "model_not_found", "unknown model", "does not exist or you do not have access", "is not found for api version"},
	protocol.CodeTimeout:          {"timed out", "etimedout"},
	protocol.CodeConnectionFailed: {"fetch failed", "connection error", "connection refused", "econnre", "enotfound", "unable to connect", "cannot connect", "network error"},
	protocol.CodeServerError:      {"internal server error", "server failed", "internal error has occurred"},
}

// Mentions reports whether text holds any of the phrases.
func Mentions(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// Plain returns text without colour codes and the space around it.
func Plain(text string) string { return strings.TrimSpace(ansi.Strip(text)) }

// NoAnswer is the failure of a turn that ended as a success although the agent did nothing.
func NoAnswer(agent string) *protocol.Failure {
	return protocol.NewFailure(protocol.CodeInvalidResponse, agent+" ended the turn with no answer and no call of the model. Word the prompt another way.")
}

// Cancelled is the failure of a turn that was stopped.
func Cancelled() *protocol.Failure {
	return protocol.NewFailure(protocol.CodeCancelled, "The turn was cancelled.")
}
