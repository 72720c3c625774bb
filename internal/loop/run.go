package loop

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/loop/awake"
	"github.com/harnessd/harness/internal/loop/state"
	"github.com/harnessd/harness/protocol"
)

// A Run is a session's hold on a project, for many iterations or for one.
//
// It starts a goroutine for each iteration and one that keeps its record fresh.
// All have ended when [Run.Work] or [Run.Step] returns.
type Run struct {
	*holder
	step     *protocol.StepParams // nil unless it is a lone step
	opening  board
	first    int // the position of a lone step's task
	workers  int
	isolated bool   // agents work in worktrees
	branch   string // on which workers' work lands
	began    time.Time
	changed  chan struct{} // wakes the scheduler
	landing  sync.Mutex    // merges go one at a time
	absences absences

	spending    context.Context // ends every agent's turn when the budget is used up
	endSpending context.CancelFunc

	mu            sync.Mutex
	record        runRecord
	settled       state.Spend // by the iterations that have ended
	counted       int         // iterations that count toward the limit
	nextIteration int
	budget        budget
	halt          *ending // decided, and waiting for the iterations under way
	dismissed     bool    // the user asked for the end, so there is nothing to resume
	paused        bool
	announced     bool // between run_started and run_stopped
	vanished      bool
	told          map[string]bool
}

// An ending is why a run is over.
type ending struct {
	reason          protocol.StopReason
	detail, message string
}

func failed(detail string, err error) *ending {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Data != nil {
		detail = refusal.Data.Reason
	}
	return &ending{protocol.ReasonError, detail, err.Error()}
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
		r.host.Session.Emit(protocol.RunPaused{RunID: r.ID()})
	default:
		r.host.Session.Emit(protocol.RunResumed{RunID: r.ID()})
	}
}

// Dismiss says that the user wants the run to end. It starts no further iteration, and can't be resumed.
func (r *Run) Dismiss() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dismissed = true
	r.wake()
}

// Unblock is [Project.Unblock] for a project that r holds.
func (r *Run) Unblock(ctx context.Context, taskID string) error {
	r.books.Lock()
	defer r.books.Unlock()
	if !r.lock.Locked() {
		return r.Project.Unblock(ctx, r.host, taskID)
	}
	list, err := r.readList(r.opening.list.Path, r.opening.list.Format)
	if err != nil {
		return err
	}
	defer r.wake()
	return r.unblock(ctx, board{r.opening.settings, list, r.memory.For(list)}, taskID)
}

func (r *Run) wake() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// stopWith ends the run once the iterations under way have ended. The first cause stands.
func (r *Run) stopWith(end *ending) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.halt == nil {
		r.halt = end
	}
}

// tellOnce gives a notice that would otherwise come with every iteration.
func (r *Run) tellOnce(level protocol.Level, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.told[message] {
		r.told[message] = true
		r.notify(level, "%s", message)
	}
}

func (r *Run) recordPath() string {
	if r.step != nil {
		return filepath.Join(r.private, stepFile)
	}
	return filepath.Join(r.private, runFile)
}

func (r *Run) saveRecord() error {
	if err := r.checkThere(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.SeenAt, r.record.Elapsed = time.Now().UTC(), time.Since(r.began).Seconds()
	return state.WriteJSON(r.recordPath(), r.record, state.Crash)
}

// pulse is how often a run notes that it is alive. After a crash, that tells the agent's edits from the user's later ones.
const pulse = time.Second

// open starts what lasts as long as the run, and returns the function that ends it.
func (r *Run) open(ctx context.Context) (closeRun func()) {
	r.spending, r.endSpending = context.WithCancel(ctx)
	r.setBudget(r.opening.settings)
	done := make(chan struct{})
	var pulsing sync.WaitGroup
	pulsing.Go(func() {
		ticker := time.NewTicker(pulse)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				_ = r.saveRecord() // a disk that is full also fails the iteration's own records, which says so
			}
		}
	})
	return func() {
		close(done)
		pulsing.Wait()
		r.endSpending()
	}
}

// leave gives the project back. Unless the run can be resumed, its record goes.
func (r *Run) leave(resumable bool) {
	r.books.Lock()
	defer r.books.Unlock()
	r.mu.Lock()
	r.record.Reported, r.announced = true, false
	r.mu.Unlock()
	if !resumable || r.saveRecord() != nil {
		_ = os.Remove(r.recordPath()) // if it stays, a run that is over is offered for resuming, which does no harm
	}
	r.release()
}

// Step makes the one iteration, and gives the project back.
func (r *Run) Step(ctx context.Context) protocol.StepResult {
	defer r.leave(false)
	defer r.open(ctx)()
	r.warnOfUnknownPrices(r.opening.settings)
	result := r.newIteration(r.opening, r.first, "").perform(ctx)
	if r.halt != nil && r.halt.reason == protocol.ReasonError {
		r.notify(protocol.LevelError, "%s", r.halt.message)
	}
	return result
}

// Work makes iterations until the run is over, and gives the project back. Its last act is to send run_stopped.
func (r *Run) Work(ctx context.Context) {
	session := r.host.Session
	r.mu.Lock()
	session.Emit(protocol.RunStarted{
		RunID: r.ID(), Agent: r.record.Params.Agent, MaxIterations: r.maxIterations(r.opening.settings), StartIteration: r.nextIteration,
	})
	if r.announced = true; r.paused {
		r.announcePause()
	}
	r.mu.Unlock()

	closeRun, release := r.open(ctx), awake.Hold(session.Env())
	end := r.schedule(ctx)
	closeRun()
	release()
	end.message = r.secrets.String(end.message)
	if end.reason == protocol.ReasonError {
		session.Emit(protocol.ErrorReported{RunID: new(r.ID()), Message: end.message})
	}
	stopped := protocol.RunStopped{RunID: r.ID(), Reason: end.reason, Detail: end.detail, Message: end.message}
	stopped.ReportPath = r.writeReport(end)
	r.leave(end.detail == detailInterrupted)
	r.callOnFinish(ctx, stopped)
	session.Emit(stopped)
}
