// Package worker carries out a fleet's orders on this machine, with its own agents, logins and sandbox.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	Scope  scope.Scope
	Name   string
	Repos  []string // their addresses
	Agents []string // none for all that are ready
	Slots  int
	Log    *slog.Logger
}

// A Worker has some slots, each with a clone of its own of each repository.
type Worker struct {
	Self fleet.Worker

	options Options
	folder  string
	lock    *flock.Flock
	free    chan int // the slots, from 1
	aborted context.Context

	mu       sync.Mutex
	absences schedule.Absences
	limited  map[string]time.Time // until when, by agent
}

// New finds out what the machine can do. When aborted ends, its agents are stopped and their work is handed back.
func New(aborted context.Context, options Options) (*Worker, error) {
	w := &Worker{options: options, free: make(chan int, options.Slots), aborted: aborted, limited: map[string]time.Time{}}
	agents, err := readyAgents(aborted, options)
	if err != nil {
		return nil, err
	}
	_, noSandbox := sandbox.Available(options.Scope.Env)
	w.Self = fleet.Worker{Version: fleet.Version, Release: version.Number, Name: options.Name, Slots: options.Slots, Agents: agents, Sandbox: noSandbox == nil}
	for _, address := range options.Repos {
		w.Self.Repos = append(w.Self.Repos, fleet.RepoKey(address))
	}
	for slot := range options.Slots {
		w.free <- slot + 1
	}
	w.folder = filepath.Join(options.Scope.Home, "fleet", records.Slug(options.Name))
	for i, address := range options.Repos {
		post, err := w.post(w.Self.Repos[i], 1)
		if err == nil {
			_, err = post.Repo.RemoteRefs(aborted, address, "HEAD")
		}
		if err != nil {
			return nil, fmt.Errorf("--repo: this machine can't read it: %w", err)
		}
	}
	if w.lock, err = ownerlock.Take(aborted, filepath.Join(w.folder, "lock")); errors.Is(err, ownerlock.ErrOwned) {
		err = fmt.Errorf("a worker named %s is running here; give this one another --name", options.Name)
	}
	return w, err
}

// Close gives the slots' folders back.
func (w *Worker) Close() error { return w.lock.Close() }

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
	slices.Sort(ready)
	return slices.Compact(ready), nil
}

func (w *Worker) post(repo string, slot int) (fleet.Post, error) {
	const longestTransfer = 30 * time.Minute
	env := w.options.Scope.Env
	clone, err := git.Init(filepath.Join(w.folder, repo, "slot-"+strconv.Itoa(slot)), env)
	return fleet.Post{Repo: clone.With(env, longestTransfer), Remote: w.options.Repos[slices.Index(w.Self.Repos, repo)]}, err
}

// Serve carries out an order, or declines it. The server keeps the text of an error, so the cause is only in the log.
func (w *Worker) Serve(ctx context.Context, ticket fleet.Ticket, watch func(func() fleet.Status)) (fleet.Status, error) {
	if !w.Self.Takes(ticket) || w.isLimited(ticket.Agents) || w.aborted.Err() != nil {
		return fleet.Status{}, fmt.Errorf("%s can't take this order now", w.Self.Name)
	}
	var slot int
	select {
	case slot = <-w.free:
		defer func() { w.free <- slot }()
	default:
		return fleet.Status{}, fmt.Errorf("%s has no free slot", w.Self.Name)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.aborted, cancel)()
	log := w.options.Log.With("order", ticket.ID, "slot", slot)
	post, err := w.post(ticket.Repo, slot)
	var courier *fleet.Courier
	if err == nil {
		courier, err = fleet.Claim(ctx, post, ticket.ID, w.Self.Name)
	}
	if errors.Is(err, fleet.ErrWithdrawn) {
		return fleet.Status{}, nil
	}
	if err != nil {
		log.Error("an order can't be taken", "cause", err)
		return fleet.Status{}, fmt.Errorf("%s can't fetch from the remote, or push to it", w.Self.Name)
	}
	watch(courier.Status)
	log.Info("begun", "task", courier.Order.Entry.TaskID, "agents", strings.Join(ticket.Agents, ","))
	work, report := w.carryOut(ctx, post.Repo, courier, slot)
	err = deliver(ctx, courier, work, &report)
	status := courier.Status()
	if status.Done = err == nil; err != nil {
		log.Warn("its end could not be reported", "cause", errors.Join(err, context.Cause(ctx)), "tokens", report.Result.Spend.Tokens())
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
		host.During(func() { work, report, err = host.Serve(ctx, courier, slot) }, courier.See)
		if report.Limit != nil {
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
	if result.Halt != nil {
		result.Halt.Message = "on " + w.Self.Name + ": " + result.Halt.Message
	}
	return work, report
}

// deliver pushes the report until that works, since it is paid for.
func deliver(ctx context.Context, courier *fleet.Courier, work string, report *fleet.Report) error {
	calm, cancel := proc.WithGrace(ctx, 10*time.Second)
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
	w.limited[agent] = until
	return until.UTC()
}

func (w *Worker) isLimited(agents []string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(agents, func(agent string) bool { return time.Now().Before(w.limited[agent]) })
}
