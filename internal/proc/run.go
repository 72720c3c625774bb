package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
)

// Shell returns the command that gives line to the system's shell, with the
// usual install folders at the end of its PATH.
func Shell(line, dir string, env []string) Command {
	return Command{Argv: shellArgv(line), Dir: dir, Env: appendPath(env, installDirs(env)...)}
}

// A Runner is [Run], or stands in for it.
type Runner func(ctx context.Context, cmd Command, stdin []byte, stdout, stderr io.Writer) (int, error)

// Run runs cmd until it and its descendants are gone, and returns its exit code.
// Any stream may be nil. If stdout and stderr are the same writer, it gets both
// in the order written. The error is for a program that could not be started or
// a writer that failed, or is ctx's if that stopped the program.
func Run(ctx context.Context, cmd Command, stdin []byte, stdout, stderr io.Writer) (int, error) {
	if err := ctx.Err(); err != nil {
		return -1, err
	}
	merged := stdout == stderr
	p, pipes, err := StartPiped(cmd, merged)
	if err != nil {
		return -1, err
	}
	defer pipes.Close()
	var copying sync.WaitGroup
	var outErr, errErr error
	copying.Go(func() {
		_, _ = pipes.In.Write(stdin) // a program need not read its input
		_ = pipes.In.Close()
	})
	copying.Go(func() { outErr = copyAll(stdout, pipes.Out) })
	if !merged {
		copying.Go(func() { errErr = copyAll(stderr, pipes.Err) })
	}
	select {
	case <-p.Done():
	case <-ctx.Done():
		p.Stop()
		err = ctx.Err()
	}
	_ = pipes.In.Close()
	copying.Wait()
	if err == nil {
		err = errors.Join(outErr, errErr)
	}
	return p.Wait(), err
}

// copyAll reads to the end even if w fails, so that the program is not left blocked.
func copyAll(w io.Writer, r io.Reader) (err error) {
	if w != nil {
		_, err = io.Copy(w, r)
	}
	_, _ = io.Copy(io.Discard, r)
	return err
}

// An ExitError is a program's exit with a code other than 0.
type ExitError struct {
	Program string
	Code    int
	Stderr  string // its tail
}

func (e *ExitError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s exited with code %d: %s", e.Program, e.Code, e.Stderr), ": ")
}

// Output runs cmd and returns its standard output, with an [*ExitError] if it failed.
func Output(ctx context.Context, cmd Command, stdin []byte) ([]byte, error) {
	var stdout bytes.Buffer
	stderr := NewTail(8 << 10)
	code, err := Run(ctx, cmd, stdin, &stdout, stderr)
	if err == nil && code != 0 {
		err = &ExitError{Program: cmd.Argv[0], Code: code, Stderr: strings.TrimSpace(stderr.String())}
	}
	return stdout.Bytes(), err
}
