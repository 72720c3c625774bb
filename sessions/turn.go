package sessions

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/store/spans"
	"github.com/harnessd/harness/protocol"
)

const (
	maxText = 1 << 20
	// maxLiveOutput is how much of one call's output is sent while it runs.
	maxLiveOutput = 1 << 20

	// The codes that a shell gives for the same endings.
	exitTimedOut    = 124
	exitNotStarted  = 127
	exitInterrupted = 130
)

var errTimedOut = errors.New("timed out")

// A turn is one prompt's time with an agent. Whatever starts during it also ends with it.
type turn struct {
	session  *Session
	job      Job
	from     origin
	attended bool  // there is a user to ask
	parent   *turn // of a sub-agent's turn, whose figures and denials it reports
	link     *link // once it runs
	span     *spans.Span
	clock    *clock
	meter    *meter
	ctx      context.Context
	cancel   context.CancelCauseFunc
	asking   sync.WaitGroup
	plan     atomic.Pointer[string] // the last that the agent proposed

	mu      sync.Mutex
	tools   []openTool
	printed map[openTool]int // how many bytes of output each has sent
	logger  *bufio.Writer
	steers  []userInput // that the agent took
	denials *protocol.Denials
	unheard []string // the questions that nobody was there for
	over    bool
}

type openTool struct {
	from origin
	id   string
}

func (s *Session) newTurn(job Job, from origin) *turn {
	t := &turn{session: s, job: job, from: from, clock: &clock{}, printed: map[openTool]int{}}
	t.meter = &meter{turn: t, model: job.Model}
	if job.Log != nil {
		t.logger = bufio.NewWriterSize(job.Log, 32<<10)
	}
	return t
}

// run takes the turn on l. The error is for an agent that never ran.
func (t *turn) run(ctx context.Context, l *link, input userInput) (Result, error) {
	s := t.session
	ctx, err := s.manager.options.Trace(ctx, s.Env(), input.traceparent)
	if err != nil {
		s.notice(protocol.LevelWarning, "%v", err)
	}
	t.span = spans.Turn(ctx, l.agent.Name, l.config.Model, s.ID())
	result, err := t.take(t.span.In(ctx), l, input)
	ending := result.Outcome
	if err != nil {
		ending.Error = protocol.NewFailure(protocol.CodeInvalidConfiguration, "")
	}
	t.span.EndTurn(ending)
	return result, err
}

func (t *turn) take(ctx context.Context, l *link, input userInput) (Result, error) {
	s, startedAt := t.session, time.Now()
	turnCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t.link, t.ctx, t.cancel = l, turnCtx, cancel
	t.clock.start(t.job.Timeout, func() { cancel(errTimedOut) })
	if t.job.Enough != nil {
		defer context.AfterFunc(t.job.Enough, t.windUp)()
	}
	defer t.watchMode(l.mode())()
	t.meter.carryOver(input.spent)

	if !input.unprompted && !input.repeated {
		s.stream.emit(t.from, input.event())
	}
	for _, event := range l.takeEarly() {
		s.stream.emit(t.from, event)
	}
	if turnCtx.Err() != nil {
		t.clock.stop()
		return t.result(agents.Outcome{}, context.Cause(turnCtx)), nil
	}

	s.writes.agentStarted(l)
	l.turn.Store(t)
	s.offerSteering(l, t)
	outcome, err := l.ask(turnCtx, input)
	s.withdrawSteering(l)
	t.clock.stop()
	interruption := context.Cause(turnCtx)
	if interruption != nil && l.terminal() == nil || l.broken.Load() {
		// An interrupt leaves some agents' commands running. Ending the whole tree does not.
		l.discard()
	}
	cancel(nil)
	t.finish()
	l.turn.Store(nil)
	t.returnSteers(outcome.Unread)

	if err != nil && interruption == nil {
		return Result{}, err
	}
	result := t.result(outcome, interruption)
	result.mark = outcome.Mark
	spent := t.meter.settle(outcome, result.Outcome, startedAt)
	result.Usage, result.CostUSD, result.AssumedUSD = spent.Usage, spent.CostUSD, spent.AssumedUSD
	return result, nil
}

// windUp spares a turn whose last report is what used up a budget. Without a tool call, it can't call its model again.
func (t *turn) windUp() {
	const moment = 2 * time.Second
	t.mu.Lock()
	busy := len(t.tools) > 0
	t.mu.Unlock()
	if !busy {
		select {
		case <-t.ctx.Done():
		case <-time.After(moment):
		}
	}
	t.cancel(nil)
}

func (t *turn) result(outcome agents.Outcome, interruption error) Result {
	if plan := t.plan.Load(); plan != nil && !strings.Contains(outcome.Text, *plan) {
		outcome.Text = strings.TrimSpace(*plan + "\n\n" + outcome.Text)
	}
	text := t.session.stream.secrets().String(outcome.Text)
	result := Result{Outcome: protocol.Outcome{Status: protocol.StatusSucceeded, Text: lastBytes(text, maxText), Denials: t.denials}}
	result.Question = strings.Join(t.unheard, " ")
	broken, journalBroke := errors.AsType[journalError](interruption)
	bug, panicked := errors.AsType[adapterBug](interruption)
	switch {
	case journalBroke:
		result.fail(protocol.CodeInvalidConfiguration, broken)
	case panicked:
		result.fail(protocol.CodeUnclassified, bug)
		result.Error = t.session.masked(result.Error)
	case errors.Is(interruption, errTimedOut):
		result.Status, result.ReturnCode = protocol.StatusTimedOut, exitTimedOut
		result.Error = protocol.NewFailure(protocol.CodeTimeout, fmt.Sprintf("The agent was stopped at its timeout of %s.", t.job.Timeout))
	case interruption != nil:
		result.Status, result.ReturnCode = protocol.StatusCancelled, exitInterrupted
		result.Error = protocol.NewFailure(protocol.CodeCancelled, "The agent was stopped.")
	case outcome.Failure != nil:
		result.Status, result.ReturnCode = protocol.StatusFailed, cmp.Or(outcome.ExitCode, 1)
		result.Error = t.session.masked(outcome.Failure)
	}
	return result
}

func (r *Result) fail(code protocol.FailureCode, cause error) {
	r.Status, r.ReturnCode, r.Error = protocol.StatusFailed, 1, protocol.NewFailure(code, cause.Error())
}

// lastBytes returns at most the last n bytes of text, starting at a whole character.
func lastBytes(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[len(text)-n:], "")
}

func (s *Session) masked(failure *protocol.Failure) *protocol.Failure {
	if failure == nil {
		return nil
	}
	clean := *failure
	clean.Message = s.stream.secrets().String(clean.Message)
	return &clean
}

// finish gives an ending to what the agent left open.
func (t *turn) finish() {
	t.mu.Lock()
	t.over = true
	unfinished := t.tools
	t.tools = nil
	if t.logger != nil {
		_ = t.logger.Flush() // the log's owner sees its own writer's errors
	}
	t.mu.Unlock()
	t.asking.Wait()
	for _, tool := range slices.Backward(unfinished) {
		t.session.stream.emit(tool.from, unfinishedTool(tool.id))
	}
}

func unfinishedTool(id string) protocol.ToolFinished {
	return protocol.ToolFinished{ToolID: id, Output: "The turn ended before this call did."}
}

func (t *turn) startTool(from origin, id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tools = append(t.tools, openTool{from, id})
	if t.job.Enough != nil && t.job.Enough.Err() != nil {
		t.cancel(nil)
	}
}

// admitOutput returns as much of a piece as is to be sent: none for a call that is not open, and a last word at the limit.
func (t *turn) admitOutput(from origin, piece protocol.ToolOutput) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	call := openTool{from, piece.ToolID}
	room := maxLiveOutput - t.printed[call]
	if room < 0 || !slices.Contains(t.tools, call) {
		return ""
	}
	if t.printed[call] += len(piece.Text); len(piece.Text) <= room {
		return piece.Text
	}
	// A whole line is dropped, since half of a secret would not be masked.
	return piece.Text[:strings.LastIndexByte(piece.Text[:room], '\n')+1] + "\n[The rest is shown when the command ends.]\n"
}

// finishTool reports whether the call was open.
func (t *turn) finishTool(from origin, id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.tools, openTool{from, id})
	if i >= 0 {
		t.tools = slices.Delete(t.tools, i, i+1)
		delete(t.printed, openTool{from, id})
	}
	return i >= 0
}

// beginAsking stops the clock, unless the turn is over.
func (t *turn) beginAsking() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.over {
		t.asking.Add(1)
		t.addWaiters(1)
	}
	return !t.over
}

func (t *turn) endAsking() {
	t.addWaiters(-1)
	t.asking.Done()
}

func (t *turn) addWaiters(n int) {
	t.clock.addWaiters(n)
	if t.parent != nil {
		t.parent.clock.addWaiters(n)
	}
}

func (t *turn) log(source agents.Stream, data []byte) {
	if t.logger == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return
	}
	_, _ = t.logger.Write(t.session.stream.secrets().Bytes(data))
	if source != agents.TTY {
		_ = t.logger.WriteByte('\n')
	}
}
