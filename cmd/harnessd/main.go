// Command harnessd runs coding agents for the program that spawns it, over JSON-RPC on stdio.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/version"
)

const exitMisuse = 2

// An exitError ends the program with its code, once its command has said why.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func main() { os.Exit(run()) }

func run() int {
	// Caught rather than ignored, which agents would inherit: a write to a closed stdout must fail, not kill.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	root := rootCommand()
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) {
		understood = true
		if root.Flag("sandbox").Value.String() == "true" {
			_ = os.Setenv(sandbox.Variable, "1") // every scope is made from here; it fails only for a bad name
		}
	}
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitError](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "harnessd:", err)
	if !understood {
		fmt.Fprintln(os.Stderr, "See harnessd --help.")
		return exitMisuse
	}
	return 1
}

func rootCommand() *cobra.Command {
	root := bridgeCommand()
	root.Use, root.Short = "harnessd", "Run coding agents for an editor or another program"
	root.Long = `harnessd runs coding agents for the program that spawns it, and works through the
task list of the project in the working directory. It speaks JSON-RPC 2.0 on stdio,
one value a line, and logs to stderr. For a terminal, use harness.`
	root.Example = `  echo '{"jsonrpc":"2.0","id":1,"method":"status"}' | harnessd`
	root.Args = nil // so that cobra suggests the command that a mistyped one is nearest to
	root.Version = version.Number
	root.SetVersionTemplate("harnessd {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().Bool("sandbox", false, "confine agents, gates and hooks in every session")
	root.AddCommand(bridgeCommand(), acpCommand(), specsCommand(), regenCommand(), versionCommand(), hostCommand())
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "harnessd", version.Number) },
	}
}
