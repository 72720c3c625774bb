// Package shell holds the tools Bash and BashOutput: one persistent shell, and background jobs.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

const (
	defaultTimeout = 120_000 // milliseconds
	longestTimeout = 3_600_000
)

// A Shell starts on first use. Its calls must not overlap, but Close may come at any time.
type Shell struct {
	Dir      string
	Env      []string
	Writable []string               // if not nil, commands can write nowhere else
	Scratch  func() (string, error) // the folder for long output

	last report // carries the folder and variables over to a new shell

	mu      sync.Mutex
	closed  bool
	session *session
	output  *capture
	jobs    []*job
	stage   *git.Stage // nil unless git needs one
}

// Tools returns Bash and BashOutput.
func (s *Shell) Tools() []tool.Tool {
	s.output = &capture{folder: s.Scratch}
	return []tool.Tool{
		tool.New("Bash", protocol.ToolExecute, "Run a command in a persistent shell, which keeps its folder and variables. It has no input and no terminal.", `{"type": "object", "properties": {
			"command": {"type": "string"},
			"timeout": {"type": "integer", "description": "Milliseconds; default 120000"},
			"run_in_background": {"type": "boolean", "description": "For servers and long jobs; see BashOutput"}
		}, "required": ["command"]}`, s.prepareBash),
		tool.New("BashOutput", protocol.ToolOther, "Get the new output of a background job, or end it.", `{"type": "object", "properties": {
			"bash_id": {"type": "string"},
			"wait": {"type": "integer", "description": "Milliseconds to wait for it to end"},
			"kill": {"type": "boolean"}
		}, "required": ["bash_id"]}`, s.prepareOutput),
	}
}

type bashInput struct {
	Command    string `json:"command"`
	Timeout    int    `json:"timeout"`
	Background bool   `json:"run_in_background"`
}

func (s *Shell) prepareBash(in bashInput) (*tool.Call, error) {
	if strings.TrimSpace(in.Command) == "" || strings.Contains(in.Command, "\x00") {
		return nil, errors.New("the command is empty, or holds a NUL byte")
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(in.Command), "\n")
	return &tool.Call{Effect: tool.Executes, Subject: in.Command, Dir: cmp.Or(s.last.dir, s.Dir), Title: quote.CutEnd(firstLine, 200),
		Run: func(ctx context.Context, _ string) tool.Result {
			return s.staging(func() tool.Result {
				if in.Background {
					return s.startJob(in.Command)
				}
				return s.run(ctx, in.Command, milliseconds(cmp.Or(max(in.Timeout, 0), defaultTimeout)))
			})
		}}, nil
}

func milliseconds(n int) time.Duration {
	return time.Duration(min(n, longestTimeout)) * time.Millisecond
}

func (s *Shell) run(ctx context.Context, command string, timeout time.Duration) tool.Result {
	session, setup, err := s.ensureSession()
	if err != nil {
		return tool.Failf("The shell can't be started: %v", err)
	}
	defer s.output.follow(ctx)()
	// If the shell is gone, that shows below; and its end unblocks this write.
	go func() { _, _ = io.WriteString(session.pipes.In, setup+session.script(command)) }()
	var why string
	select {
	case s.last = <-session.reports:
		return finished(s.output.take(), s.last.code)
	case <-session.ended:
	case <-time.After(timeout):
		why = fmt.Sprintf("timed out after %v and was killed: give it a longer timeout, or set run_in_background", timeout)
	case <-ctx.Done():
		why = "was interrupted"
	}
	session.stop()
	if why == "" {
		return finished(s.output.take(), session.process.Wait())
	}
	return tool.Failf("%s\n[The command %s.]", s.output.take(), why)
}

func finished(output string, code int) tool.Result {
	if code != 0 {
		output = strings.TrimLeft(fmt.Sprintf("%s\n[exit code %d]", strings.TrimRight(output, "\n"), code), "\n")
	}
	return tool.Result{Text: output, Failed: code != 0, ExitCode: &code}
}

// ensureSession returns the running shell, or a new one and the text that sets it up.
func (s *Shell) ensureSession() (*session, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		select {
		case <-s.session.ended:
			s.session.stop()
		default:
			return s.session, "", nil
		}
	}
	process, pipes, err := s.start()
	if err != nil {
		return nil, "", err
	}
	s.session = newSession(process, pipes, s.output)
	return s.session, "exec 9>&1\n" + s.restore(), nil
}

func (s *Shell) restore() string {
	if s.last.dir == "" {
		return ""
	}
	return fmt.Sprintf("command eval %s 2>/dev/null; cd %s\n", quote.Shell(s.last.exports), quote.Shell(s.last.dir))
}

// start starts a shell that reads its commands from a pipe. The caller holds s.mu.
func (s *Shell) start() (process *proc.Process, pipes proc.Pipes, err error) {
	if s.closed {
		return nil, pipes, os.ErrClosed
	}
	program, err := findShell(s.Env)
	if err != nil {
		return nil, pipes, err
	}
	// proc.Shell knows the install folders that an editor's PATH lacks.
	env := proc.Setenv(proc.Shell("", s.Dir, s.Env).Env, "TERM=dumb", "NO_COLOR=1", "PAGER=cat", "GIT_PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0")
	start := func() (err error) {
		process, pipes, err = proc.StartPiped(proc.Command{Argv: []string{program}, Dir: s.Dir, Env: env}, true)
		return err
	}
	env, writable := s.withStage(env)
	if writable != nil {
		err = sandbox.LimitWrites(writable, start)
	} else {
		err = start()
	}
	return process, pipes, err
}

// Close ends the shell, its jobs and all that they started.
func (s *Shell) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	var stops sync.WaitGroup
	if s.session != nil {
		stops.Go(func() { s.session.stop(); s.output.take() })
	}
	for _, job := range s.jobs {
		stops.Go(func() { job.stop(); job.output.take() })
	}
	stops.Wait()
	if s.stage != nil {
		_, _ = s.stage.Sync(), s.stage.Close() // there is nobody left to tell that a job's staging was lost
		s.stage = nil
	}
}
