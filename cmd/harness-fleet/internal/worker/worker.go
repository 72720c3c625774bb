// Package worker carries out a fleet's orders on this machine, with its own agents, logins and sandbox.
package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/store/ownerlock"
	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/protocol"
)

// Options are what the machine's owner offers.
type Options struct {
	Scope    scope.Scope
	Name     string
	Repos    []string // their addresses
	Agents   []string // none for all that are ready
	Slots    int
	Confines bool // Scope asks for the sandbox
	Log      *slog.Logger
}

// A Worker makes as many attempts at once as it has slots. As many runs of the checks may go on beside them,
// since finished work would otherwise wait to land until some agent has ended. Each order has a clone to itself.
//
// One goroutine sends each late bill, until that has worked or the worker is closed.
type Worker struct {
	self     fleet.Worker
	options  Options
	folder   string
	lock     *flock.Flock
	gateTurn chan struct{}
	aborted  context.Context

	open    context.Context
	close   context.CancelFunc
	billing sync.WaitGroup

	mu       sync.Mutex
	inUse    map[int]bool              // by the number of each slot that has an order: whether that is an attempt
	known    map[string]*records.Known // by their folders
	absences schedule.Absences
	limited  map[string]time.Time // until when, by agent
}

// New finds out what the machine can do. When aborted ends, its agents are stopped and their work is handed back.
func New(aborted context.Context, options Options) (*Worker, error) {
	w := &Worker{
		options: options, aborted: aborted, gateTurn: make(chan struct{}, 1),
		inUse: map[int]bool{}, known: map[string]*records.Known{}, limited: map[string]time.Time{},
	}
	agents, err := readyAgents(aborted, options)
	if err != nil {
		return nil, err
	}
	_, noSandbox := sandbox.Available(options.Scope.Env)
	w.self = fleet.Worker{
		Version: fleet.Version, Release: version.Number, Name: options.Name, Slots: options.Slots, Agents: agents,
		Sandbox: noSandbox == nil, Confines: options.Confines,
	}
	for _, address := range options.Repos {
		w.self.Repos = append(w.self.Repos, fleet.RepoKey(address))
	}
	w.folder = filepath.Join(options.Scope.Home, "fleet", records.Slug(options.Name))
	for _, repo := range w.self.Repos {
		post, err := w.post(repo, 1)
		if err == nil {
			err = post.Try(aborted)
		}
		if err != nil {
			return nil, fmt.Errorf("--repo: %w", err)
		}
	}
	if w.lock, err = ownerlock.Take(aborted, filepath.Join(w.folder, "lock")); errors.Is(err, ownerlock.ErrOwned) {
		err = fmt.Errorf("a worker named %s is running here; give this one another --name", options.Name)
	}
	if err != nil {
		return nil, err
	}
	w.open, w.close = context.WithCancel(context.Background())
	w.sendOldBills()
	return w, nil
}

// Close gives the slots' folders back.
func (w *Worker) Close() error {
	w.close()
	w.billing.Wait()
	return w.lock.Close()
}

// Self says what the worker offers, and how much of that is in use.
func (w *Worker) Self() fleet.Worker {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.limited, func(_ string, until time.Time) bool { return until.Before(time.Now()) })
	self := w.self
	self.Busy, self.Limited = w.count(true), maps.Clone(w.limited)
	return self
}

// count needs w.mu.
func (w *Worker) count(attempts bool) (orders int) {
	for _, isAttempt := range w.inUse {
		if isAttempt == attempts {
			orders++
		}
	}
	return orders
}

// occupy returns the lowest slot that is free, so that no more clones are made than are needed. It returns 0 if there is no room.
func (w *Worker) occupy(isAttempt bool) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count(isAttempt) == w.self.Slots {
		return 0
	}
	for slot := 1; ; slot++ {
		if _, taken := w.inUse[slot]; !taken {
			w.inUse[slot] = isAttempt
			return slot
		}
	}
}

func (w *Worker) vacate(slot int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.inUse, slot)
}

// readyAgents takes a name that this machine doesn't know for that of a runner in a repository's own settings.
func readyAgents(ctx context.Context, options Options) ([]string, error) {
	host := local.Start(options.Scope)
	defer host.Close()
	known, err := host.Agents(ctx, protocol.SessionParams{})
	if err != nil {
		return nil, err
	}
	ready := slices.Clone(options.Agents)
	for _, agent := range known.Agents {
		switch isReady := agent.Installed && (agent.LoggedIn == nil || *agent.LoggedIn); {
		case isReady && len(options.Agents) == 0:
			ready = append(ready, agent.Name)
		case !isReady && slices.Contains(options.Agents, agent.Name):
			return nil, fmt.Errorf("--agent: %s is not ready here: %s", agent.Name, protocol.OrZero(agent.Hint))
		}
	}
	for _, name := range options.Agents {
		if !slices.ContainsFunc(known.Agents, func(agent protocol.AgentInfo) bool { return agent.Name == name }) {
			options.Log.Warn("this machine knows no such agent, so it is offered as a runner of the repository's own", "agent", name)
		}
	}
	if len(ready) == 0 {
		options.Log.Warn("no agent is ready here, so this worker will only run checks; install one and log in, or name a runner of the repository's own with --agent")
	}
	slices.Sort(ready)
	return slices.Compact(ready), nil
}

func (w *Worker) post(repo string, slot int) (fleet.Post, error) {
	const longestTransfer = 30 * time.Minute
	env := w.options.Scope.Env
	clone, err := git.Init(filepath.Join(w.folder, repo, "slot-"+strconv.Itoa(slot)), env)
	return fleet.Post{Repo: clone.With(env, longestTransfer), Remote: w.options.Repos[slices.Index(w.self.Repos, repo)]}, err
}

// Serve carries out an order, or declines it. The server keeps the text of an error, so the cause is only in the log.
func (w *Worker) Serve(ctx context.Context, ticket fleet.Ticket, watch func(func() fleet.Status)) (fleet.Status, error) {
	if !w.self.Takes(ticket) || w.isLimited(ticket.Agents) || w.aborted.Err() != nil {
		return fleet.Status{}, fmt.Errorf("%s can't take this order now", w.self.Name)
	}
	slot := w.occupy(len(ticket.Agents) > 0)
	if slot == 0 {
		return fleet.Status{}, fmt.Errorf("%s has no free slot", w.self.Name)
	}
	defer w.vacate(slot)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.aborted, cancel)()
	log := w.options.Log.With("order", ticket.ID, "slot", slot)
	post, err := w.post(ticket.Repo, slot)
	billFile := filepath.Join(w.billFolder(ticket.Repo), records.NewID()+".json")
	var courier *fleet.Courier
	if err == nil {
		courier, err = fleet.Claim(ctx, post, ticket, w.self.Name, billFile)
	}
	if errors.Is(err, fleet.ErrWithdrawn) {
		return fleet.Status{}, nil
	}
	if err != nil {
		log.Error("an order can't be taken", "cause", err)
		return fleet.Status{Version: fleet.Version, CutOff: w.self.Name}, fmt.Errorf("%s can't fetch from the remote, or push to it", w.self.Name)
	}
	courier.OnCutOff = func(err error) { log.Warn("a push has failed, and is tried again", "cause", err) }
	watch(courier.Status)
	log.Info("begun", "task", courier.Order.Entry.TaskID, "agents", strings.Join(ticket.Agents, ","))
	work, report := w.carryOut(ctx, post.Repo, courier, slot)
	err = deliver(ctx, courier, work, &report)
	status := courier.Status()
	if status.Done, status.Passed = err == nil, report.Result.Stands(); err != nil {
		log.Warn("its end could not be reported", "cause", errors.Join(err, context.Cause(ctx)), "tokens", report.Result.Spend.Tokens())
		w.sendBill(ticket.Repo, billFile)
	} else {
		log.Info("ended", "passed", report.Result.Stands(), "reason", report.Result.Reason)
	}
	return status, nil
}

func (w *Worker) carryOut(ctx context.Context, clone *git.Repo, courier *fleet.Courier, slot int) (work string, report fleet.Report) {
	order := courier.Order
	err := clone.Vacate(ctx, order.Base)
	if order.Folder != "" && !filepath.IsLocal(order.Folder) {
		err = errors.New("the order is damaged")
	}
	if err == nil {
		host := local.StartWith(service.Options{Scope: w.options.Scope.In(filepath.Join(clone.Root, order.Folder)), Record: courier.Record})
		host.During(func() {
			work, report, err = host.Serve(ctx, courier, fleet.Slot{Number: slot, GateTurn: w.gateTurn, Known: w.knownOf(clone, order.Folder)})
		}, courier.See)
		if report.Limit != nil {
			report.Limit.Message = "on " + w.self.Name + ": " + report.Limit.Message
			report.Until = w.bench(order.Spec.Agent, report.Limit, host.Quotas())
		} else if report.Result.Outcome.Status == protocol.StatusSucceeded {
			w.absences.Worked(order.Spec.Agent)
		}
		if err != nil {
			err = host.Masked(err, nil)
		}
		_ = host.Close() // its session was only for this order
	}
	result := &report.Result
	switch {
	case err == nil:
	case ctx.Err() != nil:
		result.Interrupt()
	default:
		result.EndTurn(protocol.CodeInvalidConfiguration, err.Error())
		result.Excuse(err.Error())
		result.Halt = records.Failed(records.DetailSetup, err)
	}
	if w.aborted.Err() != nil && result.Outcome.Status == protocol.StatusCancelled && result.Uncharged {
		result.Reason = w.self.Name + " was shut down, and has handed it back"
	}
	if result.Halt != nil {
		result.Halt.Message = "on " + w.self.Name + ": " + result.Halt.Message
	}
	return work, report
}

// knownOf returns the gates' results for the project in a folder of a repository. They are kept beside its clones.
func (w *Worker) knownOf(clone *git.Repo, folder string) *records.Known {
	dir := filepath.Join(filepath.Dir(clone.Root), fmt.Sprintf("results-%.6x", sha256.Sum256([]byte(folder))))
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.known[dir] == nil {
		w.known[dir] = records.KnownIn(dir)
	}
	return w.known[dir]
}

// deliver pushes the report until that works, since it is paid for.
func deliver(ctx context.Context, courier *fleet.Courier, work string, report *fleet.Report) error {
	calm, cancel := proc.WithGrace(ctx, lastTry)
	defer cancel()
	for {
		err := courier.Send(calm, work, report)
		if err == nil || errors.Is(err, fleet.ErrWithdrawn) {
			return err
		}
		select {
		case <-calm.Done():
			return err
		case <-time.After(2 * time.Second):
		}
	}
}

// bench takes no work for an agent until its limit resets. One that waiting won't help is tried again once its owner has had time to mend it.
func (w *Worker) bench(agent string, limit *protocol.Failure, quotas []protocol.Quota) time.Time {
	w.absences.Add(agent, limit, quotas, true)
	until := w.absences.Soonest([]string{agent}).Until
	if until.IsZero() {
		until = time.Now().Add(15 * time.Minute)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limited[agent] = until.UTC().Round(time.Millisecond)
	return until.UTC()
}

func (w *Worker) isLimited(agents []string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(agents, func(agent string) bool { return time.Now().Before(w.limited[agent]) })
}
