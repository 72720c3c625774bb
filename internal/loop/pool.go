package loop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

// A pool is what a run on a fleet knows of the other machines.
type pool struct {
	session  protocol.OpenParams // for the workers' own
	orders   string              // starts the ids of this project's orders
	sweeping sync.WaitGroup
	untaken  atomic.Int32 // orders in a row that ended with no worker's name on them

	mu      sync.Mutex
	limited map[[2]string]time.Time // until when, by machine and agent
}

func (r *Run) relay(table config.Fleet) fleet.Relay {
	server := fleet.Server{Address: table.Temporal, Namespace: table.Namespace, Queue: table.Queue, Trusted: r.project.trusted()}
	return fleet.Relay{Server: server, Env: r.env, Dir: r.project.Dir}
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
				"or give their work up by deleting %s", len(r.away), filepath.Join(r.private.Dir, "iteration-*.json")))
		}
		return nil
	}
	r.pool = &pool{limited: map[[2]string]time.Time{}}
	if r.pool.session, err = r.host.Session.Portable(); err != nil {
		return err
	}
	if r.pool.orders, err = r.private.Orders(); err != nil {
		return records.Refuse(records.ReasonRecords, err)
	}
	if err := r.checkRepo(b.Settings); err != nil {
		return records.Refuse(records.ReasonGit, err)
	}
	if err := cmp.Or(r.checkPortable(ctx, table), r.sweep(ctx, table)); err != nil {
		return records.Refuse(records.ReasonGit, err)
	}
	members, err := r.relay(table).Pool(ctx)
	if err != nil {
		return records.Refuse(records.ReasonBadConfig, err)
	}
	r.nameStrangers(members)
	slots, offered := 0, ""
	for _, w := range members.Workers {
		if w.Takes(r.ticket(table, r.sandbox != nil)) {
			slots, offered = slots+w.Slots, cmp.Or(append([]string{offered}, w.Agents...)...)
		}
	}
	if params.Workers == 0 && !b.Settings.Parallel.Enabled {
		r.workers = min(cmp.Or(slots/max(len(params.Race), 1), b.Settings.Parallel.MaxWorkers), config.MaxWorkers)
	}
	r.workers = max(r.workers, len(r.away))
	if params.Agent = cmp.Or(append(slices.Clone(params.Race), params.Agent, r.pool.session.Agent, b.Settings.Loop.Agent, offered)...); params.Agent == "" {
		return protocol.Errorf(protocol.ErrInvalidParams, "agent: no worker is there yet to offer one, so name it, or set loop.agent in ralph.toml")
	}
	return r.confine(slices.ContainsFunc(r.away, func(it records.Iteration) bool { return it.Sandbox }))
}

func (r *Run) ticket(table config.Fleet, sandbox bool, agents ...string) fleet.Ticket {
	repo := fleet.RepoKey(r.repo.RemoteAddresses(table.Remote)[0])
	return fleet.Ticket{Version: fleet.Version, Repo: repo, Agents: agents, Sandbox: sandbox, LostAfter: table.LostAfter.Duration()}
}

func (r *Run) nameStrangers(members fleet.Pool) {
	for _, w := range members.Workers {
		if err := fleet.CheckVersion(fmt.Sprintf("the worker %s, of release %s,", w.Name, w.Release), w.Version); err != nil {
			r.WarnOnce("%v. It gets no work", err)
		}
	}
}

// checkPortable refuses what would not reach the workers, or not come back from them.
func (r *Run) checkPortable(ctx context.Context, table config.Fleet) error {
	if r.repo.RemoteAddresses(table.Remote)[0] == "" {
		return fmt.Errorf("the repository has no remote %q; set fleet.remote in ralph.toml to one that every machine reaches", table.Remote)
	}
	attributes := protocol.OrZero(r.repo.Show(ctx, ".gitattributes"))
	if r.repo.Show(ctx, ".gitmodules") != nil || bytes.Contains(attributes, []byte("filter=lfs")) {
		return errors.New("a fleet can't carry work in submodules or LFS files, and this repository has some; run it on one machine")
	}
	file := settings.ProjectFile(r.project.Dir)
	if here := site.ContentOf(file); here != nil && !bytes.Equal(*here, protocol.OrZero(r.repo.Show(ctx, paths.Inside(r.repo.Root, file)))) {
		return fmt.Errorf("the workers would not get the rules in %s, since it is not committed as it is; commit it", file)
	}
	return nil
}

// sweep deletes the refs of this project's orders, but for those of iterations that are yet to be concluded.
func (r *Run) sweep(ctx context.Context, table config.Fleet) error {
	files, err := r.private.IterationFiles()
	var wanted []string
	for _, file := range files {
		record, readErr := records.ReadIteration(file, func() (*config.Config, error) { return r.project.settings(r.env) })
		if err = errors.Join(err, readErr); record.Fleet != nil {
			wanted = append(wanted, r.ordersOf(&record.Job))
		}
	}
	if err != nil {
		return err
	}
	return r.post(table).Sweep(ctx, r.pool.orders, func(id string) bool {
		return slices.ContainsFunc(wanted, func(prefix string) bool { return strings.HasPrefix(id, prefix) })
	})
}

// partingTime is how long the server and the remote are waited for after a stop.
const partingTime = 20 * time.Second

// dropOrders deletes the refs of an iteration that has been booked.
func (r *Run) dropOrders(ctx context.Context, it *iteration) {
	if it.Fleet == nil || it.fault != nil {
		return
	}
	r.pool.sweeping.Go(func() {
		calm, cancel := proc.WithGrace(ctx, partingTime)
		defer cancel()
		_ = r.post(it.Settings.Fleet).Sweep(calm, r.ordersOf(&it.Job), func(string) bool { return false }) // leavePool tries again
	})
}

func (r *Run) leavePool(ctx context.Context) {
	if r.pool == nil {
		return
	}
	r.pool.sweeping.Wait()
	calm, cancel := proc.WithGrace(ctx, partingTime)
	defer cancel()
	if err := r.sweep(calm, r.opening.Settings.Fleet); err != nil {
		r.Warn("refs may be left under %s on the remote, which the next run on the fleet deletes: %v", fleet.RefPrefix, err)
	}
}

// assignment returns what makes a new job one for the fleet, or nil.
func (r *Run) assignment(b schedule.Board, number, racers int) *records.Assignment {
	if r.pool == nil {
		return nil
	}
	done, blocked := b.Count()
	grant := r.budget.Share(min(r.workers, len(b.List.Tasks)-done-blocked), racers)
	r.budget.Hold(number, grant, racers)
	return &records.Assignment{Orders: r.pool.orders, Grant: grant}
}

// takeBack gives each iteration that an earlier coordinator left with the workers a place, and goes on with it.
func (c *coordinator) takeBack(ctx context.Context) {
	for _, record := range c.away {
		c.next = max(c.next, record.Number+1)
		c.budget.Hold(record.Number, record.Fleet.Grant, len(record.Sites))
		worker := slices.Index(c.active, nil)
		it := c.open(record, attempt.Spec{Job: record.Job}, []string{record.Entry.Agent}, origin{board: c.opening, worker: c.labelOf(worker), resumed: true})
		c.seat(ctx, it, worker)
		go func() {
			if it.Phase != records.Working && len(it.entrants) > 1 { // the race was decided, and the others may still be spending
				stopped, cancel := context.WithCancel(ctx)
				cancel()
				for _, e := range it.entrants {
					_, _ = e.errand.collect(stopped)
				}
			}
			c.returned <- it
		}()
	}
}

// noteLimit benches an agent for the whole run only once every machine that offers it has met a limit.
func (r *Run) noteLimit(ctx context.Context, job *records.Job, machine string, report *fleet.Report) {
	agent := report.Result.Agent
	members, _ := r.relay(job.Settings.Fleet).Pool(ctx) // without it, the agent is benched as on one machine
	ticket := r.ticket(job.Settings.Fleet, job.Sandbox, agent)
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.pool.limited[[2]string{machine, agent}] = report.Until
	soonest := report.Until
	for _, w := range members.Workers {
		if until := r.pool.limited[[2]string{w.Name, agent}]; w.Takes(ticket) && until.Before(soonest) {
			soonest = until
		}
	}
	if soonest.Before(time.Now()) && soonest.Before(report.Until) {
		r.Notify(protocol.LevelInfo, "%s can't work on %s now, so its work goes to other machines", agent, machine)
		return
	}
	limit := *report.Limit
	limit.RetryAfterSeconds = new(max(time.Until(soonest).Seconds(), 0))
	r.absences.Add(agent, &limit, nil, false)
}
