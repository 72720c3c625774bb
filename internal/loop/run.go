package loop

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/awake"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/store/spans"
	"github.com/harnessd/harness/protocol"
)

// A Run is a session's hold on a project, for many iterations or for one.
//
// The goroutine that calls [Run.Work] or [Run.Step] is its coordinator. That starts one for each slow phase
// of an iteration, one for each attempt, and one that keeps the run's record fresh. All have ended when it returns.
type Run struct {
	// These don't change once the run has begun.
	records.Teller
	project  *Project
	host     Host
	env      []string
	repo     *git.Repo       // nil outside a repository
	sandbox  *sandbox.Policy // nil if it is off
	private  records.Private
	lock     *flock.Flock
	step     *protocol.StepParams // nil unless it is a lone step
	opening  schedule.Board
	workers  int
	isolated bool   // agents work in worktrees
	branch   string // on which their work lands
	began    time.Time
	pool     *pool               // nil unless it runs on a fleet
	away     []records.Iteration // that an earlier run has left with a fleet
	changed  chan struct{}       // wakes the coordinator
	requests chan func()         // are run by the coordinator
	left     chan struct{}       // is closed with the lock

	// These have locks of their own, since turns use them.
	absences     schedule.Absences
	budget       *schedule.Budget
	known        *records.Known
	gateTurn     chan struct{} // for gates.serial
	leaving      sync.Mutex
	telling      sync.WaitGroup // the calls of loop.on_event
	ahead        sync.WaitGroup // reads git's settings while the request is checked
	dismissSpare func()         // ends the keepers that a lone step has started for its agent and its first gate, if they took none

	// These are the coordinator's alone.
	memory   *records.State
	counted  int // iterations that count toward the limit
	vanished bool
	leftOut  []string // of the commits of tasks that are done

	pullRecord *records.Pulls  // nil until it is needed
	trying     bool            // gates are running aside, and requests are answered meanwhile
	published  map[string]bool // by the attempts that finished this run's tasks

	mu        sync.Mutex
	record    records.Run
	dismissed bool // the user asked for the end, so there is nothing to resume
	paused    bool
	now       progress
	announced bool // between run_started and run_stopped
}

// ID returns the run's id.
func (r *Run) ID() string { return r.record.RunID }

// IsStep reports whether r is a lone step.
func (r *Run) IsStep() bool { return r.step != nil }

// Paused reports whether the run holds after its current iterations.
func (r *Run) Paused() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.paused
}

// SetPaused holds the run after its current iterations, or lets it go on.
func (r *Run) SetPaused(paused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paused != paused {
		r.paused = paused
		r.announcePause()
	}
	r.wake()
}

// announcePause needs r.mu.
func (r *Run) announcePause() {
	switch {
	case !r.announced:
	case r.paused:
		r.Emit(protocol.RunPaused{RunID: r.ID()})
	default:
		r.Emit(protocol.RunResumed{RunID: r.ID()})
	}
}

// Dismiss says that the user wants the run to end. It starts no further iteration, and can't be resumed.
func (r *Run) Dismiss() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dismissed = true
	r.wake()
}

func (r *Run) wake() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *Run) recordFile() string {
	if r.IsStep() {
		return r.private.StepFile()
	}
	return r.private.RunFile()
}

func (r *Run) saveRecord() error {
	if err := r.project.CheckThere(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	record := r.record
	record.SeenAt, record.Elapsed, record.Live = time.Now().UTC(), time.Since(r.began).Seconds(), r.budget.Live()
	return records.WriteJSON(r.recordFile(), record, records.Crash)
}

// keepAlive notes at each pulse that the run is alive, until the function that it returns is called.
func (r *Run) keepAlive() (stop func()) {
	done := make(chan struct{})
	var pulsing sync.WaitGroup
	pulsing.Go(func() {
		for pulse := time.Tick(records.Pulse); ; {
			select {
			case <-done:
				return
			case <-pulse:
				_ = r.saveRecord() // a disk that is full also fails the iteration's own records, which says so
			}
		}
	})
	return func() {
		close(done)
		pulsing.Wait()
	}
}

// leave gives the project back. Unless the run can be resumed, its record goes.
func (r *Run) leave(resumable bool) {
	r.leaving.Lock()
	defer r.leaving.Unlock()
	r.mu.Lock()
	r.record.Reported, r.announced = true, false
	r.mu.Unlock()
	if !resumable || r.saveRecord() != nil {
		_ = os.Remove(r.recordFile()) // if it stays, a run that is over is offered for resuming, which does no harm
	}
	r.release()
}

// Step makes the one iteration, and gives the project back.
func (r *Run) Step(ctx context.Context) protocol.StepResult {
	defer r.telling.Wait()
	defer r.leave(false)
	defer r.keepAlive()()
	r.warnOfUnknownPrices(r.opening.Settings)
	r.warnOfMisplacedSandbox(r.opening.Settings)
	c := newCoordinator(r)
	b, position, err := c.trySandbox(ctx)
	if err != nil {
		r.writeAdded(r.opening.Settings)
		return r.unmadeStep(err)
	}
	it := c.start(ctx, b, position)
	for len(c.busy()) > 0 {
		c.wait(ctx, time.Time{})
	}
	if c.halt != nil {
		r.Notify(protocol.LevelError, "%s", c.halt.Message)
	}
	r.catchUpOnList(r.opening.Settings)
	return it.stepResult(ctx)
}

// Work makes iterations until the run is over, and gives the project back. Its last act is to send run_stopped.
func (r *Run) Work(ctx context.Context) {
	c := newCoordinator(r)
	spent := r.budget.Spent()
	r.mu.Lock()
	r.Emit(protocol.RunStarted{
		RunID: r.ID(), Agent: r.record.Params.Agent, MaxIterations: r.maxIterations(r.opening.Settings), StartIteration: c.next,
		Usage: spent.Usage, CostUSD: spent.CostUSD, UnpricedTurns: spent.Unpriced,
	})
	r.announced = true
	if r.paused {
		r.announcePause()
	}
	r.mu.Unlock()

	stopPulse, letSleep := r.keepAlive(), awake.Hold(r.env)
	span := spans.Run(ctx, r.ID(), r.host.Session.ID())
	leavePool := r.tendPool(ctx)
	end := *c.run(span.In(ctx))
	leavePool()
	r.catchUpOnList(r.opening.Settings)
	stopPulse()
	letSleep()
	end.Message = r.Secrets.String(end.Message)
	if end.Reason == protocol.ReasonError {
		r.Emit(protocol.ErrorReported{RunID: new(r.ID()), Message: end.Message})
	}
	stopped := protocol.RunStopped{RunID: r.ID(), Reason: end.Reason, Detail: end.Detail, Message: end.Message, ReportPath: r.writeReport(end)}
	span.EndRun(stopped)
	r.leave(end.Detail == records.DetailInterrupted || r.hasLeftOrders())
	r.telling.Wait()
	r.callOnFinish(ctx, stopped)
	r.Emit(stopped)
}

func (r *Run) maxIterations(settings *config.Config) int {
	return cmp.Or(protocol.OrZero(r.record.Params.MaxIterations), settings.Loop.MaxIterations)
}

func (r *Run) setBudget(settings *config.Config) {
	r.budget.SetLimits(cmp.Or(protocol.OrZero(r.record.Params.BudgetUSD), settings.Loop.BudgetUSD), settings.Loop.BudgetTokens)
}

// count enters an iteration that has ended in the run's totals.
func (r *Run) count(entry records.Entry) {
	r.budget.Settle(entry)
	r.mu.Lock()
	r.now.ended++
	r.mu.Unlock()
	r.vanished = r.vanished || len(entry.Vanished) > 0
	if entry.Done {
		r.leftOut = paths.Union(r.leftOut, entry.LeftOut)
	}
	if !entry.Uncharged {
		r.counted++
	}
}
