package loop

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// progress is what a run is doing now, for whoever asks. It is guarded by the run's lock.
type progress struct {
	afterSeq int64
	ended    int
	work     map[string]protocol.RunWork // by the label of each attempt's events
	wait     protocol.RunWait
}

// Info says what the run is doing now.
func (r *Run) Info() protocol.RunInfo {
	session, spent := r.host.Session, r.budget.Spent()
	budget, _ := r.budget.Limits()
	asking := len(session.Waiting()) > 0
	r.mu.Lock()
	defer r.mu.Unlock()
	info := protocol.RunInfo{
		RunID: r.ID(), Step: r.IsStep(), Cwd: r.project.Dir, SessionID: session.ID(), AfterSeq: r.now.afterSeq, Agent: r.record.Params.Agent,
		PID: r.record.PID, StartedAt: r.record.StartedAt, State: protocol.RunStateRunning, Iterations: r.now.ended, Work: []protocol.RunWork{},
		Usage: spent.Usage, CostUSD: spent.CostUSD, UnpricedTurns: spent.Unpriced, BudgetUSD: protocol.NonZero(budget),
	}
	for _, label := range slices.Sorted(maps.Keys(r.now.work)) {
		info.Work = append(info.Work, r.now.work[label])
	}
	if r.now.wait.Until.After(time.Now()) {
		info.Wait = new(r.now.wait)
	}
	switch {
	case asking:
		info.State = protocol.RunStateAsking
	case r.dismissed:
		info.State = protocol.RunStateStopping
	case r.paused:
		info.State = protocol.RunStatePaused
	case info.Wait != nil:
		info.State = protocol.RunStateWaiting
	}
	return info
}

// noteStart enters an iteration's attempts. noteEnd takes them out again.
func (r *Run) noteStart(it *iteration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now.wait = protocol.RunWait{}
	for _, e := range it.entrants {
		r.now.work[e.turns.worker] = protocol.RunWork{
			Worker: e.turns.worker, TaskID: it.task.ID, Title: r.Secrets.String(it.task.Title), Agent: e.spec.Agent,
			Phase: protocol.PhasePreparing, Since: it.Entry.StartedAt,
		}
	}
}

func (r *Run) noteEnd(it *iteration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range it.entrants {
		delete(r.now.work, e.turns.worker)
	}
}

func (t *turns) note(change func(*protocol.RunWork)) {
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	if work, listed := t.run.now.work[t.worker]; listed { // one that is concluded after a crash is not
		change(&work)
		t.run.now.work[t.worker] = work
	}
}

func (t *turns) notePhase(phase protocol.WorkPhase) {
	t.note(func(work *protocol.RunWork) { work.Phase, work.Since, work.Action = phase, time.Now().UTC(), "" })
}

func (t *turns) noteAction(action string) {
	const longest = 200
	action = quote.Line(t.Secrets.String(action), longest)
	t.note(func(work *protocol.RunWork) { work.Action = action })
}

func (t *turns) noteTool(call protocol.ToolStarted) {
	t.noteAction(cmp.Or(protocol.OrZero(call.Command), call.Title, call.Name))
}

// Tell adds the user's words to every later prompt of the run, also once it is resumed.
func (r *Run) Tell(text string) error {
	const most = 64 << 10
	if text = strings.TrimSpace(r.Secrets.String(text)); text == "" {
		return protocol.Errorf(protocol.ErrInvalidParams, "text: it is empty")
	}
	r.mu.Lock()
	fits := len(strings.Join(r.record.Told, ""))+len(text) <= most
	if fits {
		r.record.Told = append(r.record.Told, text)
	}
	r.mu.Unlock()
	if !fits {
		return protocol.Errorf(protocol.ErrInvalidParams, "text: a run can be told %d KiB in all; put more in the task list or the prompt file", most>>10)
	}
	r.saveIfUnderWay()
	r.Notify(protocol.LevelInfo, "the user says: %s", text)
	return nil
}

// saveIfUnderWay keeps what was just said from a crash. A run that has ended gets no record again.
func (r *Run) saveIfUnderWay() {
	r.leaving.Lock()
	defer r.leaving.Unlock()
	select {
	case <-r.left:
	default:
		_ = r.saveRecord() // the next pulse tries again
	}
}

// Told returns what the user has said during the run.
func (t *turns) Told() []string {
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	return slices.Clone(t.run.record.Told)
}
