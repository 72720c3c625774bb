package main

import (
	"context"
	"encoding/json"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness-fleet/internal/temporal"
	"github.com/harnessd/harness/internal/loop/fleet"
)

// A relay is the other end of a [fleet.Relay]. Each request has a goroutine, which ends with its last reply.
type relay struct {
	dialling sync.Mutex
	clients  map[fleet.Server]*temporal.Client

	mu    sync.Mutex
	calls map[int]call
}

type call struct{ cancel, leave context.CancelFunc }

func relayCommand() *cobra.Command {
	return &cobra.Command{Use: "relay", Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		r := &relay{clients: map[fleet.Server]*temporal.Client{}, calls: map[int]call{}}
		for lines := json.NewDecoder(os.Stdin); lines.More(); {
			var request fleet.Request
			if err := lines.Decode(&request); err != nil {
				return err
			}
			if err := fleet.CheckVersion("harness", request.Version); err != nil {
				return err
			}
			r.take(cmd.Context(), request)
		}
		return nil
	}}
}

func (r *relay) take(ctx context.Context, request fleet.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch earlier, open := r.calls[request.Call]; {
	case open && request.Cancel:
		earlier.cancel()
	case open && request.Leave:
		earlier.leave()
	case !request.Cancel && !request.Leave:
		cancelled, cancel := context.WithCancel(ctx)
		ctx, leave := context.WithCancel(ctx)
		r.calls[request.Call] = call{cancel, leave}
		go func() {
			defer cancel()
			defer leave()
			if err := r.answer(ctx, request, cancelled.Done()); err != nil {
				r.reply(fleet.Reply{Call: request.Call, Error: err.Error()})
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.calls, request.Call)
		}()
	}
}

func (r *relay) answer(ctx context.Context, request fleet.Request, cancel <-chan struct{}) error {
	client, err := r.client(ctx, request.Server)
	if err != nil {
		return err
	}
	reply := fleet.Reply{Call: request.Call}
	switch {
	case request.Ticket == nil:
		reply.Pool, err = client.Pool(ctx)
	case request.Drop:
		err = client.Drop(ctx, *request.Ticket)
	default:
		return client.Follow(ctx, *request.Ticket, cancel, func(status fleet.Status) { r.reply(fleet.Reply{Call: request.Call, Status: status}) })
	}
	if err == nil {
		r.reply(reply)
	}
	return err
}

func (r *relay) client(ctx context.Context, server fleet.Server) (client *temporal.Client, err error) {
	r.dialling.Lock()
	defer r.dialling.Unlock()
	if r.clients[server] == nil {
		r.clients[server], err = dial(ctx, server)
	}
	return r.clients[server], err
}

// reply makes one write, which no other goroutine's can split. If nobody reads, our keeper ends us.
func (r *relay) reply(reply fleet.Reply) { _ = json.NewEncoder(os.Stdout).Encode(reply) }
