package codex

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/elicit"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

func (k *talker) request(t *report.Turn, id gjson.Result, method string, params gjson.Result) {
	itemID := params.Get("itemId").Str
	request := agents.Approval{Reason: params.Get("reason").Str, Cure: "To let Codex act unasked in its sandbox, use the permission mode unattended."}
	var ask cli.Asker
	switch method {
	case "item/commandExecution/requestApproval":
		request.Call, request.Dir = commandCall(t, itemID, "commandExecution", params), params.Get("cwd").Str
		request.Unsandboxed = k.commandLeavesSandbox(params)
		ask = askApproval(request)
	case "item/fileChange/requestApproval":
		call, known := k.calls[itemID] // the paths came in the item
		if !known {
			call = t.Call(itemID, "fileChange", protocol.ToolEdit, params.Get("{reason,grantRoot}"))
		}
		request.Call, request.Unsandboxed = call, k.editLeavesSandbox(call, params)
		if k.acceptsEdits && len(call.Changes) > 0 && !request.Unsandboxed {
			k.peer.Reply(id, cli.Object{"decision": "accept"})
			return
		}
		ask = askApproval(request)
	case "item/permissions/requestApproval":
		request.Call = t.Call(itemID, "permissions", protocol.ToolOther, params.Get(`{"description":reason,permissions}`))
		request.Unsandboxed = true
		ask = askForAccess(request, params.Get("permissions"))
	case "mcpServer/elicitation/request":
		call := t.Call("elicitation-"+id.Raw, params.Get("serverName").Str, protocol.ToolOther, params.Get(`{"description":message,_meta}`))
		for _, open := range k.calls { // an approval of one of the server's tools does not name the item
			if strings.HasPrefix(open.Name, call.Name+".") && params.Get("_meta.codex_approval_kind").Exists() && len(k.calls) == 1 {
				call, request.WholeTool = open, true
			}
		}
		request.Call = call
		ask = askForServer(request, params)
	case "item/tool/requestUserInput":
		ask = askQuestions(params.Get("questions").Array())
	default:
		t.Unknown(method)
		k.peer.Refuse(id)
		return
	}
	peer := k.peer
	k.asks[id.Raw] = k.c.Answer(t, ask, func(answer cli.Object) { peer.Reply(id, answer) })
}

// byDecision puts the request to the user, and replies with what goes with the decision.
func byDecision(request agents.Approval, allow, deny cli.Object) cli.Asker {
	return func(ctx context.Context, host agents.Host) cli.Object {
		if allowed, _ := report.Approve(ctx, host, request); allowed {
			return allow
		}
		return deny
	}
}

func askApproval(request agents.Approval) cli.Asker {
	return byDecision(request, cli.Object{"decision": "accept"}, cli.Object{"decision": "decline"})
}

func askForAccess(request agents.Approval, wanted gjson.Result) cli.Asker {
	return byDecision(request, cli.Object{"permissions": cli.Raw(wanted), "scope": "turn"}, cli.Object{"permissions": cli.Object{}, "scope": "turn"})
}

// askForServer serves an elicitation. One that is a plain yes or no, as the approval of an MCP tool is, is put as an approval.
func askForServer(request agents.Approval, params gjson.Result) cli.Asker {
	accept, decline := cli.Object{"action": "accept", "content": cli.Object{}}, cli.Object{"action": "decline"}
	form := elicit.Request{
		Server: params.Get("serverName").Str, Message: params.Get("message").Str, Schema: cli.Raw(params.Get("requestedSchema")), URL: params.Get("url").Str,
	}
	switch mode := params.Get("mode").Str; {
	case mode == "form" && len(params.Get("requestedSchema.properties").Map()) == 0:
		return byDecision(request, accept, decline)
	case mode == "form", mode == "url":
		return func(ctx context.Context, host agents.Host) cli.Object { return elicit.Ask(ctx, host, form).Object() }
	default:
		return func(context.Context, agents.Host) cli.Object { return decline }
	}
}

// noteRefusal reports a call of an MCP tool that Codex refused because it may never ask.
func (k *talker) noteRefusal(t *report.Turn, item gjson.Result) {
	if k.c.Config.PermissionMode == protocol.ModeUnattended && strings.Contains(item.Get("error.message").Str, "requires approval") {
		server := item.Get("server").Str
		t.Denied(item.Get("id").Str, server, `To allow it, set default_tools_approval_mode = "approve" under [mcp_servers.`+server+"] in Codex's config.toml.")
	}
}

// Stderr implements [cli.StderrReader]. Codex says nowhere else that it refused a call which needed an approval.
func (k *talker) Stderr(t *report.Turn, line string) {
	refused := report.Mentions(line, "cannot ask for escalated permissions", "rejected by user approval settings")
	if refused && k.c.Config.PermissionMode == protocol.ModeUnattended {
		t.Denied("", "a call outside the sandbox", "To allow it, set network_access or writable_roots under [sandbox_workspace_write] "+
			"in Codex's config.toml, or use the permission mode bypass.")
	}
}

func askQuestions(asked []gjson.Result) cli.Asker {
	return func(ctx context.Context, host agents.Host) cli.Object {
		var questions []protocol.Question
		for _, q := range asked {
			questions = append(questions, report.Question(q))
		}
		answers, byID := host.AskQuestions(ctx, questions), cli.Object{}
		for i, answer := range answers[:min(len(answers), len(asked))] {
			byID[asked[i].Get("id").Str] = cli.Object{"answers": append([]string{}, answer...)}
		}
		return cli.Object{"answers": byID}
	}
}
