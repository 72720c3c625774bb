package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/store/spans"
	"github.com/harnessd/harness/protocol"
)

// A coordinator is the state of the one goroutine that starts a run's iterations, lands their work and decides the run's end.
type coordinator struct {
	*Run
	active    []*iteration    // by worker; nil for one that is free
	returned  chan *iteration // from a slow phase
	toLand    []*iteration    // the first is landing, and the others wait so that they can't overtake it
	mayLand   chan struct{}   // says that another may have become the first of those
	train     *train          // of those that wait to land, if any of them had to be rechecked
	next      int             // the number of the next iteration
	lastEnded time.Time
	tried     []string        // the Verify lines that were tried in a fresh worktree, and "" once the gates were
	halt      *records.Ending // decided, and waiting for the iterations under way
	landed    bool            // a task has been finished since pull requests were last opened
	following following
}

func newCoordinator(r *Run) *coordinator {
	// Diff and undo know a session's turns by their numbers, so an iteration must not take that of a prompt.
	next := max(r.memory.NextIteration(), r.host.Session.LastIteration()+1)
	return &coordinator{Run: r, returned: make(chan *iteration), mayLand: make(chan struct{}, 1), next: next}
}

func (c *coordinator) run(ctx context.Context) *records.Ending {
	if limit := c.opening.Settings.Loop.MaxRuntime.Duration(); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, c.began.Add(limit))
		defer cancel()
	}
	c.checkAtStart(ctx)
	c.resumeAway(ctx)
	for {
		if c.landed {
			c.landed = false
			c.publishFinished(ctx)
		}
		var b schedule.Board
		var next schedule.Decision
		if c.hasRoom() {
			b, next = c.decide(ctx)
		}
		switch {
		case next.Start:
			c.start(ctx, b, next.Position)
		case next.End != nil && len(c.busy()) == 0:
			c.publishFinished(ctx)
			return c.qualify(*next.End, b)
		default:
			c.wait(ctx, next.Until)
		}
	}
}

func (c *coordinator) busy() (busy []tasks.Identity) {
	for _, it := range c.active {
		if it != nil {
			busy = append(busy, it.task)
		}
	}
	return busy
}

// hasRoom reports whether another task may be started. One that has given up its slot does not count, up to twice the run's width.
func (c *coordinator) hasRoom() bool {
	seated, working := 0, 0
	for _, it := range c.active {
		if it != nil {
			seated++
		}
		if it != nil && !it.madeWay.Load() {
			working++
		}
	}
	return seated == 0 || working < c.width() && seated < 2*c.width() && !c.budget.AllHeld()
}

func (c *coordinator) freeSeat() int {
	if !slices.Contains(c.active, nil) {
		c.active = append(c.active, nil)
	}
	return slices.Index(c.active, nil)
}

func (c *coordinator) decide(ctx context.Context) (schedule.Board, schedule.Decision) {
	if c.halt != nil {
		return schedule.Board{}, schedule.Decision{End: c.halt}
	}
	wasPaused := c.Paused() // a board that was read during a pause may lack what the user changed before resuming
	read := c.board
	if c.record.Params.Follow {
		read = c.pullsBoard
	}
	b, err := read(ctx)
	c.mu.Lock()
	dismissed, paused := c.dismissed, c.paused || wasPaused
	c.mu.Unlock()
	switch {
	case ctx.Err() != nil || dismissed:
		return b, schedule.Decision{End: cancelled(ctx, dismissed)}
	case err != nil:
		return b, schedule.Decision{End: records.Failed(records.ReasonBadTaskList, err)}
	}
	c.setBudget(b.Settings)
	deadline, _ := ctx.Deadline()
	next := schedule.Decide(schedule.Situation{
		Board: b, Busy: c.busy(), Counted: c.counted, MaxIterations: c.maxIterations(b.Settings), Streak: c.memory.Streak,
		Started: c.memory.Invocations, LastEnded: c.lastEnded, Paused: paused, OverBudget: c.budget.Ending(),
		Absence: c.absences.Soonest(c.candidates(b.Settings)), Now: time.Now().Round(0), Deadline: deadline,
	})
	if c.record.Params.Follow && b.Next(b.List.Match(c.busy())) < 0 {
		return b, c.awaitNews()
	}
	if next.Why != "" {
		c.noteWait(ctx, protocol.RunWait{Until: next.Until.UTC(), Reason: next.Why})
	}
	return b, next
}

func (c *coordinator) wait(ctx context.Context, until time.Time) {
	stopped := ctx.Done()
	if len(c.busy()) > 0 {
		stopped = nil // the iterations end with ctx, and are waited for
	}
	select {
	case it := <-c.returned:
		it.isAside = false
		if c.isOutOfLine(it) {
			c.leaveLine(it)
		}
		c.drive(ctx, it)
	case <-c.mayLand:
		if len(c.toLand) > 0 && !c.toLand[0].isAside {
			c.drive(ctx, c.toLand[0])
		}
	case request := <-c.requests:
		request()
	case <-c.changed:
	case <-alarmFor(until):
	case <-stopped:
	}
}

// alarmFor rings at until, or sooner for a look at the clock: a limit resets while a laptop sleeps, and timers don't run then.
func alarmFor(until time.Time) <-chan time.Time {
	if until.IsZero() {
		return nil
	}
	return time.After(min(time.Until(until.Round(0)), time.Minute))
}

// aside runs slow work on another goroutine, and answers requests until it has ended.
func (r *Run) aside(work func()) {
	r.trying = true
	defer func() { r.trying = false }()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case request := <-r.requests:
			request()
		case <-done:
			return
		}
	}
}

func (c *coordinator) start(ctx context.Context, b schedule.Board, position int) *iteration {
	c.warnOfUnrun(&b.List.Tasks[position])
	c.warnOfUnticked(b.List)
	worker := c.freeSeat()
	it := c.newIteration(b, position, c.next, c.labelOf(worker))
	c.next++
	c.seat(ctx, it, worker)
	it.workInPlace()
	c.drive(ctx, it)
	return it
}

func (c *coordinator) labelOf(worker int) string {
	if c.workers == 1 && worker == 0 && (c.pool == nil || !c.pool.elastic) {
		return ""
	}
	return fmt.Sprint(worker + 1)
}

// seat gives an iteration to a free worker, and says so.
func (c *coordinator) seat(ctx context.Context, it *iteration, worker int) {
	c.active[worker] = it
	c.noteStart(it)
	ref := protocol.IterationRef{RunID: c.ID(), Iteration: it.Number, Agent: it.Entry.Agent, TaskID: &it.task.ID, StoryID: &it.task.ID}
	it.span = spans.Attempt(ctx, ref)
	c.host.Session.EmitAs(it.worker, protocol.IterationStarted{Title: &it.task.Title, IterationRef: ref})
}

// drive takes an iteration through its phases until it is over, has to wait its turn to land, or is in a slow one.
// An iteration belongs to one goroutine at a time: the slow phase's, until that sends it back.
func (c *coordinator) drive(ctx context.Context, it *iteration) {
	for {
		landing := it.Phase == records.Delivering || it.Phase == records.Rechecking
		switch place := slices.Index(c.toLand, it); {
		case landing && place < 0:
			c.toLand = append(c.toLand, it)
			continue
		case landing && place > 0:
			it.makeWay()
			c.couple(ctx, it)
			return
		case !landing && place == 0:
			c.leaveLine(it)
		}
		switch it.Phase {
		case records.Over:
			c.finish(ctx, it)
			return
		case records.Shelving:
			c.suspectWorktree(ctx, it)
			c.advanceAside(ctx, it)
			return
		case records.Rechecking:
			it.makeWay()
			c.lead(ctx, it)
			return
		case records.Working, records.Delivered:
			c.advanceAside(ctx, it)
			return
		default:
			it.advance(ctx)
		}
	}
}

// leaveLine takes an iteration out of those that wait to land. The next is not driven at once, so that a free slot need not wait for them all.
func (c *coordinator) leaveLine(it *iteration) {
	if c.toLand = slices.DeleteFunc(c.toLand, func(other *iteration) bool { return other == it }); len(c.toLand) == 0 {
		c.train = nil
	}
	select {
	case c.mayLand <- struct{}{}:
	default: // that has been said already
	}
}

func (c *coordinator) advanceAside(ctx context.Context, it *iteration) {
	c.sendAside(it, func() { it.advance(ctx) })
}

// sendAside gives an iteration to a goroutine that does some slow work on it, and then sends it back.
func (c *coordinator) sendAside(it *iteration, work func()) {
	it.isAside = true
	go func() {
		work()
		c.returned <- it
	}()
}

func (c *coordinator) finish(ctx context.Context, it *iteration) {
	c.active[slices.Index(c.active, it)], c.lastEnded = nil, time.Now()
	c.halt = cmp.Or(c.halt, it.halt)
	c.landed, c.following.due = c.landed || it.Entry.Done, time.Time{}
	if c.pool != nil {
		c.pool.untidy.Store(true)
	}
	if errors.Is(it.fault, errLeft) {
		c.Notify(protocol.LevelInfo, "task %s: %v", it.task.ID, it.fault)
	} else if it.fault != nil {
		_ = os.Chtimes(it.file.Path, time.Now(), time.Now()) // edits until now are the agent's
		err := fmt.Errorf("iteration %d could not be concluded, which the next run will try again: %w", it.Number, it.fault)
		c.halt = cmp.Or(c.halt, records.Failed(records.ReasonRecords, err))
	}
	it.writing.Close()
	c.noteEnd(it)
	c.count(it.Entry)
	c.announceOutcome(ctx, it)
	result := it.stepResult(ctx)
	it.span.EndAttempt(result)
	c.host.Session.EmitAs(it.worker, result.Finished(c.ID(), time.Since(it.Entry.StartedAt).Seconds()))
}

// faultBehind returns the cause of ctx's end if that is neither a stop nor a deadline, such as a journal that can't be written.
func faultBehind(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) && !errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	return nil
}

func cancelled(ctx context.Context, dismissed bool) *records.Ending {
	switch fault := faultBehind(ctx); {
	case fault != nil:
		return records.Failed(records.ReasonRecords, fault)
	case dismissed:
		return records.Stopped("", "the run was stopped")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return records.Stopped(records.DetailBudget, "the run has used up loop.max_runtime_seconds")
	}
	return records.Stopped(records.DetailInterrupted, "the client went away; the run can be resumed")
}
