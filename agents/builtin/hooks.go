package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

// A HookEvent is a moment at which hooks run.
type HookEvent string

// The events, and what blocking does at each.
const (
	SessionStart  HookEvent = "session_start"  // fails the turn
	BeforePrompt  HookEvent = "before_prompt"  // keeps the prompt from the model
	BeforeTool    HookEvent = "before_tool"    // the call is not made
	AfterTool     HookEvent = "after_tool"     // the model is told that the call failed, and why
	BeforeCompact HookEvent = "before_compact" // the context stays as it is
	BeforeStop    HookEvent = "before_stop"    // the model is told why, and goes on
)

// A Hook is a shell line or a Go function that runs at an event. It has either Command or Run.
type Hook struct {
	Event   HookEvent
	Matcher string        // a regular expression for a tool's whole name; empty for every tool
	Timeout time.Duration // a minute if 0
	// Command gets the input as JSON on stdin, and {file} as data. It blocks by exiting with 2.
	Command string
	// Run blocks by returning an error. Its text, like a command's output, is added to what the model is sent.
	Run func(context.Context, HookInput) (string, error)
}

// HookInput is what a hook is told. The fields that don't belong to its event are empty.
type HookInput struct {
	Event          HookEvent       `json:"event"`
	ConversationID string          `json:"conversation_id"`
	Dir            string          `json:"cwd"`              // the session's folder
	Prompt         string          `json:"prompt,omitempty"` // the user's message, or the focus of a compaction
	ToolName       string          `json:"tool_name,omitempty"`
	ToolInput      json.RawMessage `json:"tool_input,omitempty"`
	File           string          `json:"file,omitempty"` // the absolute path that the tool reads or writes
	ToolOutput     string          `json:"tool_output,omitempty"`
	ToolFailed     bool            `json:"tool_failed,omitempty"`
	Trigger        string          `json:"trigger,omitempty"`          // of compaction: auto or manual
	Text           string          `json:"text,omitempty"`             // the final message
	StopHookActive bool            `json:"stop_hook_active,omitempty"` // the last stop was blocked
}

type hook struct {
	Hook
	matcher *regexp.Regexp
}

// A blockedError is a hook's objection.
type blockedError struct{ reason string }

func (e *blockedError) Error() string { return "a hook blocked it: " + e.reason }

func (c *conversation) loadHooks() error {
	for _, set := range c.settings.Hooks {
		h, err := newHook(Hook{Event: eventNamed(set.Event), Matcher: set.Matcher, Command: set.Command, Timeout: time.Duration(set.TimeoutSeconds) * time.Second})
		if err != nil {
			return c.settings.Errorf("hooks", "%v", err)
		}
		c.hooks = append(c.hooks, h)
	}
	for _, given := range c.options.Hooks {
		h, err := newHook(given)
		if err != nil {
			return protocol.Errorf(protocol.ErrInvalidParams, "hooks: %v", err)
		}
		c.hooks = append(c.hooks, h)
	}
	return nil
}

// eventNamed also knows the names that Claude Code uses.
func eventNamed(name string) HookEvent {
	return cmp.Or(map[string]HookEvent{
		"sessionstart": SessionStart, "userpromptsubmit": BeforePrompt, "pretooluse": BeforeTool,
		"posttooluse": AfterTool, "precompact": BeforeCompact, "stop": BeforeStop,
	}[strings.ToLower(strings.ReplaceAll(name, "_", ""))], HookEvent(name))
}

func newHook(h Hook) (hook, error) {
	if events := []HookEvent{SessionStart, BeforePrompt, BeforeTool, AfterTool, BeforeCompact, BeforeStop}; !slices.Contains(events, h.Event) {
		return hook{}, fmt.Errorf("the event %q is not one of %v", h.Event, events)
	}
	if (h.Command == "") == (h.Run == nil) || h.Timeout < 0 {
		return hook{}, fmt.Errorf("a %s hook needs one command or function, and a timeout that is not negative", h.Event)
	}
	if h.Matcher == "" || h.Matcher == "*" || h.Event != BeforeTool && h.Event != AfterTool {
		h.Matcher = ".*"
	}
	matcher, err := regexp.Compile("^(?:" + h.Matcher + ")$")
	return hook{h, matcher}, err
}

// runHooks runs an event's hooks in order, until one blocks, and returns what they have to tell the model.
func (w *worker) runHooks(ctx context.Context, in HookInput) (string, error) {
	in.ConversationID, in.Dir = w.main.history.ID(), w.config.Dir
	var said []string
	for _, h := range w.hooks {
		if h.Event != in.Event || !h.matcher.MatchString(in.ToolName) {
			continue
		}
		text, err := w.runHook(ctx, h, in)
		_, blocked := errors.AsType[*blockedError](err)
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case blocked:
			return "", err
		case err != nil && in.Event == BeforeTool: // a guard that is broken must not let the call through
			return "", &blockedError{err.Error()}
		case err != nil:
			w.notice(protocol.LevelWarning, "A %s hook failed: %v", in.Event, err)
		case text != "":
			said = append(said, text)
		}
	}
	return strings.Join(said, "\n"), nil
}

func (w *worker) runHook(ctx context.Context, h hook, in HookInput) (text string, err error) {
	timeout := cmp.Or(h.Timeout, time.Minute)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if h.Run == nil {
		text, err = w.runHookCommand(ctx, h.Command, in)
	} else if text, err = callOut(ctx, func() (string, error) { return h.Run(ctx, in) }); err != nil {
		err = &blockedError{err.Error()}
	}
	if err != nil && ctx.Err() != nil {
		return "", fmt.Errorf("it took more than %v", timeout)
	}
	return strings.TrimSpace(text), err
}

func (w *worker) runHookCommand(ctx context.Context, command string, in HookInput) (string, error) {
	const exitBlocked, largestOutput = 2, 10_000
	if strings.Contains(command, filePlaceholder) && in.File == "" {
		return "", nil // a formatter given no file would take the whole project
	}
	input, err := json.Marshal(in)
	if err != nil {
		return "", err
	}
	env := proc.Setenv(w.toolEnv, "HARNESS_FILE="+in.File, "HARNESS_PROJECT="+w.settings.Project)
	stdout, stderr := proc.NewTail(largestOutput), proc.NewTail(largestOutput)
	code, err := proc.Run(ctx, proc.Shell(withFileVariable(command), w.config.Dir, env), append(input, '\n'), stdout, stderr)
	output := strings.TrimSpace(stdout.String())
	reason := cmp.Or(strings.TrimSpace(stderr.String()), output, "it gave no reason")
	switch {
	case err != nil:
		return "", err
	case code == exitBlocked:
		return "", &blockedError{reason}
	case code != 0:
		return "", fmt.Errorf("exit code %d: %s", code, reason)
	case gjson.Valid(output) && gjson.Get(output, "decision").Str == "block":
		return "", &blockedError{cmp.Or(gjson.Get(output, "reason").Str, "it gave no reason")}
	default:
		return output, nil
	}
}

const filePlaceholder = "{file}"

// withFileVariable turns {file} into a variable, quoted to suit where it stands, so that no file's name is ever shell text.
func withFileVariable(command string) string {
	if runtime.GOOS == "windows" { // where no name can hold a quote
		return strings.NewReplacer(`"{file}"`, `"%HARNESS_FILE%"`, filePlaceholder, `"%HARNESS_FILE%"`).Replace(command)
	}
	var out strings.Builder
	var quote byte
	for command != "" {
		n, text := 1, command[:1]
		switch {
		case quote == 0 && strings.HasPrefix(command, "'"+filePlaceholder+"'"):
			n, text = len(filePlaceholder)+2, `"$HARNESS_FILE"`
		case quote == '"' && strings.HasPrefix(command, filePlaceholder):
			n, text = len(filePlaceholder), `${HARNESS_FILE}`
		case strings.HasPrefix(command, filePlaceholder): // inside single quotes, this is for the inner shell of sh -c
			n, text = len(filePlaceholder), `"$HARNESS_FILE"`
		case command[0] == '\\' && quote != '\'' && len(command) > 1:
			n, text = 2, command[:2]
		case command[0] == quote:
			quote = 0
		case quote == 0 && (command[0] == '"' || command[0] == '\''):
			quote = command[0]
		}
		out.WriteString(text)
		command = command[n:]
	}
	return out.String()
}
