package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/store/ownerlock"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// take takes the project's lock, and concludes whatever its last owner left undone. The caller must release it.
func (p *Project) take(ctx context.Context, host Host) (*Run, error) {
	env := host.Session.Env()
	r := &Run{
		project: p, host: host, env: env, repo: git.Find(p.Dir).With(env, 0), budget: schedule.NewBudget(),
		Teller:  records.Teller{Emit: host.Session.Emit, Secrets: host.Session.Secrets(), Told: &sync.Map{}},
		changed: make(chan struct{}, 1), requests: make(chan func()), left: make(chan struct{}), gateTurn: make(chan struct{}, 1),
		published: map[string]bool{},
	}
	r.now = progress{afterSeq: host.Session.Info().LastSeq, work: map[string]protocol.RunWork{}}
	r.private = p.Private(r.repo)
	r.known = r.private.Known()
	if err := r.confine(false); err != nil {
		return nil, err
	}
	if err := r.takeLock(ctx); err != nil {
		return nil, err
	}
	if r.repo != nil {
		p.snapshots(r.repo.Root, env).ShareMemory(r.repo)
		r.ahead.Go(r.repo.ReadSettings)
	}
	data, err := p.stateBytes()
	if err == nil {
		r.memory, err = records.Parse(p.StateFile(), data)
	}
	if err = records.Refuse(records.ReasonBadState, err); err == nil {
		err = records.Refuse(records.ReasonRecords, r.recover(ctx))
	}
	if err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

func (r *Run) takeLock(ctx context.Context) (err error) {
	if err := r.project.CheckThere(); err != nil {
		return err
	}
	if err := os.MkdirAll(r.private.Dir, 0o700); err != nil {
		return records.Refuse(records.ReasonRecords, fmt.Errorf("the loop can't keep its records: %w; make that folder writable", err))
	}
	r.lock, err = ownerlock.Take(ctx, r.private.Lock)
	if err == nil {
		return nil
	}
	if !errors.Is(err, ownerlock.ErrOwned) {
		return records.Refuse(records.ReasonRecords, fmt.Errorf("the project can't be locked: %w", err))
	}
	who := "another run"
	if other, _ := r.project.otherRuns(r.repo); other != nil {
		who = fmt.Sprintf("the run %s, of process %d,", other.RunID, other.PID)
	}
	return records.Refuse(records.ReasonLocked, fmt.Errorf("%s is working in %s; wait for its end, or end it with `harness stop`", who, r.workTree()))
}

func (r *Run) release() {
	r.ahead.Wait()
	r.known.Wait()
	if r.dismissSpare != nil {
		r.dismissSpare()
	}
	if r.pool != nil {
		r.pool.relay.Close()
	}
	_ = fspath.RemoveFolder(r.project.Scratch()) // the next owner of the lock tries again
	_ = r.lock.Close()                           // the system drops it in any case when we exit
	close(r.left)
}

func (r *Run) workTree() string {
	if r.repo == nil {
		return r.project.Dir
	}
	return r.repo.Root
}

// lingering is how long a dead daemon's agents and git commands may go on writing: their keepers allow them a second.
const lingering = 1300 * time.Millisecond

// recover takes each iteration that was cut short through its remaining phases.
func (r *Run) recover(ctx context.Context) error {
	undone, err := r.readUndone()
	if err != nil {
		return err
	}
	for _, left := range undone {
		file, record := left.file, left.record
		crash := r.private.LastSeen(file, &record.Entry)
		time.Sleep(min(lingering, time.Until(crash.Add(records.Pulse+lingering))))
		if record.Delivery != nil && r.repo != nil { // at any other time, a lock is not ours
			r.repo.DropLocks(record.Entry.FinishedAt.Add(-records.Pulse), crash.Add(records.Pulse))
		}
		if record.Fleet != nil && !r.memory.Has(record.AttemptID) { // its worker may be at it still
			r.away = append(r.away, record)
			continue
		}
		if err := r.conclude(ctx, file, record, crash); err != nil {
			return fmt.Errorf("iteration %d was interrupted, and could not be concluded: %w; mend that, or delete %s to go on without it",
				record.Number, err, file)
		}
	}
	site.RemoveTrial(r.project.Project, r.repo)
	_ = os.Remove(r.private.StepFile()) // there is one only after a crash
	return nil
}

// An undoneIteration is one whose record the lock's last owner has left.
type undoneIteration struct {
	file   string
	record records.Iteration
}

// readUndone puts first an iteration that was in the middle of landing. Its tick is in the list already, and would otherwise be committed with other work.
func (r *Run) readUndone() ([]undoneIteration, error) {
	files, err := r.private.IterationFiles()
	var landing, others []undoneIteration
	for _, file := range files {
		record, err := records.ReadIteration(file, func() (*config.Config, error) { return r.project.settings(r.env) })
		if err != nil {
			return nil, err
		}
		if record.Phase == records.Delivering && (land.List{Project: r.project.Project, Job: &record.Job}).IsTicked() {
			landing = append(landing, undoneIteration{file, record})
		} else {
			others = append(others, undoneIteration{file, record})
		}
	}
	return append(landing, others...), err
}

func (r *Run) conclude(ctx context.Context, file string, record records.Iteration, crash time.Time) error {
	if r.memory.Has(record.AttemptID) {
		return os.Remove(file)
	}
	if record.Sites[0].Worktree != "" && r.repo == nil {
		return errors.New("its repository is gone")
	}
	if record.Sandbox {
		(&sandbox.Policy{Dir: r.project.Dir}).RemoveAbandoned()
	}
	if record.Sandbox && r.sandbox == nil { // its hooks must not run outside, and the rest of this request is as it was asked for
		defer func(repo *git.Repo) { r.sandbox, r.repo = nil, repo }(r.repo)
		if err := r.confine(true); err != nil {
			return err
		}
	}
	r.memory.Invocations = append(r.memory.Invocations, record.Entry.StartedAt)
	it := r.open(record, attempt.Spec{Job: record.Job}, []string{record.Entry.Agent}, origin{crash: crash})
	for it.Phase != records.Over {
		it.advance(ctx)
	}
	if it.fault != nil {
		return it.fault
	}
	if it.halt != nil {
		r.Warn("%s", it.halt.Message)
	}
	outcome := "its tick, if any, was taken back, and its work is kept for the next attempt"
	if it.Entry.Done {
		outcome = "its work had been verified, and the task is done"
	}
	r.Notify(protocol.LevelInfo, "iteration %d, on task %s, was interrupted: %s", it.Number, it.Entry.TaskID, outcome)
	return nil
}
