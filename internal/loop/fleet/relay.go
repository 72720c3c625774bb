package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/proc"
)

// A Relay is the coordinator's way to Temporal: it runs [Program], so that no other command links the SDK.
// One process serves all calls. It is started by the first, and again if it has died. Many goroutines may use it.
type Relay struct {
	Env []string
	Dir string

	mu      sync.Mutex
	running *relayProcess
	calls   int
}

// A relayProcess has one goroutine, which reads its replies until it has ended.
type relayProcess struct {
	process *proc.Process
	in      io.Writer
	waiting sync.Map // from a call's number to its channel, which holds only the latest reply
	ended   chan struct{}
	err     error // set before ended is closed
}

// start prefers the program that was installed with this one.
func (r *Relay) start() (*relayProcess, error) {
	self, _ := os.Executable() // without it, PATH is left
	program, err := proc.LookPath(filepath.Join(filepath.Dir(self), Program), r.Env)
	if err != nil {
		program, err = proc.LookPath(Program, r.Env)
	}
	if err != nil {
		return nil, fmt.Errorf("a fleet needs the program %s, which `make install` puts beside harness: %w", Program, err)
	}
	process, pipes, err := proc.StartPiped(proc.Command{Argv: []string{program, "relay"}, Dir: r.Dir, Env: r.Env}, false)
	if err != nil {
		return nil, err
	}
	p := &relayProcess{process: process, in: pipes.In, ended: make(chan struct{})}
	go func() {
		var copying sync.WaitGroup
		complaint := proc.NewTail(2000)
		copying.Go(func() { _, _ = io.Copy(complaint, pipes.Err) })
		err := p.dispatch(pipes.Out)
		process.Stop()
		copying.Wait()
		pipes.Close()
		p.err = fmt.Errorf("%s ended (%w): %s", Program, err, strings.TrimSpace(complaint.String()))
		close(p.ended)
	}()
	return p, nil
}

// dispatch never waits for a caller: each status says all that the earlier ones did.
func (p *relayProcess) dispatch(out io.Reader) error {
	for lines := json.NewDecoder(out); ; {
		var reply Reply
		if err := lines.Decode(&reply); err != nil {
			return err
		}
		found, _ := p.waiting.Load(reply.Call)
		if replies, waits := found.(chan Reply); waits {
			select {
			case <-replies:
			default:
			}
			replies <- reply
		}
	}
}

func (p *relayProcess) write(request Request) {
	request.Version = Version
	line, _ := json.Marshal(request)      // it is plain data
	_, _ = p.in.Write(append(line, '\n')) // if it has ended, its complaint says why
}

func (p *relayProcess) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (r *Relay) next() (p *relayProcess, call int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil || r.running.hasEnded() {
		r.running, err = r.start()
	}
	r.calls++
	return r.running, r.calls, err
}

// call gives see each reply to a request, for as long as that asks for more.
func (r *Relay) call(ctx context.Context, request Request, cancel <-chan struct{}, see func(Reply) (more bool)) error {
	p, call, err := r.next()
	if err != nil {
		return err
	}
	replies := make(chan Reply, 1)
	p.waiting.Store(call, replies)
	defer p.waiting.Delete(call)
	request.Call = call
	p.write(request)
	for {
		select {
		case reply := <-replies:
			if reply.Error != "" {
				return errors.New(reply.Error)
			}
			if !see(reply) {
				return nil
			}
		case <-cancel:
			p.write(Request{Call: call, Cancel: true})
			cancel = nil
		case <-ctx.Done():
			p.write(Request{Call: call, Leave: true})
			return ctx.Err()
		case <-p.ended:
			return p.err
		}
	}
}

// Pool returns the workers.
func (r *Relay) Pool(ctx context.Context, server Server) (pool Pool, err error) {
	err = r.call(ctx, Request{Server: server}, nil, func(reply Reply) bool {
		pool = reply.Pool
		return false
	})
	return pool, err
}

// Follow places an order unless it has been placed, and sends its status until that is over or ctx ends.
// To stop following leaves the order as it is; closing cancel ends it.
func (r *Relay) Follow(ctx context.Context, server Server, ticket Ticket, cancel <-chan struct{}, see func(Status)) error {
	return r.call(ctx, Request{Server: server, Ticket: &ticket}, cancel, func(reply Reply) bool {
		see(reply.Status)
		return !reply.Status.Over
	})
}

// Drop ends an order at the server, without waiting for its worker, which stops as soon as it hears of that.
func (r *Relay) Drop(ctx context.Context, server Server, ticket Ticket) error {
	return r.call(ctx, Request{Server: server, Ticket: &ticket, Drop: true}, nil, func(Reply) bool { return false })
}

// Close ends the process.
func (r *Relay) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running != nil {
		r.running.process.Stop()
		<-r.running.ended
	}
}
