package eval

import (
	"context"
	"fmt"
	"slices"

	"github.com/harnessd/harness/protocol"
)

const resultVersion = 1

// A Verdict is how one agent did on one task. Only passes and failures count toward its rate.
type Verdict string

// The verdicts.
const (
	Passed    Verdict = "passed"
	Failed    Verdict = "failed"
	Errored   Verdict = "error"     // a fault of the set-up, the login or the provider
	Skipped   Verdict = "skipped"   // it could not be tried
	Predicted Verdict = "predicted" // a patch was written, for SWE-bench to grade
)

// A Result is a line of results.jsonl.
type Result struct {
	Version   int             `json:"version"`
	Task      string          `json:"task"`
	Agent     string          `json:"agent"`
	Verdict   Verdict         `json:"verdict"`
	Reason    string          `json:"reason,omitempty"`
	Output    string          `json:"output,omitempty"` // the tail of a check that failed
	Seconds   float64         `json:"durationSeconds"`  // of the agent's turn
	Usage     *protocol.Usage `json:"usage"`
	CostUSD   *float64        `json:"costUsd"`
	SessionID string          `json:"sessionId,omitempty"`

	hopeless bool // the agent's next task would end in the same way
}

// A Score is one agent's results, added up.
type Score struct {
	Agent    string
	Count    map[Verdict]int
	Seconds  float64
	Tokens   *int64
	CostUSD  *float64
	Unpriced bool // CostUSD leaves some work out
}

// Scores adds up results by agent, in the order in which the agents first appear.
func Scores(results []Result) (scores []Score) {
	for _, result := range results {
		i := slices.IndexFunc(scores, func(s Score) bool { return s.Agent == result.Agent })
		if i < 0 {
			i, scores = len(scores), append(scores, Score{Agent: result.Agent, Count: map[Verdict]int{}})
		}
		s := &scores[i]
		s.Count[result.Verdict]++
		s.Seconds += result.Seconds
		s.Tokens, s.CostUSD = protocol.Sum(s.Tokens, protocol.OrZero(result.Usage).TotalTokens), protocol.Sum(s.CostUSD, result.CostUSD)
		s.Unpriced = s.Unpriced || result.SessionID != "" && result.CostUSD == nil
	}
	return scores
}

// Verify passes a task whose check fails as it is set out, and passes with its reference fix.
func Verify(ctx context.Context, task Task) Result {
	result := Result{Version: resultVersion, Task: task.Name, Verdict: Skipped, Reason: task.obstacle()}
	if task.predicts {
		result.Reason = "SWE-bench grades it, and there is no check to verify"
	}
	if result.Reason != "" {
		return result
	}
	for _, fixed := range []bool{false, true} {
		var judged judgement
		err := task.inScratch(ctx, func(_ string, w workplace) (err error) {
			if fixed {
				if err := w.fix(ctx); err != nil {
					return fmt.Errorf("its fix could not be applied: %w", err)
				}
			}
			judged, err = w.judge(ctx, nil)
			return err
		})
		switch {
		case err != nil:
			result.Verdict, result.Reason = Errored, err.Error()
		case judged.passed == fixed:
			continue
		case fixed:
			result.Verdict, result.Reason, result.Output = Failed, "its check fails with the reference fix", judged.output
		default:
			result.Verdict, result.Reason = Failed, "its check passes with no fix"
		}
		return result
	}
	result.Verdict = Passed
	return result
}
