package loop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// width returns how many tasks the run works on at once.
func (r *Run) width() int {
	if r.pool != nil && r.pool.elastic {
		return int(r.pool.slots.Load())
	}
	return r.workers
}

// watchMembers follows the workers that come, go and meet limits, until ctx ends.
func (r *Run) watchMembers(ctx context.Context) {
	settings := r.opening.Settings
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		members, err := r.pool.relay.Pool(ctx, r.server(settings.Fleet))
		if err != nil {
			continue // the orders say so
		}
		r.seeMembers(members, settings.Fleet)
		for _, agent := range r.candidates(settings) {
			r.seeLimits(members, r.ticket(settings.Fleet, r.sandbox != nil, agent))
		}
	}
}

// seeLimits benches a ticket's agent once every machine has met a limit, and has it back as soon as one that has not joins or is heard again.
func (r *Run) seeLimits(members fleet.Pool, ticket fleet.Ticket) {
	agent := ticket.Agents[0]
	switch until := r.limitedUntil(members, ticket); {
	case len(members.Takers(ticket)) == 0:
	case !until.After(time.Now()):
		if r.absences.CutShort(agent) {
			r.wake()
		}
	case len(r.absences.Free([]string{agent})) > 0:
		r.bench(agent, protocol.Failure{Code: protocol.CodeRateLimited, Category: protocol.CategoryTransient, Retryable: true, Message: "every machine has met a limit"}, until)
	}
}

// seeMembers counts the slots that can take the run's work, and names the workers of other versions.
func (r *Run) seeMembers(members fleet.Pool, table config.Fleet) {
	for _, w := range members.Workers {
		if err := fleet.CheckVersion(fmt.Sprintf("the worker %s, of release %s,", w.Name, w.Release), w.Version); err != nil {
			r.WarnOnce("%v. It gets no work", err)
		}
	}
	r.pool.members.Store(&members)
	slots := 0
	for _, w := range members.Takers(r.ticket(table, r.sandbox != nil)) {
		if slices.ContainsFunc(w.Agents, func(agent string) bool { return slices.Contains(r.pool.agents, agent) }) {
			slots += w.Slots
		}
	}
	width := int32(min(max(slots/max(len(r.record.Params.Race), 1), 1), config.MaxFleetWorkers))
	if r.pool.slots.Swap(width) < width {
		r.wake()
	}
}

// A reportedLimit counts only while the pool's list may still lack it. After that the machine's own word does, since it may have been restarted with another login.
type reportedLimit struct{ until, at time.Time }

// limitedUntil returns when the first of the machines that could take a ticket offers its agent again. That is past if one does now.
func (r *Run) limitedUntil(members fleet.Pool, ticket fleet.Ticket) time.Time {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	var ends []time.Time
	for _, w := range members.Takers(ticket) {
		until := w.Limited[ticket.Agents[0]]
		if told := r.pool.limited[[2]string{w.Name, ticket.Agents[0]}]; time.Since(told.at) < fleet.SilentAfter && told.until.After(until) {
			until = told.until
		}
		ends = append(ends, until)
	}
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

// noteLimit benches an agent for the whole run only once every machine that offers it has met a limit.
func (r *Run) noteLimit(ctx context.Context, job *records.Job, machine string, report *fleet.Report) {
	agent := report.Result.Agent
	r.pool.mu.Lock()
	r.pool.limited[[2]string{machine, agent}] = reportedLimit{until: report.Until, at: time.Now()}
	r.pool.mu.Unlock()
	members, _ := r.pool.relay.Pool(ctx, r.server(job.Settings.Fleet)) // without it, the agent is benched as on one machine
	ticket := r.ticket(job.Settings.Fleet, job.Sandbox, agent)
	until := r.limitedUntil(members, ticket)
	switch {
	case len(members.Takers(ticket)) == 0:
		r.bench(agent, *report.Limit, report.Until)
	case until.After(time.Now()) || !until.Before(report.Until):
		r.bench(agent, *report.Limit, until)
	default:
		r.Notify(protocol.LevelInfo, "%s can't work on %s now, so its work goes to other machines", agent, quote.Line(machine, 100))
	}
}

func (r *Run) bench(agent string, limit protocol.Failure, until time.Time) {
	limit.RetryAfterSeconds = new(max(time.Until(until).Seconds(), 0))
	r.absences.Add(agent, &limit, nil, false)
}

// wantedAgents returns the agents that can work now, in the order in which to ask them. One that no worker offers comes last,
// unless it is the run's own and has not failed: the user chose it, and its workers may be about to join.
func (r *Run) wantedAgents(settings *config.Config) []string {
	free := r.absences.Free(r.candidates(settings))
	if r.pool == nil || len(r.record.Params.Race) > 0 {
		return free
	}
	first := paths.Where(free, func(agent string) bool {
		return agent == r.record.Params.Agent && !r.absences.HasFailed(agent) || r.isOffered(agent, settings)
	})
	return append(first, paths.Without(free, first)...)
}

func (r *Run) isOffered(agent string, settings *config.Config) bool {
	return len(r.pool.members.Load().Takers(r.ticket(settings.Fleet, r.sandbox != nil, agent))) > 0
}

// announceLack tells loop.on_event, once, of a pool that has long been unable to take an order.
func (r *Run) announceLack(ctx context.Context, reason string, waited time.Duration) {
	if waited < longWait {
		return
	}
	if _, told := r.Told.LoadOrStore(NewsWait+reason, true); !told {
		r.announce(ctx, News{Kind: NewsWait, Message: reason})
	}
}

// lackOf says why no worker takes a ticket, and what to do about it.
func lackOf(members fleet.Pool, ticket fleet.Ticket, server fleet.Server, remote string) (reason, cure string) {
	needs := slices.Clone(ticket.Agents)
	for i := 1; i < len(needs); i++ {
		needs[i] += " (to judge or review)"
	}
	if ticket.Sandbox {
		needs = append(needs, "a sandbox")
	}
	reason = fmt.Sprintf("waiting for a worker on the queue %s that serves the repository of the remote %s", server.Queue, remote)
	if len(needs) > 0 {
		reason += ", with " + strings.Join(needs, " and ")
	}
	if len(ticket.Avoid) > 0 {
		reason += ", other than " + quote.List(ticket.Avoid)
	}
	var near []string
	for _, w := range members.Takers(fleet.Ticket{Version: ticket.Version, Repo: ticket.Repo, Avoid: ticket.Avoid}) {
		near = append(near, w.Name)
	}
	if len(near) > 0 {
		cure = "those that serve it lack that (" + quote.List(near) + "), so "
	}
	return reason, cure + "start one with `" + server.WorkerCommand(ticket.Agents...) + "`"
}
