package acpclient

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

func (k *Client) update(t *report.Turn, update gjson.Result) {
	switch kind := update.Get("sessionUpdate").Str; kind {
	case "agent_message_chunk":
		k.c.SaveID(k.session) // not before: some agents store no session that has had no answer
		if piece := update.Get("content.text").Str; k.quirks.Text == nil || !k.quirks.Text(t, piece) {
			t.Text(update.Get("messageId").Str, piece)
		}
	case "agent_thought_chunk":
		t.Thinking(update.Get("messageId").Str, update.Get("content.text").Str)
	case "tool_call", "tool_call_update":
		k.toolUpdate(t, update)
	case "plan":
		t.Plan(update.Get("entries"))
	case "usage_update":
		if used := update.Get("used"); used.Exists() {
			t.Emit(protocol.ContextUpdated{UsedTokens: used.Int(), WindowTokens: protocol.NonZero(update.Get("size").Int())})
		}
		if cost := update.Get("cost"); k.quirks.Totals == nil && cost.Get("currency").Str == "USD" {
			k.account(t, Totals{CostUSD: report.Number[float64](cost.Get("amount"))})
		}
	case "notice":
		level := protocol.LevelInfo
		if severity := update.Get("severity").Str; severity == "warning" || severity == "error" {
			level = protocol.Level(severity)
		}
		t.Notice(level, strings.TrimSpace(report.First(update, "title", "message").Str+"\n"+update.Get("description").Str))
	case "compaction_update":
		if update.Get("status").Str == "completed" {
			t.Emit(protocol.Compacted{})
		}
	case "user_message_chunk", "available_commands_update", "current_mode_update", "config_option_update", "session_info_update", "compaction_summary_chunk":
	default:
		t.Unknown(kind)
	}
}

// A tool is the fields of a call so far. Each update replaces those that it has.
type tool map[string]gjson.Result

// These fields are our own, and no update replaces them.
const (
	firstTitle = "_firstTitle"
	printed    = "_printed"
)

// growth returns what an update adds to a command's output, all of which it repeats. One that has only its end adds nothing.
func (fields tool) growth(update gjson.Result) string {
	news, grown := strings.CutPrefix(report.Join(update.Get("content.#.content")), fields[printed].Str)
	if !grown {
		return ""
	}
	fields[printed] = gjson.Result{Type: gjson.String, Str: fields[printed].Str + news}
	return news
}

func (k *Client) patch(update gjson.Result) tool {
	id := update.Get("toolCallId").Str
	if k.tools[id] == nil {
		k.tools[id] = &tool{}
	}
	fields := *k.tools[id]
	if !fields[firstTitle].Exists() {
		fields[firstTitle] = update.Get("title")
	}
	for name, value := range update.Map() {
		if value.Type != gjson.Null {
			fields[name] = value
		}
	}
	k.noteFolder(id, fields)
	return fields
}

func (k *Client) toolUpdate(t *report.Turn, update gjson.Result) {
	k.c.SaveID(k.session)
	fields := k.patch(update)
	status := cmp.Or(fields["status"].Str, "pending")
	call := k.describe(t, fields)
	// A call that is pending may not have its arguments yet.
	if status == "pending" && call.Command == nil && (call.Kind == protocol.ToolExecute || len(fields["rawInput"].Map()) == 0) {
		return
	}
	t.ToolStarted(call)
	if call.Kind == protocol.ToolExecute && update.Get("sessionUpdate").Str == "tool_call_update" && status != "completed" && status != "failed" {
		t.ToolOutput(call.ToolID, fields.growth(update))
	}
	if status == "completed" || status == "failed" {
		raw := fields["rawOutput"]
		t.ToolFinished(protocol.ToolFinished{
			ToolID: call.ToolID, OK: status == "completed",
			Output:   cmp.Or(report.Join(fields["content"].Get("#.content")), raw.String()),
			ExitCode: report.Number[int](report.First(raw, "exitCode", "exit_code", "metadata.exit", "contents.0.exitCode")),
		})
		delete(k.tools, call.ToolID)
		delete(k.folders, call.ToolID)
	}
}

func (k *Client) describe(t *report.Turn, fields tool) protocol.ToolStarted {
	kind, title := protocol.ToolKind(fields["kind"].Str), fields["title"].Str
	switch kind {
	case protocol.ToolRead, protocol.ToolEdit, protocol.ToolExecute, protocol.ToolSearch, protocol.ToolFetch:
	case "delete", "move":
		kind = protocol.ToolEdit
	default:
		kind = protocol.ToolOther
	}
	id, name := fields["toolCallId"].Str, fields["name"].Str
	if name == "" && k.quirks.ToolName != nil {
		name = k.quirks.ToolName(id, fields[firstTitle].Str)
	}
	if name == "" && kind != protocol.ToolExecute { // the title of a command is the command, or words about it
		name = title
	}
	call := t.Call(id, cmp.Or(name, string(kind)), kind, fields["rawInput"])
	if call.Command == nil && title != "" {
		if call.Title = report.Clip(title); kind == protocol.ToolExecute && k.quirks.TitleIsCommand {
			call.Command = &title
		}
	}
	var changes []protocol.Change
	for _, diff := range fields["content"].Get(`#(type=="diff")#`).Array() {
		path, edit := diff.Get("path").Str, report.Replacement{Old: diff.Get("oldText").Str, New: diff.Get("newText").Str}
		if edit.Old == "" {
			changes = append(changes, protocol.Change{Path: path, NewText: &edit.New})
		} else {
			changes = append(changes, t.Replace(path, edit)) // some agents give only the piece that changes
		}
	}
	if len(changes) > 0 {
		call.Changes = changes
	}
	return call
}

func (k *Client) requestPermission(t *report.Turn, id, params gjson.Result) {
	k.c.SaveID(k.session)
	fields := k.patch(params.Get("toolCall"))
	call := k.describe(t, fields)
	t.ToolStarted(call) // the request may be the first word of it
	request := agents.Approval{Call: call, Dir: k.folderOf(fields)}
	late := k.lateFolder(call)
	decision, peer := decide(k.mode, call.Kind), k.peer
	// An edit that names no file is allowed only by the mode that the agent was started in.
	mustStay := k.mode != k.c.Config.PermissionMode || k.mode == protocol.ModeAcceptEdits && len(call.Changes) > 0
	if mustStay && !k.staysInFolders(call) {
		decision = ""
	}
	t.Go(func(ctx context.Context, host agents.Host) {
		if decision == "" {
			decision = protocol.Deny
			if late != nil {
				request.Dir = late.await(ctx)
			}
			if allowed, _ := report.Approve(ctx, host, request); allowed {
				decision = protocol.Allow
			}
		}
		outcome := cli.Object{"outcome": "cancelled"}
		if option := pick(params.Get("options"), decision); option.Exists() && ctx.Err() == nil {
			outcome = cli.Object{"outcome": "selected", "optionId": option.Str}
		}
		if decision == protocol.Deny { // some agents never speak of the call again
			k.c.Locked(func() { t.ToolFinished(protocol.ToolFinished{ToolID: call.ToolID, Output: "Permission was denied."}) })
		}
		peer.Reply(id, cli.Object{"outcome": outcome})
	})
}

// staysInFolders reports whether an edit is known to change only files of the session's folders.
func (k *Client) staysInFolders(call protocol.ToolStarted) bool {
	config := k.c.Config
	return len(call.Changes) > 0 && !slices.ContainsFunc(call.Changes, func(change protocol.Change) bool {
		path := fspath.Real(fspath.Resolve(config.Dir, change.Path))
		return !slices.ContainsFunc(append([]string{config.Dir}, config.AddDirs...), func(dir string) bool { return fspath.Within(path, fspath.Real(dir)) })
	})
}

// decide returns what the mode says of a kind of call, or "" if the user is to be asked.
func decide(mode protocol.PermissionMode, kind protocol.ToolKind) protocol.Decision {
	switch {
	case mode == protocol.ModeBypass, mode == protocol.ModeUnattended, mode == protocol.ModeAcceptEdits && kind == protocol.ToolEdit:
		return protocol.Allow
	case mode != protocol.ModePlan:
		return ""
	case kind == protocol.ToolRead, kind == protocol.ToolSearch:
		return protocol.Allow
	default:
		return protocol.Deny
	}
}

// pick returns the id of the option for a decision. One yes is never taken for a lasting one.
func pick(options gjson.Result, decision protocol.Decision) gjson.Result {
	path := func(kind string) string { return `#(kind=="` + kind + `").optionId` }
	if decision == protocol.Allow {
		return report.First(options, path("allow_once"))
	}
	return report.First(options, path("reject_once"), path("reject_always"))
}
