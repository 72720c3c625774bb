package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/loop/fleet"
)

func workersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "workers", Short: "List the pool", Args: cobra.NoArgs}
	server, asJSON := serverFlags(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dial(cmd.Context(), *server)
		if err != nil {
			return err
		}
		defer client.Close()
		pool, err := client.Pool(cmd.Context())
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(os.Stdout).Encode(pool)
		case len(pool.Workers) == 0:
			_, err := fmt.Printf("No worker is on the queue %s. Start one with `%s`.\n", server.Queue, server.WorkerCommand())
			return err
		}
		return list(os.Stdout, pool)
	}
	return cmd
}

func list(out io.Writer, pool fleet.Pool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATE\tBUSY\tAGENTS\tSANDBOX\tSEEN\tRELEASE")
	for _, w := range pool.Workers {
		if w.Version != fleet.Version {
			w.Release += " (incompatible: it gets no work)"
		}
		agents := slices.Clone(w.Agents)
		for i, agent := range agents {
			if until := w.Limited[agent]; until.After(time.Now()) {
				agents[i] += fmt.Sprintf(" (limited for %s)", time.Until(until).Round(time.Second))
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%d of %d\t%s\t%s\t%s ago\t%s\n", show.Line(w.Name), show.Line(string(w.State)), w.Busy, w.Slots,
			show.Line(strings.Join(agents, ",")), confinement(w), time.Since(w.SeenAt).Round(time.Second), show.Line(w.Release))
	}
	return table.Flush()
}

func confinement(w fleet.Worker) string {
	switch {
	case w.Confines:
		return "always"
	case w.Sandbox:
		return "if asked"
	}
	return "never"
}
