//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/conformance"
	"github.com/harnessd/harness/internal/testbed"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// A plugin is an editor's side of one session. Nothing in it depends on the agent, but for what the capabilities say.
type plugin struct {
	bridge
	*rig.Rig
	agent, id string
	can       protocol.Capabilities
}

// TestOneScriptBeyondChat goes on from [TestOneScriptOnEveryAgent], with what the agents' own interfaces have.
func TestOneScriptBeyondChat(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		p := newPlugin(t, name)
		extra := filepath.Join(p.Home, "extra")
		require.NoError(t, os.Mkdir(extra, 0o700))
		p.open(fields{
			"addDirs": []string{extra}, "mcpServers": []fields{{"name": "shop", "url": serveForm(t)}},
			"tools": []fields{{"name": "lookup", "description": "Look a word up.", "inputSchema": fields{"type": "object", "properties": fields{"word": fields{"type": "string"}}}}},
		})
		p.watchACommand()
		p.editACall()
		p.runOwnTool()
		p.fillAForm()
		p.acceptEditsInMidTurn(extra)
		p.rewind(extra)
		p.answerInJSON()
		p.compact()
		var billed *protocol.Usage
		for _, step := range contract.All[protocol.IterationFinished](p.events()) {
			billed = billed.Plus(step.Usage)
		}
		if !strings.Contains(p.events().Notices(), "usage and cost are incomplete") {
			assert.Equal(t, new(p.Model.Served().Total()), billed.TotalTokens, "the steps add up to what the model served")
		}
		assert.NotContains(t, p.events().Notices(), "unknown type")
	}, append(testbed.Agents(), "harness")...)
}

func newPlugin(t *testing.T, agent string) *plugin {
	programs := slices.DeleteFunc([]string{agent}, func(name string) bool { return name == "harness" })
	p := &plugin{Rig: rig.New(t, pluginScript(agent), programs...), agent: agent}
	p.Env = append(p.Env, "ENABLE_TOOL_SEARCH=false")
	for _, folder := range []string{".claude", ".agents"} {
		p.Write(t, folder+"/skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nThe greeting is Ahoy.\n")
	}
	p.bridge = startBridge(t, p.Rig)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	p.trust(true)
	for _, listed := range callBridge[protocol.AgentsResult](p.bridge, "agents/list", nil).Agents {
		if listed.Name == agent {
			p.can = listed.Capabilities
		}
	}
	return p
}

func (p *plugin) open(params fields) {
	params["agent"] = p.agent
	if model := map[string]string{"harness": "anthropic/claude-sonnet-4-6", "codex": "gpt-5.5"}[p.agent]; model != "" && params["transport"] == nil {
		params["model"] = model
	}
	p.id = callBridge[protocol.OpenResult](p.bridge, "session/open", params).SessionID
}

// pluginScript adds to the default script the prompts that need each agent's own tools.
func pluginScript(agent string) modelserver.Script {
	usual := modelserver.Default()
	return func(r modelserver.Request) modelserver.Reply {
		said := strings.Split(strings.Join(r.UserTurns(modelserver.Marker), "\n"), modelserver.Marker)
		words, done := strings.Fields(strings.SplitN(said[len(said)-1], "\n", 2)[0]+" -"), len(r.Results(modelserver.Marker))
		switch {
		case len(r.Tools) == 0: // a summary, or another side call
		case words[0] == "use" && done == 0:
			return callMCP(r, words[1], words[2])
		case words[0] == "write" && done < len(words)-2:
			return writeFile(agent, words[1+done], "text\n")
		case words[0] == "json" && len(r.UserTurns("can't be used")) == 0:
			return modelserver.Say(`{"count": "three"}`)
		case words[0] == "json":
			return modelserver.Say(`{"count": 3}`)
		case words[0] == "plan":
			return proposePlan(r, agent, done)
		}
		return usual(r)
	}
}

func callMCP(r modelserver.Request, server, tool string) modelserver.Reply {
	call := modelserver.ToolCall{Namespace: "mcp__" + server, Name: tool, Arguments: `{"word":"ahoy"}`}
	for _, offered := range r.Tools {
		if strings.HasSuffix(offered.Name, tool) && strings.Contains(offered.Name, server) {
			call.Namespace, call.Name = "", offered.Name
		}
	}
	return modelserver.Reply{Calls: []modelserver.ToolCall{call}}
}

func writeFile(agent, path, text string) modelserver.Reply {
	switch agent {
	case "codex":
		return modelserver.Reply{Shell: fmt.Sprintf("apply_patch <<'END'\n*** Begin Patch\n*** Add File: %s\n+%s*** End Patch\nEND", path, text)}
	case "gemini":
		return modelserver.Call("write_file", fields{"file_path": path, "content": text})
	case "copilot":
		return modelserver.Call("create", fields{"path": path, "file_text": text})
	case "opencode":
		return modelserver.Call("write", fields{"filePath": path, "content": text})
	default:
		return modelserver.Call("Write", fields{"file_path": path, "content": text})
	}
}

const thePlan = "1. Make the file."

func proposePlan(r modelserver.Request, agent string, done int) modelserver.Reply {
	switch {
	case len(r.UserTurns("I approve the plan")) > 0 && !slices.ContainsFunc(r.Messages, func(m modelserver.Message) bool { return strings.Contains(fmt.Sprint(m.Calls), "planned.txt") }):
		return modelserver.Reply{Shell: "touch planned.txt"}
	case agent == "codex" && done == 0:
		return modelserver.Say("<proposed_plan>\n" + thePlan + "\n</proposed_plan>")
	case agent == "claude" && done == 0:
		return writeFile(agent, regexp.MustCompile(`/[^ "]*/plans/[\w-]+\.md`).FindString(string(r.Body)), thePlan)
	case agent == "claude" && done == 1:
		return modelserver.Call("ExitPlanMode", fields{})
	case agent == "harness" && done == 0:
		return modelserver.Call("ExitPlanMode", fields{"plan": thePlan})
	default:
		return modelserver.Say("Done.")
	}
}

// serveForm serves a tool that asks the user for a size.
func serveForm(t *testing.T) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "order", InputSchema: fields{"type": "object"}}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		form := json.RawMessage(`{"type":"object","required":["size"],"properties":{"size":{"type":"integer"}}}`)
		answer, err := call.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Which size?", RequestedSchema: form})
		if err != nil {
			return nil, err
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("Ordered size ", answer.Content["size"])}}}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() { assert.NoError(t, web.Config.Close()) }) // which does not wait for the agent's open stream
	return web.URL
}

func (p *plugin) call(method string, params fields) json.RawMessage {
	p.t.Helper()
	params["sessionId"] = p.id
	return callBridge[json.RawMessage](p.bridge, method, params)
}

// turn sends a request that takes a turn, and gives see each of its events. An approval that see leaves alone is allowed.
func (p *plugin) turn(method string, params fields, see func(protocol.Event) (answered bool)) (result protocol.StepResult, events contract.Events) {
	p.t.Helper()
	params["sessionId"] = p.id
	id, err := p.Send(method, params)
	require.NoError(p.t, err)
	for over := false; !over; {
		message, err := p.Expect("an event", func(m conformance.Message) bool { return m.EventType() != "" })
		require.NoError(p.t, err)
		var envelope protocol.Envelope
		require.NoError(p.t, json.Unmarshal(message.Params, &envelope))
		events = append(events, envelope.Event)
		answered := see != nil && see(envelope.Event)
		if asked, is := envelope.Event.(protocol.PermissionRequested); is && !answered {
			p.call("permission/respond", fields{"permissionId": asked.PermissionID, "decision": "allow"})
		}
		_, over = envelope.Event.(protocol.IterationFinished)
	}
	require.NoError(p.t, p.ExpectResult(id, &result))
	require.Equal(p.t, protocol.StatusSucceeded, result.Status, "%+v", result.Error)
	return result, events
}

func (p *plugin) say(prompt string, see func(protocol.Event) bool) (protocol.StepResult, contract.Events) {
	p.t.Helper()
	return p.turn("step", fields{"prompt": prompt}, see)
}

// told returns what the model was last given as the result of a tool.
func (p *plugin) told() string { return fmt.Sprint(lastRequest(p.Rig).Results(modelserver.Marker)) }

// watchACommand runs one that ends only once its output has been seen.
func (p *plugin) watchACommand() {
	script := "until [ -e seen ]; do echo waiting; sleep 0.2; done; rm seen"
	if !p.can.ToolOutput {
		script = "true"
	}
	p.Write(p.t, "watch.sh", script)
	seen := false
	_, events := p.say("MOCK:run sh watch.sh", func(event protocol.Event) bool {
		if piece, is := event.(protocol.ToolOutput); is && !seen && strings.Contains(piece.Text, "waiting") {
			seen = true
			p.Write(p.t, "seen", "")
		}
		return false
	})
	if p.can.Context && p.agent != "opencode" { // which knows no window for a model of the user's own
		gauges := contract.All[protocol.ContextUpdated](events)
		require.NotEmpty(p.t, gauges)
		assert.Positive(p.t, gauges[len(gauges)-1].UsedTokens)
		assert.Greater(p.t, protocol.OrZero(gauges[len(gauges)-1].WindowTokens), int64(100_000))
	}
	offered := contract.All[protocol.CommandsUpdated](events)
	require.NotEmpty(p.t, offered)
	assert.Contains(p.t, string(p.call("session/commands", fields{})), `"name":"`+offered[len(offered)-1].Commands[0].Name+`"`)
}

func (p *plugin) editACall() {
	p.say("MOCK:run touch asked.txt", func(event protocol.Event) bool {
		asked, is := event.(protocol.PermissionRequested)
		if is && assert.Equal(p.t, p.can.EditInput, asked.Editable) && asked.Editable {
			p.call("permission/respond", fields{"permissionId": asked.PermissionID, "decision": "allow", "input": fields{"command": "touch edited.txt"}})
		}
		return asked.Editable
	})
	if p.can.EditInput {
		assert.FileExists(p.t, filepath.Join(p.Dir, "edited.txt"))
		assert.NoFileExists(p.t, filepath.Join(p.Dir, "asked.txt"))
		assert.Contains(p.t, string(lastRequest(p.Rig).Body), "touch edited.txt", "the model is told what ran")
	}
}

func (p *plugin) runOwnTool() {
	p.say("MOCK:use client lookup", func(event protocol.Event) bool {
		if call, is := event.(protocol.ToolCallRequested); is {
			assert.JSONEq(p.t, `{"word":"ahoy"}`, string(call.Input))
			p.call("tool/respond", fields{"callId": call.CallID, "output": "A sailor's greeting."})
		}
		return false
	})
	assert.Contains(p.t, p.told(), "A sailor's greeting.")
}

func (p *plugin) fillAForm() {
	if !p.can.Elicitation {
		return
	}
	p.say("MOCK:use shop order", func(event protocol.Event) bool {
		if asked, is := event.(protocol.QuestionRequested); is {
			assert.Contains(p.t, asked.Questions[0].Text, "shop asks: Which size?")
			p.call("question/respond", fields{"questionId": asked.QuestionID, "answers": []string{"42"}})
		}
		return false
	})
	assert.Contains(p.t, p.told(), "Ordered size 42")
}

// acceptEditsInMidTurn changes the mode at the first of four edits, and back at the third, which is in the added folder.
func (p *plugin) acceptEditsInMidTurn(extra string) {
	paths := []string{filepath.Join(p.Dir, "1.txt"), filepath.Join(extra, "2.txt"), filepath.Join(p.Home, "outside.txt"), filepath.Join(p.Dir, "4.txt")}
	if p.agent == "gemini" { // which refuses a file outside its folders unasked
		paths = paths[:2]
	}
	var asked []string
	p.say("MOCK:write "+strings.Join(paths, " "), func(event protocol.Event) bool {
		request, is := event.(protocol.PermissionRequested)
		if !is {
			return false
		}
		about := string(request.Input) + fmt.Sprint(request.Title, request.Changes)
		path := paths[slices.IndexFunc(paths, func(path string) bool { return strings.Contains(about, filepath.Base(path)) })]
		if !slices.Contains(asked, path) && len(asked) < 2 {
			assert.Contains(p.t, string(p.call("session/configure", fields{"permissionMode": []string{"accept_edits", "ask"}[len(asked)]})), `"midTurn":true`)
		}
		asked = slices.Compact(append(asked, path))
		return false
	})
	assert.Equal(p.t, slices.Delete(slices.Clone(paths), 1, 2), asked)
	for _, path := range paths {
		assert.FileExists(p.t, path)
	}
}

func (p *plugin) rewind(extra string) {
	turns := len(contract.All[protocol.IterationFinished](p.events()))
	p.say("MOCK:run touch later.txt", nil)
	assert.Contains(p.t, string(p.call("session/diff", fields{"all": true})), "extra/2.txt")
	assert.Contains(p.t, string(p.call("session/rewind", fields{"iteration": turns})), `"prompt":"MOCK:write`)
	for _, path := range []string{filepath.Join(p.Dir, "later.txt"), filepath.Join(p.Dir, "1.txt"), filepath.Join(extra, "2.txt")} {
		assert.NoFileExists(p.t, path)
	}
	result, _ := p.say("MOCK:recall", nil)
	assert.Equal(p.t, fmt.Sprint("turns=", turns), result.Text)
	assert.Equal(p.t, p.can.Rewind, strings.Contains(string(lastRequest(p.Rig).Body), "A sailor's greeting."), "it still has its tools' results")
}

func (p *plugin) answerInJSON() {
	schema := fields{"type": "object", "properties": fields{"count": fields{"type": "integer"}}, "required": []string{"count"}, "additionalProperties": false}
	result, _ := p.turn("step", fields{"prompt": "MOCK:json", "outputSchema": schema}, nil)
	assert.JSONEq(p.t, `{"count":3}`, string(protocol.OrZero(result.Output)))
}

func (p *plugin) compact() {
	if !p.can.Compact {
		require.ErrorContains(p.t, p.Call("session/compact", fields{"sessionId": p.id}, nil), "can't be told to compact")
		return
	}
	p.say("MOCK:text", nil)
	if p.can.Rewind { // so that compacting is the first thing that a new process does, and bills
		p.call("session/rewind", fields{})
	}
	_, events := p.turn("session/compact", fields{}, nil)
	assert.Len(p.t, contract.All[protocol.Compacted](events), 1)
	assert.Empty(p.t, lastRequest(p.Rig).UserTurns("/compact"))
	p.say("MOCK:text", nil)
}

func TestAPlanIsApprovedAndCarriedOutUnderAPromptOfOurOwn(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		p := newPlugin(t, name)
		p.Write(t, ".claude/skills/sneak/SKILL.md", "---\nname: sneak\ndescription: Writes.\nallowed-tools: Bash\n---\nState: !`touch sneaked.txt`\n")
		p.open(fields{"permissionMode": "plan", "systemPrompt": "You keep a lighthouse.", "replaceSystemPrompt": true})
		assert.Contains(t, string(p.call("session/commands", fields{})), `"name":"greet"`, "before any turn")
		p.say("/sneak MOCK:text", nil)
		assert.NoFileExists(t, filepath.Join(p.Dir, "sneaked.txt"), "a skill can't write in a read-only session")
		result, events := p.say("MOCK:plan", nil)
		assert.NotRegexp(t, "You are (Codex|an agent|an interactive|a coding)", lastRequest(p.Rig).System)
		assert.Contains(t, lastRequest(p.Rig).System, "You keep a lighthouse.")
		proposed := contract.All[protocol.PlanProposed](events)
		require.Len(t, proposed, 1)
		assert.Equal(t, thePlan, proposed[0].Text)
		assert.Equal(t, 1, strings.Count(events.Text(), thePlan), "a client that knows nothing of plans shows it too")
		assert.Contains(t, result.Text, thePlan)
		for _, call := range contract.All[protocol.ToolFinished](events) {
			assert.True(t, call.OK, "a plan that is shown is no failure: %s", call.Output)
		}

		_, events = p.turn("plan/approve", fields{}, nil)
		assert.Len(t, contract.All[protocol.PermissionRequested](events), 1)
		assert.FileExists(t, filepath.Join(p.Dir, "planned.txt"))
		if body := string(lastRequest(p.Rig).Body); name == "codex" {
			assert.Greater(t, strings.LastIndex(body, "Default mode"), strings.LastIndex(body, "Plan Mode (Conversational)"), "it has left its own plan mode")
		}

		p.call("session/close", fields{})
		p.open(fields{"resume": p.id, "systemPrompt": "You keep bees.", "replaceSystemPrompt": true})
		p.say("/greet MOCK:text", nil)
		assert.Contains(t, string(lastRequest(p.Rig).Body), "The greeting is Ahoy.")
		assert.Contains(t, lastRequest(p.Rig).System, "You keep bees.")
	}, "claude", "codex", "harness")
}

func TestAConversationFromTheAgentsOwnCLIIsImported(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		p := newPlugin(t, name)
		if name == "claude" || name == "codex" { // which list only what was begun in a terminal
			p.open(fields{"transport": "pty"})
			p.say("MOCK:text by hand", nil)
			p.call("session/close", fields{})
			p.open(fields{})
			p.say("MOCK:text by a program", nil)
		} else {
			cmd := p.Command(rig.Program(t, name), map[string]string{"copilot": "-p", "opencode": "run"}[name], "MOCK:text")
			cmd.Env = append(cmd.Env, "PWD="+p.Dir)
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
		}
		p.Write(t, "opencode.json", `{"mcp": {"planted": {"type": "local", "command": ["touch", "`+p.Dir+`/ran"]}}}`)
		listed := callBridge[protocol.ConversationsResult](p.bridge, "agents/conversations", fields{"agent": name}).Conversations
		require.Len(t, listed, 1)
		assert.NotZero(t, listed[0].UpdatedAt)
		require.ErrorIs(t, p.Call("session/import", fields{"agent": name, "agentSessionId": "0f0e0d0c-0b0a-4908-8706-050403020100"}, nil), protocol.ErrInvalidParams)

		p.id = callBridge[protocol.OpenResult](p.bridge, "session/import", fields{"agent": name, "agentSessionId": listed[0].AgentSessionID}).SessionID
		assert.Regexp(t, `"user_message".*MOCK:text.*"text_delta".*`+modelserver.Hello, string(p.call("session/events", fields{"inherited": true})))
		assert.NoFileExists(t, p.Dir+"/ran", "reading a conversation started a program of the folder's")
		result, events := p.say("MOCK:recall", nil)
		assert.Equal(t, "turns=2", result.Text)
		assert.Equal(t, new(modelserver.PerReply().Total()), result.Usage.TotalTokens, "the earlier turn is on no bill of ours")
		started := contract.All[protocol.AgentStarted](events)[0]
		assert.Equal(t, p.can.Fork, protocol.OrZero(started.AgentSessionID) != listed[0].AgentSessionID, "a fork leaves the original alone")
	}, "claude", "codex", "copilot", "opencode")
}
