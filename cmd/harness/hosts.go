package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/guests"
	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/internal/host/socket"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/rpc"
)

func hostsCommand(a *app) *cobra.Command {
	list := a.jsonFlag(&cobra.Command{
		Use: "list", Short: "List the processes that have work, or wait for some", Args: noArgs,
		RunE: func(*cobra.Command, []string) error { return a.printHosts() },
	})
	stop := &cobra.Command{Use: "stop", Short: "End this folder's lasting host and its work; its run can be resumed", Args: noArgs}
	all := stop.Flags().Bool("all", false, "end those of all folders")
	stop.RunE = func(*cobra.Command, []string) error { return a.stopHosts(*all) }
	serve := &cobra.Command{
		Use: "serve FOLDER", Hidden: true, Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			return guests.Last(a.ctx, service.Options{Scope: a.scope.In(args[0])}, guests.DefaultIdle, serveGuest)
		},
	}
	return family("hosts", "List or end the processes in which work goes on", list, stop, serve)
}

// hostArgs make this program the lasting host of the folder that follows them.
func hostArgs() []string { return []string{"hosts", "serve"} }

func serveGuest(ctx context.Context, guest *guests.Guest) {
	_ = rpc.Serve(ctx, guest, guest, rpc.Options{}) // there is nobody left to tell
}

func (a *app) hosts() (hosts []remote.Host) {
	for _, host := range remote.Survey(a.ctx, a.scope.Home) {
		if host.Err != nil {
			a.warn(host.Err.Error())
		} else {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (a *app) printHosts() error {
	var greetings []socket.Greeting
	table := a.table("PROCESS,ENDS,RELEASE,CLIENTS,BUSY,SINCE,FOLDER", 0, 3, 4)
	for _, host := range a.hosts() {
		ends := "with its client"
		if host.Lasting {
			ends = "when idle"
		}
		greetings = append(greetings, host.Greeting)
		table.Add(fmt.Sprint(host.PID), ends, host.Release, fmt.Sprint(host.Clients), fmt.Sprint(host.Busy), show.Clock(host.StartedAt), host.Dir)
	}
	switch {
	case a.asJSON:
		return printList(a, "hosts", greetings)
	case len(greetings) == 0:
		a.println("No host is running.")
	default:
		a.print(table.String())
	}
	return nil
}

func (a *app) stopHosts(all bool) (err error) {
	found := false
	for _, host := range a.hosts() {
		if !host.Lasting || !all && host.Path != socket.Lasting(a.scope.Home, a.dir) {
			continue
		}
		found = true
		stopErr := guests.StopHost(a.ctx, host.Path)
		if err = errors.Join(err, stopErr); stopErr == nil {
			a.printf("The host of %s has ended.", host.Dir)
		}
	}
	switch {
	case found:
	case all:
		a.println("No lasting host is running.")
	default:
		a.println("This folder has no lasting host.")
	}
	return err
}

func (a *app) lastingHost() (*remote.Client, error) {
	conn, greeting, err := guests.Attach(a.ctx, guests.Visit{Scope: a.scope, Unattended: true, HostArgs: hostArgs()})
	if err != nil {
		return nil, err
	}
	return remote.New(conn, greeting), nil
}

// detach leaves a run to a lasting host.
func (a *app) detach(host *remote.Client, params protocol.RunParams) error {
	result, err := remote.Call[protocol.RunResult](a.ctx, host, "run", params)
	if err != nil {
		if params.SessionID != "" {
			_, _ = remote.Call[protocol.OKResult](a.ctx, host, "session/delete", params.SessionParams) // err says what matters
		}
		return a.refused(protocol.WorkParams{Agent: params.Agent}, err)
	}
	if a.asJSON {
		return a.printJSON(result)
	}
	a.printf("The run %s goes on in process %d. Watch it with harness attach, or end it with harness stop.", result.RunID, host.PID)
	return nil
}
