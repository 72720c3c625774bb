// Package harness runs coding agents from a Go program: Claude Code, Codex and
// the others, or the built-in one, all with one stream of events.
//
//	for event, err := range harness.Run(ctx, "Fix the failing test.") {
//		if err != nil {
//			return err
//		}
//		if delta, ok := event.(protocol.TextDelta); ok {
//			fmt.Print(delta.Text)
//		}
//	}
//
// [Run] is one turn. A [Client] keeps a conversation, and its agent, open for more.
// Both use the same sessions, settings and ledger as harnessd, with no daemon in between.
package harness

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/harnessd/harness/protocol"
)

// An Event is one of package protocol's events, a [SubAgentEvent] or a [Result], by value.
type Event = protocol.Event

// A SubAgentEvent is an event of the sub-agent that a tool call started.
type SubAgentEvent struct {
	ParentToolID string
	Event
}

// A Result is the last event of a turn.
type Result struct {
	Status    protocol.Status
	Text      string // the agent's final message
	SessionID string // for [WithResume]
	Usage     *protocol.Usage
	CostUSD   *float64 // nil if unknown
	// Turns counts the built-in agent's model responses. Another agent's turn counts as one.
	Turns     int
	ToolCalls int
	Iteration int              // the turn's number, for [Client.Diff], [Client.Undo] and [Client.Rewind]
	Output    *json.RawMessage // the answer, if a schema was given for it
}

// Type returns "result".
func (Result) Type() string { return "result" }

// Run gives prompt to an agent, and yields its events and then a [Result].
//
// An error ends the sequence. It is a *protocol.Error, with no event, if the agent
// could not be started. Beside the result it is a *protocol.Failure if the turn
// failed, or the context's error. Once the loop is left, for any reason, the agent
// and all that it started are gone.
func Run(ctx context.Context, prompt string, options ...Option) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		client, err := NewClient(ctx, options...)
		if err != nil {
			yield(nil, err)
			return
		}
		defer client.Close()
		for event, err := range client.Send(ctx, prompt) {
			if _, last := event.(Result); last {
				if closeErr := client.Close(); closeErr != nil {
					err = errors.Join(err, closeErr)
				}
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// Wait runs events to their end, and returns the last result.
func Wait(events iter.Seq2[Event, error]) (last Result, err error) {
	for event, err := range events {
		if result, ok := event.(Result); ok {
			last = result
		}
		if err != nil {
			return last, err
		}
	}
	return last, nil
}
