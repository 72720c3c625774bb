package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A Grammar reads the lines of one process. Calls of its methods, and of those
// of the interfaces below, never overlap, and none of them may wait unless it says so.
type Grammar interface {
	// Line reads a JSON object. Outside a turn, t is one that has ended.
	Line(t *report.Turn, line gjson.Result)
}

// A Talker is the [Grammar] of a process that stays for further turns.
type Talker interface {
	Grammar
	// Send starts a turn. In the first one it also greets the process.
	Send(t *report.Turn, stdin io.Writer, prompt agents.Prompt)
	// Interrupt asks the process to end the turn, and reports whether that is worth waiting for.
	Interrupt(t *report.Turn) bool
}

// A Steerer is a [Talker] that takes a prompt during a turn.
type Steerer interface {
	// Steer sends prompt, and calls done once, with an error if the agent did not take it.
	Steer(t *report.Turn, prompt agents.Prompt, done func(error))
}

// A Switcher is a [Talker] that can go from the mode ask to accept_edits during a turn, or back.
type Switcher interface {
	// SwitchMode calls done once, with whether the mode now holds.
	SwitchMode(mode protocol.PermissionMode, done func(bool))
}

// A SelfStarter is a [Talker] whose process may begin a turn by itself.
type SelfStarter interface {
	// Wakes reports whether a line that comes between turns begins one.
	Wakes(line gjson.Result) bool
	// Follow is [Talker.Send] for such a turn. The line that began it is read next.
	Follow(t *report.Turn)
}

// A Skimmer is a [Grammar] with a quick way to read its commonest lines.
type Skimmer interface {
	// Skim reports whether it has read line, which has not been checked and is not kept.
	Skim(t *report.Turn, line []byte) bool
}

// A StderrReader is a [Grammar] of a program that says things only on stderr.
type StderrReader interface {
	Stderr(t *report.Turn, line string)
}

// An ExitReader is a [Grammar] that has something to do when the program has exited.
type ExitReader interface {
	// Exited may end the turn. If it has not ended then, it fails.
	Exited(t *report.Turn, code int, stderr string)
}

// An Auditor is a one-shot [Grammar] that finds out the rest of the bill once the program has gone.
type Auditor interface {
	// Audit may wait, until ctx ends.
	Audit(ctx context.Context, t *report.Turn)
}

// An Object is a JSON object to send.
type Object = map[string]any

// Encode returns the JSON of a value that an adapter built.
func Encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encode a message for the agent: %v", err))
	}
	return data
}

// WriteLine sends a value as one line. A process that has gone is noticed by the end of its output.
func WriteLine(stdin io.Writer, value any) { _, _ = stdin.Write(append(Encode(value), '\n')) }

// Raw returns a value to be sent back as it came, or null.
func Raw(value gjson.Result) json.RawMessage {
	if !value.Exists() {
		return json.RawMessage("null")
	}
	return json.RawMessage(value.Raw)
}
