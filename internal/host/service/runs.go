package service

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/internal/loop"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// ownRuns returns this host's runs and lone steps.
func (l *loops) ownRuns() map[*sessions.Session]*loop.Run {
	l.mu.Lock()
	runs := maps.Clone(l.runs)
	l.mu.Unlock()
	// Asking for the activity waits for one that has sent its last event.
	maps.DeleteFunc(runs, func(session *sessions.Session, _ *loop.Run) bool { return session.Activity() == nil })
	return runs
}

// Runs describes the runs of every host that shares this harness home.
func (s *Service) Runs(ctx context.Context, _ struct{}) (protocol.RunListResult, error) {
	result := protocol.RunListResult{Runs: []protocol.RunInfo{}, Problems: []string{}}
	for _, run := range s.loops.ownRuns() {
		result.Runs = append(result.Runs, run.Info())
	}
	if !s.controls() {
		for _, other := range remote.Survey(ctx, s.scope.Home) {
			result.Runs = append(result.Runs, other.Runs...)
			if other.Err != nil {
				result.Problems = append(result.Problems, other.Err.Error())
			}
		}
	}
	slices.SortStableFunc(result.Runs, func(a, b protocol.RunInfo) int { return strings.Compare(a.RunID, b.RunID) })
	result.Runs = slices.CompactFunc(result.Runs, func(a, b protocol.RunInfo) bool { return a.RunID == b.RunID }) // this host has answered too
	return result, nil
}

// describe returns what a run of any host is doing, or nil if that can't be asked.
func (s *Service) describe(ctx context.Context, runID string) *protocol.RunInfo {
	if _, run := s.runNamed(runID); run != nil {
		return new(run.Info())
	}
	info, _, err := remote.Find(ctx, s.scope.Home, runID)
	if err != nil {
		return nil
	}
	return &info
}

func (s *Service) runNamed(runID string) (*sessions.Session, *loop.Run) {
	for session, run := range s.loops.ownRuns() {
		if run.ID() == runID {
			return session, run
		}
	}
	return nil, nil
}

// A target is the run that a request is for: the one with that id, or else its session's.
type target struct {
	sessionID, runID string
	method           string // by which another host is asked
	params           any
}

// control calls do with a run of this host's, which is nil for a session that has none. For another host's, it asks that.
func control[R any](ctx context.Context, s *Service, t target, do func(*sessions.Session, *loop.Run) (R, error)) (result R, err error) {
	if t.runID == "" {
		session, run, err := s.runOf(t.sessionID)
		if err != nil {
			return result, err
		}
		return do(session, run)
	}
	if session, run := s.runNamed(t.runID); run != nil {
		return do(session, run)
	}
	if s.controls() {
		return result, remote.NoRun(t.runID)
	}
	return remote.Forward[R](ctx, s.scope.Home, t.runID, t.method, t.params)
}

// Stop ends a run, or what a session is doing, and waits until it has ended. With AfterIteration it only asks.
func (s *Service) Stop(ctx context.Context, params protocol.StopParams) (protocol.StopResult, error) {
	if recalled, err := s.recall(ctx, params); recalled || err != nil {
		return protocol.StopResult{OK: err == nil, Stopped: recalled}, err
	}
	t := target{params.SessionID, params.RunID, "stop", params}
	return control(ctx, s, t, func(session *sessions.Session, run *loop.Run) (protocol.StopResult, error) {
		running := session.Activity() != nil
		if run != nil {
			run.Dismiss()
		}
		if !params.AfterIteration {
			running = session.Stop() || running
		}
		return protocol.StopResult{OK: true, Stopped: running || run != nil}, nil
	})
}

// Pause holds a run after its current iteration.
func (s *Service) Pause(ctx context.Context, params protocol.PauseParams) (protocol.PauseResult, error) {
	return s.setPaused(ctx, target{params.SessionID, params.RunID, "pause", params}, true)
}

// Resume lets a paused run go on.
func (s *Service) Resume(ctx context.Context, params protocol.PauseParams) (protocol.PauseResult, error) {
	return s.setPaused(ctx, target{params.SessionID, params.RunID, "resume", params}, false)
}

func (s *Service) setPaused(ctx context.Context, t target, paused bool) (protocol.PauseResult, error) {
	return control(ctx, s, t, func(_ *sessions.Session, run *loop.Run) (protocol.PauseResult, error) {
		if run == nil || run.IsStep() {
			return protocol.PauseResult{OK: true}, nil
		}
		run.SetPaused(paused)
		return protocol.PauseResult{OK: true, RunID: new(run.ID()), Paused: paused}, nil
	})
}

// Tell says something to a run's agents: to those at work if they can be steered, and to all later ones.
func (s *Service) Tell(ctx context.Context, params protocol.TellParams) (protocol.TellResult, error) {
	t := target{params.SessionID, params.RunID, "run/tell", params}
	return control(ctx, s, t, func(session *sessions.Session, run *loop.Run) (protocol.TellResult, error) {
		if run == nil {
			return protocol.TellResult{}, protocol.Errorf(protocol.ErrInvalidParams, "runId: this session has no run; name one from run/list")
		}
		if err := run.Tell(params.Text); err != nil {
			return protocol.TellResult{}, err
		}
		ctx, cancel := context.WithTimeout(ctx, steerTimeout)
		defer cancel()
		return protocol.TellResult{RunID: run.ID(), Steered: session.SteerJobs(ctx, params.Text)}, nil
	})
}

// announce tells the folder's other clients that this one has begun some work on its tasks.
func (s *Service) announce(session *sessions.Session, run *loop.Run) {
	for _, client := range s.present() {
		if client != s && !client.controls() && client.scope.Dir == session.Dir() {
			line, _ := json.Marshal(protocol.Envelope{Time: time.Now(), Event: protocol.OtherRunStarted{RunID: run.ID()}}) // it is only text
			client.feed.Listen(sessions.Batch{Lines: append(line, '\n')})
		}
	}
}
