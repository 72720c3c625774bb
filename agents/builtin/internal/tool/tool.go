// Package tool says what a tool is to the built-in agent.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

// MaxOutput is the most bytes of a command's or a server's output that the model is shown.
const MaxOutput = 30_000

// MaxImage is the most bytes of an image that the model is shown: 5 MB in base64, the lowest of the providers' limits.
const MaxImage = 3_750_000

// IsImage reports whether mimeType is a kind of image that every provider takes.
func IsImage(mimeType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mimeType)
}

// A Tool is something that the model can call.
type Tool struct {
	protocol.Tool
	Kind     protocol.ToolKind
	Parallel bool // its calls may run beside those of other such tools
	// TakesNull says that it reads null as an argument that was left out.
	TakesNull bool

	// Prepare checks the arguments and says what the call would do. It changes nothing.
	Prepare func(arguments json.RawMessage) (*Call, error)
}

// An Effect is the kind of thing that a call does, which decides what permission it needs.
type Effect int

// The effects.
const (
	Acts      Effect = iota // in ways that are not known
	Harmless                // touches nothing outside the conversation
	Reads                   // Subject, a path
	Writes                  // Subject, a path
	Executes                // Subject, a shell line
	Fetches                 // from Subject, a host if there is one
	Delegates               // to Subject, an agent that our rules don't bind
)

// A Call is ready to be approved and run.
type Call struct {
	Effect  Effect
	Subject string
	Dir     string   // where a shell line runs
	Env     []string // of that shell, if it is known that nothing has altered it
	Title   string
	Changes []protocol.Change

	// Run does it. id is the call's in the session's events.
	Run func(ctx context.Context, id string) Result
}

// A Result is what the model is told of a call.
type Result struct {
	Text     string
	Images   protocol.Content
	Failed   bool
	ExitCode *int
	File     string // that was read or changed
}

// Failf returns a failed result. Its text should tell the model what to do instead.
func Failf(format string, args ...any) Result {
	return Result{Text: fmt.Sprintf(format, args...), Failed: true}
}

// New returns a tool whose arguments are decoded into In, and have all that schema requires.
func New[In any](name string, kind protocol.ToolKind, description, schema string, prepare func(In) (*Call, error)) Tool {
	return Tool{
		Tool: protocol.Tool{Name: name, Description: description, InputSchema: json.RawMessage(gjson.Get(schema, "@ugly").Raw)},
		Kind: kind, TakesNull: true, Parallel: kind == protocol.ToolRead || kind == protocol.ToolSearch || kind == protocol.ToolFetch,
		Prepare: func(arguments json.RawMessage) (*Call, error) {
			for _, required := range gjson.Get(schema, "required").Array() {
				if gjson.GetBytes(arguments, required.Str).Type == gjson.Null {
					return nil, fmt.Errorf("the argument %s is missing", required.Str)
				}
			}
			var in In
			err := json.Unmarshal(arguments, &in)
			if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				return nil, fmt.Errorf("the argument %s must be of type %s", mistyped.Field, gjson.Get(schema, "properties."+mistyped.Field+".type").Str)
			}
			if err != nil {
				return nil, err
			}
			return prepare(in)
		},
	}
}
