package builtin

import (
	"context"
	"errors"
	"fmt"

	"github.com/harnessd/harness/protocol"
)

const (
	defaultMaxTurns = 250
	mostCutOffs     = 3 // replies in a row that may end at the output limit
)

// work is the agent's loop: ask the model, run the tools that it calls, and go round until
// it answers with text alone. However it ends, every call in the history has its result.
func (w *worker) work(ctx context.Context) (text string, err error) {
	cutOffs, stopBlocked := 0, false
	limit := w.config.MaxTurns
	if w.sub != nil && w.sub.maxTurns > 0 {
		limit = min(limit, w.sub.maxTurns)
	}
	for range limit {
		if err := w.hear(ctx, w.inbox.take()); err != nil {
			return text, err
		}
		if w.history.Answered() { // the user's last message was not passed on, and no API takes a request with nothing to answer
			return text, ctx.Err()
		}
		reply, err := w.respond(ctx)
		if text = reply.Content; err != nil {
			return text, err
		}

		switch finish := protocol.OrZero(reply.FinishReason); {
		case len(reply.ToolCalls) > 0:
			cutOffs, err = 0, w.runCalls(ctx, reply.ToolCalls)
			if plan := w.proposed; plan != "" && err == nil && w.inbox.closeIfEmpty() {
				return plan, nil
			}
			w.proposed = ""
		case finish == protocol.FinishLength && cutOffs == mostCutOffs:
			err = protocol.NewFailure(protocol.CodeInvalidResponse, "the model's replies keep running into its output limit")
		case finish == protocol.FinishLength:
			cutOffs, err = cutOffs+1, w.tell("Your reply was cut off at the output limit. Go on from there, in smaller pieces.")
		default:
			objection := w.objectionToStopping(ctx, text, stopBlocked)
			if stopBlocked = objection != ""; stopBlocked {
				err = w.tell(objection)
			} else if w.inbox.closeIfEmpty() {
				return text, ctx.Err()
			}
		}
		if err != nil {
			return text, err
		}
	}
	return text, fmt.Errorf("stopped at the limit of %d model calls in one turn: say \"go on\", or raise max_turns", limit)
}

func (w *worker) objectionToStopping(ctx context.Context, text string, again bool) string {
	if w.sub != nil {
		return ""
	}
	_, err := w.runHooks(ctx, HookInput{Event: BeforeStop, Text: text, StopHookActive: again})
	if blocked, ok := errors.AsType[*blockedError](err); ok {
		w.notice(protocol.LevelInfo, "%v", blocked)
		return "You can't stop yet: " + blocked.reason
	}
	return ""
}

// asFailure puts the end of a turn in the protocol's vocabulary.
func asFailure(ctx context.Context, err error) *protocol.Failure {
	failure, isFailure := errors.AsType[*protocol.Failure](err)
	_, isBlocked := errors.AsType[*blockedError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return protocol.NewFailure(protocol.CodeCancelled, "the turn was cancelled")
	case isFailure:
		return failure
	case isBlocked:
		return protocol.NewFailure(protocol.CodeInvalidRequest, err.Error())
	default:
		return protocol.NewFailure(protocol.CodeUnclassified, err.Error())
	}
}
