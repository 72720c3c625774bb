package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Options add to what the user's settings say. The zero value is the whole agent.
type Options struct {
	Home      string     // the harness folder; empty for $HARNESS_HOME or ~/.harness
	Tools     []Tool     // one with a built-in tool's name replaces it
	OnlyTools []string   // if not nil, the built-in tools to keep; Tools and those of MCP servers are always there
	SkillDirs []string   // more folders of skills
	Hooks     []Hook     // they run after those of the settings
	SubAgents []SubAgent // one with the name of a file's replaces it
}

// A Tool is a Go function that the model can call. [NewTool] makes one from a typed function.
type Tool struct {
	Name        string
	Description string
	InputSchema json.RawMessage // a JSON Schema of an object
	// ReadOnly says that it changes nothing: it needs no approval, works in plan mode, and may run in parallel.
	ReadOnly bool
	// Run's error or panic goes to the model as a failed result.
	Run func(ctx context.Context, input json.RawMessage) (string, error)
}

// NewTool returns a tool whose schema is that of In, a struct; a `jsonschema:"..."` tag
// describes a field. Arguments are checked against it. It panics if In has no JSON form.
func NewTool[In any](name, description string, run func(context.Context, In) (string, error)) Tool {
	schema, err := jsonschema.For[In](nil)
	var resolved *jsonschema.Resolved
	if err == nil {
		resolved, err = schema.Resolve(nil)
	}
	var text []byte
	if err == nil {
		text, err = json.Marshal(schema)
	}
	if err != nil {
		panic(fmt.Sprintf("builtin.NewTool %s: %v", name, err))
	}
	return Tool{Name: name, Description: description, InputSchema: text, Run: func(ctx context.Context, input json.RawMessage) (string, error) {
		var loose any
		if err := json.Unmarshal(input, &loose); err != nil {
			return "", err
		}
		if err := resolved.Validate(loose); err != nil {
			return "", err
		}
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return "", err
		}
		return run(ctx, in)
	}}
}

// A SubAgent is a helper that the model can give a task to, with a context of its own.
type SubAgent struct {
	Name        string
	Description string   // tells the model when to use it
	Prompt      string   // its instructions, added to the system prompt
	Tools       []string // names, or globs such as mcp__db__*; nil for all of its parent's but Task
	Model       string   // a model, or "inherit"; empty for the setting cheap_model, else the provider's cheap one
	// PermissionMode holds only as far as it allows less than the parent's.
	PermissionMode protocol.PermissionMode
	// Agent names another registered agent, such as codex, that is to do the work. Model is then one of its own.
	Agent string
}

func (t Tool) adapt() tool.Tool {
	effect := tool.Acts
	if t.ReadOnly {
		effect = tool.Harmless
	}
	return tool.Tool{
		Tool: protocol.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema},
		Kind: protocol.ToolOther, Parallel: t.ReadOnly,
		Prepare: func(input json.RawMessage) (*tool.Call, error) {
			return &tool.Call{Effect: effect, Title: t.Name, Run: func(ctx context.Context, _ string) tool.Result {
				text, err := callOut(ctx, func() (string, error) { return t.Run(ctx, input) })
				if err != nil {
					return tool.Failf("%s", strings.TrimSpace(text+"\n"+err.Error()))
				}
				return tool.Result{Text: quote.CutMiddle(text, tool.MaxOutput)}
			}}, nil
		},
	}
}

// callOut runs a function of the program's, which can neither crash a turn nor hold up its cancelling.
func callOut(ctx context.Context, function func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
			done <- err
		}()
		text, err = function()
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
