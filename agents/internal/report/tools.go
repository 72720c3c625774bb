package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

// ToolStarted announces a call, unless that was done before.
func (t *Turn) ToolStarted(call protocol.ToolStarted) {
	if _, known := t.tools[call.ToolID]; !known {
		t.tools[strings.Clone(call.ToolID)] = true
		t.main.names[strings.Clone(call.ToolID)] = callName{strings.Clone(call.Name), strings.Clone(call.Title)}
		t.EndMessage()
		t.Emit(call)
	}
}

// ToolFinished ends a call, if it is open.
func (t *Turn) ToolFinished(result protocol.ToolFinished) {
	if t.tools[result.ToolID] {
		t.tools[strings.Clone(result.ToolID)] = false
		t.Emit(result)
	}
}

// ToolIsOpen reports whether a call has started and not finished.
func (t *Turn) ToolIsOpen(toolID string) bool { return t.tools[toolID] }

// ToolOutput reports a piece of what a call has printed, if it is open.
func (t *Turn) ToolOutput(toolID, piece string) {
	if t.tools[toolID] && piece != "" {
		t.Emit(protocol.ToolOutput{ToolID: toolID, Text: piece})
	}
}

// OpenTools counts the calls that have not finished.
func (t *Turn) OpenTools() (count int) {
	for _, open := range t.tools {
		if open {
			count++
		}
	}
	return count
}

// Kinds are the names of one agent's tools, by what they do.
type Kinds map[protocol.ToolKind][]string

// Of returns the kind of the tool with a name.
func (kinds Kinds) Of(name string) protocol.ToolKind {
	for kind, names := range kinds {
		if slices.Contains(names, name) {
			return kind
		}
	}
	return protocol.ToolOther
}

// Call puts a tool call into neutral form. Agents give their tools the same few
// arguments under different names, so the command and the edit are found by those.
func (t *Turn) Call(id, name string, kind protocol.ToolKind, input gjson.Result) protocol.ToolStarted {
	call := protocol.ToolStarted{ToolID: id, Name: name, Kind: kind, Title: name}
	if input.Exists() {
		call.Input = json.RawMessage(input.Raw)
	}
	command := First(input, "command", "cmd").Str
	path := First(input, "file_path", "filePath", "filepath", "path", "absolute_path", "notebook_path").Str
	switch {
	case kind == protocol.ToolExecute && command != "":
		call.Command, call.Title = &command, Clip(command)
		return call
	case kind == protocol.ToolEdit && path != "":
		call.Changes = []protocol.Change{t.edit(path, input)}
	}
	if subject := cmp.Or(First(input, "pattern", "query", "url").Str, path, input.Get("description").Str); subject != "" {
		call.Title = Clip(name + " " + subject)
	}
	return call
}

func (t *Turn) edit(path string, input gjson.Result) protocol.Change {
	if before := First(input, "old_string", "oldString", "old_str", "search"); before.Exists() {
		after := First(input, "new_string", "newString", "new_str", "replace").Str
		return t.Replace(path, Replacement{before.Str, after, First(input, "replace_all", "replaceAll", "allow_multiple").Bool()})
	}
	if content := First(input, "content", "file_text", "streamContent", "fileText"); content.Exists() {
		return t.Write(path, content.Str)
	}
	return t.Touch(path)
}

// Plan reports the agent's to-do list, from a list of objects with a text and a status.
func (t *Turn) Plan(entries gjson.Result) {
	steps := []protocol.PlanStep{}
	for _, entry := range entries.Array() {
		step := protocol.PlanStep{Text: First(entry, "content", "step", "text", "description").Str, State: protocol.PlanPending}
		switch status := strings.ToLower(entry.Get("status").Str); {
		case strings.HasSuffix(status, "completed"), entry.Get("completed").Bool():
			step.State = protocol.PlanCompleted
		case strings.HasSuffix(status, "progress"):
			step.State = protocol.PlanInProgress
		case strings.HasSuffix(status, "cancelled"):
			continue
		}
		steps = append(steps, step)
	}
	t.Emit(protocol.PlanUpdated{Steps: steps})
}
