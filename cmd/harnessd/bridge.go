package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/rpc"
)

const waitingHint = `harnessd is waiting for JSON-RPC requests on stdin, one a line. Try:
  {"jsonrpc":"2.0","id":1,"method":"status"}
Ctrl-D ends it. For a command meant for people, see harness --help.`

func bridgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bridge", Short: "Serve JSON-RPC on stdio, as harnessd does with no command", Args: cobra.NoArgs}
	rateLimit := cmd.Flags().Uint16("rate-limit", 10, "requests a second; 0 turns the limit off")
	attach := cmd.Flags().Bool("attach", false, "serve from the folder's lasting host, in which work goes on when this program ends")
	idle := idleFlag(cmd)
	level := zapcore.InfoLevel
	cmd.Flags().TextVar(&level, "log-level", level, "the lowest `level` to log: debug, info, warn or error")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("idle") && !*attach {
			return errors.New("--idle is for --attach, since a plain daemon ends with its stdin")
		}
		logger := newLogger(os.Stderr, level)
		defer func() { _ = logger.Sync() }() // it has no error
		if term.IsTerminal(int(os.Stdin.Fd())) {
			fmt.Fprintln(os.Stderr, waitingHint)
		} else {
			logger.Info("serving", zap.String("version", version.Number), zap.Int("pid", os.Getpid()))
		}
		if *attach {
			return relay(untilStdoutCloses(cmd.Context()), int(*rateLimit), *idle)
		}
		return rpc.Serve(untilStdoutCloses(cmd.Context()), os.Stdin, os.Stdout, rpc.Options{RateLimit: int(*rateLimit), Logger: logger})
	}
	return cmd
}

// untilStdoutCloses notices that the client has gone even while there is nothing to write to it.
func untilStdoutCloses(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	// The watch and the read of stdin each block in the system, and hold one of Go's processors until the runtime notices.
	// Just after start-up that takes up to 10 ms, for which the first reply would wait on a machine with two cores.
	const afterStartUp = 100 * time.Millisecond
	time.AfterFunc(afterStartUp, func() { onHangUp(os.Stdout, cancel) })
	return ctx
}
