package harness

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/protocol"
)

// ErrNoTurn is returned for a message that can only be sent while [Client.Send] is under way.
var ErrNoTurn = errors.New("no turn is under way: use Send")

// A Client is one conversation. Its methods may be called from any goroutine, and from inside its own loop.
type Client struct {
	config  config
	service *local.Service
	session protocol.SessionParams
	agent   string
	close   func() error
	caller  atomic.Pointer[context.Context] // that of the latest Send

	mu      sync.Mutex
	sending bool // a Send is under way
	taking  bool // and will still see a turn that is queued now

	// These belong to the one Send that is under way.
	seq        int64                         // of the last event taken
	unreported protocol.UsageUpdated         // what the agent's own turns have spent since the last Result
	toolCalls  map[string]context.CancelFunc // those that are running, by id
	calling    sync.WaitGroup
}

// NewClient opens a conversation. The caller must close it.
func NewClient(ctx context.Context, options ...Option) (*Client, error) {
	c := &Client{toolCalls: map[string]context.CancelFunc{}}
	var err error
	c.config, c.service, err = start(append(slices.Clone(options), func(config *config) { config.wrapTool = c.withCallerValues }))
	if err != nil {
		return nil, err
	}
	c.close = sync.OnceValue(c.service.Close)
	var opened protocol.OpenResult
	if c.config.imported != "" {
		opened, err = c.service.Import(ctx, protocol.ImportParams{OpenParams: c.config.open, AgentSessionID: c.config.imported})
	} else {
		opened, err = c.service.Open(ctx, c.config.open)
	}
	if err != nil {
		_ = c.Close() // nothing was started
		return nil, err
	}
	c.session, c.agent, c.seq = protocol.SessionParams{SessionID: opened.SessionID}, opened.Agent, opened.LastSeq
	return c, nil
}

// start returns the service that the options ask for. The caller must close it.
func start(options []Option) (config, *local.Service, error) {
	c, err := configure(options)
	if err != nil {
		return c, nil, err
	}
	at, err := scope.FromProcess(cmp.Or(c.open.Cwd, "."))
	if err != nil {
		return c, nil, err
	}
	if c.open.Cwd != "" {
		c.open.Cwd = at.Dir
	}
	if c.environ != nil {
		at.Env = c.environ
		at.Home = cmp.Or(at.Getenv("HARNESS_HOME"), at.Home)
	}
	if at.Home, err = filepath.Abs(at.Home); err == nil && c.sessionDir != "" {
		c.sessionDir, err = filepath.Abs(c.sessionDir)
	}
	if err != nil {
		return c, nil, err
	}
	if c.needsBuiltin != "" {
		c.builtin.Home = at.Home
		c.agents = append(c.agents, builtin.New(c.builtin))
	}
	return c, local.StartWith(service.Options{Scope: at, Agents: c.agents, Sessions: c.sessionDir}), nil
}

// SessionID returns the id that [WithResume] takes.
func (c *Client) SessionID() string { return c.session.SessionID }

// Close ends the agent and all that it started. The conversation can be resumed later.
func (c *Client) Close() error { return c.close() }

// Send takes a turn, and yields as [Run] does. If messages were queued by [Client.Steer]
// or [Client.FollowUp], it goes on to their turns, with a [Result] for each, even after one that failed. Leaving
// the loop early or cancelling ctx stops the turn; the client can then take another.
// What the agent has done by itself since the last Send comes first, and is billed in this one's Result.
func (c *Client) Send(ctx context.Context, prompt string, attachments ...protocol.Attachment) iter.Seq2[Event, error] {
	return c.SendWithSchema(ctx, prompt, c.config.schema, attachments...)
}

// take yields the events of the turn that begin starts.
func (c *Client) take(ctx context.Context, begin func() (service.Pending[protocol.StepResult], error)) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		var taking sync.WaitGroup
		end, err := c.claim(ctx, func() error {
			take, err := begin()
			if err == nil {
				taking.Go(func() { _, _ = take() }) // iteration_finished says the same
			}
			return err
		})
		if err != nil {
			yield(nil, err)
			return
		}
		defer taking.Wait()
		defer end()
		c.stream(ctx, yield)
	}
}

// claim starts some work, unless other work is under way. It is stopped when ctx ends, or at the latest by end.
func (c *Client) claim(ctx context.Context, begin func() error) (end func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if c.sending {
		return nil, protocol.Errorf(protocol.ErrBusy, "a turn is under way: use Steer or FollowUp, or wait for its end")
	}
	c.caller.Store(&ctx)
	if err := begin(); err != nil {
		return nil, err
	}
	c.sending, c.taking = true, true
	workCtx, stop := context.WithCancel(ctx)
	awaitStop := c.service.StopWhenDone(workCtx, c.session)
	return func() {
		c.stopTaking()
		stop()
		awaitStop()
		c.endToolCalls()
		c.release()
	}, nil
}

// next waits for an event that is news. Work that is cancelled still has its ending.
func (c *Client) next(ctx context.Context) (protocol.Envelope, error) {
	for {
		envelope, err := c.service.Next(context.WithoutCancel(ctx))
		if err != nil {
			return envelope, errors.Join(errors.New("the client was closed during the turn"), ctx.Err())
		}
		if envelope.Seq == 0 || envelope.Seq > c.seq { // the others are endings that a resume wrote for a crashed turn
			c.seq = max(c.seq, envelope.Seq)
			return envelope, nil
		}
	}
}

// stream yields events until the session has nothing more to do, or the caller cancels.
func (c *Client) stream(ctx context.Context, yield func(Event, error) bool) {
	var result Result
	var unprompted, answered bool
	for between := false; !between || !c.finished(); {
		envelope, err := c.next(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		result.count(envelope)

		switch e := envelope.Event.(type) {
		case protocol.IterationStarted:
			between, unprompted, result = false, e.Unprompted, Result{}
		case protocol.IterationFinished:
			between = true
			spent := protocol.UsageUpdated{Usage: c.unreported.Usage.Plus(e.Usage), CostUSD: protocol.Sum(c.unreported.CostUSD, e.CostUSD)}
			if unprompted {
				c.unreported = spent
				continue
			}
			answered, c.unreported = true, protocol.UsageUpdated{}
			result.Status, result.Text, result.SessionID, result.Usage, result.CostUSD = e.Status, e.Text, c.SessionID(), spent.Usage, spent.CostUSD
			result.Iteration, result.Output = e.Iteration, e.Output
			if err := errorOf(ctx, e.Outcome); !yield(result, err) || err != nil && (e.Status == protocol.StatusCancelled || ctx.Err() != nil) {
				return
			}
		default:
			if slices.Contains(c.config.tiers, protocol.TierOf(e)) && !yield(eventOf(envelope), nil) {
				return
			}
			c.answer(ctx, e)
		}
	}
	if !answered { // the prompt was stopped while it waited for the agent's own turn
		yield(nil, cmp.Or(ctx.Err(), context.Canceled))
	}
}

func eventOf(envelope protocol.Envelope) Event {
	event := envelope.Event
	if envelope.ParentToolID != "" {
		event = SubAgentEvent{ParentToolID: envelope.ParentToolID, Event: event}
	}
	if envelope.Worker != "" {
		event = WorkerEvent{Worker: envelope.Worker, Event: event}
	}
	return event
}

func errorOf(ctx context.Context, outcome protocol.Outcome) error {
	switch {
	case outcome.Error == nil:
		return nil
	case outcome.Status == protocol.StatusCancelled && ctx.Err() != nil:
		return ctx.Err()
	default:
		return outcome.Error
	}
}

func (r *Result) count(envelope protocol.Envelope) {
	if envelope.ParentToolID != "" {
		return
	}
	switch e := envelope.Event.(type) {
	case protocol.ToolStarted:
		r.ToolCalls++
	case protocol.AttemptCompleted:
		if e.Attempt.Status == protocol.StatusSucceeded {
			r.Turns++
		}
	}
}

// finished reports whether no turn is left. From then on nothing can be queued.
func (c *Client) finished() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	lastSeq, busy := c.service.Progress(c.SessionID())
	c.taking = busy || lastSeq > c.seq
	return !c.taking
}

func (c *Client) stopTaking() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.taking = false
}

// release drops the events of a turn that the program walked away from, and allows the next Send.
func (c *Client) release() {
	// A message may have been queued after a cancel had stopped the turn.
	_, _ = c.service.Stop(context.Background(), protocol.StopParams{SessionParams: c.session})
	c.service.Skip()
	c.seq, _ = c.service.Progress(c.SessionID())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sending = false
}

// Steer speaks to the agent during its turn. For an agent that can't be steered it is [Client.FollowUp].
func (c *Client) Steer(ctx context.Context, text string, attachments ...protocol.Attachment) error {
	return c.say(ctx, protocol.SteerParams{SessionParams: c.session, Text: text, Attachments: attachments})
}

// FollowUp queues text as the turn after the one that is under way.
func (c *Client) FollowUp(ctx context.Context, text string, attachments ...protocol.Attachment) error {
	return c.say(ctx, protocol.SteerParams{SessionParams: c.session, Text: text, Attachments: attachments, FollowUp: true})
}

func (c *Client) say(ctx context.Context, params protocol.SteerParams) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.taking {
		return ErrNoTurn
	}
	_, err := c.service.Steer(ctx, params)
	return err
}
