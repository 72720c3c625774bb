package builtin_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/protocol"
)

func now(r reply) reply {
	r.Header = map[string]string{"Retry-After": "0"}
	return r
}

func TestATurnWithToolsIsStreamedAndCounted(t *testing.T) {
	b := newBench(t)
	b.write("a.txt", "one\n")
	outcome, events := b.turnIn(t.Context(), "edit it",
		reply{Thinking: []string{"hm"}, Text: []string{"Look", "ing."}, Calls: call("Read", args{"file_path": "a.txt"}).Calls},
		call("Edit", args{"file_path": "a.txt", "old_string": "one", "new_string": "two"}), say("Done."))
	assert.Equal(t, "Done.", outcome.Text)
	assert.Equal(t, "Looking.Done.", events.Text())
	assert.Equal(t, "hm", events.Thinking())
	assert.Equal(t, "two\n", b.read("a.txt"))
	assert.Equal(t, []protocol.Change{{Path: "a.txt", OldText: new("one\n"), NewText: new("two\n")}}, eventsOf[protocol.ToolStarted](events)[1].Changes)
	assert.Equal(t, b.model.Served().Total(), *outcome.Usage.TotalTokens)
	attempts := eventsOf[protocol.AttemptCompleted](events)
	require.Len(t, attempts, 3)
	assert.InDelta(t, 3*attempts[0].Attempt.Cost.Total, *outcome.CostUSD, 1e-12)

	first := b.model.Requests()[0]
	assert.Equal(t, first.System, b.last().System, "the prefix is stable")
	assert.Equal(t, first.Tools, b.last().Tools)
	assert.Less(t, len(first.System), 3000, "under 1,000 tokens, even at three bytes each")

	outcome, _ = b.turnIn(t.Context(), "again")
	assert.Equal(t, modelserver.PerReply().Total(), *outcome.Usage.TotalTokens, "for this turn alone")
}

func TestABadCallIsAnErrorThatTheModelCanActOn(t *testing.T) {
	b := newBench(t)
	b.options.Tools = []builtin.Tool{builtin.NewTool("boom", "", func(context.Context, struct{ N int }) (string, error) { panic("oh") })}
	for want, bad := range map[string]reply{
		"The tools are: Read":           call("Reed", args{}),
		"file_path is missing":          call("Read", args{"path": "a"}),
		"limit must be of type integer": call("Read", args{"file_path": "a", "limit": "ten"}),
		"valid JSON":                    {Calls: []modelserver.ToolCall{{Name: "Read", Arguments: "{oops"}}},
		"smaller calls":                 {Calls: []modelserver.ToolCall{{Name: "Write", Arguments: `{"content": "cut`}}, Truncated: true},
		"panic: oh":                     call("boom", args{"N": 1}),
		"integer":                       call("boom", args{"N": "x"}),
	} {
		finished := eventsOf[protocol.ToolFinished](b.turn("go", bad))[0]
		assert.False(t, finished.OK)
		assert.Contains(t, finished.Output, want)
		assert.Contains(t, b.sent(), want)
	}
}

func TestReadOnlyCallsRunTogetherAndKeepTheirOrder(t *testing.T) {
	b := newBench(t)
	var arrived sync.WaitGroup
	arrived.Add(3)
	meet := builtin.NewTool("meet", "", func(_ context.Context, in struct{ N int }) (string, error) {
		arrived.Done()
		arrived.Wait()
		return fmt.Sprint("result ", in.N), nil
	})
	meet.ReadOnly = true
	b.options.Tools, b.options.OnlyTools = []builtin.Tool{meet}, []string{"Read"}
	b.turn("go", calls(call("meet", args{"N": 1}), call("meet", args{"N": 2}), call("meet", args{"N": 3})))
	assert.Regexp(t, "result 1.*result 2.*result 3", b.sent())
	assert.Len(t, b.last().Tools, 2)
}

func TestSteeringComesBetweenCalls(t *testing.T) {
	b := newBench(t)
	b.open()
	steerer := b.talk.(agents.Steerer)
	require.Error(t, steerer.Steer(t.Context(), agents.Prompt{Text: "too early"}))
	b.host.OnEvent = func(event protocol.Event) {
		_, finished := event.(protocol.ToolFinished)
		if delta, _ := event.(protocol.TextDelta); finished || delta.Text == "Nearly." {
			assert.NoError(t, steerer.Steer(t.Context(), agents.Prompt{Text: "wait: " + event.Type()}))
		}
	}
	events := b.turn("go", calls(call("Write", args{"file_path": "a", "content": "a"}), call("Write", args{"file_path": "b", "content": "b"})), say("Nearly."))
	assert.Equal(t, "a", b.read("a")+b.read("b"))
	assert.Regexp(t, "Not run.*wait: tool_finished.*Nearly.*wait: text_delta", b.sent())
	assert.Equal(t, "Nearly.Done.", events.Text())
	require.Error(t, steerer.Steer(t.Context(), agents.Prompt{Text: "too late"}))
}

func TestASteerThatAStopOvertakesIsGivenBack(t *testing.T) {
	b := newBench(t)
	ctx, cancel := context.WithCancel(t.Context())
	b.host.OnEvent = func(event protocol.Event) {
		if event.Type() == "text_delta" && ctx.Err() == nil {
			assert.NoError(t, b.talk.(agents.Steerer).Steer(ctx, agents.Prompt{Text: "UNREAD"}))
			cancel()
		}
	}
	outcome, _ := b.turnIn(ctx, "go", reply{Text: []string{"so far"}, Hold: make(chan struct{})})
	assert.Equal(t, 1, outcome.Unread)
	b.turn("next")
	assert.NotContains(t, b.sent(), "UNREAD")
}

func TestLimitsEndATurnAsAFailure(t *testing.T) {
	b := newBench(t)
	b.config.MaxTurns = 5
	b.script = func(modelserver.Request) reply {
		return reply{Calls: []modelserver.ToolCall{{ID: "same", Name: "Glob", Arguments: `{"pattern":"*"}`}}}
	}
	outcome, events := b.turnIn(t.Context(), "go")
	assert.ErrorContains(t, outcome.Failure, "limit of 5")
	assert.Len(t, b.model.Requests(), 5)
	started := eventsOf[protocol.ToolStarted](events)
	assert.NotEqual(t, started[0].ToolID, started[1].ToolID)

	b.script = func(modelserver.Request) reply { return reply{Text: []string{"and"}, Truncated: true} }
	outcome, _ = b.turnIn(t.Context(), "go")
	assert.ErrorContains(t, outcome.Failure, "output limit")
}

func TestRetryRestartAndFallback(t *testing.T) {
	b := newBench(t)
	b.settings(`fallback_models = ["google/no-key", "ollama/spare"]`)
	events := b.turn("go", now(fail(529)), reply{Text: []string{"lost", "!"}, CutAfter: 1}, say("Kept."))
	assert.Equal(t, "Kept.", events.Text())
	assert.Regexp(t, "(?s)google/no-key is left out.*Trying again.*broke off", events.Notices())
	assert.NotContains(t, b.sent(), "lost")

	outcome, events := b.turnIn(t.Context(), "go", now(fail(500)), now(fail(500)))
	assert.Equal(t, "ollama/spare", eventsOf[protocol.FallbackSelected](events)[0].To)
	assert.Equal(t, "spare", outcome.Model)
	assert.Equal(t, modelserver.Ollama, b.last().API)

	outcome, _ = b.turnIn(t.Context(), "go", fail(401), fail(403))
	assert.Equal(t, protocol.CategoryAuthorization, outcome.Failure.Category)
}

func TestACancelLeavesAHistoryThatGoesOn(t *testing.T) {
	for name, first := range map[string]reply{
		"in a tool": calls(call("stuck", args{}), call("Write", args{"file_path": "never", "content": "x"})),
		"in a text": {Text: []string{"so far"}, Hold: make(chan struct{})},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			ctx, cancel := context.WithCancel(t.Context())
			b.options.Tools = []builtin.Tool{builtin.NewTool("stuck", "", func(context.Context, struct{}) (string, error) {
				cancel()
				<-t.Context().Done()
				return "", nil
			})}
			b.host.OnEvent = func(event protocol.Event) {
				if event.Type() == "text_delta" {
					cancel()
				}
			}
			outcome, _ := b.turnIn(ctx, "first", first)
			assert.Equal(t, protocol.CodeCancelled, outcome.Failure.Code)
			b.open()
			b.turn("second")
			assert.Len(t, b.last().Results("first"), len(first.Calls))
			assert.Regexp(t, "first.*(so far|Not run).*second", b.sent())
			assert.Empty(t, b.read("never"))
		})
	}
}

func TestResumeForkAndChangeOfModel(t *testing.T) {
	b := newBench(t)
	firstReply := eventsOf[protocol.TextDelta](b.turn("one", reply{Thinking: []string{"hm"}, Text: []string{"1"}}))[0].MessageID
	b.turn("two")
	trunk := b.host.State()

	b.config.Fork, b.config.Args, b.config.Model = true, []string{"--from", firstReply}, "ollama/other"
	b.open()
	b.turn("branch")
	assert.Regexp(t, "one.*thinking.*branch", b.sent())
	assert.NotContains(t, b.sent(), "two")

	b.host.SaveState(trunk)
	b.config.Fork = false
	b.open()
	b.turn("three")
	assert.Regexp(t, "one.*two.*three", b.sent())
	assert.NotContains(t, b.sent(), "branch")
}

func TestCompaction(t *testing.T) {
	glob := call("Glob", args{"pattern": "*"})
	full := glob
	full.Usage = &modelserver.Usage{Input: 190_000}
	overflow := reply{Status: 400, Error: "prompt is too long"}
	for name, tt := range map[string]struct {
		prompt  string
		replies []reply
		kept    string
	}{
		"when full":      {"next", []reply{full, say("SUMMARY")}, "next.*No matches"},
		"in a long turn": {"next", []reply{glob, glob, glob, glob, full, say("SUMMARY")}, "word for word.*next.*No matches"},
		"on overflow":    {"next", []reply{overflow, overflow, say("SUMMARY")}, "next"},
		"on demand":      {"/compact the plan", []reply{say("SUMMARY")}, "after"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.turn("ANCIENT", reply{Text: []string{strings.Repeat("long ", 3000)}, Calls: glob.Calls}, reply{Text: []string{"ok"}, Usage: &modelserver.Usage{Input: 9000}})
			compacted := eventsOf[protocol.Compacted](b.turn(tt.prompt, tt.replies...))
			require.Len(t, compacted, 1)
			assert.Less(t, *compacted[0].TokensAfter, *compacted[0].TokensBefore)
			b.open()
			b.turn("after")
			assert.Regexp(t, "SUMMARY.*"+tt.kept, b.sent())
			assert.NotContains(t, b.sent(), "ANCIENT")
		})
	}
}

func TestAFailedCompactionLosesNothing(t *testing.T) {
	b := newBench(t)
	assert.Contains(t, b.turn("/compact").Notices(), "nothing to compact")
	b.turn("ANCIENT")
	outcome, _ := b.turnIn(t.Context(), "/compact", fail(401))
	assert.Equal(t, protocol.CodeInvalidCredential, outcome.Failure.Code)
	outcome, _ = b.turnIn(t.Context(), "/compact", reply{Text: []string{"The user"}, Ending: "refusal"})
	assert.ErrorContains(t, outcome.Failure, "content filter")
	b.turn("after")
	assert.Contains(t, b.sent(), "ANCIENT")

	b.script = func(modelserver.Request) reply { return reply{Status: 400, Error: "prompt is too long"} }
	outcome, _ = b.turnIn(t.Context(), "more")
	assert.Equal(t, protocol.CategoryContextLength, outcome.Failure.Category)
}

func TestAModelWithNoToolsOrSight(t *testing.T) {
	b := newBench(t)
	b.config.Model = ""
	b.config.Env = append(b.config.Env[:2], "OLLAMA_HOST="+b.model.URL)
	b.write("a.png", "\x89PNG\r\n\x1a\n....")
	events := b.turn("go", reply{Status: 400, Error: "tiny does not support tools"},
		say("Sure <to", `ol_call>{"name": "Read", "arguments": {"file_path": "a.png"}}</tool_call>`),
		reply{Status: 400, Error: "this model takes no image input"})
	assert.Equal(t, "Sure Done.", events.Text())
	assert.True(t, eventsOf[protocol.ToolFinished](events)[0].OK)
	assert.Empty(t, b.last().Tools)
	assert.Contains(t, b.last().System, "- Read: ")
	assert.Regexp(t, "tool_result.*can't be shown", b.sent())
	assert.Contains(t, b.last().Model, modelserver.Model, "the one that Ollama has installed")
}

func TestWhatThePromptTakesIn(t *testing.T) {
	b := newBench(t)
	b.write(".git/HEAD", "")
	b.write("HARNESS.md", "\ufeffROOT\r\n")
	b.write("CLAUDE.md", "SHADOWED")
	b.write("sub/AGENTS.md", "NEARER")
	b.write(".harness/skills/deploy/SKILL.md", "---\ndescription: Ships it\n---\nSTEPS for $ARGUMENTS")
	b.write(".harness/skills/broken/SKILL.md", "---\ndescription: never closed")
	b.config.Dir, b.config.SystemPrompt, b.config.PermissionMode = filepath.Join(b.config.Dir, "sub"), "CUSTOM", protocol.ModeAsk
	assert.Contains(t, b.turn("hi").Notices(), "broken")
	system := b.last().System
	assert.Regexp(t, "(?s)CUSTOM.*commit: .*deploy: Ships it.*ROOT.*NEARER", system)
	assert.NotRegexp(t, "SHADOWED|STEPS", system)

	b.turn("/deploy staging")
	assert.Contains(t, b.sent(), "STEPS for staging")
	assert.Contains(t, b.use("Skill", args{"skill": "debug"}).Output, "Reproduce")

	_, rest, _ := strings.Cut(system, "in a line of ")
	memory, _, _ := strings.Cut(rest, ". Keep")
	assert.True(t, strings.HasPrefix(memory, filepath.Join(b.options.Home, "memory")), memory)
	assert.True(t, b.use("Write", args{"file_path": memory, "content": "REMEMBERED"}).OK)
	assert.Equal(t, system, b.last().System)
	b.open()
	b.turn("hi")
	assert.Contains(t, b.last().System, "REMEMBERED")
}

func TestWhatOpenRefuses(t *testing.T) {
	for want, tt := range map[string]struct {
		code  protocol.ErrorCode
		spoil func(*bench)
	}{
		"set ANTHROPIC_API_KEY,": {protocol.ErrAgentUnavailable, func(b *bench) { b.config.Model, b.config.Env = "", []string{} }},
		"set OPENAI_API_KEY":     {protocol.ErrAgentUnavailable, func(b *bench) { b.config.Model = "openai/gpt-5" }},
		"provider/model":         {protocol.ErrInvalidParams, func(b *bench) { b.config.Model = "sonet" }},
		"effort":                 {protocol.ErrInvalidParams, func(b *bench) { b.config.Effort = "great" }},
		"--from":                 {protocol.ErrInvalidParams, func(b *bench) { b.config.Args = []string{"-x"} }},
		"resume":                 {protocol.ErrInvalidParams, func(b *bench) { b.config.State = "a/b/c" }},
		`"Reed"`:                 {protocol.ErrInvalidParams, func(b *bench) { b.options.OnlyTools = []string{"Reed"} }},
		"config.toml: permis":    {protocol.ErrProject, func(b *bench) { b.settings(`permissions.deny = ["Bash(rm"]`) }},
		"config.toml: hooks":     {protocol.ErrProject, func(b *bench) { b.settings(`hooks = [{event = "lunch", command = "x"}]`) }},
	} {
		b := newBench(t)
		tt.spoil(b)
		_, err := builtin.New(b.options).Open(t.Context(), b.config, b.host)
		require.ErrorContains(t, err, want)
		refusal, _ := errors.AsType[*protocol.Error](err)
		assert.Equal(t, tt.code, refusal.Code, want)
	}
}

func TestProbeAndModels(t *testing.T) {
	b := newBench(t)
	agent := builtin.New(b.options)
	assert.True(t, *agent.Probe(t.Context(), b.config.Env).LoggedIn)
	assert.Contains(t, agent.Probe(t.Context(), []string{}).Hint, "ANTHROPIC_API_KEY")
	models, err := agent.(agents.ModelLister).Models(t.Context(), b.config.Env)
	require.NoError(t, err)
	assert.Regexp(t, "anthropic/claude.* true.*ollama/"+modelserver.Model, fmt.Sprint(models))
}
