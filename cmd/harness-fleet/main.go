// Command harness-fleet lends a machine to the runs of `harness run --fleet`, and is their way to Temporal.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness-fleet/internal/temporal"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/version"
)

func main() {
	root := &cobra.Command{
		Use: fleet.Program, Short: "Lend this machine to `harness run --fleet`", Version: version.Number,
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(workerCommand(), workersCommand(), relayCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, fleet.Program+":", show.Text(err.Error()))
		os.Exit(1)
	}
}

func serverFlags(cmd *cobra.Command) *fleet.Server {
	server := &fleet.Server{Trusted: true}
	cmd.Flags().StringVar(&server.Address, "temporal", "", "the server's `address`, if not that of TEMPORAL_ADDRESS or of Temporal's profile")
	cmd.Flags().StringVar(&server.Namespace, "namespace", "", "Temporal's `namespace`, likewise")
	cmd.Flags().StringVar(&server.Queue, "queue", config.Default().Fleet.Queue, "the pool's `name`, as in fleet.queue")
	return server
}

// dial keeps the SDK quiet but for its errors.
func dial(ctx context.Context, server fleet.Server) (*temporal.Client, error) {
	return temporal.Dial(ctx, server, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
}
