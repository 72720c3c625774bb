package codex

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

var phrases = report.Phrases{
	protocol.CodeBillingUnavailable: {"quota exceeded. check your plan"}, protocol.CodeInvalidCredential: {"missing environment variable"},
	protocol.CodeInvalidConfiguration: {"trusted directory", "error loading config"}, protocol.CodeConnectionFailed: {"stream disconnected"},
}

// complete ends the turn if it is over. Sub-agents may outlast the main thread, and must not go on unwatched.
func (k *talker) complete(t *report.Turn) {
	end := t.End
	if len(k.working) > 0 {
		end = t.GiveUp
	}
	switch status := k.ending.Get("status").Str; {
	case !k.ending.Exists(), status == "completed" && len(k.working) > 0:
	case status == "completed" && k.pursuing && k.c.Config.OneTurn:
		k.awaitNextTurn(t)
	case status == "completed":
		end(nil)
	case status == "interrupted":
		end(report.Cancelled())
	default:
		end(k.classify(k.ending.Get("error")))
	}
}

// awaitNextTurn keeps the only turn of a conversation open for the next that Codex begins towards its goal.
func (k *talker) awaitNextTurn(t *report.Turn) {
	const patience = 5 * time.Second
	last := k.turn
	k.c.After(t, patience, func() {
		if k.turn == last {
			t.End(nil)
		}
	})
}

// retry reads an error that Codex will try again after. It then streams an unfinished message anew.
func (k *talker) retry(t *report.Turn, thread string, problem gjson.Result) {
	for id, owner := range k.streamed {
		if owner == thread {
			t.Abandon(id)
			delete(k.streamed, id)
		}
	}
	failure := k.classify(problem)
	if failure.Category == protocol.CategoryAuthentication {
		if k.refusals++; k.refusals > 1 { // the first retry may have a refreshed token
			failure.Message = cmp.Or(problem.Get("additionalDetails").Str, failure.Message)
			t.GiveUp(failure)
			return
		}
	}
	t.Notice(protocol.LevelWarning, failure.Message)
}

func (k *talker) classify(problem gjson.Result) *protocol.Failure {
	message := cmp.Or(strings.TrimSpace(problem.Get("message").Str+" "+problem.Get("additionalDetails").Str), "Codex gave no reason.")
	info := problem.Get("codexErrorInfo") // a word, or an object of one member
	failure := phrases.Classify(message, int(info.Get("*.httpStatusCode").Int()))
	code := map[string]protocol.FailureCode{
		"unauthorized": protocol.CodeInvalidCredential, "contextWindowExceeded": protocol.CodeContextLengthExceeded,
		"usageLimitExceeded": protocol.CodeRateLimited, "rateLimitExceeded": protocol.CodeRateLimited,
		"serverOverloaded": protocol.CodeOverloaded, "internalServerError": protocol.CodeServerError,
		"flexUnavailable": protocol.CodeServiceUnavailable, "policyCapacityUnavailable": protocol.CodeServiceUnavailable,
		"modelNotFound": protocol.CodeInvalidConfiguration, "badRequest": protocol.CodeInvalidRequest, "sessionBudgetExceeded": protocol.CodeInvalidRequest,
		"cyberPolicy": protocol.CodePermissionDenied, "sandboxError": protocol.CodeInvalidConfiguration,
	}[info.Str]
	if strings.HasSuffix(info.Str, "SpendLimitExceeded") { // of the key, the project or the organization
		code = protocol.CodeBillingUnavailable
	}
	if code == "" && failure.Code == protocol.CodeUnclassified && strings.Contains(message, "invalid_request_error") { // an HTTP 400, which it passes on with no status
		code = protocol.CodeInvalidRequest
	}
	if info.IsObject() && failure.Code == protocol.CodeUnclassified {
		code = protocol.CodeConnectionFailed
	}
	// "usageLimitExceeded" is also its word for an account with no credit.
	if code != "" && code != failure.Code && failure.Category != protocol.CategoryBilling && failure.Category != protocol.CategoryContextLength {
		failure = protocol.NewFailure(code, message)
	}
	if wait := time.Until(k.resetAt); failure.Code == protocol.CodeRateLimited && wait > 0 {
		failure.RetryAfterSeconds = new(wait.Round(time.Second).Seconds())
	}
	return failure
}

func (k *talker) quotas(t *report.Turn, limits gjson.Result) {
	k.resetAt = time.Time{}
	for _, name := range []string{"primary", "secondary"} {
		window := limits.Get(name)
		if !window.IsObject() {
			continue
		}
		quota := protocol.Quota{
			Agent: k.c.Name(), Window: name,
			UsedPercent: report.Number[float64](window.Get("usedPercent")), ResetsAt: report.UnixTime(window.Get("resetsAt")),
		}
		if id := limits.Get("limitId").Str; id != "" && id != "codex" {
			quota.Window = fmt.Sprintf("%s %s", id, name)
		}
		t.Quota(quota)
		if reset := protocol.OrZero(quota.ResetsAt); protocol.OrZero(quota.UsedPercent) >= 100 && reset.After(k.resetAt) {
			k.resetAt = reset
		}
	}
}
