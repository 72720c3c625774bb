package main

import (
	"encoding/json"
	"fmt"
	"os"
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
			_, err := fmt.Printf("No worker is on the queue %s. Start one with `%s worker --repo URL`.\n", server.Queue, fleet.Program)
			return err
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tSLOTS\tAGENTS\tSANDBOX\tSEEN\tRELEASE")
		for _, w := range pool.Workers {
			if w.Version != fleet.Version {
				w.Release += " (incompatible: it gets no work)"
			}
			fmt.Fprintf(table, "%s\t%d\t%s\t%t\t%s ago\t%s\n", show.Line(w.Name), w.Slots, show.Line(strings.Join(w.Agents, ",")), w.Sandbox,
				time.Since(w.SeenAt).Round(time.Second), show.Line(w.Release))
		}
		return table.Flush()
	}
	return cmd
}
