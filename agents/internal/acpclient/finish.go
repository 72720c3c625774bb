package acpclient

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// finish reads the reply to a prompt.
func (k *Client) finish(t *report.Turn, prompt agents.Prompt, result, problem gjson.Result) {
	k.prompted = false
	var failure *protocol.Failure
	switch {
	case k.quirks.Reply != nil:
		failure = k.quirks.Reply(t, result)
	case k.fresh && k.quirks.Totals == nil:
		// Agents differ on whether this is the turn's or the session's. In a first turn those agree.
		t.Spend(Usage(result), nil)
	}
	k.fresh = false
	if problem.Exists() {
		failure = k.classify(problem)
	} else if failure == nil {
		failure = failureFor(result.Get("stopReason").Str)
	}
	if failure == nil {
		k.c.SaveID(k.session)
	}
	if name, _ := quote.SplitCommand(prompt.Text); name == "compact" && failure == nil && k.quirks.Compacted != nil {
		t.Emit(protocol.Compacted{})
		k.quirks.Compacted(t)
	}
	knewBefore := k.totals != nil
	k.meter(t, func(t *report.Turn) {
		if k.quirks.Totals != nil && (!knewBefore || k.totals == nil) {
			t.Unbilled(k.c.Name() + " did not say what the session has spent")
		}
		if failure == nil && !t.Interrupted && t.DidNothing() && k.looksLikeCommand(prompt.Text) {
			prompt.Text = notACommand + prompt.Text
			k.prompt(t, prompt)
			return
		}
		if failure == nil && t.DidNothing() && strings.HasPrefix(prompt.Text, notACommand) {
			failure = report.NoAnswer(k.c.Name())
		}
		t.End(failure)
	})
}

// notACommand is an invisible character that hides a leading slash, and is not trimmed away as a space would be.
const notACommand = "\u200b"

// looksLikeCommand reports whether text starts with a slash, as a path does, and names none of the agent's commands.
// OpenCode drops such a prompt without a word.
func (k *Client) looksLikeCommand(text string) bool {
	words := strings.Fields(text)
	return len(words) > 0 && strings.HasPrefix(words[0], "/") && !slices.Contains(k.commands, words[0][1:])
}

// Usage reads the counts that some agents add to the result of a prompt.
func Usage(result gjson.Result) *protocol.Usage {
	usage := result.Get("usage")
	sum := usage.Get("inputTokens").Int() + usage.Get("outputTokens").Int()
	return report.Counts{
		Input: "inputTokens", Output: "outputTokens", CacheRead: "cachedReadTokens", CacheWrite: "cachedWriteTokens", Thinking: "thoughtTokens",
		InputHasCache: usage.Get("totalTokens").Int() == sum,
	}.Read(usage)
}

// meter adds what the session's totals have grown by, for an agent that has them, and then calls next.
func (k *Client) meter(t *report.Turn, next func(*report.Turn)) {
	if k.quirks.Totals == nil {
		next(t)
		return
	}
	patience, session := 10*time.Second, k.session
	if t.Interrupted {
		patience = time.Second / 2
	}
	interrupted := t.Interrupted
	t.Go(func(ctx context.Context, _ agents.Host) {
		if interrupted {
			ctx = context.WithoutCancel(ctx) // a cancelled turn is billed too
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		totals, err := k.quirks.Totals(ctx, session)
		k.c.Locked(func() {
			if err != nil {
				k.totals = nil
			} else {
				k.account(t, totals)
			}
			next(t)
		})
	})
}

func (k *Client) account(t *report.Turn, now Totals) {
	if before := k.totals; before != nil {
		var cost *float64
		if grown := protocol.OrZero(now.CostUSD) - protocol.OrZero(before.CostUSD); grown > 0 { // 0 stands for no known price
			cost = &grown
		}
		t.Spend(report.Since(before.Usage, now.Usage), cost)
	}
	k.totals = &now
}

func failureFor(stopReason string) *protocol.Failure {
	switch stopReason {
	case "cancelled":
		return report.Cancelled()
	case "max_tokens":
		return protocol.NewFailure(protocol.CodeInvalidResponse, "The agent stopped at its limit of tokens.")
	case "max_turn_requests":
		return protocol.NewFailure(protocol.CodeInvalidRequest, "The agent stopped at its limit of model calls.")
	case "refusal":
		return protocol.NewFailure(protocol.CodeInvalidRequest, "The agent refused to go on.")
	default:
		return nil
	}
}

func (k *Client) classify(problem gjson.Result) *protocol.Failure {
	message := strings.TrimSpace(problem.Get("message").Str + " " + report.First(problem, "data.details", "data.message", "data").Str)
	code := int(problem.Get("code").Int())
	if code == codeAuthRequired {
		return protocol.NewFailure(protocol.CodeInvalidCredential, message)
	}
	return k.c.Phrases.Classify(message, code) // Gemini CLI passes the HTTP status on as the code
}

func isLost(problem gjson.Result) bool {
	const codeNotFound = -32002
	return problem.Get("code").Int() == codeNotFound ||
		report.Mentions(strings.ToLower(problem.Raw), "not found", "invalid session", "no previous sessions", "unknown session")
}
