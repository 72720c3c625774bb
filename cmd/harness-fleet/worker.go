package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness-fleet/internal/worker"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings/config"
)

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "worker --repo URL", Short: "Serve attempts with this machine's agents, logins and sandbox", Args: cobra.NoArgs,
		Long: "Serve attempts with this machine's agents, logins and sandbox.\nAfter SIGTERM or Ctrl-C it finishes what it has. After a second one it stops its agents, and hands their work back.",
	}
	server, flags := serverFlags(cmd), cmd.Flags()
	var options worker.Options
	hostname, _ := os.Hostname() // without one, --name is asked for
	flags.StringVar(&options.Name, "name", hostname, "this worker's `name`, which no other in the pool may have")
	flags.StringArrayVar(&options.Repos, "repo", nil, "the `URL` of a repository to serve; may be repeated")
	flags.StringSliceVar(&options.Agents, "agent", nil, "offer only these `agents`, or a repository's own runners")
	flags.IntVar(&options.Slots, "slots", 1, "work on this `number` of tasks at once")
	flags.BoolVar(&options.Confines, "sandbox", false, "confine every attempt, whether or not its run asks for that")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		switch {
		case len(options.Repos) == 0:
			return errors.New("--repo: name a repository to serve, by the address that the project's fleet.remote has")
		case options.Slots < 1 || options.Slots > config.MaxWorkers:
			return fmt.Errorf("--slots: it must be from 1 to %d", config.MaxWorkers)
		case options.Name == "":
			return errors.New("--name: give this worker one")
		}
		if options.Scope, err = scope.FromProcess(""); err != nil {
			return err
		}
		options.Scope.Dir, options.Scope.Env = options.Scope.Home, withoutTemporal(options.Scope.Env)
		if err := os.MkdirAll(options.Scope.Home, 0o700); err != nil {
			return err
		}
		if options.Confines {
			if _, err := sandbox.Available(options.Scope.Env); err != nil {
				return fmt.Errorf("--sandbox: %w", err)
			}
			options.Scope.Env = sandbox.Ask(options.Scope.Env)
		}
		options.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
		draining, aborted := onSignals(options.Log)
		refuseSuspension(options.Log)
		w, err := worker.New(aborted, options)
		if err != nil {
			return err
		}
		defer w.Close()
		client, err := dial(draining, *server)
		if err != nil {
			return err
		}
		defer client.Close()
		return client.Serve(draining, w, func() {
			self := w.Self()
			options.Log.Info("serving", "name", self.Name, "slots", self.Slots, "agents", strings.Join(self.Agents, ","), "sandbox", confinement(self))
		})
	}
	return cmd
}

// withoutTemporal keeps from agents and gates the key with which they could give orders to the whole pool.
func withoutTemporal(env []string) []string {
	var names []string
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "TEMPORAL_") {
			names = append(names, name)
		}
	}
	return proc.Unsetenv(env, names...)
}

// onSignals returns contexts that end at the first signal and at the second. A third ends the program, and the keepers then end the agents.
func onSignals(log *slog.Logger) (draining, aborted context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	draining, drain := context.WithCancel(context.Background())
	aborted, abort := context.WithCancel(context.Background())
	go func() {
		<-signals
		log.Info("draining: what is under way is finished, and a second signal hands it back")
		drain()
		<-signals
		signal.Stop(signals)
		abort()
	}()
	return draining, aborted
}
