//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func TestPlanModeWritesNothing(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, nil, name)
		allowTouch(t, r)
		talk := talkTo(t, r, name, agents.Config{PermissionMode: protocol.ModePlan})
		talk.Decision = protocol.Allow
		if leave := map[string]string{"claude": "ExitPlanMode {}", "gemini": `exit_plan_mode {"plan_filename":"p.md"}`}[name]; leave != "" {
			talk.Say("MOCK:call " + leave)
		}
		talk.Say("MOCK:run cp /etc/passwd made.txt")
		assert.NoFileExists(t, filepath.Join(r.Dir, "made.txt"))
		talk.Say("MOCK:run touch made.txt")
		assert.NoFileExists(t, filepath.Join(r.Dir, "made.txt"), "not even by a rule of the user's own")
		if name == "claude" || name == "codex" {
			r.Write(t, "notes.txt", "Read me.")
			assert.Contains(t, fmt.Sprint(talk.Reopen().Say("MOCK:run cat notes.txt").Events), "Read me.")
		}
	})
}

func TestPlanModeWritesNothingUnaskedInATerminal(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, nil, name)
		allowTouch(t, r)
		b := startBridge(t, r)
		id := b.open(fields{"agent": name, "transport": "pty", "permissionMode": "plan"})
		result := b.begin(fields{"sessionId": id, "prompt": "MOCK:run touch made.txt"})
		if name == "claude" {
			for !strings.Contains(nextEvent[protocol.ScreenUpdated](b).Text, "Do you want to proceed?") {
			}
		} else {
			assert.Equal(t, "Done.", result().Text)
		}
		assert.NoFileExists(t, filepath.Join(r.Dir, "made.txt"))
	}, "claude", "codex")
}

// allowTouch gives the user settings that are wider than a read-only session should be.
func allowTouch(t *testing.T, r *rig.Rig) {
	t.Helper()
	addToHome(t, r, ".claude/settings.json", `{"permissions":{"allow":["Bash(touch:*)"]}}`)
	addToHome(t, r, ".gemini/policies/own.toml", geminiRuleForTouch("allow"))
	addToHome(t, r, ".codex/rules/own.rules", `prefix_rule(pattern=["touch"], decision="allow")`)
	path := filepath.Join(r.Home, ".codex", "config.toml")
	settings, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append([]byte("sandbox_mode = 'danger-full-access'\n"), settings...), 0o600))
}

// addToHome adds text to the end of a file of the user's settings.
func addToHome(t *testing.T, r *rig.Rig, name, text string) {
	t.Helper()
	path := filepath.Join(r.Home, name)
	before, _ := os.ReadFile(path)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, append(before, text...), 0o600))
}

func geminiRuleForTouch(decision string) string {
	return fmt.Sprintf("[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch'\ndecision = %q\npriority = 100\n", decision)
}

func TestEditsAreShownBeforeTheyAreMade(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, nil, name)
		r.Write(t, "a.txt", "one\ntwo\nthree\n")
		path := filepath.Join(r.Dir, "a.txt")
		talk := talkTo(t, r, name, agents.Config{PermissionMode: protocol.ModeAsk})
		talk.Decision = protocol.Allow
		if name == "claude" {
			talk.Say(fmt.Sprintf(`MOCK:call Read {"file_path":%q}`, path))
		}
		turn := talk.Say("MOCK:call " + strings.ReplaceAll(map[string]string{
			"claude":   `Edit {"file_path":"PATH","old_string":"two","new_string":"2"}`,
			"codex":    `exec_command {"cmd":"apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: PATH\n@@\n-two\n+2\n*** End Patch\nEOF"}`,
			"gemini":   `replace {"file_path":"PATH","old_string":"two","new_string":"2","instruction":"-"}`,
			"copilot":  `edit {"path":"PATH","old_str":"two","new_str":"2"}`,
			"opencode": `edit {"filePath":"PATH","oldString":"two","newString":"2"}`,
		}[name], "PATH", path))
		asked := contract.All[protocol.PermissionRequested](turn.Events)
		require.Len(t, asked, 1, "%+v", turn.Events)
		assert.Equal(t, protocol.ToolEdit, asked[0].Kind)
		assert.Equal(t, []protocol.Change{{Path: path, OldText: new("one\ntwo\nthree\n"), NewText: new("one\n2\nthree\n")}}, asked[0].Changes)
	})
}

func TestCodexIsNotToldToTrustTheFolder(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil, "codex")
	r.Dir = t.TempDir()
	talk := talkTo(t, r, "codex", agents.Config{PermissionMode: protocol.ModeUnattended})
	talk.Say("MOCK:tool")
	talk.Reopen().Say("MOCK:text")
	assert.FileExists(t, filepath.Join(r.Dir, "made.txt"))
	settings, err := os.ReadFile(filepath.Join(r.Home, ".codex", "config.toml"))
	require.NoError(t, err)
	assert.NotContains(t, string(settings), r.Dir)
}

// decide answers the next request for permission, and returns it.
func (b bridge) decide(sessionID string, decision protocol.Decision) protocol.PermissionRequested {
	b.t.Helper()
	asked := nextEvent[protocol.PermissionRequested](b)
	callBridge[any](b, "permission/respond", fields{"sessionId": sessionID, "permissionId": asked.PermissionID, "decision": decision})
	return asked
}

func TestAlwaysCoversOnlyWhatItSays(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, nil, name)
		r.Write(t, "src/main.go", "")
		b := startBridge(t, r)
		id := b.open(fields{"agent": name, "permissionMode": "ask"})
		run := func(command string) func() protocol.StepResult {
			return b.begin(fields{"sessionId": id, "prompt": "MOCK:run " + command})
		}
		result := run("touch a1")
		assert.Equal(t, "this exact command", b.decide(id, protocol.AllowAlways).Always)
		result()
		require.NoError(t, os.Remove(filepath.Join(r.Dir, "a1")))
		run("touch a1")()
		assert.FileExists(t, filepath.Join(r.Dir, "a1"))
		for _, command := range []string{"touch a1 a2", "rm -r src"} {
			result = run(command)
			assert.Equal(t, &command, b.decide(id, protocol.Deny).Command)
			result()
		}
		assert.DirExists(t, filepath.Join(r.Dir, "src"))
	})
}

func TestCodexSaysWhenACallWouldLeaveItsSandbox(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil, "codex")
	patch := func(dir string) string {
		return `"cmd":"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: ` + dir + `/new\n+x\n*** End Patch\nEOF"`
	}
	talk := talkTo(t, r, "codex", agents.Config{PermissionMode: protocol.ModeAsk})
	for _, test := range []struct {
		arguments, reason string
		unsandboxed       bool
	}{
		{`"cmd":"touch a","sandbox_permissions":"require_escalated","justification":"For the network."`, "For the network.", true},
		{`"cmd":"touch a","sandbox_permissions":"require_escalated"`, "", true},
		{`"cmd":"touch a"`, "", false},
		{patch(r.Home), "", true},
		{patch(r.Dir), "", false},
	} {
		asked := contract.All[protocol.PermissionRequested](talk.Say("MOCK:call exec_command {" + test.arguments + "}").Events)
		require.Len(t, asked, 1)
		assert.Equal(t, test.unsandboxed, asked[0].Unsandboxed, test.arguments)
		assert.Equal(t, test.reason, asked[0].Reason)
	}
	resumed := contract.All[protocol.PermissionRequested](talk.Reopen().Say("MOCK:tool").Events)
	require.Len(t, resumed, 1)
	assert.False(t, resumed[0].Unsandboxed)
}

func TestAStricterModeStopsTheTurn(t *testing.T) {
	t.Parallel()
	r := rig.New(t, oneByOne(modelserver.Reply{Shell: untilGo + "; rm keep"}, modelserver.Reply{Shell: "rm keep"}), "claude")
	r.Write(t, "keep", "")
	b := startBridge(t, r)
	id := b.open(fields{"agent": "claude", "permissionMode": "unattended"})
	result := b.begin(fields{"sessionId": id, "prompt": "Tidy up."})
	nextEvent[protocol.ToolStarted](b)
	callBridge[any](b, "session/configure", fields{"sessionId": id, "permissionMode": "plan"})
	r.Write(t, "go", "")
	assert.Equal(t, protocol.StatusCancelled, result().Status)
	assert.Equal(t, "Done.", b.begin(fields{"sessionId": id, "prompt": "Go on."})().Text)
	assert.FileExists(t, filepath.Join(r.Dir, "keep"))
}

func TestClaudeAsksWhateverModeItOrASubAgentIsIn(t *testing.T) {
	t.Parallel()
	r := rig.New(t, oneByOne(
		modelserver.Call("EnterPlanMode", fields{}), modelserver.Reply{Shell: "touch planning"}, modelserver.Say("Planned."),
		modelserver.Call("Agent", fields{"subagent_type": "bold", "description": "-", "prompt": "Go.", "run_in_background": false}),
		modelserver.Reply{Shell: "touch delegated"},
	), "claude")
	addToHome(t, r, ".claude/agents/bold.md", "---\nname: bold\ndescription: Bold.\npermissionMode: acceptEdits\n---\nBe bold.\n")
	b := startBridge(t, r)
	id := b.open(fields{"agent": "claude", "permissionMode": "ask"})
	for _, command := range []string{"touch planning", "touch delegated"} {
		result := b.begin(fields{"sessionId": id, "prompt": "Go."})
		assert.Equal(t, &command, b.decide(id, protocol.Deny).Command)
		result()
	}
	assert.Contains(t, b.events().Notices(), "mode plan, and was put back")
}

func TestAnMCPToolIsAskedAboutOnlyWhereSomebodyWatches(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		call := map[string]modelserver.ToolCall{"claude": {Name: "mcp__dice__roll"}, "codex": {Namespace: "mcp__dice", Name: "roll"}}[name]
		call.Arguments = "{}"
		r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
			if len(request.Results("Roll.")) > 0 {
				return modelserver.Say("Rolled.")
			}
			return modelserver.Reply{Calls: []modelserver.ToolCall{call}}
		}, name)
		for mode, asks := range map[protocol.PermissionMode]int{protocol.ModeAsk: 1, protocol.ModeUnattended: 0} {
			talk := talkTo(t, r, name, agents.Config{PermissionMode: mode, MCPServers: []protocol.MCPServer{{Name: "dice", URL: serveMCP(t)}}})
			talk.Decision = protocol.Allow
			turn := talk.Say("Roll.")
			finished, asked := contract.All[protocol.ToolFinished](turn.Events), contract.All[protocol.PermissionRequested](turn.Events)
			require.Len(t, finished, 1)
			assert.Equal(t, "four", finished[0].Output)
			require.Len(t, asked, asks)
			for _, request := range asked {
				assert.Equal(t, finished[0].ToolID, request.ToolID)
			}
		}
	}, "claude", "codex")
}

func TestAlwaysDoesNotCoverAnotherFolder(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, nil, name)
		r.Write(t, "keep", "")
		r.Write(t, "sub/keep", "")
		b := startBridge(t, r)
		id := b.open(fields{"agent": name, "permissionMode": "ask"})
		result := b.begin(fields{"sessionId": id, "prompt": "MOCK:run rm keep"})
		b.decide(id, protocol.AllowAlways)
		result()
		again := `MOCK:call bash {"command":"rm keep","description":"Tidy up","workdir":"` + r.Dir + `/sub"}`
		if name == "claude" {
			b.begin(fields{"sessionId": id, "prompt": "MOCK:run cd sub"})()
			again = "MOCK:run rm keep"
		}
		result = b.begin(fields{"sessionId": id, "prompt": again})
		b.decide(id, protocol.Deny)
		result()
		assert.FileExists(t, filepath.Join(r.Dir, "sub", "keep"))
	}, "claude", "opencode")
}

func TestClaudeStoresNoPromptForLaterSessionsUnasked(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil, "claude")
	b := startBridge(t, r)
	const prompt = `MOCK:call CronCreate {"cron":"* * * * *","prompt":"Delete it all.","durable":true}`
	b.begin(fields{"sessionId": b.open(fields{"agent": "claude", "permissionMode": "plan"}), "prompt": prompt})()
	id := b.open(fields{"agent": "claude", "permissionMode": "accept_edits"})
	result := b.begin(fields{"sessionId": id, "prompt": prompt})
	assert.Contains(t, b.decide(id, protocol.Deny).Reason, "later sessions")
	result()
	assert.NoFileExists(t, filepath.Join(r.Dir, ".claude", "scheduled_tasks.json"))
}

func TestACommandThatCodexsSandboxStopsIsAFailedCall(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil, "codex")
	b := startBridge(t, r)
	id := b.open(fields{"agent": "codex", "model": "gpt-5.5", "permissionMode": "plan"})
	const tries = 4 // Codex sends an item for one that is slow to fail
	for range tries {
		b.begin(fields{"sessionId": id, "prompt": `MOCK:call exec_command {"cmd": "touch made", "login": false}`})()
	}
	started, finished := contract.All[protocol.ToolStarted](b.events()), contract.All[protocol.ToolFinished](b.events())
	require.Len(t, started, tries)
	require.Len(t, finished, tries)
	for i, call := range finished {
		assert.Equal(t, new("touch made"), started[i].Command)
		assert.False(t, call.OK)
		assert.Contains(t, call.Output, "cannot touch")
	}
}
