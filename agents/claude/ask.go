package claude

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/elicit"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

func (k *talker) request(t *report.Turn, id string, request gjson.Result) {
	stdin := k.stdin
	respond := func(response cli.Object) {
		response["request_id"] = id
		cli.WriteLine(stdin, cli.Object{"type": "control_response", "response": response})
	}
	succeed := func(result cli.Object) { respond(cli.Object{"subtype": "success", "response": result}) }
	switch subtype := request.Get("subtype").Str; subtype {
	case "hook_callback":
		succeed(k.checkCall(t, request.Get("input")))
		return
	case "elicitation":
		form := elicit.Request{
			Server: request.Get("mcp_server_name").Str, Message: request.Get("message").Str, Schema: cli.Raw(request.Get("requested_schema")), URL: request.Get("url").Str,
		}
		k.asks[id] = k.c.Answer(t, func(ctx context.Context, host agents.Host) cli.Object { return elicit.Ask(ctx, host, form).Object() }, succeed)
		return
	case "can_use_tool":
	default:
		t.Unknown("control_request/" + subtype)
		respond(cli.Object{"subtype": "error", "error": "This client does not serve " + subtype + "."})
		return
	}
	toolID, name := request.Get("tool_use_id").Str, request.Get("tool_name").Str
	call := t.Call(toolID, name, kinds.Of(name), request.Get("input"))
	approval := approvalOf(call, request)
	approval.Dir = k.folders[toolID]
	planning := k.c.Config.PermissionMode == protocol.ModePlan
	if plan := request.Get("input.plan").Str; planning && name == "ExitPlanMode" && plan != "" && k.c.Config.Lasting {
		t.Emit(protocol.PlanProposed{Text: plan})
		succeed(deny(planShown))
		return
	}
	ask := func(ctx context.Context, host agents.Host) cli.Object {
		switch {
		case name == "AskUserQuestion":
			return askQuestions(ctx, host, request.Get("input"))
		case planning && (name == "ExitPlanMode" || call.Kind == protocol.ToolEdit || call.Kind == protocol.ToolExecute):
			return deny(readOnly)
		default:
			return askPermission(ctx, host, approval, stdin)
		}
	}
	k.asks[id] = k.c.Answer(t.Under(k.parents[toolID]), ask, succeed)
}

func deny(message string) cli.Object { return cli.Object{"behavior": "deny", "message": message} }

func approvalOf(call protocol.ToolStarted, request gjson.Result) agents.Approval {
	overridesSandbox := request.Get("decision_reason_type").Str == "sandboxOverride"
	return agents.Approval{
		Call:        call,
		Reason:      report.Plain(request.Get("decision_reason").Str),
		Unsandboxed: overridesSandbox || request.Get("input.dangerouslyDisableSandbox").Bool(),
		WholeTool:   strings.HasPrefix(call.Name, "mcp__") || call.Name == "WebSearch",
		Cure:        cureFor(call, request),
	}
}

func cureFor(call protocol.ToolStarted, request gjson.Result) string {
	const file = " in .claude/settings.json."
	switch request.Get("decision_reason_type").Str {
	case "rule":
		return "To allow it, remove the rule that asks about it from permissions.ask" + file
	case "workingDir":
		return "To allow it, add its folder to permissions.additionalDirectories" + file
	case "safetyCheck", "sandboxOverride":
		return "Claude Code asks a person about this whatever its rules say: do it yourself, or in a conversation."
	default:
		return `To allow it, add "` + call.Name + `" to permissions.allow` + file
	}
}

func askPermission(ctx context.Context, host agents.Host, request agents.Approval, stdin io.Writer) cli.Object {
	allowed, message, input := report.ApproveInput(ctx, host, request)
	if !allowed {
		return deny(cmp.Or(message, "The user did not allow this."))
	}
	if !bytes.Equal(input, request.Call.Input) {
		// The model would take the result for that of its own call. What is said during a call reaches it with the result.
		note := "I have edited your call of " + request.Call.Name + " before allowing it. It ran with these arguments instead: " + string(input)
		cli.WriteLine(stdin, cli.Object{"type": "user", "message": cli.Object{"role": "user", "content": note}})
	}
	return cli.Object{"behavior": "allow", "updatedInput": input}
}

func askQuestions(ctx context.Context, host agents.Host, input gjson.Result) cli.Object {
	var questions []protocol.Question
	for _, q := range input.Get("questions").Array() {
		questions = append(questions, report.Question(q))
	}
	answers := host.AskQuestions(ctx, questions)
	if len(answers) == 0 {
		return deny("Nobody answered. Go on by your own judgement.")
	}
	chosen := map[string]string{}
	for i, answer := range answers[:min(len(answers), len(questions))] {
		chosen[questions[i].Text] = strings.Join(answer, ", ")
	}
	return cli.Object{"behavior": "allow", "updatedInput": cli.Object{"questions": cli.Raw(input.Get("questions")), "answers": chosen}}
}
