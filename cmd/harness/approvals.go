package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/protocol"
)

func approvalsCommand(a *app) *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use: "approvals", Short: "Answer what agents are waiting to be told, over all projects", Args: listArgs,
		Long: "Ask you about each approval or question that an agent waits for, whichever editor or program began the work.\n" +
			"In a pipe, or with --json, they are only listed. Ctrl-C leaves a request waiting.",
		RunE: func(*cobra.Command, []string) error { return a.approvals() },
	})
}

func (a *app) approvals() error {
	asks := isTerminal(os.Stdin) && isTerminal(os.Stdout) && isTerminal(os.Stderr) && !a.asJSON
	var all []protocol.PendingRequest
	for _, host := range a.hosts() {
		requests, err := a.pendingIn(host.Path, "")
		if err == nil && asks {
			err = a.answerAll(host.Path, requests)
		}
		if a.ctx.Err() != nil {
			return a.ctx.Err()
		}
		if err != nil {
			a.warn(err.Error())
		}
		all = append(all, requests...)
	}
	switch {
	case a.asJSON:
		return printList(a, "requests", all)
	case len(all) == 0:
		a.println("No agent is waiting for an answer.")
	case !asks:
		table := a.table("SINCE,PROJECT,ASKS")
		for _, request := range all {
			table.Add(show.Clock(request.Since), request.Cwd, show.Asked(request.Cwd, requestEvent(request)))
		}
		a.print(table.String())
	}
	return nil
}

// pendingIn returns what waits in a host: in one session, or in all if none is named.
func (a *app) pendingIn(socket, sessionID string) (requests []protocol.PendingRequest, err error) {
	host, err := remote.Control(a.ctx, socket)
	if err != nil {
		return nil, err
	}
	defer host.Close()
	list, err := host.Pending(a.ctx)
	for _, request := range list.Requests {
		if sessionID == "" || request.SessionID == sessionID {
			requests = append(requests, request)
		}
	}
	return requests, err
}

func (a *app) answerAll(socket string, requests []protocol.PendingRequest) error {
	host, err := remote.Control(a.ctx, socket)
	if err != nil {
		return err
	}
	defer host.Close()
	k := &asker{app: a, host: host, attended: true}
	for _, request := range requests {
		if a.ctx.Err() != nil {
			break
		}
		k.dir, k.session = request.Cwd, protocol.SessionParams{SessionID: request.SessionID}
		a.note("", show.Bold(show.Line("Since "+show.Clock(request.Since)+", an agent waits in "+request.Cwd)))
		err := k.see(requestEvent(request))
		if errors.Is(err, protocol.ErrInvalidParams) || errors.Is(err, protocol.ErrNoSession) {
			a.warn("your answer was not used: another client answered first, or the agent has stopped")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func requestEvent(request protocol.PendingRequest) protocol.Event {
	if request.Permission != nil {
		return *request.Permission
	}
	return protocol.OrZero(request.Question)
}
