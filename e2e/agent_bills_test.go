//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// A till compares each turn's usage with what the model server has served since the turn before.
type till struct {
	t      *testing.T
	model  *modelserver.Server
	served modelserver.Usage
}

func (b *till) check(what string, turn contract.Turn) {
	b.t.Helper()
	was, now, usage := b.served, b.model.Served(), protocol.OrZero(turn.Usage)
	b.served = now
	assert.Greater(b.t, now.Total(), was.Total(), "%s called no model", what)
	assert.Equal(b.t,
		modelserver.Usage{Input: now.Input - was.Input, Output: now.Output - was.Output, CacheRead: now.CacheRead - was.CacheRead},
		modelserver.Usage{Input: protocol.OrZero(usage.InputTokens), Output: protocol.OrZero(usage.OutputTokens), CacheRead: protocol.OrZero(usage.CacheReadTokens)},
		"%s, after %s", what, turn.Events.Notices())
	assert.NotContains(b.t, turn.Events.Notices(), "usage", what)
}

// bothWays runs test in one-shot runs, and over ACP, which an MCP server calls for.
func bothWays(t *testing.T, test func(t *testing.T, config agents.Config)) {
	t.Helper()
	for way, servers := range map[string][]protocol.MCPServer{"one-shot": nil, "acp": {{Name: "dice", URL: serveMCP(t)}}} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			test(t, agents.Config{PermissionMode: protocol.ModeUnattended, MCPServers: servers})
		})
	}
}

// stopDuring takes a turn, and stops it once the nap has begun.
func stopDuring(t *testing.T, talk *contract.Talk, nap nap, text string) contract.Turn {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		nap.await(t, 1)
	}()
	turn := talk.Try(ctx, agents.Prompt{Text: text})
	assert.Equal(t, protocol.CodeCancelled, protocol.OrZero(turn.Failure).Code)
	nap.assertOver(t)
	return turn
}

// thinkingScript is the default one with thinking in every bill. It refuses the call after MOCK:run echo refuse.
// It refuses one after a nap too: an agent that is being stopped may still make that call, and not wait to read its count.
func thinkingScript() modelserver.Script {
	standard := modelserver.Default()
	return func(request modelserver.Request) modelserver.Reply {
		if results, prompts := request.Results(modelserver.Marker), request.UserTurns(modelserver.Marker); len(results) > 0 && len(prompts) > 0 {
			if strings.Contains(results[0].Text, "refuse") || strings.Contains(prompts[len(prompts)-1], "MOCK:run sleep") {
				return modelserver.Fail(http.StatusBadRequest)
			}
		}
		reply := standard(request)
		if request.Offers("complete_task") { // the only way for a sub-agent of Gemini CLI to end
			reply = modelserver.Call("complete_task", fields{"result": fields{"response": "Done."}})
		}
		reply.Usage = &modelserver.Usage{Input: 100, Output: 20, CacheRead: 50, Thinking: 7}
		return reply
	}
}

func TestATurnIsBilledHoweverItEnds(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		bothWays(t, func(t *testing.T, config agents.Config) {
			r, nap := rig.New(t, thinkingScript(), name), newNap(t)
			talk, bill := talkTo(t, r, name, config), till{t: t, model: r.Model}
			bill.check("a whole turn", talk.Say("MOCK:run echo hi"))
			bill.check("a turn that fails", talk.Fail("MOCK:run echo refuse"))
			if stopped := stopDuring(t, talk, nap, "MOCK:run sleep "+string(nap)); name == "opencode" {
				assert.Contains(t, stopped.Events.Notices(), "usage and cost are incomplete")
				bill.served = r.Model.Served()
			} else {
				bill.check("a turn that is stopped", stopped)
			}
			bill.check("the turn after that", talk.Say("MOCK:text"))
		})
	}, "gemini", "copilot", "opencode")
}

func TestATurnIsBilledAfterAChangeOfMode(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, thinkingScript(), name)
		talk, bill := talkTo(t, r, name, agents.Config{}), till{t: t, model: r.Model}
		for _, mode := range []protocol.PermissionMode{protocol.ModeAsk, protocol.ModeUnattended, protocol.ModeAsk, protocol.ModeUnattended} {
			talk = talk.Reopen(func(c *agents.Config) { c.PermissionMode = mode })
			talk.Decision = protocol.Allow
			bill.check("a turn in "+string(mode), talk.Say(delegation(name)))
		}
	}, "gemini", "copilot", "opencode")
}

// delegation is the prompt on which an agent has a sub-agent call the model once.
func delegation(agent string) string {
	return "MOCK:call " + map[string]string{
		"gemini":   `invoke_agent {"agent_name":"generalist","prompt":"Greet."}`,
		"copilot":  `task {"name":"greeter","description":"d","agent_type":"general-purpose","prompt":"Greet."}`,
		"opencode": `task {"description":"d","subagent_type":"general","prompt":"Greet."}`,
	}[agent]
}

func TestSubAgentsAreBilled(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		bothWays(t, func(t *testing.T, config agents.Config) {
			r := rig.New(t, thinkingScript(), name)
			r.Env = append(r.Env, `OPENCODE_CONFIG_CONTENT={"provider":{"mock":{"models":{"mock-model":{"cost":{"input":2,"output":10,"cache_read":1}}}}}}`)
			talk, bill := talkTo(t, r, name, config), till{t: t, model: r.Model}
			bill.check("a turn with a sub-agent", talk.Say(delegation(name)))
			turn := talk.Reopen().Say(delegation(name))
			bill.check("another, in a new process", turn)
			assert.Equal(t, 6*modelserver.PerReply().Total(), r.Model.Served().Total(), "each turn calls the model three times")
			if name == "opencode" {
				assert.InDelta(t, 3*(100*2+20*10+50*1)/1e6, protocol.OrZero(turn.CostUSD), 1e-9)
			}
		})
	}, "gemini", "copilot", "opencode")
}

// Until a turn's last line, its cost is our own estimate.
func TestTheCataloguePricesClaudesDefaultModelAsClaudeDoes(t *testing.T) {
	t.Parallel()
	usage := modelserver.Usage{Input: 1009, Output: 211, CacheRead: 3001, CacheWrite: 503}
	r := rig.New(t, oneByOne(modelserver.Reply{Text: []string{"Hi."}, Usage: &usage}), "claude")
	turn := talkTo(t, r, "claude", agents.Config{}).Say("Hi.")
	estimate := catalog.Index{}.Price("anthropic", turn.Model, turn.Usage)
	require.NotNil(t, estimate, "add %s to the catalogue's recent models", turn.Model)
	assert.InDelta(t, protocol.OrZero(turn.CostUSD), estimate.Total, 1e-9)
}

// The newest Codex often has a default model that no catalogue has yet.
func TestABudgetStopsCodexOnItsDefaultModel(t *testing.T) {
	t.Parallel()
	r := rig.New(t, oneByOne(), "codex")
	r.Write(t, ".ralph/PRD.md", "## Tasks\n\n- [ ] Write 1.txt\n")
	r.Git(t, "init")
	r.Git(t, "add", ".")
	r.Git(t, "commit", "-m", "Begin")
	b := startBridge(t, r)
	callBridge[protocol.RunResult](b, "run", fields{"agent": "codex", "budgetUsd": 0.00001})
	stopped := nextEvent[protocol.RunStopped](b)
	assert.Equal(t, "budget", stopped.Detail, stopped.Message)
	assert.Len(t, r.Model.Requests(), 1)
}

func TestABudgetStopsATurnThatWouldNeverEnd(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
			switch {
			case name == "gemini" || len(request.UserTurns("Keep at it.")) > 0 && len(request.UserTurns("Your task")) == 0:
				return modelserver.Reply{Shell: "echo " + rand.Text(), Usage: &modelserver.Usage{Input: 60_000, Output: 10}}
			case len(request.Results("Your task")) == 0: // the sub-agent then outlasts a result of the main one
				return modelserver.Call("Agent", fields{"description": "Work", "prompt": "Keep at it.", "subagent_type": "general-purpose"})
			}
			return modelserver.Say("It is under way.")
		}, name)
		threeTaskProject(t, r)
		b := startBridge(t, r)
		callBridge[protocol.RunResult](b, "run", fields{"agent": name, "budgetUsd": 0.5})
		stopped := nextEvent[protocol.RunStopped](b)
		assert.Equal(t, "budget", stopped.Detail, stopped.Message)
		assert.Less(t, *callBridge[protocol.ReportResult](b, "run/report", fields{}).Report.CostUSD, 2.0)
	}, "claude", "gemini")
}

func TestCodexOnAProviderOfTheUsersOwnNeverShowsOpenAIsPrice(t *testing.T) {
	t.Parallel()
	b := startBridge(t, rig.New(t, nil, "codex"))
	id := b.open(fields{"agent": "codex", "model": "gpt-5.5"})
	assert.Nil(t, b.begin(fields{"sessionId": id, "prompt": "MOCK:text"})().CostUSD)
	live := contract.All[protocol.UsageUpdated](b.events())
	require.NotEmpty(t, live)
	for _, spent := range live {
		assert.Nil(t, spent.CostUSD)
	}
}

func TestAModelThatIsUnsetGoesBackToTheAgentsOwn(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, nil, name)
		b := startBridge(t, r)
		modelOf := func(id string) string {
			b.begin(fields{"sessionId": id, "prompt": "MOCK:text"})()
			return lastRequest(r).Model
		}
		usual := modelOf(b.open(fields{"agent": name}))
		id := b.open(fields{"agent": name, "model": map[string]string{"claude": "haiku", "codex": "gpt-5.5"}[name]})
		require.NotEqual(t, usual, modelOf(id))
		assert.Nil(t, callBridge[protocol.ConfigureResult](b, "session/configure", fields{"sessionId": id, "model": ""}).Model)
		assert.Equal(t, usual, modelOf(id))
	}, "claude", "codex")
}

func TestTheLedgerNamesTheModelThatClaudeChoseToPlanWith(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil, "claude")
	b := startBridge(t, r)
	b.begin(fields{"sessionId": b.open(fields{"agent": "claude", "model": "haiku", "permissionMode": "plan"}), "prompt": "MOCK:text"})()
	attempts := contract.All[protocol.AttemptCompleted](b.events())
	require.Len(t, attempts, 1)
	assert.Equal(t, lastRequest(r).Model, attempts[0].Attempt.Model)
	assert.Contains(t, b.events().Notices(), "The answer comes from "+lastRequest(r).Model)
}
