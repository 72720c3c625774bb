package loop

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// Serve carries out an order on a worker of a fleet, in a clone that is the slot's own and stands at the order's base.
// It returns the commit that has the work, or "" if that is as it was, and the report. Meanwhile it pushes progress.
func (p *Project) Serve(ctx context.Context, host Host, courier *fleet.Courier, slot fleet.Slot) (work string, report fleet.Report, err error) {
	p.clearSlot(host.Session.Env())
	r, err := p.take(ctx, host)
	if err != nil {
		return "", report, err
	}
	defer r.release()
	r.gateTurn, r.known = slot.GateTurn, slot.Known
	it, err := r.openOrder(courier, slot.Number)
	if err != nil {
		return "", report, err
	}
	e := it.decider()
	defer os.Remove(it.file.Path)
	defer os.Remove(r.recordFile())
	if err := e.site.Reserve(ctx); err != nil {
		return "", report, err
	}
	err = safely(func() (err error) {
		if check := courier.Order.Check; check != nil {
			e.result = *check
			e.recheckHere(ctx)
		} else {
			work, err = e.attemptHere(ctx, it, courier, &report)
		}
		return err
	})
	calm, cancel := proc.WithGrace(ctx, site.CleanUpTime)
	defer cancel()
	report.Result, report.Receipts = e.result, gather(e.site.Tree().Receipts)
	if e.result.Stands() {
		report.Passes = e.site.Tree().Passes()
	}
	if err == nil { // otherwise its worktree stays, with work that no commit holds
		_, _ = e.site.Close(calm, &it.Iteration, &e.result) // the slot's next order deletes a branch that stays
	}
	if rescued := p.Path(path.Join(e.site.Tree().Receipts.Dir, "files")); fspath.IsFolder(rescued) {
		e.turns.Notify(protocol.LevelInfo, "the files that no commit holds stay on this machine, in %s", rescued)
	}
	return work, report, err
}

// clearSlot drops what a worker that was killed has left. Its tasks have gone to others, and nothing here is to be concluded.
func (p *Project) clearSlot(env []string) {
	repo := git.Find(p.Dir).With(env, 0)
	files, _ := p.Private(repo).IterationFiles() // a new slot has no such folder
	for _, file := range files {
		if record, err := records.ReadIteration(file, func() (*config.Config, error) { return config.Default(), nil }); err == nil {
			_ = repo.RemoveWorktree(record.Sites[0].Worktree) // it only takes up room
		}
		_ = os.Remove(file)
	}
}

func (r *Run) openOrder(courier *fleet.Courier, slot int) (*iteration, error) {
	order := courier.Order
	spec := order.Spec
	own, err := r.project.settings(r.env)
	if err = cmp.Or(err, spec.Parse(), r.confine(spec.Sandbox), r.project.HideFrom(r.repo, config.Default())); err != nil {
		return nil, err
	}
	r.maskKeysOf(own.Runners)
	r.opening.Settings = config.Default() // which has no loop.on_event, since that is the coordinator's to call
	r.isolated, r.began, r.record = true, time.Now(), records.Run{Version: records.Version, RunID: spec.RunID, Told: order.Told}
	r.budget.SetLimits(spec.Fleet.Grant.USD, spec.Fleet.Grant.Tokens)
	spec.Fleet = nil // here it is an attempt like any other
	at := records.Site{Worktree: filepath.Join(r.project.WorktreeRoot(config.Default()), records.NewID()), Racer: order.Racer}
	record := records.Iteration{Phase: records.Starting, Job: spec.Job, Entry: order.Entry, Sites: []records.Site{at}}
	if courier.Start != order.Base {
		record.Memory = records.Task{Branch: r.repo.FreeBranch("earlier"), Base: order.Base}
		err = r.repo.CreateBranch(record.Memory.Branch, courier.Start)
	}
	return r.open(record, spec, []string{spec.Agent}, origin{board: schedule.Board{Settings: own}, worker: strconv.Itoa(slot)}), err
}

func (e *entrant) recheckHere(ctx context.Context) {
	c := e.candidate()
	c.Moved = true
	if c.Stop(ctx, records.DetailSetup, e.site.Prepare(ctx)); c.Stands() {
		c.End = e.site.Tree().Record.Start
		verify.Freeze(e.spec.Settings, e.spec.Task()).Verify(ctx, c)
	}
}

func (e *entrant) attemptHere(ctx context.Context, it *iteration, courier *fleet.Courier, report *fleet.Report) (string, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if left := courier.Order.Spec.Fleet.Grant.Time; left > 0 {
		defer time.AfterFunc(left, stop).Stop()
	}
	saving, stopSaving := context.WithCancel(ctx)
	var saver sync.WaitGroup
	tree := e.site.Tree()
	served := &servedTurns{turns: e.turns, courier: courier, report: report, begin: sync.OnceFunc(func() {
		if len(tree.Record.Earlier) == 0 {
			tree.Adopt(courier.Order.Passes)
		}
		progress := tree.Progress()
		saver.Go(func() {
			if errors.Is(saveProgress(saving, courier, progress), fleet.ErrWithdrawn) {
				stop()
			}
		})
	})}
	e.turns.onSpend = courier.Meter
	e.result = attempt.Run(ctx, e.spec, e.site, served)
	stopSaving()
	saver.Wait()
	if e.result.Stands() {
		delivery, err := e.site.Seal(ctx, &e.result)
		e.candidate().Stop(ctx, records.ReasonGit, err)
		report.Notes = protocol.OrZero(delivery).Notes
	}
	if !tree.Record.Ready || e.result.LeftBranch {
		return "", nil
	}
	calm, cancel := proc.WithGrace(ctx, site.CleanUpTime)
	defer cancel()
	if !e.result.Stands() {
		if !e.result.Seen {
			return "", errors.New("it is not known what the agent changed: " + e.result.Reason)
		}
		if err := e.site.Shelve(calm, &it.Iteration, &e.result); err != nil {
			return "", err
		}
	}
	return tree.Git.Head().Commit, nil
}

// saveProgress pushes the files and the journal whenever they have changed, until ctx ends or the order is withdrawn.
func saveProgress(ctx context.Context, courier *fleet.Courier, progress func(context.Context) string) error {
	const every = 5 * time.Second
	for work := ""; ; {
		waits := false
		select {
		case <-ctx.Done():
			return nil
		case <-courier.Waits():
			waits = true
		case <-time.After(every):
		}
		work = cmp.Or(progress(ctx), work)
		if !waits && courier.TurnEndedWithin(every) { // quick gates are about to end, and the report then has it all
			continue
		}
		if err := courier.Send(ctx, work, nil); errors.Is(err, fleet.ErrWithdrawn) {
			return err
		}
		work = ""
	}
}

// servedTurns are a worker's agents. What takes the whole run in view is left to the coordinator.
type servedTurns struct {
	*turns
	courier *fleet.Courier
	report  *fleet.Report
	begin   func()
}

func (t *servedTurns) Take(ctx context.Context, turn attempt.Turn) attempt.Reply {
	if t.run.budget.Ending() != nil || ctx.Err() != nil { // no agent is started, so there is no bill
		return t.turns.Take(ctx, turn)
	}
	t.begin()
	t.courier.BeginTurn(turn.Agent, turn.Model, phaseOf(turn))
	reply := t.turns.Take(ctx, turn)
	t.courier.EndTurn(reply.Status)
	return reply
}

func (t *servedTurns) StandIn(_ []string, limit *protocol.Failure) string {
	t.report.Limit = new(*limit)
	t.report.Limit.Message = t.Secrets.String(limit.Message)
	return ""
}

func (*servedTurns) ClosedElsewhere(context.Context) (bool, error) { return false, nil }

// gather reads an attempt's receipts, prompts and log. Of a file that is very long, it takes the end.
func gather(receipts records.Receipts) map[string][]byte {
	const longest = 4 << 20
	files, project := map[string][]byte{}, os.DirFS(receipts.Project.Dir)
	for _, top := range []string{receipts.Dir, receipts.Prompts, receipts.LogFile} {
		_ = fs.WalkDir(project, top, func(name string, entry fs.DirEntry, err error) error { // what is missing was not written
			if name == path.Join(receipts.Dir, "files") { // those are what git ignores, and may be keys
				return fs.SkipDir
			}
			if err == nil && entry.Type().IsRegular() {
				data, _ := fs.ReadFile(project, name)
				files[name] = data[max(len(data)-longest, 0):]
			}
			return nil
		})
	}
	return files
}
