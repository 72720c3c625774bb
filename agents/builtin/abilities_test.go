package builtin_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/protocol"
)

func TestOutputComesWhileTheCommandRuns(t *testing.T) {
	b := newBench(t)
	var live string
	b.host.OnEvent = func(event protocol.Event) {
		if output, ok := event.(protocol.ToolOutput); ok {
			live += output.Text
			b.write(strings.TrimSpace(output.Text), "")
		}
	}
	// Each part waits until the one before it has been seen. A character and the key are each split between two parts.
	finished := b.use("Bash", args{"timeout": 30_000, "command": `seen() { until [ -e $1 ]; do sleep 0.01; done; }
		printf 'a \303'; seen a; printf '\251 sk-planted-'; seen é; printf 'provider-key end'`})
	assert.Equal(t, "a é [redacted] end", live)
	assert.Equal(t, live, finished.Output)
}

func TestItSaysHowFullTheContextIs(t *testing.T) {
	b := newBench(t)
	events := b.turn("go", reply{Text: []string{"ok"}, Usage: &modelserver.Usage{Input: 9000, CacheRead: 500, Output: 20}})
	assert.Equal(t, []protocol.ContextUpdated{{UsedTokens: 9520, WindowTokens: new(int64(200_000))}}, eventsOf[protocol.ContextUpdated](events))
	events = b.turn("/compact", say("SUMMARY"))
	assert.Equal(t, *eventsOf[protocol.Compacted](events)[0].TokensAfter, eventsOf[protocol.ContextUpdated](events)[0].UsedTokens)

	b.config.Model = "anthropic/unheard-of"
	b.open()
	assert.Nil(t, eventsOf[protocol.ContextUpdated](b.turn("go"))[0].WindowTokens, "a guess is not passed off as the size")
}

func TestItsCommandsAreKnownWithOrWithoutATurn(t *testing.T) {
	b := newBench(t)
	b.write(".claude/commands/fix.md", "---\ndescription: Fix an issue\nargument-hint: [number] [branch]\n---\nFix $ARGUMENTS")
	b.write(".claude/commands/compact.md", "Not ours")
	b.write(".claude/skills/lore/SKILL.md", "---\ndescription: Background\nuser-invocable: false\n---\nx")
	commands, err := builtin.New(b.options).(agents.CommandLister).Commands(t.Context(), agents.Config{Dir: b.config.Dir})
	require.NoError(t, err)
	var names []string
	for _, command := range commands {
		names = append(names, command.Name)
	}
	assert.Equal(t, []string{"compact", "permissions", "commit", "debug", "fix", "review-pr"}, names)
	assert.Equal(t, protocol.Command{Name: "fix", Description: "Fix an issue", Hint: "[number] [branch]"}, commands[4])

	b.config.Lasting = true
	assert.Equal(t, []protocol.CommandsUpdated{{Commands: commands}}, eventsOf[protocol.CommandsUpdated](b.turn("hi")))
	assert.Empty(t, eventsOf[protocol.CommandsUpdated](b.turn("hi")))
}

func TestAPlanEndsTheTurnAndAllowsNothing(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModePlan
	write := call("Write", args{"file_path": "a", "content": "x"})
	outcome, events := b.turnIn(t.Context(), "plan it", calls(call("ExitPlanMode", args{"plan": "1. Write a"}), write))
	assert.Equal(t, []protocol.PlanProposed{{Text: "1. Write a"}}, eventsOf[protocol.PlanProposed](events))
	assert.Equal(t, "1. Write a", outcome.Text)
	assert.Len(t, b.model.Requests(), 1)
	assert.Empty(t, b.read("a"))

	b.config.PermissionMode = protocol.ModeAcceptEdits
	b.open()
	b.turn("I approve", write)
	assert.Equal(t, "x", b.read("a"))
	assert.False(t, b.last().Offers("ExitPlanMode"))

	b.config.PermissionMode, b.config.Unattended = protocol.ModePlan, true
	b.open()
	b.turn("judge this")
	assert.NotContains(t, b.last().System+strings.Join(toolNames(b.last()), " "), "ExitPlanMode")
}

func TestANewModeHoldsFromTheNextCall(t *testing.T) {
	b := newBench(t)
	switchTo := func(mode protocol.PermissionMode) bool {
		return b.talk.(agents.ModeSwitcher).SwitchMode(t.Context(), mode)
	}
	write := func(name string) reply { return call("Write", args{"file_path": name, "content": name}) }
	b.options.Hooks = []builtin.Hook{{Event: builtin.BeforeTool, Run: func(_ context.Context, in builtin.HookInput) (string, error) {
		if mode, ok := map[string]protocol.PermissionMode{"b": protocol.ModeAsk, "d": protocol.ModeAcceptEdits}[filepath.Base(in.File)]; ok {
			assert.True(t, switchTo(mode))
		}
		return "", nil
	}}}
	b.turn("go", write("a"), call("Task", args{"prompt": "job"}), write("b"), say("Denied."), calls(write("c"), write("d")))
	assert.Equal(t, "ad", b.read("a")+b.read("b")+b.read("c")+b.read("d"))

	assert.False(t, switchTo(protocol.ModeUnattended), "its shell has no sandbox")
	b.config.PermissionMode = protocol.ModeUnattended
	b.open()
	assert.False(t, switchTo(protocol.ModeBypass))
}

// An editingHost allows each call with the given input in place of its own.
type editingHost struct {
	*contract.Host
	input string
}

func (h *editingHost) ApproveInput(context.Context, agents.Approval) agents.Verdict {
	return agents.Verdict{Decision: protocol.Allow, Input: json.RawMessage(h.input)}
}

func TestAnEditedCallIsCheckedAsTheModelsWouldBe(t *testing.T) {
	b := newBench(t)
	b.config.PermissionMode = protocol.ModeAsk
	b.settings("permissions.deny = ['Bash(rm:*)']\nhooks = [{event = 'before_tool', command = 'if grep -q guarded; then exit 2; fi'}]")
	b.write("kept", "kept")
	host := &editingHost{Host: b.host}
	var err error
	b.talk, err = builtin.New(b.options).Open(t.Context(), b.config, host)
	require.NoError(t, err)
	defer b.talk.Close()
	for input, want := range map[string]string{
		`{"command": "echo mine > made"}`: `changed the arguments to {"command": "echo mine > made"}`,
		`{"command": "rm kept"}`:          "denies it", `{"command": "mv kept guarded"}`: "a hook blocked it", `{"line": "x"}`: "command is missing",
	} {
		host.input = input
		assert.Contains(t, b.use("Bash", args{"command": "echo theirs >> kept"}).Output, want)
	}
	assert.Equal(t, "mine\nkept", b.read("made")+b.read("kept"))
	assert.Contains(t, b.turn("/permissions save").Text(), "nothing to save", "the model's own call was never allowed")
}

func TestGoingBackToAMark(t *testing.T) {
	b := newBench(t)
	b.config.StoreDir = t.TempDir()
	first, _ := b.turnIn(t.Context(), "one", call("Glob", args{"pattern": "*"}))
	stateThen := b.host.State()
	b.turn("two")
	b.turn("/compact", say("SUMMARY"))

	parent := b.config.StoreDir
	b.config.Fork, b.config.StoreDir = true, t.TempDir()
	b.open()
	require.NoError(t, os.RemoveAll(parent))
	for _, state := range []string{b.host.State(), stateThen} {
		b.host.SaveState(state)
		b.config.Mark = first.Mark
		b.open()
		b.turn("three")
		assert.Regexp(t, "one.*No matches.*Done.*three", b.sent())
		assert.NotRegexp(t, "two|SUMMARY|three.*three", b.sent())
	}
}

func TestTheModelIsHeldToAnAnswersSchemaWhereItCanBe(t *testing.T) {
	const closed = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	ask := func(b *bench, schema string, replies ...reply) string {
		b.open()
		b.replies = replies
		outcome, err := b.talk.Turn(t.Context(), agents.Prompt{Text: "count", OutputSchema: []byte(schema)})
		require.NoError(t, err)
		require.Nil(t, outcome.Failure)
		return outcome.Text
	}
	for model, path := range map[string]string{"sonnet": "output_config.format.schema", "gpt-5": "text.format.schema"} {
		b := newBench(t).withModel(model)
		assert.JSONEq(t, `{"n": 1}`, ask(b, closed, call("Glob", args{"pattern": "*"}), say(`{"n": 1}`)))
		assert.JSONEq(t, closed, b.field(path))
		b.turn("and in words")
		assert.Empty(t, b.field(path))

		assert.Equal(t, "one", ask(b, closed, say("one")), "it is for the session to ask again")
		ask(b, `{"type":"array"}`, say("[]"))
		assert.Empty(t, b.field(path))
		ask(b, closed, reply{Status: 400, Error: "This model does not support output format."})
		assert.Empty(t, b.field(path))
	}
}

func TestAnExtraFolderHasTheProjectsRightsAndKeepsItsOwnRules(t *testing.T) {
	b := newBench(t)
	extra := t.TempDir()
	in := func(name string) args { return args{"file_path": filepath.Join(extra, name), "content": "x"} }
	b.config.AddDirs, b.config.PermissionMode = []string{extra}, protocol.ModeAcceptEdits
	b.settings(`permissions.deny = ["Edit(*.lock)"]`)
	b.write(filepath.Join(extra, ".harness/config.toml"), `permissions = {deny = ["Edit(old/**)"], allow = ["Bash"]}`)
	assert.True(t, b.use("Write", in("a")).OK)
	assert.True(t, b.use("Read", in("a")).OK)
	assert.False(t, b.asksToRun("ls "+extra))
	assert.Contains(t, b.last().System, extra)
	assert.Contains(t, b.use("Write", in("a.lock")).Output, "denies it")
	assert.Contains(t, b.use("Write", in("old/a")).Output, "denies it")
	assert.True(t, b.asks("Write", in(".git/config")))
	assert.True(t, b.asks("Write", in("../beside")))
	assert.True(t, b.asksToRun("touch a"))

	b.config.PermissionMode, b.host.Decision = protocol.ModeAsk, protocol.AllowAlways
	b.open()
	assert.True(t, b.asks("Write", args{"file_path": "a", "content": "x"}))
	assert.True(t, b.asks("Write", in("b")), "always, in the project, did not speak of this folder")
	assert.False(t, b.asks("Write", in("c")))
}

func TestASystemPromptThatReplacesOursIsTheWholeOfIt(t *testing.T) {
	b := newBench(t)
	b.config.SystemPrompt, b.config.ReplaceSystemPrompt, b.config.PermissionMode = "ONLY THIS", true, protocol.ModePlan
	b.write("AGENTS.md", "CONVENTIONS")
	b.turn("one")
	b.turn("two")
	assert.Equal(t, "ONLY THIS", b.last().System)
	assert.Equal(t, 1, strings.Count(b.sent(), "CONVENTIONS"))
	assert.Contains(t, b.field(`tools.#(name=="Skill").description`), "- commit: ")

	b.turn("three", reply{Status: 400, Error: "prompt is too long"}, say("SUMMARY"))
	assert.Regexp(t, "SUMMARY.*CONVENTIONS", b.sent())
}

type buffers map[string]string

func (b buffers) Read(_ context.Context, path string) (string, bool) {
	text, open := b[path]
	return text, open
}

func (b buffers) Write(_ context.Context, path, text string) error {
	b[path] = text
	return nil
}

func TestAnEditorsUnsavedTextIsReadAndNeverLost(t *testing.T) {
	b := newBench(t)
	path := filepath.Join(b.config.Dir, "a")
	editor := buffers{path: "one\nunsaved\n"}
	b.write("a", "one\r\n")
	b.config.Buffers, b.config.PermissionMode, b.host.Decision = editor, protocol.ModeAsk, protocol.Allow
	assert.Contains(t, b.use("Read", args{"file_path": "a"}).Output, "unsaved")
	assert.True(t, b.use("Edit", args{"file_path": "a", "old_string": "one", "new_string": "two"}).OK)
	assert.Equal(t, "two\r\nunsaved\r\n", b.read("a"))
	assert.Equal(t, b.read("a"), editor[path])

	b.host.OnEvent = func(event protocol.Event) {
		if event.Type() == "permission_requested" {
			editor[path] += "typed meanwhile"
		}
	}
	assert.Contains(t, b.use("Write", args{"file_path": "a", "content": "x"}).Output, "changed in the editor")
	assert.Contains(t, b.use("Write", args{"file_path": "a", "content": "x"}).Output, "changed since you read it")
	assert.Contains(t, editor[path], "typed meanwhile")
}

func TestModelsComeWithTheirEffortsAndInputs(t *testing.T) {
	b := newBench(t).withModel("")
	models, err := builtin.New(b.options).(agents.ModelLister).Models(t.Context(), b.config.Env)
	require.NoError(t, err)
	for id, want := range map[string]string{
		"anthropic/claude-sonnet-4-6":         `"efforts":["low","medium","high","max"],"defaultEffort":"high","inputs":["text","image"]}`,
		"anthropic/claude-haiku-4-5-20251001": `"efforts":["low","medium","high"],"defaultEffort":"medium"`,
		"openai/gpt-4o":                       `"efforts":[],"inputs"`, "openai/o3-mini": `"inputs":["text"]}`, "ollama/" + modelserver.Model: `"default":false}`,
	} {
		got, err := json.Marshal(models[slices.IndexFunc(models, func(m protocol.Model) bool { return m.ID == id })])
		require.NoError(t, err)
		assert.Contains(t, string(got), want)
	}
}

func TestCheckingAModel(t *testing.T) {
	b := newBench(t)
	check := func(model string) protocol.Compatibility {
		return builtin.New(b.options).(agents.ModelChecker).CheckModel(t.Context(), b.config.Env, model)
	}
	for model, want := range map[string]protocol.Support{
		"sonnet": protocol.Supported, "ollama/" + modelserver.Model: protocol.Supported, "anthropic/claude-next": protocol.SupportUnknown,
		"openai/gpt-5": protocol.Unsupported, "nobody/x": protocol.Unsupported,
	} {
		assert.Equal(t, want, check(model).Status, model)
	}
	keyless := check("openai/gpt-5")
	assert.Contains(t, keyless.Reason, "OPENAI_API_KEY")
	assert.Equal(t, new("anthropic/claude-sonnet-4-6"), keyless.FallbackModel)
	require.NoError(t, settings.SetTrusted(b.options.Home, b.config.Dir, true))
	require.NoError(t, os.MkdirAll(filepath.Join(b.config.Dir, ".harness"), 0o700))
	provider := "[providers.nobody]\nprotocol = \"chat_completions\"\nendpoint = \"" + b.model.URL + "/v1\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(b.config.Dir, ".harness", "config.toml"), []byte(provider), 0o600))
	b.config.Env = append(b.config.Env, "PWD="+b.config.Dir)
	assert.Equal(t, protocol.SupportUnknown, check("nobody/x").Status, "the project defines the provider")
	assert.Empty(t, b.model.Requests())
}
