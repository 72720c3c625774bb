package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/proc"
)

// These are wrapped by the error for a hook, or any other command, that ran past the repository's timeout.
var (
	ErrHookTimeout = errors.New("did not finish within gates.timeout_seconds; a git hook may be stuck")
	ErrTimeout     = errors.New("did not finish within gates.timeout_seconds; a filter of git's, such as LFS, may be stuck")
)

// An exitError is git's exit with a code other than 0.
type exitError struct{ verb, output string }

func (e *exitError) Error() string {
	return fmt.Sprintf("git %s: %s", e.verb, strings.TrimSpace(e.output))
}

func (r *Repo) command(args []string) proc.Command {
	// A file monitor is a daemon, which would outlive the command.
	options := []string{"git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsmonitor="}
	env := proc.Setenv(proc.Unsetenv(r.env, "GIT_REFLOG_ACTION"), "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=:")
	return proc.Command{Argv: slices.Concat(options, args), Dir: r.Root, Env: env}
}

// quiet returns a command that runs no hook, and whose messages can be told apart in any locale.
func (r *Repo) quiet(args []string) proc.Command {
	command := r.command(slices.Concat([]string{"-c", "core.hooksPath=" + os.DevNull}, args))
	command.Env = proc.Setenv(command.Env, "LC_ALL=C")
	return command
}

// ask runs a command that only reads or writes objects, refs and settings. It starts no other program, so it needs no keeper.
func (r *Repo) ask(args ...string) (string, error) { return trimmed(runPlain(r.quiet(args), "")) }

func trimmed(out string, err error) (string, error) { return strings.TrimSuffix(out, "\n"), err }

func runPlain(command proc.Command, stdin string) (string, error) {
	if stdin == "" {
		return runReading(command, nil)
	}
	return runReading(command, strings.NewReader(stdin))
}

// startEarly starts a command whose input is not known yet, so that git starts up while another command runs.
// The function that it returns gives the input and waits. It must be called, and a second call only repeats the result.
func startEarly(command proc.Command) (finish func(stdin string) error) {
	reader, writer := io.Pipe()
	var err error
	var running sync.WaitGroup
	running.Go(func() {
		_, err = runReading(command, reader)
		_ = reader.Close()
	})
	return func(stdin string) error {
		_, _ = io.WriteString(writer, stdin) // it fails only if git has, which err says
		_ = writer.Close()
		running.Wait()
		return err
	}
}

func runReading(command proc.Command, stdin io.Reader) (string, error) {
	program, err := proc.LookPath("git", command.Env)
	if err != nil {
		return "", fmt.Errorf("%w; install git", err)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, command.Argv[1:]...)
	cmd.Dir, cmd.Env = command.Dir, command.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	err = cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = &exitError{verbOf(command.Argv[1:]), stderr.String() + stdout.String()}
	}
	return stdout.String(), err
}

// run runs a command that may read or write the work tree, with no hooks. Where the repository's settings
// could have it start a filter or the like, a keeper owns it and it ends with ctx. Otherwise it is left to finish.
func (r *Repo) run(ctx context.Context, stdin string, args ...string) (string, error) {
	return trimmed(r.runRaw(ctx, stdin, args...))
}

func (r *Repo) runRaw(ctx context.Context, stdin string, args ...string) (out string, err error) {
	for wait := 20 * time.Millisecond; ; wait *= 2 {
		if r.settings().startPrograms() {
			out, err = r.runOwned(ctx, stdin, args...)
		} else {
			out, err = runPlain(r.quiet(args), stdin)
		}
		// Another git, such as an editor's, may have the index for a moment.
		if err == nil || !strings.Contains(err.Error(), "index.lock") || wait > time.Second {
			return out, err
		}
		time.Sleep(wait)
	}
}

func (r *Repo) runOwned(ctx context.Context, stdin string, args ...string) (string, error) {
	var stdout bytes.Buffer
	stderr := proc.NewTail(64 << 10)
	code, err := r.inTime(ctx, fmt.Errorf("git %s %w", verbOf(args), ErrTimeout), func(ctx context.Context) (int, error) {
		return proc.Run(ctx, r.quiet(args), []byte(stdin), &stdout, stderr)
	})
	if err == nil && code != 0 {
		err = &exitError{verbOf(args), stderr.String() + stdout.String()}
	}
	return stdout.String(), err
}

func (r *Repo) inTime(ctx context.Context, late error, run func(context.Context) (int, error)) (int, error) {
	if r.timeout == 0 {
		return run(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	code, err := run(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = late
	}
	return code, err
}

func verbOf(args []string) string {
	for args[0] == "-c" {
		args = args[2:]
	}
	return args[0]
}

// joined is the input of a command that was given -z.
func joined(items []string) string { return strings.Join(append(slices.Clip(items), ""), "\x00") }

func literal(paths []string) []string {
	specs := make([]string, len(paths))
	for i, path := range paths {
		specs[i] = ":(literal)" + path
	}
	return specs
}
