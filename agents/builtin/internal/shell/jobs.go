package shell

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
)

// A job is a command in a shell of its own. One goroutine reads it until its tree is gone.
type job struct {
	process *proc.Process
	output  *capture
	ended   chan struct{}
}

func (j *job) stop() {
	j.process.Stop()
	<-j.ended
}

func (s *Shell) startJob(command string) tool.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	process, pipes, err := s.start()
	if err != nil {
		return tool.Failf("The shell can't be started: %v", err)
	}
	j := &job{process: process, output: &capture{folder: s.Scratch}, ended: make(chan struct{})}
	s.jobs = append(s.jobs, j)
	script := fmt.Sprintf("%scommand eval %s </dev/null; set -- $?; wait; exit $1\n", s.restore(), quote.Shell(command))
	go func() {
		defer close(j.ended)
		defer pipes.Close()
		_, _ = io.WriteString(pipes.In, script) // a shell that is gone shows in its exit code
		_, _ = io.Copy(j.output, pipes.Out)
	}()
	return tool.Result{Text: fmt.Sprintf("Started in the background, with bash_id %d.", len(s.jobs))}
}

type outputInput struct {
	ID   any  `json:"bash_id"` // models send it as a number too
	Wait int  `json:"wait"`
	Kill bool `json:"kill"`
}

func (s *Shell) prepareOutput(in outputInput) (*tool.Call, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := strconv.Atoi(fmt.Sprint(in.ID))
	if n < 1 || n > len(s.jobs) {
		return nil, fmt.Errorf("there is no job %v: jobs end when a turn is cancelled or the session is closed", in.ID)
	}
	j := s.jobs[n-1]
	return &tool.Call{Effect: tool.Harmless, Title: fmt.Sprint("Output of job ", n), Run: func(ctx context.Context, _ string) tool.Result {
		if in.Kill {
			j.stop()
			return tool.Result{Text: j.output.take() + "\n[The job was ended.]"}
		}
		select {
		case <-j.ended:
		case <-time.After(milliseconds(in.Wait)):
		case <-ctx.Done():
		}
		select {
		case <-j.ended:
			code := j.process.Wait()
			return finished(j.output.take()+"\n[The job has ended.]", code)
		default:
			return tool.Result{Text: j.output.take() + "\n[The job is still running.]"}
		}
	}}, nil
}
