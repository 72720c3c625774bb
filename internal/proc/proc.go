// Package proc finds and starts programs, and owns all that they start in turn:
// nothing outlives its program, a stop, or this process, however that ends.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// ErrNotFound is wrapped by the error for a program that is not installed.
	ErrNotFound = errors.New("program not found")
	// ErrTooLong is wrapped by the error for a command line that the system refuses.
	ErrTooLong = errors.New("the command line is over the system's limit")
)

// A Command says what to start.
type Command struct {
	Argv []string // Argv[0] is found by [LookPath], or from Dir if it is a relative path
	Dir  string
	Env  []string // the whole environment

	// Spare lets it take a keeper that [Expect] has started. Those are outside any sandbox of the calling thread's.
	Spare bool

	sandbox Sandbox // taken from Env
}

// Stdio is a program's three files, nil for the null device. They stay the
// caller's, who closes them once the program has started.
type Stdio struct {
	In, Out, Err *os.File
	Terminal     bool // In is a terminal, and becomes the program's controlling one
}

// A Process is a program and its descendants. Its methods may be called more
// than once, from any goroutine. One goroutine watches it until the tree is gone.
type Process struct {
	tree
	pid  int
	code int // set before the tree counts as gone

	alive    context.Context // ends when the tree is gone, which can so be awaited without a goroutine
	noteGone context.CancelFunc
}

// Start starts a program. When it exits, whatever it leaves behind is ended.
func Start(cmd Command, stdio Stdio) (*Process, error) {
	path, err := cmd.resolve()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	for _, file := range []**os.File{&stdio.In, &stdio.Out, &stdio.Err} {
		if *file == nil {
			*file = null
		}
	}
	p := &Process{}
	p.alive, p.noteGone = context.WithCancel(context.Background())
	if err := p.start(path, cmd, stdio); err != nil {
		return nil, fmt.Errorf("can't start %s: %w", cmd.Argv[0], err)
	}
	return p, nil
}

// resolve checks the command, completes its folder and environment, and returns the program's path.
func (c *Command) resolve() (string, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return "", errors.New("the command is empty: name a program")
	}
	hasNUL := func(s string) bool { return strings.IndexByte(s, 0) >= 0 }
	if slices.ContainsFunc(c.Argv, hasNUL) || slices.ContainsFunc(c.Env, hasNUL) {
		return "", fmt.Errorf("can't start %s: an argument or a variable holds a NUL character", c.Argv[0])
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("can't start %s: the folder %s does not exist", c.Argv[0], dir)
	}
	path, err := LookPathFrom(dir, c.Argv[0], c.Env)
	if err != nil {
		return "", err
	}
	if c.sandbox, err = SandboxOf(c.Env); err != nil {
		return "", fmt.Errorf("can't start %s: %w", c.Argv[0], err)
	} else if c.sandbox != nil {
		c.Env, c.Spare = Unsetenv(c.Env, sandboxVariable()), false
	}
	c.Dir, c.Env = dir, Setenv(withInterpreter(path, c.Env), "PWD="+dir)
	return path, nil
}

// Pid returns the id of the program itself. In a sandbox, that of its outermost process stands in, except on a terminal.
func (p *Process) Pid() int { return p.pid }

// Done is closed when the program and all its descendants are gone.
func (p *Process) Done() <-chan struct{} { return p.alive.Done() }

// Wait waits for [Process.Done] and returns the program's exit code, which is
// 128 plus the signal's number if one ended it.
func (p *Process) Wait() int {
	<-p.Done()
	return p.code
}

// Stop ends the tree and waits until it is gone: SIGTERM at once, and SIGKILL a second later.
func (p *Process) Stop() {
	p.stop()
	<-p.Done()
}
