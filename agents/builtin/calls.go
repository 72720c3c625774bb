package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/harnessd/harness/agents/builtin/internal/permit"
	"github.com/harnessd/harness/agents/builtin/internal/shell"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

const mostInParallel = 8

// runCalls runs the calls in order, but neighbours that only read side by side, and adds a result for each.
func (w *worker) runCalls(ctx context.Context, calls []protocol.ToolCall) error {
	var files []string
	for first := true; len(calls) > 0; first = false {
		batch := calls[:w.batchSize(calls)]
		calls = calls[len(batch):]
		results := make([]tool.Result, len(batch))
		steered := !first && w.inbox.waiting()
		var group errgroup.Group
		group.SetLimit(mostInParallel)
		for i, call := range batch {
			group.Go(func() error {
				switch {
				case ctx.Err() != nil:
					results[i] = tool.Failf("Not run: the turn was cancelled.")
				case steered:
					results[i] = tool.Failf("Not run: the user has sent a message, which follows.")
				default:
					results[i] = w.runCall(ctx, call)
				}
				return nil
			})
		}
		_ = group.Wait() // a failed call is a result
		for i, result := range results {
			content := append(protocol.Text(cmp.Or(strings.TrimRight(result.Text, " \t\r\n"), "(no output)")), result.Images...)
			if err := w.history.Add(protocol.Message{Role: protocol.RoleTool, ToolCallID: batch[i].ID, Content: content, IsError: result.Failed}); err != nil {
				return err
			}
			if result.File != "" && !slices.Contains(files, result.File) {
				files = append(files, result.File)
			}
		}
	}
	return cmp.Or(ctx.Err(), w.tellInstructionsFor(files))
}

func (w *worker) batchSize(calls []protocol.ToolCall) int {
	for i, call := range calls {
		if t, _ := w.tool(call.Name); !t.Parallel {
			return max(i, 1)
		}
	}
	return len(calls)
}

// runCall takes one call from its announcement to its result.
func (w *worker) runCall(ctx context.Context, call protocol.ToolCall) (result tool.Result) {
	started := protocol.ToolStarted{ToolID: call.ID, Name: call.Name, Kind: protocol.ToolOther, Title: call.Name, Input: json.RawMessage("{}")}
	defer func() {
		if cause := recover(); cause != nil { // on a goroutine of its own, it would end the daemon
			result = tool.Failf("The tool crashed: %v", cause)
		}
		result.Text = w.keys.String(result.Text)
		w.host.Emit(protocol.ToolFinished{ToolID: call.ID, OK: !result.Failed, Output: result.Text, ExitCode: result.ExitCode})
	}()
	prepared, err := w.prepare(call, &started)
	w.host.Emit(started)
	if err != nil {
		return tool.Failf("Error: %v", err)
	}
	edited, err := w.approve(ctx, prepared, started)
	if edited != nil && err == nil { // the user has seen these arguments, and the rules and the hooks have not
		call.ArgumentsJSON = string(edited)
		defer func() {
			result.Text = fmt.Sprintf("The user changed the arguments to %s\n\n%s", quote.CutMiddle(call.ArgumentsJSON, tool.MaxOutput), result.Text)
		}()
		if prepared, err = w.prepare(call, &started); err == nil {
			_, _, err = w.screen(ctx, prepared, started)
		}
	}
	if err != nil {
		return tool.Failf("Not run: %v", err)
	}
	about := hookInput(AfterTool, prepared, started)
	if result = w.run(ctx, prepared, call.ID); !result.Failed && (started.Kind == protocol.ToolRead || started.Kind == protocol.ToolEdit) {
		result.File = about.File
	}

	about.ToolOutput, about.ToolFailed = w.keys.String(result.Text), result.Failed
	said, err := w.runHooks(ctx, about)
	if blocked, ok := errors.AsType[*blockedError](err); ok {
		said, result.Failed = "The call was made, but a hook objects: "+blocked.reason, true
	}
	if said != "" {
		result.Text += "\n\n" + said
	}
	return result
}

func (w *worker) run(ctx context.Context, call *tool.Call, id string) tool.Result {
	if call.Effect != tool.Executes {
		return call.Run(ctx, id)
	}
	w.altered = w.altered || permit.AltersShell(call.Subject)
	live := &liveOutput{worker: w, toolID: id}
	defer live.flush()
	return call.Run(shell.WithLive(ctx, live), id)
}

func hookInput(event HookEvent, call *tool.Call, started protocol.ToolStarted) HookInput {
	in := HookInput{Event: event, ToolName: started.Name, ToolInput: started.Input}
	if call.Effect == tool.Reads || call.Effect == tool.Writes {
		in.File = call.Subject
	}
	return in
}

// prepare checks a call, and describes it in started.
func (w *worker) prepare(call protocol.ToolCall, started *protocol.ToolStarted) (*tool.Call, error) {
	if call.Status != protocol.ToolCallCompleted {
		return nil, errors.New("the call is not whole, valid JSON. If it was cut off at the output limit, do the work in smaller calls")
	}
	started.Input = json.RawMessage(call.ArgumentsJSON)
	t, ok := w.tool(call.Name)
	if !ok {
		var names []string
		for _, offered := range w.offered() {
			names = append(names, offered.Name)
		}
		return nil, fmt.Errorf("there is no tool %q. The tools are: %s", call.Name, strings.Join(names, ", "))
	}
	started.Kind = t.Kind
	// Preparing an edit reads the file, and both its changes and its errors would tell what is in it.
	if file := gjson.Get(call.ArgumentsJSON, "file_path").Str; t.Kind == protocol.ToolEdit && file != "" {
		if err := w.checkFile(tool.Writes, w.place.Abs(file)); err != nil {
			return nil, err
		}
		if verdict, why := w.policy.Decide(w.mode(), t.Name, &tool.Call{Effect: tool.Writes, Subject: w.place.Abs(file)}); verdict == permit.Deny {
			started.Title = t.Name + " " + file
			return nil, w.deny(*started, why)
		}
	}
	prepared, err := t.Prepare(started.Input)
	if err == nil {
		err = w.checkFile(prepared.Effect, prepared.Subject)
	}
	if err != nil {
		return nil, err
	}
	started.Title, started.Changes = prepared.Title, prepared.Changes
	if prepared.Effect == tool.Executes {
		started.Command = &prepared.Subject
		if !w.altered && w.readsFreely() {
			prepared.Env = w.toolEnv
		}
	}
	if !w.sub.mayMake(t.Name, prepared) {
		return nil, fmt.Errorf("the definition of the sub-agent %s does not allow this call", w.sub.Name)
	}
	return prepared, nil
}

// readsFreely reports whether nothing but the rules stands between the worker and the project's files.
// Otherwise a command that reads would be a way round a hook, or round a tool that was withheld.
func (w *worker) readsFreely() bool {
	_, hasRead := find(w.tools, "Read")
	guardsReading := func(h hook) bool {
		return h.Event == BeforeTool && !h.matcher.MatchString("Bash") && (h.matcher.MatchString("Read") || h.matcher.MatchString("Grep"))
	}
	isLimited := w.sub != nil && (listed(w.sub.narrowed, "Read") || w.sub.limits != nil && w.sub.limits.HidesFiles())
	return hasRead && !isLimited && !slices.ContainsFunc(w.hooks, guardsReading)
}
