package builtin

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/history"
	"github.com/harnessd/harness/agents/builtin/internal/texttools"
	"github.com/harnessd/harness/chat"
	"github.com/harnessd/harness/protocol"
)

const (
	attemptsPerModel       = 5
	attemptsBeforeFallback = 2
	mostRestarts           = 2 // of a reply that broke off
	mostCompactions        = 2 // for one reply
)

// respond gets the model's next reply and adds it to the history. It gets
// over what it can: a full context, a broken stream, a model that is down.
func (w *worker) respond(ctx context.Context) (protocol.ChatResult, error) {
	w.compactIfFull(ctx)
	for restarts, compactions := 0, 0; ; {
		id, params := history.NewID(), w.chatParams()
		reply := w.stream(ctx, id, params)
		failure := reply.Error
		isWhole := reply.FinishReason != nil && reply.Content != "" && len(reply.ToolCalls) == 0
		if params.OutputSchema != nil && isWhole && protocol.OrZero(failure).Code == protocol.CodeInvalidResponse {
			failure = nil // the session checks the answer, and tells the model what is wrong with it
		}
		if protocol.OrZero(reply.FinishReason) == protocol.FinishContentFilter && failure == nil {
			withdrawn := protocol.NewFailure(protocol.CodeInvalidResponse, "the provider's content filter stopped the reply")
			return reply, cmp.Or(w.keepText(id, reply.Content), error(withdrawn)) // its calls are not run
		}
		// Bad arguments are the model's to mend, when it sees the call's result.
		isBad := func(call protocol.ToolCall) bool { return call.Status != protocol.ToolCallCompleted }
		if failure == nil || failure.Code == protocol.CodeInvalidToolArguments && slices.ContainsFunc(reply.ToolCalls, isBad) {
			return reply, w.keep(id, &reply)
		}
		if ctx.Err() != nil {
			return reply, cmp.Or(w.keepText(id, reply.Content), ctx.Err())
		}
		var recovered bool
		switch lesson := w.model().learn(failure, params, w.chosenEffort()); {
		case lesson != "":
			recovered = true
			w.notice(protocol.LevelWarning, "%s", lesson)
		case failure.Category == protocol.CategoryContextLength && compactions < mostCompactions:
			compactions++
			recovered = w.compactAfterOverflow(ctx, compactions > 1)
		case (reply.Status == protocol.StatusPartial && failure.Retryable || failure.Category == protocol.CategoryInvalidResponse) && restarts < mostRestarts:
			restarts, recovered = restarts+1, true
			w.notice(protocol.LevelWarning, "The reply broke off (%s). Asking again.", failure.Message)
		default:
			recovered = w.fallBack(failure)
		}
		if !recovered {
			return reply, cmp.Or(w.keepText(id, reply.Content), error(failure))
		}
		if reply.Status == protocol.StatusPartial {
			w.host.Emit(protocol.MessageAbandoned{MessageID: id})
		}
	}
}

func (w *worker) fallBack(failure *protocol.Failure) bool {
	if w.current == len(w.models)-1 {
		return false
	}
	from := w.model().name
	w.current++
	w.host.Emit(protocol.FallbackSelected{From: from, To: w.model().name, Error: failure})
	return true
}

func (w *worker) keep(id string, reply *protocol.ChatResult) error {
	for i := range reply.ToolCalls {
		call := &reply.ToolCalls[i]
		call.Name = cmp.Or(call.Name, "unnamed")
		if _, used := w.callIDs.LoadOrStore(call.ID, true); used {
			call.ID = "call_" + rand.Text()
		}
	}
	usage := protocol.OrZero(reply.Attempts[len(reply.Attempts)-1].Usage)
	defer w.reportContext()
	return w.history.AddReply(id, reply.Message(), protocol.OrZero(usage.TotalTokens))
}

// keepText keeps what the user saw of a reply that was never finished, without its calls.
func (w *worker) keepText(id, text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return w.history.AddReply(id, protocol.Message{Role: protocol.RoleAssistant, Content: protocol.Text(text)}, 0)
}

// stream sends the conversation to the current model, and passes the reply on as it comes.
func (w *worker) stream(ctx context.Context, id string, params protocol.ChatParams) protocol.ChatResult {
	m := w.model()
	show := func(text string) {
		if text != "" {
			w.host.Emit(protocol.TextDelta{MessageID: id, Text: text})
		}
	}
	var filter texttools.Filter
	reply := w.generate(ctx, *m, params, func(event protocol.ChatEvent) {
		switch {
		case event.Type == protocol.ChatThinkingDelta:
			w.host.Emit(protocol.ThinkingDelta{MessageID: id, Text: event.Text})
		case m.textTools:
			show(filter.Next(event.Text))
		default:
			show(event.Text)
		}
	})
	if m.textTools {
		show(filter.Rest())
		reply.Content, reply.ToolCalls = texttools.Parse(reply.Content)
		reply.Layout = nil
	}
	if strings.TrimSpace(reply.Content) == "" { // Anthropic rejects blank text in a history
		reply.Content = ""
	}
	return reply
}

// generate makes one chat call, with retries, and accounts for its attempts. onDelta may be nil.
func (w *worker) generate(ctx context.Context, m model, params protocol.ChatParams, onDelta func(protocol.ChatEvent)) protocol.ChatResult {
	params.Candidates, params.MaxOutputTokens, params.Stream = []protocol.Candidate{m.candidate}, m.maxOutputTokens, true
	if params.Retry.MaxAttempts = attemptsPerModel; w.current < len(w.models)-1 {
		params.Retry.MaxAttempts = attemptsBeforeFallback
	}
	result, err := chat.Client{Price: w.catalog.Price}.Generate(ctx, params, func(event protocol.ChatEvent) error {
		switch event.Type {
		case protocol.ChatTextDelta, protocol.ChatThinkingDelta:
			if onDelta != nil {
				onDelta(event)
			}
		case protocol.ChatAttemptCompleted:
			attempt := *event.Attempt
			w.account(attempt)
			if attempt.Status == protocol.StatusFailed && attempt.Error.Retryable && attempt.Number < params.Retry.MaxAttempts {
				w.notice(protocol.LevelWarning, "%s failed (%s). Trying again.", m.name, attempt.Error.Message)
			}
		}
		return nil
	})
	if err != nil { // the history is always in order, so it is a setting that was refused
		result.Status, result.Error = protocol.StatusFailed, protocol.NewFailure(protocol.CodeInvalidConfiguration, m.name+": "+err.Error())
	}
	if result.Status == protocol.StatusPartial { // to chat that is final, but here the output so far can be taken back
		failure := *result.Error
		failure.Retryable = failure.Category == protocol.CategoryTransient
		result.Error = &failure
	}
	return result
}

func (w *worker) account(attempt protocol.Attempt) {
	w.spending.Lock()
	defer w.spending.Unlock()
	w.host.Emit(protocol.AttemptCompleted{Attempt: attempt})
	if attempt.Cost != nil {
		w.spent.CostUSD = protocol.Sum(w.spent.CostUSD, &attempt.Cost.Total)
	}
	if attempt.Usage != nil {
		w.spent.Usage = w.spent.Usage.Plus(attempt.Usage)
		w.host.Emit(w.spent)
	}
}
