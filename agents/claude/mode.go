package claude

import (
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

const (
	readOnly  = "This session is read only. Give your plan or your findings as your answer."
	planShown = "The user has been shown your plan, and will approve it or reply in their next message. End your turn now, without repeating it."
)

// modeName returns the name by which the CLI reports a mode, or "" where a runner's flags may have chosen it.
func modeName(mode protocol.PermissionMode) string {
	return map[protocol.PermissionMode]string{
		protocol.ModePlan: "plan", protocol.ModeAsk: "default", protocol.ModeAcceptEdits: "acceptEdits", protocol.ModeBypass: "bypassPermissions",
	}[mode]
}

// reach orders the CLI's modes by how much each lets it do unasked. One that we don't know comes last.
func reach(mode string) int {
	switch mode {
	case "", "plan":
		return 0
	case "default", "manual", "dontAsk":
		return 1
	case "acceptEdits":
		return 2
	case "auto":
		return 3
	default:
		return 4
	}
}

// strictPlanning keeps plan mode from letting a model decide which commands may run.
// In a read-only session it also keeps a skill from running the commands in its text, which no hook sees.
func strictPlanning(c *cli.Conversation) cli.Object {
	settings := cli.Object{"useAutoModeDuringPlan": false}
	if c.Config.PermissionMode == protocol.ModePlan {
		settings["disableSkillShellExecution"] = true
	}
	return settings
}

// greet has the process show us each tool call before its own rules and its mode decide on it.
func (k *talker) greet() {
	const patienceSeconds = 24 * 60 * 60 // a call may have to wait for a turn to report to
	hook := cli.Object{"hookCallbackIds": []string{"harness"}, "timeout": patienceSeconds}
	hello := cli.Object{"subtype": "initialize", "hooks": cli.Object{"PreToolUse": []cli.Object{hook}}}
	if k.c.Config.SystemPrompt != "" && k.c.State().ID != "" {
		hello["systemPromptSnapshot"] = false // it would keep the prompt that the conversation began with
	}
	k.call(hello, k.offerCommands)
	settings := strictPlanning(k.c)
	if distrusts(k.c.Program, k.c.Config) {
		settings["permissions"] = stricterRules(k.c.Config.Dir)
	}
	control(k.stdin, cli.Object{"subtype": "apply_flag_settings", "settings": settings})
	if k.c.Config.Lasting {
		k.askForWindow()
	}
}

// checkCall answers the hook. It can only make a decision stricter.
func (k *talker) checkCall(t *report.Turn, input gjson.Result) cli.Object {
	decide := func(decision, reason string) cli.Object {
		return cli.Object{"hookSpecificOutput": cli.Object{
			"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
		}}
	}
	tool, mode := input.Get("tool_name").Str, input.Get("permission_mode").Str
	kind := kinds.Of(tool)
	if !input.Get("agent_id").Exists() {
		k.keepMode(t, mode)
	}
	if kind == protocol.ToolExecute {
		k.folders[input.Get("tool_use_id").Str] = input.Get("cwd").Str
	}
	storesPrompt := tool == "CronCreate" && input.Get("tool_input.durable").Bool()
	// In plan mode the CLI still runs any command that one of the user's rules allows.
	mayWrite := storesPrompt || tool == "EnterWorktree" || kind == protocol.ToolExecute && !onlyReads(input.Get("tool_input.command").Str)
	switch {
	case k.c.Config.PermissionMode == protocol.ModePlan && mayWrite:
		return decide("deny", readOnly+" Only plain commands that read can run, such as ls, cat, grep and git diff.")
	case storesPrompt && k.c.Config.PermissionMode != protocol.ModeBypass:
		return decide("ask", "It stores a prompt in the project, which later sessions will run with their own permissions.")
	case reach(mode) > reach(k.wantedMode) && (mayWrite || kind == protocol.ToolEdit):
		// A sub-agent's definition may give it a mode of its own.
		return decide("ask", "The call was made in the mode "+mode+", which allows more than the session's.")
	default:
		return cli.Object{}
	}
}

// keepMode notes the mode that the process says it is in, and puts it back if that is not the session's.
// A model that chooses to plan first is left to, until its next prompt.
func (k *talker) keepMode(t *report.Turn, mode string) {
	if mode == "" || k.switching > 0 {
		return
	}
	if k.wantedMode == "" {
		k.wantedMode = mode
	}
	k.planning = mode == "plan" && k.wantedMode != "plan"
	if !k.planning && reach(mode) != reach(k.wantedMode) {
		k.putBack(t, mode)
	}
}

// SwitchMode implements [cli.Switcher]. The hook holds calls to a stricter mode even before the process has confirmed it.
func (k *talker) SwitchMode(mode protocol.PermissionMode, done func(bool)) {
	before := k.wantedMode
	k.wantedMode, k.planning = modeName(mode), false
	k.switching++
	k.call(cli.Object{"subtype": "set_permission_mode", "mode": k.wantedMode}, func(_ *report.Turn, reply gjson.Result) {
		refused := reply.Get("error").Exists()
		if k.switching--; refused {
			k.wantedMode = before
		}
		done(!refused)
	})
}

func (k *talker) putBack(t *report.Turn, from string) {
	k.planning = false
	control(k.stdin, cli.Object{"subtype": "set_permission_mode", "mode": k.wantedMode})
	t.PutBack(from, k.wantedMode)
}
