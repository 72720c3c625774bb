// Command harness runs any coding agent from a terminal, and works through a task list with it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/protocol"
)

// An exitCode ends the program, once its command has said why.
type exitCode int

const (
	exitFailure     exitCode = 1 // of a run: it is incomplete
	exitMisuse      exitCode = 2 // of a run: it failed
	exitInterrupted exitCode = 130
)

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func misuse(format string, args ...any) error {
	return protocol.Errorf(protocol.ErrInvalidParams, format, args...)
}

func main() { os.Exit(int(run())) }

// untilSignalled returns a context that a signal ends. Only Ctrl-C is the user's own wish to stop.
func untilSignalled() (ctx context.Context, stop func()) {
	endings := make(chan os.Signal, 1)
	signal.Notify(endings, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, a run outlives its terminal
		signal.Notify(endings, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		select {
		case ending := <-endings:
			if ending != os.Interrupt {
				cancel(local.ErrTerminated)
			}
			cancel(nil)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

func run() exitCode {
	// Caught rather than ignored, which agents would inherit: a write to a closed stdout must fail, not kill.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := untilSignalled()
	defer stop()
	// A second Ctrl-C ends us at once, and the keepers then end the agents.
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })

	a := &app{}
	root := rootCommand(a)
	root.SetArgs(withBareResume(root, os.Args[1:]))
	understood := false
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		understood = true
		return a.start(ctx)
	}
	cmd, err := root.ExecuteC()
	err = errors.Join(err, a.close())

	code, explained := errors.AsType[exitCode](err)
	refusal, refused := errors.AsType[*protocol.Error](err)
	switch {
	case err == nil:
		return 0
	case explained:
		return code
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	fmt.Fprintln(os.Stderr, "harness:", show.Text(explain(cmd, err)))
	if !understood {
		fmt.Fprintf(os.Stderr, "See %s --help.\n", cmd.CommandPath())
		return exitMisuse
	}
	if refused && (refusal.Code == protocol.ErrInvalidParams || refusal.Code == protocol.ErrNoSession) || cmd.Annotations[failsWithTwo] != "" {
		return exitMisuse
	}
	return exitFailure
}

func rootCommand(a *app) *cobra.Command {
	root := chatCommand(a)
	root.Version = version.Number
	root.SetVersionTemplate("harness {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().StringVarP(&a.dir, "dir", "C", "", "work in this `folder`")
	root.PersistentFlags().BoolVar(&a.sandbox, "sandbox", false, "confine agents, gates and hooks")
	_ = root.MarkPersistentFlagDirname("dir") // it fails only for a flag that is not there

	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Work through a task list:", slices.Concat([]*cobra.Command{initCommand(a)}, a.listFlag(planCommand(a), byExactName(addCommand(a))[0],
		runCommand(a), stepCommand(a), statusCommand(a), tasksCommand(a), unblockCommand(a), reportCommand(a)))...)
	group("Review the work:", byExactName(a.listFlag(reviewCommand(a), diffCommand(a), acceptCommand(a), rejectCommand(a), prCommand(a))...)...)
	group("Follow and control a run:", byExactName(runsCommand(a), attachCommand(a), stopCommand(a), pauseCommand(a), resumeCommand(a),
		tellCommand(a), approvalsCommand(a), hostsCommand(a), webCommand(a))...)
	group("Look back:", sessionsCommand(a), usageCommand(a), evalCommand(a))
	group("Set up:", doctorCommand(a), agentsCommand(a), loginCommand(a), modelsCommand(a),
		configCommand(a), skillsCommand(a), mcpCommand(a), trustCommand(a))
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: noArgs,
		Run: func(*cobra.Command, []string) { a.println("harness " + version.Number) },
	})
	return root
}
