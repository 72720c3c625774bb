package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/chat/internal/wire"
	"github.com/harnessd/harness/internal/text/schemas"
	"github.com/harnessd/harness/protocol"
)

// A call is the state of one Generate.
type call struct {
	params protocol.ChatParams
	schema *schemas.Resolved
	price  func(provider, model string, usage *protocol.Usage) *protocol.Cost

	observe     Observer
	observerErr error
	abort       context.CancelFunc

	result    protocol.ChatResult // as of the latest attempt
	attemptID string
	seq       int64
	repaired  int  // the attempts that were refused for something that could be repaired, which are not retries
	streamed  bool // output has been passed on, so there is no starting again
}

func (c *call) run(ctx context.Context) (protocol.ChatResult, error) {
	c.result.Attempts = []protocol.Attempt{}
	for i, candidate := range c.params.Candidates {
		last := i == len(c.params.Candidates)-1
		c.try(ctx, candidate, last)
		if last || !c.fallsBack() {
			break
		}
		c.emit(protocol.ChatEvent{Type: protocol.ChatFallbackSelected, From: label(candidate), To: label(c.params.Candidates[i+1]), Error: c.result.Error})
	}
	ending := protocol.ChatResponseFailed
	switch c.result.Status {
	case protocol.StatusSucceeded:
		ending = protocol.ChatResponseCompleted
	case protocol.StatusCancelled:
		ending = protocol.ChatResponseCancelled
	}
	c.emit(protocol.ChatEvent{Type: ending, Result: new(c.result), Error: c.result.Error})
	if c.observerErr != nil {
		return c.result, &ObserverError{Cause: c.observerErr}
	}
	return c.result, nil
}

// try makes attempts on one candidate, for as long as that is the thing to do.
func (c *call) try(ctx context.Context, candidate protocol.Candidate, last bool) {
	c.reset(candidate)
	request := wire.NewRequest(c.params, candidate, wire.Repairs{})
	for retries := 0; ; {
		send, err := prepare(request)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			c.conclude(candidate, err)
			return
		}
		c.reset(candidate)
		refusal := c.attempt(ctx, request, send)
		if c.result.Status != protocol.StatusFailed {
			return
		}
		if repairs, found := request.Repair(asFailure(refusal)); found {
			request = wire.NewRequest(c.params, candidate, repairs)
			c.repaired++
			continue
		}
		if !c.mayGoOn() || !c.result.Error.Retryable || !last && c.fallsBack() {
			return
		}
		sleep(ctx, delay(c.params.Retry, retries, c.result.Error))
		retries++
	}
}

func (c *call) mayGoOn() bool {
	return c.result.Status == protocol.StatusFailed && len(c.result.Attempts)-c.repaired < c.params.Retry.MaxAttempts
}

func (c *call) fallsBack() bool {
	return c.mayGoOn() && slices.Contains(c.params.Fallback.OnErrorCategories, c.result.Error.Category)
}

func (c *call) reset(candidate protocol.Candidate) {
	c.result = protocol.ChatResult{
		RequestID: c.params.RequestID, Provider: wire.Service(candidate), Protocol: candidate.Protocol, Model: candidate.Model,
		ToolCalls: []protocol.ToolCall{}, Usage: c.result.Usage, Attempts: c.result.Attempts,
	}
}

// attempt makes one request and reports it. It returns the error before anything was masked in it.
func (c *call) attempt(ctx context.Context, request *wire.Request, send wire.Send) error {
	candidate, started := request.Candidate, now()
	c.attemptID = "att_" + rand.Text()
	if c.emit(protocol.ChatEvent{Type: protocol.ChatResponseStarted, Provider: c.result.Provider, Model: candidate.Model}); ctx.Err() != nil {
		c.conclude(candidate, ctx.Err())
		return ctx.Err()
	}
	reply := wire.NewReply(request, c.emitPiece)
	err := c.exchange(ctx, candidate, send, reply)
	reply.Into(&c.result)
	if err == nil {
		err = parseOutput(&c.result, c.schema)
	}
	c.conclude(candidate, err)

	report := protocol.Attempt{
		AttemptID: c.attemptID, RequestID: c.params.RequestID, Number: len(c.result.Attempts) + 1,
		Provider: c.result.Provider, Model: candidate.Model, Status: c.result.Status, StartedAt: started, FinishedAt: now(),
		Usage: reply.Usage, ProviderReported: reply.Usage != nil, Error: c.result.Error,
	}
	if isRequestID(reply.RequestID, candidate) {
		report.ProviderRequestID = reply.RequestID
	}
	if reply.CostUSD != nil {
		report.Cost = &protocol.Cost{Total: *reply.CostUSD, Currency: "USD", Source: protocol.CostProviderReported, PricedAt: report.FinishedAt}
	} else {
		report.Cost = c.price(report.Provider, report.Model, report.Usage)
	}
	c.result.Attempts = append(c.result.Attempts, report)
	c.result.Usage = c.result.Usage.Plus(report.Usage)
	c.emit(protocol.ChatEvent{Type: protocol.ChatAttemptCompleted, Attempt: &report})
	return err
}

// isRequestID keeps anything else that a server may have put in that place out of the ledger.
func isRequestID(text string, candidate protocol.Candidate) bool {
	const longest = 128
	holdsKey := candidate.APIKey != "" && strings.Contains(text, candidate.APIKey)
	return len(text) <= longest && !holdsKey && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func (c *call) exchange(ctx context.Context, candidate protocol.Candidate, send wire.Send, reply *wire.Reply) error {
	if c.params.TimeoutSeconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, seconds(c.params.TimeoutSeconds))
		defer cancel()
	}
	requestID, err := wire.Exchange(ctx, candidate, c.params.TimeoutSeconds > 0, func(ctx context.Context, client *http.Client) error {
		if err := send(ctx, client, reply); err != nil {
			return err
		}
		return reply.Settle()
	})
	reply.RequestID = cmp.Or(requestID, reply.RequestID)
	if c.observerErr != nil || err != nil && ctx.Err() != nil {
		return ctx.Err() // whatever cause the caller gave, it is no fault of the provider's
	}
	return err
}

// conclude sets the result's status from how an attempt ended, or why none was made.
func (c *call) conclude(candidate protocol.Candidate, err error) {
	if err == nil {
		c.result.Status = protocol.StatusSucceeded
		return
	}
	c.result.Error = scrub(asFailure(err), candidate, c.params.Messages)
	switch {
	case c.result.Error.Category == protocol.CategoryCancelled:
		c.result.Status = protocol.StatusCancelled
	case c.streamed:
		c.result.Status = protocol.StatusPartial
		c.result.Error.Retryable = false // asking again would repeat the output that was passed on
	default:
		c.result.Status = protocol.StatusFailed
	}
}

// emitPiece passes on an event of the reply. Without streaming, output is only in the result.
func (c *call) emitPiece(event protocol.ChatEvent) {
	if event.Type != protocol.ChatUsageUpdated {
		if !c.params.Stream {
			return
		}
		c.streamed = true
	}
	c.emit(event)
}

func (c *call) emit(event protocol.ChatEvent) {
	if c.observe == nil || c.observerErr != nil {
		return
	}
	c.seq++
	event.RequestID, event.AttemptID, event.Seq = c.params.RequestID, c.attemptID, c.seq
	if c.observerErr = c.observe(event); c.observerErr != nil {
		c.abort()
	}
}

func label(candidate protocol.Candidate) string {
	return wire.Service(candidate) + "/" + candidate.Model
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
