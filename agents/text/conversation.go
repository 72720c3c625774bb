package text

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/lines"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/transport/pipe"
)

const (
	textKept   = 1 << 20
	stderrKept = 4 << 10
)

// A conversation starts the program afresh for each turn.
type conversation struct {
	agent   agent
	config  agents.Config
	host    agents.Host
	closed  context.Context // the life of the conversation
	close   context.CancelFunc
	running sync.Mutex // held during a turn
}

func (c *conversation) Turn(ctx context.Context, prompt agents.Prompt) (agents.Outcome, error) {
	c.running.Lock()
	defer c.running.Unlock()
	if ctx.Err() != nil || c.closed.Err() != nil {
		return agents.Outcome{Failure: stopped()}, nil // a stop is an outcome
	}
	argv, stdin := c.agent.command(c.config.Args, prompt.Text)
	process, pipes, err := proc.StartPiped(proc.Command{Argv: argv, Dir: c.config.Dir, Env: c.config.Env, Spare: true}, false)
	if err != nil {
		return agents.Outcome{}, c.agent.unavailable(err)
	}
	defer pipes.Close()
	defer process.Stop()
	defer context.AfterFunc(ctx, process.Stop)()
	defer context.AfterFunc(c.closed, process.Stop)()
	c.host.Emit(protocol.AgentStarted{})
	go func() {
		_, _ = pipes.In.Write(stdin) // a program need not read its input
		_ = pipes.In.Close()
	}()

	stdout := &speech{host: c.host, id: rand.Text(), kept: proc.NewTail(textKept)}
	stderr := proc.NewTail(stderrKept)
	var reading sync.WaitGroup
	reading.Go(func() { c.tap(agents.Stderr, io.TeeReader(pipes.Err, stderr)) })
	c.tap(agents.Stdout, io.TeeReader(pipes.Out, stdout))
	stdout.say(stdout.partial)
	reading.Wait()

	outcome := agents.Outcome{Text: stdout.kept.String(), ExitCode: process.Wait()}
	if ctx.Err() != nil || c.closed.Err() != nil {
		outcome.Failure = stopped()
	} else if outcome.ExitCode != 0 {
		exit := proc.ExitError{Program: c.agent.Name, Code: outcome.ExitCode, Stderr: strings.TrimSpace(stderr.String())}
		outcome.Failure = protocol.NewFailure(protocol.CodeUnclassified, exit.Error())
	}
	return outcome, nil
}

func stopped() *protocol.Failure {
	return protocol.NewFailure(protocol.CodeCancelled, "the turn was stopped")
}

func (c *conversation) tap(stream agents.Stream, output io.Reader) {
	for reader := lines.NewReader(output, pipe.MaxLine); ; {
		switch line, err := reader.Next(); {
		case err == nil:
			c.host.Output(stream, line)
		case lines.IsTooLong(err):
			c.host.Emit(protocol.Notice{Level: protocol.LevelWarning, Message: fmt.Sprintf("dropped from the raw output: %v", err)})
		default:
			return
		}
	}
}

func (c *conversation) Close() error {
	c.close()
	c.running.Lock()
	defer c.running.Unlock()
	return nil
}

// speech reports output as text the moment it comes, without waiting for the end of a line.
type speech struct {
	host    agents.Host
	id      string
	kept    *proc.Tail
	partial []byte // the start of a character whose end has not come
}

func (s *speech) Write(b []byte) (int, error) {
	text := b
	if len(s.partial) > 0 {
		text = append(s.partial, b...) // partial is rebuilt below
	}
	whole := len(text)
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			whole = i
		}
	}
	s.say(text[:whole])
	s.partial = append([]byte(nil), text[whole:]...)
	return len(b), nil
}

func (s *speech) say(text []byte) {
	if len(text) > 0 {
		_, _ = s.kept.Write(text)
		s.host.Emit(protocol.TextDelta{MessageID: s.id, Text: strings.ToValidUTF8(string(text), "\uFFFD")})
	}
}
