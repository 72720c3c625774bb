package remote

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harnessd/harness/internal/host/socket"
	"github.com/harnessd/harness/protocol"
)

// answerTime keeps a host that is suspended from holding up the list of the others.
const answerTime = 5 * time.Second

// A Host is what one of a home's hosts says of itself.
type Host struct {
	Path string
	socket.Greeting
	Runs []protocol.RunInfo
	Err  error // why it could not be asked
}

// Survey asks every host of a home.
func Survey(ctx context.Context, home string) []Host {
	return slices.SortedFunc(answers(ctx, home), func(a, b Host) int { return strings.Compare(a.Path, b.Path) })
}

// answers gives the hosts in the order in which they answer.
func answers(ctx context.Context, home string) iter.Seq[Host] {
	return func(yield func(Host) bool) {
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		paths := socket.All(home)
		answered := make(chan Host, len(paths))
		for _, path := range paths {
			go func() { answered <- ask(ctx, path) }()
		}
		for range paths {
			host := <-answered
			if gone := errors.Is(host.Err, socket.ErrAbsent) || errors.Is(host.Err, ErrGone); !gone && !yield(host) {
				return
			}
		}
	}
}

func ask(ctx context.Context, path string) Host {
	c, err := Control(ctx, path)
	if err != nil {
		return Host{Path: path, Err: err}
	}
	defer c.Close()
	list, err := Call[protocol.RunListResult](ctx, c, "run/list", nil)
	if errors.Is(err, protocol.ErrBusy) { // it is shutting down
		err = ErrGone
	}
	if err != nil {
		err = fmt.Errorf("the host in process %d: %w", c.PID, err)
	}
	return Host{Path: path, Greeting: c.Greeting, Runs: list.Runs, Err: err}
}

// Find returns a run, and the path of its host's socket.
func Find(ctx context.Context, home, runID string) (run protocol.RunInfo, path string, err error) {
	for host := range answers(ctx, home) {
		if i := slices.IndexFunc(host.Runs, func(run protocol.RunInfo) bool { return run.RunID == runID }); i >= 0 {
			return host.Runs[i], host.Path, nil
		}
		err = errors.Join(err, host.Err)
	}
	if err != nil {
		return run, "", fmt.Errorf("the run %.80q was not found, and may be in a host that can't be asked: %w", runID, err)
	}
	return run, "", NoRun(runID)
}

// NoRun is the refusal of a run that no host has.
func NoRun(runID string) error {
	refusal := protocol.Errorf(protocol.ErrInvalidParams, "runId: no run %.80q is under way; run/list names those that are", runID)
	refusal.Data = &protocol.ErrorData{Reason: "no_run"}
	return refusal
}

// Forward makes a request of the host that has a run.
func Forward[R any](ctx context.Context, home, runID, method string, params any) (result R, err error) {
	_, path, err := Find(ctx, home, runID)
	if err != nil {
		return result, err
	}
	c, err := Control(ctx, path)
	if err != nil {
		return result, err
	}
	defer c.Close()
	return Call[R](ctx, c, method, params)
}

// askAll calls ask, side by side, with each host that can be reached.
func askAll(ctx context.Context, home string, ask func(ctx context.Context, path string, c *Client)) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	var asking sync.WaitGroup
	for _, path := range socket.All(home) {
		asking.Go(func() {
			if c, err := Control(ctx, path); err == nil {
				defer c.Close()
				ask(ctx, path, c)
			}
		})
	}
	asking.Wait()
}

// AskToClose asks every host to close a session, which it does if it has no use for it.
func AskToClose(ctx context.Context, home, sessionID string) {
	askAll(ctx, home, func(ctx context.Context, _ string, c *Client) {
		_, _ = Call[protocol.OKResult](ctx, c, "session/close", protocol.SessionParams{SessionID: sessionID}) // the caller finds out by trying
	})
}

// Requests returns the approvals and questions that wait in the hosts of other processes.
func Requests(ctx context.Context, home string) (requests []protocol.PendingRequest) {
	var mu sync.Mutex
	askAll(ctx, home, func(ctx context.Context, _ string, c *Client) {
		if c.PID == os.Getpid() {
			return
		}
		list, _ := c.Pending(ctx) // a survey names the hosts that don't answer
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, list.Requests...)
	})
	return requests
}

// Holder returns the path of the socket of the host in which a session is open, or "".
func Holder(ctx context.Context, home, sessionID string) string {
	ctx, found := context.WithCancel(ctx)
	defer found()
	var holder atomic.Pointer[string]
	askAll(ctx, home, func(ctx context.Context, path string, c *Client) {
		list, _ := Call[protocol.SessionListResult](ctx, c, "session/list", nil) // one that doesn't answer has no events to give
		for _, session := range list.Sessions {
			if session.SessionID == sessionID && session.State != protocol.SessionClosed && session.State != protocol.SessionElsewhere {
				holder.Store(&path)
				found()
			}
		}
	})
	return protocol.OrZero(holder.Load())
}
