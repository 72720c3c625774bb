package gates

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

const (
	keptOutput = 256 << 10 // in a receipt
	// ExitTimeout is the exit code of a command that ran out of time, as timeout(1) has it.
	ExitTimeout = 124
)

// CannotStart reports whether a gate's exit code says that the shell could not find or run its program.
func CannotStart(exitCode int) bool {
	return exitCode == results.ExitNotExecutable || exitCode == results.ExitNotFound
}

// Execute runs one command for at most timeout (0 for no limit), and hides the secrets in its output.
func Execute(ctx context.Context, run proc.Runner, name string, command proc.Command, timeout time.Duration) (protocol.GateReport, error) {
	report, _, err := execute(ctx, gate{name: name, command: command, run: run}, timeout)
	return report, err
}

func execute(ctx context.Context, g gate, timeout time.Duration) (protocol.GateReport, results.Run, error) {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	output, started := proc.NewTail(keptOutput), time.Now()
	reader := results.NewReader(g.name, g.command.Dir, output)
	var sink io.Writer = output
	if g.tests {
		sink = reader
	}
	code, err := results.ExitNotFound, errors.New("its command is empty")
	if len(g.command.Argv) > 0 {
		g.command.Spare = true
		code, err = g.run(limited, g.command, nil, sink, sink)
	}
	ending := ""
	switch {
	case err == nil:
	case ctx.Err() != nil:
		code, err, ending = max(code, 1), ctx.Err(), "\n[stopped]"
	case limited.Err() != nil:
		code, err, ending = ExitTimeout, nil, fmt.Sprintf("\n[timed out after %s; gates.timeout_seconds sets the limit]", timeout)
	case errors.Is(err, sandbox.ErrUnavailable):
		code, err, ending = results.ExitNotFound, fmt.Errorf("%w: %s: %w", ErrCannotRun, g.name, err), err.Error()
	default:
		code, err = results.ExitNotFound, fmt.Errorf("%w: %s: %w; install it or switch the gate off", ErrCannotRun, g.name, err)
		ending = err.Error()
	}
	var run results.Run
	if g.tests {
		run = reader.End(code)
	}
	secrets := redact.FromEnv(g.command.Env)
	report := protocol.GateReport{
		Command: secrets.String(g.name), OK: code == 0, ExitCode: code, Output: secrets.String(output.String() + ending),
		Tries: 1, DurationSeconds: time.Since(started).Seconds(),
	}
	if !report.OK {
		const remembered = 4000
		run.Output = quote.Tail(report.Output, remembered)
	}
	return report, run, err
}
