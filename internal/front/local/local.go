// Package local is the service in this process, with its events decoded: what
// the commands, the SDK and the ACP server have in place of a daemon.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/host/feed"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/protocol"
)

// A Service is a [service.Service] and the one reader of its events.
type Service struct {
	*service.Service
	events feed.Reader
}

// Start returns a service that works in a scope, with extra agents beside the built-in ones.
func Start(at scope.Scope, extra ...agents.Agent) *Service {
	return StartWith(service.Options{Scope: at, Agents: extra})
}

// StartWith is [Start] with all of a service's options but its feed.
func StartWith(options service.Options) *Service {
	options.Feed = feed.New()
	return &Service{Service: service.New(options), events: feed.Reader{Feed: options.Feed}}
}

// Next waits for the next event of any session. The error is io.EOF after [Service.Close].
func (s *Service) Next(ctx context.Context) (protocol.Envelope, error) { return s.events.Next(ctx) }

// Skip drops the events that have come so far.
func (s *Service) Skip() { s.events.Skip() }

// Close stops every agent, and drops the events that nobody has read.
func (s *Service) Close() error {
	defer s.events.Feed.Discard()
	return s.Service.Close()
}

// Follow takes a step, and gives each event to see as it comes. When ctx ends the
// step is stopped, and still gets its last events and its result.
func (s *Service) Follow(ctx context.Context, params protocol.StepParams, see func(protocol.Envelope)) (protocol.StepResult, error) {
	pending, err := s.Step(ctx, params)
	if err != nil {
		return protocol.StepResult{}, err
	}
	defer s.StopWhenDone(ctx, params.SessionParams)()

	var result protocol.StepResult
	s.During(func() { result, err = pending() }, see)
	return result, err
}

// During calls work, and gives see each event until work has returned and none is left.
func (s *Service) During(work func(), see func(protocol.Envelope)) {
	running, ended := context.WithCancel(context.Background())
	go func() {
		defer ended()
		work()
	}()
	for {
		over := running.Err() != nil // even then, Next gives what is queued
		envelope, err := s.Next(running)
		switch {
		case err == nil:
			see(envelope)
		case !errors.Is(err, context.Canceled) && !errors.Is(err, io.EOF):
			see(protocol.Envelope{Event: protocol.ErrorReported{Message: err.Error()}})
		case over:
			return
		default:
			<-running.Done()
		}
	}
}

// ErrTerminated is the cause with which to end a context when it is the system that ends the program, and not the user.
// A run that is stopped for it can be resumed.
var ErrTerminated = fmt.Errorf("the program was terminated: %w", context.Canceled)

// StopWhenDone stops a session's work when ctx ends, until it is released, once.
// Releasing waits for a stop that has begun, which might otherwise reach the next step.
func (s *Service) StopWhenDone(ctx context.Context, session protocol.SessionParams) (release func()) {
	stopped := make(chan struct{})
	forget := context.AfterFunc(ctx, func() {
		defer close(stopped)
		if errors.Is(context.Cause(ctx), ErrTerminated) {
			s.Interrupt(session.SessionID)
			return
		}
		_, _ = s.Stop(context.Background(), protocol.StopParams{SessionParams: session}) // it fails only if the session is gone
	})
	return func() {
		if !forget() {
			<-stopped
		}
	}
}

// Leave closes a session, and reports whether it is kept: one in which nothing was said is deleted.
func (s *Service) Leave(ctx context.Context, session protocol.SessionParams) (kept bool, err error) {
	if _, err := s.CloseSession(ctx, session); err != nil {
		return false, err
	}
	page, err := s.Events(ctx, protocol.EventsParams{SessionParams: session, Limit: 1})
	if err != nil || len(page.Events) > 0 {
		return true, err
	}
	_, err = s.DeleteSession(ctx, session)
	return false, err
}
