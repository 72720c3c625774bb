package codex

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/shell"

	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

func (k *talker) item(t *report.Turn, method string, params gjson.Result) {
	switch id := params.Get("itemId").Str; method {
	case "item/commandExecution/outputDelta":
		t.ToolOutput(id, params.Get("delta").Str)
	case "item/agentMessage/delta":
		k.streamed[id] = params.Get("threadId").Str
		t.Text(id, params.Get("delta").Str)
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		k.streamed[id] = params.Get("threadId").Str
		t.Thinking(id, params.Get("delta").Str)
	case "item/reasoning/summaryPartAdded":
		if params.Get("summaryIndex").Int() > 0 {
			t.Thinking(id, "\n\n")
		}
	case "item/started", "item/completed":
		item := params.Get("item")
		id = item.Get("id").Str
		for _, thread := range append(item.Get("receiverThreadIds").Array(), item.Get("agentThreadId")) {
			if thread.Str != "" && (k.parents[thread.Str] == "" || k.parents[thread.Str] == thread.Str) {
				k.parents[thread.Str] = id
			}
		}
		if item.Get("type").Str == "commandExecution" {
			k.running += map[string]int{"item/started": 1, "item/completed": -1}[method]
		}
		if item.Get("type").Str == "contextCompaction" {
			k.compacting[params.Get("threadId").Str] = method == "item/started"
		}
		_, streamed := k.streamed[id]
		if call, isTool := readItem(t, item, method == "item/completed", streamed); isTool {
			k.calls[id] = call
		}
		if method == "item/started" && item.Get("type").Str == "userMessage" && params.Get("threadId").Str == k.thread {
			t.Outcome.Unread--
		}
		if method == "item/completed" {
			k.noteRefusal(t, item)
			delete(k.streamed, id)
			delete(k.calls, id)
		}
	}
}

// readItem reports an item of either format: the server writes in camel case, and exec in snake case.
func readItem(t *report.Turn, item gjson.Result, completed, streamed bool) (call protocol.ToolStarted, isTool bool) {
	id, kind := item.Get("id").Str, item.Get("type").Str
	if call, isTool = toolCall(t, item); isTool {
		t.ToolStarted(call)
		if completed {
			t.ToolFinished(toolResult(item))
		}
		return call, true
	}
	if kind == "todo_list" {
		t.Plan(item.Get("items"))
	} else if completed && !streamed {
		switch kind {
		case "plan":
			t.Emit(protocol.PlanProposed{Text: strings.TrimSpace(item.Get("text").Str)})
		case "agentMessage", "agent_message":
			t.Text(id, item.Get("text").Str)
		case "reasoning":
			t.Thinking(id, cmp.Or(item.Get("text").Str, strings.Join(report.Strings(item.Get("summary")), "\n\n")))
		case "contextCompaction":
			t.Emit(protocol.Compacted{})
		case "error":
			t.Notice(protocol.LevelWarning, item.Get("message").Str)
		case "userMessage", "hookPrompt", "functionCallOutput", "sleep", "subAgentActivity", "enteredReviewMode", "exitedReviewMode":
		default:
			t.Unknown("item/" + kind)
		}
	}
	return call, false
}

func toolCall(t *report.Turn, item gjson.Result) (call protocol.ToolStarted, isTool bool) {
	id, name := item.Get("id").Str, item.Get("type").Str
	switch name {
	case "commandExecution", "command_execution":
		return commandCall(t, id, name, item), true
	case "fileChange", "file_change":
		call = t.Call(id, name, protocol.ToolEdit, item.Get("{changes}"))
		var titles []string
		for _, change := range item.Get("changes").Array() {
			call.Changes, titles = append(call.Changes, changesOf(t, change)...), append(titles, titleOf(change))
		}
		call.Title = report.Clip(strings.Join(titles, ", "))
		return call, true
	case "webSearch", "web_search":
		return t.Call(id, name, protocol.ToolSearch, item.Get("{query,action}")), true
	case "imageView":
		return t.Call(id, name, protocol.ToolRead, item.Get("{path}")), true
	case "mcpToolCall", "mcp_tool_call", "dynamicToolCall":
		return t.Call(id, strings.TrimPrefix(item.Get("server").Str+"."+item.Get("tool").Str, "."), protocol.ToolOther, item.Get("arguments")), true
	case "subAgentActivity": // that one has completed is news, not a call
		call = t.Call(id, name, protocol.ToolOther, item.Get("{model,kind,agentPath}"))
		call.Title = report.Clip("Sub-agent " + item.Get("agentPath").Str + " " + item.Get("kind").Str)
		return call, item.Get("kind").Str != "completed"
	case "collabAgentToolCall", "collab_tool_call", "imageGeneration":
		return t.Call(id, cmp.Or(item.Get("tool").Str, name), protocol.ToolOther, item.Get("{prompt,model}")), true
	default:
		return call, false
	}
}

func commandCall(t *report.Turn, id, name string, fields gjson.Result) protocol.ToolStarted {
	call := t.Call(id, name, protocol.ToolExecute, fields.Get("{command,cwd}"))
	// The command comes as `/bin/bash -lc 'COMMAND'`, quoted so that nothing in it expands.
	line := fields.Get("command").Str
	if !report.Mentions(line, "sh -lc ", "sh -c ") {
		return call
	}
	words, err := shell.Fields(line, func(string) string { return "" })
	if err == nil && len(words) == 3 && (words[1] == "-lc" || words[1] == "-c") {
		call.Command, call.Title = &words[2], report.Clip(words[2])
	}
	return call
}

func titleOf(change gjson.Result) string {
	switch path, kind := change.Get("path").Str, change.Get("kind"); {
	case kind.Get("type").Str == "delete" || kind.Str == "delete":
		return "Delete " + path
	case kind.Get("move_path").Str != "":
		return "Move " + path + " to " + kind.Get("move_path").Str
	default:
		return "Edit " + path
	}
}

func changesOf(t *report.Turn, change gjson.Result) []protocol.Change {
	path, diff := change.Get("path").Str, change.Get("diff")
	switch kind := change.Get("kind"); {
	case !diff.Exists():
		return []protocol.Change{t.Touch(path)}
	case kind.Get("type").Str == "add":
		return []protocol.Change{{Path: path, NewText: &diff.Str}}
	case kind.Get("type").Str == "delete":
		return []protocol.Change{{Path: path, OldText: &diff.Str}}
	case kind.Get("move_path").Str != "":
		edit := t.Patch(path, diff.Str)
		return []protocol.Change{{Path: path, OldText: edit.OldText, Omitted: edit.Omitted}, {Path: kind.Get("move_path").Str, NewText: edit.NewText, Omitted: edit.Omitted}}
	default:
		return []protocol.Change{t.Patch(path, diff.Str)}
	}
}

func toolResult(item gjson.Result) protocol.ToolFinished {
	status := item.Get("status").Str
	return protocol.ToolFinished{
		ToolID:   item.Get("id").Str,
		OK:       status == "completed" || status == "",
		Output:   report.Join(report.First(item, "aggregatedOutput", "aggregated_output", "result.content", "contentItems", "error.message")),
		ExitCode: report.Number[int](report.First(item, "exitCode", "exit_code")),
	}
}
