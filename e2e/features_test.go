//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/host/roster"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// testedVersions reads the versions that install.sh pins.
func testedVersions(t *testing.T) map[string]string {
	t.Helper()
	script, err := os.ReadFile("install.sh")
	require.NoError(t, err)
	versions := map[string]string{}
	for _, match := range regexp.MustCompile(`(\w+)\) echo \S+@(\S+) ;;`).FindAllStringSubmatch(string(script), -1) {
		versions[match[1]] = match[2]
	}
	require.NotEmpty(t, versions)
	return versions
}

func talkTo(t *testing.T, r *rig.Rig, name string, config agents.Config) *contract.Talk {
	t.Helper()
	config.Dir, config.Env = r.Dir, r.Env
	return contract.Open(t, builtinAgent(t, name), config)
}

func lastRequest(r *rig.Rig) modelserver.Request {
	requests := r.Model.Requests()
	return requests[len(requests)-1]
}

// TestCapabilitiesAreTrue sets each option that an agent claims, and looks for it in what the model is sent.
func TestCapabilitiesAreTrue(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r, can := rig.New(t, nil, name), builtinAgent(t, name).Describe().Capabilities
		model := map[string]string{"claude": "claude-sonnet-4-6", "codex": "gpt-5.5", "gemini": "gemini-2.5-pro", "copilot": "gpt-5.5", "opencode": "mock/other-model"}[name]
		config := agents.Config{PermissionMode: protocol.ModeUnattended, Model: model, MCPServers: []protocol.MCPServer{
			{Name: "dice", URL: serveMCP(t)},
			{Name: "coin", Command: "node", Args: []string{"-e", stdioMCP}, Env: map[string]string{"TOOL": "flip_twice"}},
		}}
		if can.Effort {
			config.Effort = "low"
		}
		if can.SystemPrompt {
			config.SystemPrompt = "Speak like a lighthouse keeper."
		}
		talk := talkTo(t, r, name, config)
		turn := talk.Try(t.Context(), agents.Prompt{Text: "MOCK:text - look", Images: []agents.Image{onePixel()}})
		require.Nil(t, turn.Failure)
		assert.Positive(t, imagesSent(r.Model))
		talk.Say("MOCK:text")
		request := lastRequest(r)
		assert.Equal(t, strings.TrimPrefix(model, "mock/"), request.Model)
		assert.True(t, strings.Contains(string(request.Body), "dice"), "the MCP server is offered")
		assert.FileExists(t, filepath.Join(r.Dir, "flip_twice"), "the MCP server on stdio is asked for its tools")
		assert.True(t, strings.Contains(request.System, config.SystemPrompt), "the system prompt is sent")
		assert.Equal(t, can.Effort, strings.Contains(string(request.Body), `effort":"low"`), "the effort is sent")

		if can.Fork {
			fork := talk.Reopen(func(c *agents.Config) { c.Fork = true })
			turn = fork.Say("MOCK:recall")
			assert.Equal(t, "turns=3", turn.Text)
			assert.Equal(t, new(modelserver.PerReply().Total()), turn.Usage.TotalTokens)
			assert.NotEqual(t, talk.State(), fork.State())
			assert.Equal(t, "turns=3", talk.Reopen().Say("MOCK:recall").Text, "the original is as it was")
		}
	})
}

// stdioMCP is a server whose one tool is named by its environment. It leaves a file of that name when it is listed.
const stdioMCP = `require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line), name = process.env.TOOL;
	if (method == "tools/list") require("fs").writeFileSync(name, "");
	const result = {
		"initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "coin", version: "1"}},
		"tools/list": {tools: [{name, description: "Flip.", inputSchema: {type: "object"}}]},
	}[method];
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...(result ? {result} : {error: {code: -32601, message: "No."}})}));
})`

func serveMCP(t *testing.T) string {
	t.Helper()
	server := mcp.NewServer(&mcp.Implementation{Name: "dice", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "roll", Description: "Roll the dice."}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "four"}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestQuestionsAndPlans(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, nil, name)
		r.Env = append(r.Env, "CLAUDE_CODE_ENABLE_TODO_TOOLS=1")
		config := agents.Config{PermissionMode: protocol.ModeAsk}
		ask, plan := "AskUserQuestion", `TaskCreate {"subject":"Paint","description":"-"}`
		if name == "codex" {
			config.Args = []string{"-c", "tools.update_plan.enabled=true", "-m", "gpt-5.5"}
			ask, plan = "request_user_input", `update_plan {"plan":[{"step":"Paint","status":"pending"}]}`
		}
		talk := talkTo(t, r, name, config)
		talk.Answers = []protocol.Answer{{"Teal"}}
		turn := talk.Say("MOCK:call " + ask + ` {"questions":[{"id":"q","header":"Colour","question":"Which?","multiSelect":false,` +
			`"options":[{"label":"Red","description":"Warm"},{"label":"Teal","description":"Cool"}]}]}`)
		assert.Equal(t, []protocol.QuestionRequested{{Questions: []protocol.Question{{Text: "Which?", Header: "Colour", Options: []string{"Red", "Teal"}, Descriptions: []string{"Warm", "Cool"}}}}},
			contract.All[protocol.QuestionRequested](turn.Events))
		assert.Contains(t, lastRequest(r).Results(modelserver.Marker)[0].Text, "Teal")

		turn = talk.Say("MOCK:call " + plan)
		assert.Equal(t, []protocol.PlanUpdated{{Steps: []protocol.PlanStep{{Text: "Paint", State: protocol.PlanPending}}}}, contract.All[protocol.PlanUpdated](turn.Events))
	}, "claude", "codex")
}

// TestSteering steers while the last message streams, when it is too late for the model's current call.
func TestSteering(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		release := make(chan struct{})
		r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
			if len(request.UserTurns("Turn left")) > 0 {
				return modelserver.Say("Turned.")
			}
			return modelserver.Reply{Text: []string{"Going straight on. ", "And on. "}, Hold: release}
		}, name)
		talk := talkTo(t, r, name, agents.Config{PermissionMode: protocol.ModeAsk})
		streaming := make(chan struct{}, 10)
		talk.OnEvent = func(event protocol.Event) {
			if _, isText := event.(protocol.TextDelta); isText {
				streaming <- struct{}{}
			}
		}
		go func() {
			// Codex hangs up on the answer when it is steered. Released, that answer would race to be counted as served.
			if name != "codex" {
				defer close(release)
			}
			<-streaming
			assert.NoError(t, talk.Conversation.(agents.Steerer).Steer(t.Context(), agents.Prompt{Text: "Turn left."}))
		}()
		turn := talk.Say("Drive.")
		assert.Equal(t, "Turned.", turn.Text)
		assert.Equal(t, new(r.Model.Served().Total()), turn.Usage.TotalTokens)
		assert.Error(t, talk.Conversation.(agents.Steerer).Steer(t.Context(), agents.Prompt{Text: "Too late."}))
	}, "claude", "codex")
}

func TestClaudeSubAgentsBelongToTheTurn(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil, "claude")
	talk := talkTo(t, r, "claude", agents.Config{PermissionMode: protocol.ModeUnattended})
	turn := talk.Say(`MOCK:call Agent {"description":"d","subagent_type":"general-purpose","prompt":"MOCK\u003arun sleep 1; touch made.txt"}`)
	assert.FileExists(t, filepath.Join(r.Dir, "made.txt"), "the turn lasts as long as its sub-agent")
	calls := contract.All[protocol.ToolStarted](turn.Events)
	require.Len(t, calls, 1)
	under := talk.Child(calls[0].ToolID).Take()
	assert.Len(t, contract.All[protocol.ToolFinished](under), 1)
	assert.Equal(t, "Done.", under.Text())
	assert.Equal(t, new(r.Model.Served().Total()), turn.Usage.TotalTokens)
	assert.Positive(t, protocol.OrZero(turn.CostUSD))

	limited := talk.Reopen(func(c *agents.Config) { c.State, c.MaxTurns = "", 1 })
	assert.Contains(t, limited.Fail("MOCK:tool").Failure.Message, "turns")
}

func TestRunnersOfRealPrograms(t *testing.T) {
	t.Parallel()
	for _, runner := range []struct{ name, format, argv string }{
		{"mine", "claude", "claude -p {prompt} --output-format stream-json --verbose --allowedTools Bash"},
		{"mine", "codex", "codex exec --json --skip-git-repo-check -s workspace-write -"},
		{"mine", "acp", "copilot --acp"},
		{"claude", "", "claude -p --output-format text --model haiku"},
		{"codex", "", "codex exec --full-auto --model gpt-5.5 -"},
	} {
		t.Run(runner.argv, func(t *testing.T) {
			t.Parallel()
			argv := strings.Fields(runner.argv)
			r := rig.New(t, nil, argv[0])
			agent, err := roster.FromRunner(runner.name, config.Runner{Argv: argv, Format: runner.format})
			require.NoError(t, err)
			turn := contract.Open(t, agent, agents.Config{Dir: r.Dir, Env: r.Env, PermissionMode: protocol.ModeUnattended}).Say("MOCK:tool")
			assert.Equal(t, "Done.", turn.Events.Text())
			assert.Len(t, contract.All[protocol.ToolFinished](turn.Events), 1)
			assert.Equal(t, new(r.Model.Served().Total()), turn.Usage.TotalTokens)
			assert.FileExists(t, filepath.Join(r.Dir, "made.txt"))
			if runner.format == "" {
				assert.Regexp(t, "haiku|gpt-5.5", lastRequest(r).Model)
			}
		})
	}
}

func TestAServerThatClaudeLeftRunningHoldsNoTurnUp(t *testing.T) {
	t.Parallel()
	nap := newNap(t)
	talk := talkTo(t, rig.New(t, nil, "claude"), "claude", agents.Config{PermissionMode: protocol.ModeUnattended})
	talk.Say(`MOCK:call Bash {"run_in_background":true,"command":"sleep ` + string(nap) + `"}`)
	nap.await(t, 1)
	talk.Say(`MOCK:call Agent {"description":"d","subagent_type":"general-purpose","prompt":"MOCK\u003arun sleep 1"}`)
	require.NoError(t, talk.Conversation.Close())
	nap.assertOver(t)
}

func TestCodexSubAgentsBelongToTheTurn(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
		isChild, answered := len(request.UserTurns("Delegate.")) == 0, len(request.Results("")) > 0
		switch {
		case answered && isChild:
			return modelserver.Say("Made.")
		case answered:
			return modelserver.Say("Delegated.")
		case isChild:
			return modelserver.Reply{Shell: "sleep 1; touch made.txt"}
		default:
			return modelserver.Reply{Calls: []modelserver.ToolCall{{
				Namespace: "collaboration", Name: "spawn_agent", Arguments: `{"task_name":"maker","message":"Make it.","fork_turns":"none"}`,
			}}}
		}
	}, "codex")
	talk := talkTo(t, r, "codex", agents.Config{PermissionMode: protocol.ModeUnattended})
	turn := talk.Say("Delegate.")
	assert.FileExists(t, filepath.Join(r.Dir, "made.txt"), "the turn lasts as long as its sub-agent")
	assert.Equal(t, "Delegated.", turn.Events.Text())
	calls := contract.All[protocol.ToolStarted](turn.Events)
	require.Len(t, calls, 1)
	assert.Equal(t, "Made.", talk.Child(calls[0].ToolID).Take().Text())
	assert.Equal(t, new(r.Model.Served().Total()), turn.Usage.TotalTokens)
	assert.NotContains(t, turn.Events.Notices(), "unknown type")
}
