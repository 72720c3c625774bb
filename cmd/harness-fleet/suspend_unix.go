//go:build unix

package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// refuseSuspension catches Ctrl-Z, which would leave the agents at work with nobody to hold them to their budgets.
func refuseSuspension(log *slog.Logger) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTSTP)
	go func() {
		for range signals {
			log.Warn("a worker is not suspended, since its agents would go on unwatched; Ctrl-C drains it")
		}
	}()
}
