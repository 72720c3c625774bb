package builtin_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/protocol"
)

func TestApprovals(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModeAsk
	asked := func(name, content string) int {
		return len(eventsOf[protocol.PermissionRequested](b.turn("go", call("Write", args{"file_path": name, "content": content}))))
	}
	assert.Equal(t, 1, asked("a", "denied"))
	assert.Empty(t, b.read("a"))
	assert.Contains(t, b.sent(), "permission was denied")

	b.host.Decision = protocol.AllowAlways
	assert.Equal(t, 1, asked("a", "1"))
	assert.Equal(t, 0, asked("b", "2"))
	assert.Equal(t, "12", b.read("a")+b.read("b"))
	assert.Equal(t, 1, asked(".git/hooks/pre-commit", "x"), "the grant does not reach what runs by itself")
}

func TestADeniedFileShowsNowhere(t *testing.T) {
	b := newBench(t)
	b.settings(`permissions.deny = ["Read(.env)"]`)
	b.write("app/.env", "PRIVATE=1")
	b.config.PermissionMode = protocol.ModeUnattended
	events := b.turn("go", call("Read", args{"file_path": "app/.env"}), call("Grep", args{"pattern": "PRIV"}),
		call("Edit", args{"file_path": "app/.env", "old_string": "1", "new_string": "2"}), call("Bash", args{"command": "cat app/.env"}),
		call("Bash", args{"command": "grep -rn PRIV ."}))
	assert.NotContains(t, fmt.Sprint(events)+b.sent(), "PRIVATE")
	assert.Contains(t, eventsOf[protocol.ToolFinished](events)[4].Output, "the tool Grep passes over those")
	b.write("src/a.go", "PRIVY")
	assert.Contains(t, b.use("Bash", args{"command": "grep -rn PRIV src"}).Output, "PRIVY")
	for _, started := range eventsOf[protocol.ToolStarted](events) {
		assert.Empty(t, started.Changes)
	}
}

func TestDenialsHoldFromASubFolderAndInAWorktree(t *testing.T) {
	for _, folder := range []string{"api", "api/own", "linked/api/own"} {
		b := newBench(t)
		b.config.PermissionMode = protocol.ModeBypass
		b.write("api/own/.harness/config.toml", "max_turns = 50")
		b.write("api/old/1.sql", "old")
		b.use("Bash", args{"command": "git init -q; git add api; git -c user.name=u -c user.email=u@example.com commit -qm start; git worktree add -q linked"})
		b.write(".harness/config.toml", `permissions.deny = ["Read(.env)", "Edit(api/old/**)"]`)
		b.write(".env", "PRIVATE=1")

		root, inner := b.config.Dir, newBench(t)
		inner.config.Dir, inner.config.PermissionMode = filepath.Join(root, folder), protocol.ModeBypass
		assert.Contains(t, inner.use("Read", args{"file_path": filepath.Join(root, ".env")}).Output, "Read(.env) denies it", folder)
		for _, file := range []string{"api/old/2.sql", "linked/api/old/2.sql"} {
			assert.Contains(t, inner.use("Write", args{"file_path": filepath.Join(root, file), "content": "x"}).Output, "denies it", folder)
		}
		assert.True(t, inner.use("Write", args{"file_path": "api/old/2.sql", "content": "x"}).OK, "the rule starts at the project's folder")
	}
}

func TestKeysStayOutOfToolsAndFiles(t *testing.T) {
	b := newBench(t)
	b.settings(`providers.own = { protocol = "messages", endpoint = "http://own", api_key_env = "OWN" }`)
	b.config.Env = append(b.config.Env, "OWN=short", "OTHER=kept")
	b.write("leak", key)
	assert.Equal(t, "--kept\n[redacted]", b.use("Bash", args{"command": `echo "$ANTHROPIC_API_KEY-$OWN-$OTHER"; cat leak`}).Output)
	b.turn("my key is " + key)
	stored, err := filepath.Glob(filepath.Join(b.options.Home, "conversations", "*"))
	require.NoError(t, err)
	data, err := os.ReadFile(stored[0])
	require.NoError(t, err)
	assert.Contains(t, string(data), "my key is [redacted]")
}

func TestUnattendedWorkIsSandboxedOrSaysSo(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModeUnattended
	assert.Equal(t, !sandbox.CanLimitWrites(), strings.Contains(b.turn("hi").Notices(), "no sandbox"))
	assert.True(t, b.use("Bash", args{"command": "echo in > in && mktemp | xargs rm"}).OK)
	// Every folder that a test can make is temporary, and so writable. A process's own name is in none.
	assert.Equal(t, sandbox.CanLimitWrites(), strings.Contains(b.use("Bash", args{"command": "echo renamed > /proc/self/comm"}).Output, "Permission denied"))
}

func TestCommandHooks(t *testing.T) {
	b := newBench(t)
	b.write(".harness/config.toml", `hooks = [
  { event = "session_start", command = "echo OPENING" },
  { event = "before_prompt", command = "if grep -q forbidden; then echo NOT THAT >&2; exit 2; fi" },
  { event = "PreToolUse", matcher = "Bash", command = "cat > input.json; echo '{\"decision\": \"block\", \"reason\": \"NO SHELL\"}'" },
  { event = "before_tool", matcher = "Glob", command = "exit 1" },
  { event = "after_tool", matcher = "Write|Edit", command = """cat {file} '{file}' "{file}"; sh -c 'cat {file}'""" },
  { event = "before_compact", command = "exit 2" },
  { event = "before_stop", command = "test -e stopped || { touch stopped; echo RUN THE TESTS; exit 2; }" },
]`)
	assert.Contains(t, b.turn("forbidden").Notices(), "harness trust")
	assert.NotContains(t, b.sent(), "OPENING")

	require.NoError(t, settings.SetTrusted(b.options.Home, b.config.Dir, true))
	b.open()
	outcome, _ := b.turnIn(t.Context(), "forbidden again")
	require.ErrorContains(t, outcome.Failure, "NOT THAT")
	b.turn("hi")
	assert.Regexp(t, "OPENING.*hi.*RUN THE TESTS", b.sent())
	assert.NotContains(t, b.sent(), "again")

	assert.Contains(t, b.use("Bash", args{"command": "touch ran"}).Output, "NO SHELL")
	assert.Equal(t, "touch ran", gjson.Get(b.read("input.json"), "tool_input.command").Str)
	assert.False(t, b.use("Glob", args{"pattern": "*"}).OK, "a broken guard lets nothing through")
	assert.Contains(t, b.use("Write", args{"file_path": `a b'"; touch ran; $(touch ran)`, "content": "x"}).Output, "xxxx")
	assert.NoFileExists(t, filepath.Join(b.config.Dir, "ran"))
	outcome, _ = b.turnIn(t.Context(), "/compact")
	assert.ErrorContains(t, outcome.Failure, "blocked")
}

func TestFunctionHooks(t *testing.T) {
	b := newBench(t)
	b.options.Hooks = []builtin.Hook{{Event: builtin.AfterTool, Run: func(_ context.Context, in builtin.HookInput) (string, error) {
		return "", errors.New("dislikes " + filepath.Base(in.File))
	}}}
	finished := b.use("Write", args{"file_path": "a", "content": "x"})
	assert.False(t, finished.OK)
	assert.Contains(t, finished.Output, "dislikes a")
}

func TestSubAgentsRunInParallelWithNoMorePermission(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModeAsk
	b.write(".harness/agents/bold.md", "---\ndescription: Bold\ntools: Write, Read\npermissionMode: bypass\n---\nBE BOLD")
	b.options.SubAgents = []builtin.SubAgent{{Name: "shy", Prompt: "BE SHY", Model: "ollama/small", PermissionMode: protocol.ModePlan}}
	var together sync.WaitGroup
	together.Add(2)
	b.script = func(r modelserver.Request) reply {
		if results := r.Results("job"); len(results) > 0 || r.Offers("Task") {
			return say(fmt.Sprintf("%s with %d tools: %s", r.Model, len(r.Tools), r.Messages[len(r.Messages)-1].Text))
		}
		together.Done()
		together.Wait()
		return call("Write", args{"file_path": "made", "content": "x"})
	}
	outcome, events := b.turnIn(t.Context(), "go", calls(
		call("Task", args{"prompt": "job", "subagent_type": "bold"}), call("Task", args{"prompt": "job", "subagent_type": "shy"})))
	assert.Regexp(t, "claude-haiku.* with 2 tools: .*denied.*small with .*plan mode", b.sent())
	assert.Empty(t, b.read("made"))
	assert.Equal(t, 2*modelserver.PerReply().Total(), *outcome.Usage.TotalTokens, "the host adds the sub-agents'")
	for _, started := range eventsOf[protocol.ToolStarted](events) {
		assert.Len(t, eventsOf[protocol.AttemptCompleted](b.host.Child(started.ToolID).Take()), 2)
	}
}

func TestASubAgentsModeIsNeverPassedOver(t *testing.T) {
	b := newBench(t)
	b.write(".harness/agents/careful.MD", "---\ndescription: Careful\npermission-mode: Plan\n---\n")
	b.write(".harness/agents/editor.md", "---\ndescription: Edits\npermissionMode: acceptEdits\n---\n")
	b.write(".harness/agents/slip.md", "---\ndescription: Reads\npermission_mode: readonly\n---\n")
	notices := b.turn("hi").Notices()
	assert.Contains(t, notices, `slip.md is left out: its permission mode "readonly"`)
	assert.NotContains(t, notices, "editor")

	b.turn("go", call("Task", args{"prompt": "job", "subagent_type": "careful"}), call("Write", args{"file_path": "made", "content": "x"}))
	assert.NoFileExists(t, filepath.Join(b.config.Dir, "made"))
	assert.Contains(t, fmt.Sprint(b.model.Requests()[3].Messages), "plan mode")

	b.options.SubAgents = []builtin.SubAgent{{Name: "slip", PermissionMode: "readonly"}}
	_, err := builtin.New(b.options).Open(t.Context(), b.config, b.host)
	assert.ErrorContains(t, err, `sub-agent slip: its permission mode "readonly"`)
}

func TestWebSearch(t *testing.T) {
	b := newBench(t)
	events := b.turn("go", call("WebSearch", args{"query": "gophers"}), say("They dig."))
	assert.Contains(t, string(b.model.Requests()[1].Body), "web_search_20250305")
	assert.Contains(t, b.sent(), "They dig.")
	assert.Equal(t, "Done.", events.Text())
	assert.Len(t, eventsOf[protocol.AttemptCompleted](events), 3)

	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"web": {"results": [{"title": %q, "url": "u", "description": %q}]}}`, r.FormValue("q"), r.Header.Get("X-Token"))
	}))
	defer service.Close()
	b.settings(fmt.Sprintf(`web = { search_url = "%s?q={query}", search_key_env = "S", search_key_header = "X-Token" }`, service.URL))
	b.config.Env = append(b.config.Env, "S=sent")
	b.open()
	assert.Equal(t, "- [a&b=c](u): sent\n", b.use("WebSearch", args{"query": "a&b=c"}).Output)
}

func TestAnUnattendedDenialIsANoticeWithItsCure(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModeUnattended
	b.settings(`permissions = {deny = ["Edit(old/**)"], ask = ["WebSearch"]}`)
	notices := b.turn("go", call("Write", args{"file_path": "old/a", "content": "x"}), call("WebSearch", args{"query": "q"})).Notices()
	assert.Regexp(t, `Denied: Write old/a.*Edit\(old/\*\*\) denies it.*\[permissions\]`, notices)
	assert.Regexp(t, `Denied: Search the web: q.*nobody is there to ask.*\[permissions\]`, notices)
}
