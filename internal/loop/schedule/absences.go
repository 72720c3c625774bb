package schedule

import (
	"slices"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

const (
	firstBackOff   = 5 * time.Second
	longestBackOff = 30 * time.Minute
	// withStandIn is the shortest absence of an agent whose limit has no known end, while another can work.
	withStandIn = time.Minute
	// mostBackOffs in a row take about eight hours, after which an outage is not worth waiting for.
	mostBackOffs = 24
)

// Absences know which agents can't work at present, and until when. The zero value is ready.
type Absences struct {
	mu      sync.Mutex
	benched map[string]Absence
	current string // the agent that last took a task
}

// An Absence is why an agent can't work.
type Absence struct {
	Failure *protocol.Failure
	Until   time.Time // zero if waiting can't help
	times   int       // in a row
}

// Add takes an agent out after a failure, until its limit resets if it said when, else for longer each time.
func (s *Absences) Add(agent string, failure *protocol.Failure, quotas []protocol.Quota, hasStandIn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, old := time.Now().Round(0), s.benched[agent]
	next := Absence{Failure: failure, times: old.times}
	if !old.Until.After(now) { // several workers that meet one limit count once
		next.times++
	}
	backOff := min(firstBackOff<<min(next.times-1, mostBackOffs), longestBackOff)
	switch reset := resetOf(agent, quotas); {
	case !failure.Retryable || next.times > mostBackOffs:
	case failure.RetryAfterSeconds != nil:
		// A wait that has proved too short is not believed for ever.
		next.Until = now.Add(max(config.Seconds(*failure.RetryAfterSeconds).Duration(), backOff/firstBackOff*time.Second))
	case reset.After(now) && failure.Code == protocol.CodeRateLimited:
		next.Until = reset
	case hasStandIn:
		next.Until = now.Add(max(backOff, withStandIn))
	default:
		next.Until = now.Add(backOff)
	}
	if s.benched == nil {
		s.benched = map[string]Absence{}
	}
	s.benched[agent] = next
}

// resetOf returns when the last of an agent's full quotas resets.
func resetOf(agent string, quotas []protocol.Quota) (reset time.Time) {
	for _, quota := range quotas {
		if quota.Agent == agent && protocol.OrZero(quota.UsedPercent) >= 100 && protocol.OrZero(quota.ResetsAt).After(reset) {
			reset = *quota.ResetsAt
		}
	}
	return reset
}

// Worked forgets an agent's past failures, unless another worker has just benched it.
func (s *Absences) Worked(agent string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isFree(agent) {
		delete(s.benched, agent)
	}
}

// HasFailed reports whether an agent has been taken out, and has not worked since.
func (s *Absences) HasFailed(agent string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, benched := s.benched[agent]
	return benched
}

// CutShort ends an absence that waiting would have ended, and reports whether there was one. It still counts among those in a row.
func (s *Absences) CutShort(agent string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, away := time.Now().Round(0), s.benched[agent]
	if !away.Until.After(now) {
		return false
	}
	away.Until = now
	s.benched[agent] = away
	return true
}

func (s *Absences) isFree(agent string) bool {
	away, benched := s.benched[agent]
	return !benched || !away.Until.IsZero() && !away.Until.After(time.Now())
}

// Free returns those of agents that can work now.
func (s *Absences) Free(agents []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(agents), func(agent string) bool { return !s.isFree(agent) })
}

// Assign notes who takes the next task, and returns who took the last.
func (s *Absences) Assign(agent string) (previous string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous, s.current = s.current, agent
	return previous
}

// Soonest returns nothing if one of agents is free, and otherwise the absence of the one that will be back first.
func (s *Absences) Soonest(agents []string) (first Absence) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, agent := range agents {
		if s.isFree(agent) {
			return Absence{}
		}
		away := s.benched[agent]
		if first.Failure == nil || !away.Until.IsZero() && (first.Until.IsZero() || away.Until.Before(first.Until)) {
			first = Absence{Failure: new(*away.Failure), Until: away.Until}
			first.Failure.Message = agent + ": " + away.Failure.Message
		}
	}
	return first
}
