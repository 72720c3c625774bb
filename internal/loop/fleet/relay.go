package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/proc"
)

// A Relay is the coordinator's way to Temporal: it runs [Program], so that no other command links the SDK.
type Relay struct {
	Server Server
	Env    []string
	Dir    string
}

// command prefers the program that was installed with this one.
func (r Relay) command() (proc.Command, error) {
	self, _ := os.Executable() // without it, PATH is left
	program, err := proc.LookPath(filepath.Join(filepath.Dir(self), Program), r.Env)
	if err != nil {
		program, err = proc.LookPath(Program, r.Env)
	}
	if err != nil {
		return proc.Command{}, fmt.Errorf("a fleet needs the program %s, which `make install` puts beside harness: %w", Program, err)
	}
	return proc.Command{Argv: []string{program, "relay"}, Dir: r.Dir, Env: r.Env}, nil
}

func (r Relay) request(ticket *Ticket) []byte {
	line, _ := json.Marshal(Request{Version, r.Server, ticket}) // it is plain data
	return append(line, '\n')
}

// Pool returns the workers.
func (r Relay) Pool(ctx context.Context) (pool Pool, err error) {
	command, err := r.command()
	if err != nil {
		return pool, err
	}
	var out bytes.Buffer
	complaint := proc.NewTail(2000)
	code, err := proc.Run(ctx, command, r.request(nil), &out, complaint)
	if err != nil {
		return pool, err
	}
	if code != 0 {
		return pool, fmt.Errorf("%s", strings.TrimSpace(complaint.String()))
	}
	return pool, json.Unmarshal(out.Bytes(), &pool)
}

// Follow places an order unless it has been placed, and sends each status of it until that is over or ctx ends.
// To stop following leaves the order as it is; closing cancel ends it.
func (r Relay) Follow(ctx context.Context, ticket Ticket, cancel <-chan struct{}, see func(Status)) error {
	command, err := r.command()
	if err != nil {
		return err
	}
	process, pipes, err := proc.StartPiped(command, false)
	if err != nil {
		return err
	}
	var beside sync.WaitGroup
	complaint := proc.NewTail(2000)
	beside.Go(func() { _, _ = io.Copy(complaint, pipes.Err) })
	beside.Go(func() {
		_, _ = pipes.In.Write(r.request(&ticket)) // if it has ended, its complaint says why
		for {
			select {
			case <-cancel:
				_, _ = pipes.In.WriteString("cancel\n")
				cancel = nil
			case <-ctx.Done():
				process.Stop()
				return
			case <-process.Done():
				return
			}
		}
	})
	var status Status
	for lines := json.NewDecoder(pipes.Out); !status.Over && err == nil; {
		status = Status{}
		if err = lines.Decode(&status); err == nil {
			see(status)
		}
	}
	process.Stop()
	process.Wait()
	beside.Wait()
	pipes.Close()
	if status.Over {
		return nil
	}
	return fmt.Errorf("%s ended (%w): %s", Program, err, strings.TrimSpace(complaint.String()))
}
