package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

// A pool is what a run on a fleet knows of the other machines. While the run works, one goroutine watches them, and one sweeps the remote.
type pool struct {
	session protocol.OpenParams // for the workers' own
	orders  string              // starts the ids of this project's orders
	agents  []string            // that may take a task
	elastic bool                // the run is as wide as the pool
	relay   fleet.Relay
	repos   sync.Map // from a remote's name to its key

	members atomic.Pointer[fleet.Pool] // as last seen
	slots   atomic.Int32
	passed  atomic.Value // the commit on which the latest attempt to pass was made
	untidy  atomic.Bool  // an iteration has ended since the last sweep
	untaken atomic.Int32 // orders in a row that ended with no worker's name on them

	mu      sync.Mutex
	limited map[[2]string]reportedLimit // by machine and agent
	records map[string]machineRecord
}

func (r *Run) server(table config.Fleet) fleet.Server {
	return fleet.Server{Address: table.Temporal, Namespace: table.Namespace, Queue: table.Queue, Trusted: r.project.trusted()}
}

func (r *Run) post(table config.Fleet) fleet.Post {
	const longestTransfer = 10 * time.Minute
	return fleet.Post{Repo: r.repo.With(r.env, longestTransfer), Remote: table.Remote}
}

func (r *Run) ordersOf(job *records.Job) string {
	return job.Fleet.Orders + job.RunID + "-" + job.AttemptID + "/"
}

// joinPool refuses a run that its workers could not do as it would be done here.
func (r *Run) joinPool(ctx context.Context, b schedule.Board) (err error) {
	params, table := &r.record.Params, b.Settings.Fleet
	if !params.Fleet {
		if len(r.away) > 0 {
			return records.Refuse(records.ReasonLocked, fmt.Errorf("a run on a fleet has left %d iteration(s) with its workers; collect them with `harness run --resume` or `harness run --fleet`, "+
				"or end them with `harness stop`. If the fleet is gone for good, delete %s", len(r.away), filepath.Join(r.private.Dir, "iteration-*.json")))
		}
		return nil
	}
	if err := checkFleetKeys(b.Settings); err != nil {
		return records.Refuse(records.ReasonBadConfig, err)
	}
	r.pool = &pool{relay: fleet.Relay{Env: r.env, Dir: r.project.Dir}, limited: map[[2]string]reportedLimit{}, records: map[string]machineRecord{}}
	if r.pool.session, err = r.host.Session.Portable(); err != nil {
		return err
	}
	if r.pool.orders, err = r.private.Orders(); err != nil {
		return records.Refuse(records.ReasonRecords, err)
	}
	if err := r.checkRepo(b.Settings); err != nil {
		return records.Refuse(records.ReasonGit, err)
	}
	if err := r.checkPortable(ctx, table); err != nil {
		return records.Refuse(records.ReasonGit, err)
	}
	if err := r.post(table).Try(ctx); err != nil {
		return records.Refuse(records.ReasonGit, fmt.Errorf("the remote %s is to carry the fleet's work, and %w", table.Remote, err))
	}
	members, err := r.pool.relay.Pool(ctx, r.server(table))
	if err != nil {
		return records.Refuse(records.ReasonBadConfig, err)
	}
	offered := ""
	for _, w := range members.Takers(r.ticket(table, r.sandbox != nil)) {
		offered = cmp.Or(append([]string{offered}, w.Agents...)...)
	}
	if params.Agent = cmp.Or(append(slices.Clone(params.Race), params.Agent, r.pool.session.Agent, b.Settings.Loop.Agent, offered)...); params.Agent == "" {
		return protocol.Errorf(protocol.ErrInvalidParams, "agent: no worker is there yet to offer one, so name it, or set loop.agent in ralph.toml")
	}
	if err := r.confine(slices.ContainsFunc(r.away, func(it records.Iteration) bool { return it.Sandbox })); err != nil {
		return err
	}
	r.pool.agents, r.pool.elastic = r.candidates(b.Settings), params.Workers == 0 && !b.Settings.Parallel.Enabled
	r.seeMembers(members, table)
	if err := r.checkRunners(ctx, b.Settings); err != nil {
		return records.Refuse(records.ReasonBadConfig, err)
	}
	return nil
}

func (r *Run) ticket(table config.Fleet, sandbox bool, agents ...string) fleet.Ticket {
	known, _ := r.pool.repos.Load(table.Remote)
	repo, ok := known.(string)
	if !ok {
		repo = fleet.RepoKey(r.repo.RemoteAddresses(table.Remote)[0])
		r.pool.repos.Store(table.Remote, repo)
	}
	return fleet.Ticket{Version: fleet.Version, Repo: repo, Agents: agents, Sandbox: sandbox, Avoid: r.pool.ruledOut(), LostAfter: table.LostAfter.Duration()}
}

// partingTime is how long the server and the remote are waited for after a stop.
const partingTime = 20 * time.Second

// tendPool starts the pool's goroutines. The function that it returns ends them, and sweeps once more.
func (r *Run) tendPool(ctx context.Context) (leave func()) {
	if r.pool == nil {
		return func() {}
	}
	r.warnOfWhatStaysHere(ctx)
	tending, stop := context.WithCancel(ctx)
	var tenders sync.WaitGroup
	tenders.Go(func() { r.watchMembers(tending) })
	tenders.Go(func() { r.keepTidy(tending) })
	return func() {
		stop()
		tenders.Wait()
		calm, cancel := proc.WithGrace(ctx, partingTime)
		defer cancel()
		if err := r.sweep(calm); err != nil {
			r.Warn("refs may be left under %s on the remote, which the next run on the fleet deletes: %v", fleet.RefPrefix, err)
		}
	}
}

// makeWay lets the next task have the slot of one that has passed and must be verified again, which the workers do beside their slots.
// A run that works on one task at a time does not, since there each builds on the last.
func (it *iteration) makeWay() {
	if r := it.run; r.pool != nil && r.width() > 1 && len(it.entrants) == 1 && !it.madeWay.Swap(true) {
		r.budget.Release(it.Number)
		r.wake()
	}
}

// assignment returns what makes a new job one for the fleet, or nil.
func (r *Run) assignment(b schedule.Board, number, racers int) *records.Assignment {
	if r.pool == nil {
		return nil
	}
	done, blocked := b.Count()
	grant := r.budget.Share(min(r.width(), len(b.List.Tasks)-done-blocked), racers)
	r.budget.Hold(number, grant, racers)
	if limit := r.opening.Settings.Loop.MaxRuntime.Duration(); limit > 0 {
		grant.Time = max(time.Until(r.began.Add(limit)), time.Second)
	}
	return &records.Assignment{Orders: r.pool.orders, Grant: grant}
}

// resumeAway gives each iteration that an earlier coordinator left with the workers a place, and goes on with it.
func (c *coordinator) resumeAway(ctx context.Context) {
	for _, record := range c.away {
		c.next = max(c.next, record.Number+1)
		c.budget.Hold(record.Number, record.Fleet.Grant, len(record.Sites))
		record.Entry.RunID = c.ID() // the run that collects it reports it
		worker := c.freeSeat()
		it := c.open(record, attempt.Spec{Job: record.Job}, []string{record.Entry.Agent}, origin{board: c.opening, worker: c.labelOf(worker), resumed: true})
		c.seat(ctx, it, worker)
		if it.Phase == records.Delivering && len(it.entrants) == 1 { // these must land in the order that they have here
			c.drive(ctx, it)
			continue
		}
		c.sendAside(it, func() {
			if it.Phase != records.Working && len(it.entrants) > 1 { // the race was decided, and the others may still be spending
				stopped, cancel := context.WithCancel(ctx)
				cancel()
				for _, e := range it.entrants {
					_, _ = e.errand.collect(stopped)
				}
			}
		})
	}
}

// HasLeft reports whether a run was interrupted, and has left iterations with a fleet.
func (p *Project) HasLeft(runID string) bool {
	_, run := p.otherRuns(git.Find(p.Dir))
	return run != nil && run.RunID == runID && run.OnFleet > 0
}

// Recall ends such a run as a stop would have: its agents are stopped, their work is kept, and their bills are entered.
func (p *Project) Recall(ctx context.Context, host Host) error {
	r, err := p.take(ctx, host)
	if err != nil {
		return err
	}
	r.began, r.dismissed, r.record.Params.Resume = time.Now(), true, true
	if err := r.admit(ctx); err != nil {
		r.release()
		return err
	}
	stopped, stop := context.WithCancel(ctx)
	stop()
	r.Work(stopped)
	if p.HasLeft(r.ID()) {
		return records.Refuse(records.ReasonGit, errors.New("not all of its attempts could be collected; try again once the server and the remote can be reached"))
	}
	return nil
}

func (r *Run) hasLeftOrders() bool {
	if r.pool == nil {
		return false
	}
	files, _ := r.private.IterationFiles() // the next run says what is wrong with the folder
	return len(files) > 0
}
