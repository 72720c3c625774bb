package acp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

// An editor is an agent that proposes one edit, asks a question, and says all that it was given.
type editor struct {
	mcp    bool
	config agents.Config
	host   agents.Host
}

func (e editor) Describe() agents.Description {
	return agents.Description{Name: "editor", Transports: []protocol.Transport{protocol.TransportPipe}, Capabilities: protocol.Capabilities{
		Approvals: true, MCP: e.mcp, PermissionModes: []protocol.PermissionMode{protocol.ModeAsk},
	}}
}

func (editor) Probe(context.Context, []string) agents.Readiness { return agents.Readiness{} }
func (editor) Close() error                                     { return nil }

func (e editor) Open(_ context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	e.config, e.host = config, host
	return e, nil
}

func (e editor) Turn(ctx context.Context, prompt agents.Prompt) (agents.Outcome, error) {
	if prompt.Text == "fail" {
		return agents.Outcome{Failure: protocol.NewFailure(protocol.CodeInvalidCredential, "log in")}, nil
	}
	call := protocol.ToolStarted{ToolID: "t", Kind: protocol.ToolEdit, Title: "Edit", Changes: []protocol.Change{{Path: "a.go", NewText: new("new")}}}
	e.host.Emit(call)
	decision, _ := e.host.AskPermission(ctx, call)
	e.host.Emit(protocol.ToolFinished{ToolID: "t", OK: true, Output: "done"})
	answers := e.host.AskQuestions(ctx, []protocol.Question{{Text: "Which?", Options: []string{"left", "right"}}})
	e.host.Emit(protocol.TextDelta{Text: fmt.Sprint(decision, answers, e.config.MCPServers, prompt.Text)})
	return agents.Outcome{}, nil
}

type peer struct {
	t       *testing.T
	in      *bufio.Reader
	out     io.Writer
	updates []gjson.Result
}

func connect(t *testing.T, agent agents.Agent) *peer {
	options := Options{Scope: scope.Scope{Home: t.TempDir(), Env: os.Environ()}, Agent: agent.Describe().Name, Agents: []agents.Agent{agent}}
	requests, out := io.Pipe()
	in, replies := io.Pipe()
	served := make(chan error)
	go func() {
		served <- Serve(context.Background(), requests, replies, options)
	}()
	t.Cleanup(func() {
		out.Close()
		in.Close()
		require.NoError(t, <-served)
	})
	return &peer{t: t, in: bufio.NewReader(in), out: out}
}

// call returns the reply, and meanwhile picks the second option of each permission request.
func (p *peer) call(method string, params map[string]any) gjson.Result {
	request, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": "mine", "method": method, "params": params})
	require.NoError(p.t, err)
	fmt.Fprintf(p.out, "%s\n", request)
	for {
		line, err := p.in.ReadString('\n')
		require.NoError(p.t, err)
		switch message := gjson.Parse(line); message.Get("method").Str {
		case "":
			if message.Get("id").Str == "mine" {
				return message
			}
		case "session/update":
			p.updates = append(p.updates, message.Get("params.update"))
		default:
			fmt.Fprintf(p.out, `{"jsonrpc":"2.0","id":%s,"result":{"outcome":{"outcome":"selected","optionId":%s}}}`+"\n",
				message.Get("id").Raw, message.Get("params.options.1.optionId").Raw)
		}
	}
}

func TestAProposedPlanIsCarriedOutInTheModeThatTheUserPicks(t *testing.T) {
	puppet := &contract.Puppet{Play: func(_ context.Context, host agents.Host, prompt string) agents.Outcome {
		if prompt == "plan" {
			host.Emit(protocol.PlanProposed{Text: "1. Build."})
		} else {
			host.Emit(protocol.ToolStarted{ToolID: "t"})
			host.Emit(protocol.ToolOutput{ToolID: "t", Text: "building"})
		}
		return agents.Outcome{Usage: protocol.Usage{InputTokens: new(int64(5))}.Totalled()}
	}}
	p := connect(t, puppet)
	id := p.call("session/new", map[string]any{"cwd": t.TempDir(), "mcpServers": []any{}}).Get("result.sessionId").Str
	p.call("session/set_config_option", map[string]any{"sessionId": id, "configId": "mode", "value": "plan"})
	reply := p.call("session/prompt", map[string]any{"sessionId": id, "prompt": []any{map[string]any{"type": "text", "text": "plan"}}})
	require.EqualValues(t, 10, reply.Get("result.usage.totalTokens").Int())
	require.Equal(t, protocol.ModeAcceptEdits, puppet.Config().PermissionMode)
	require.Equal(t, "1. Build.", p.first("agent_message_chunk").Get("content.text").Str)
	require.Regexp(t, `"currentModeId":"accept_edits".*"text":"building"`, fmt.Sprint(p.updates))
}

func (p *peer) first(kind string) gjson.Result {
	for _, update := range p.updates {
		if update.Get("sessionUpdate").Str == kind {
			return update
		}
	}
	require.Fail(p.t, "no update of kind "+kind)
	return gjson.Result{}
}

type object = map[string]any

func (p *peer) open(dir string) string {
	server := object{"name": "files", "command": "serve", "args": []string{}, "env": []object{{"name": "A", "value": "b"}}}
	return p.call("session/new", object{"cwd": dir, "mcpServers": []object{server}}).Get("result.sessionId").Str
}

func TestTurnWithADiffAnApprovalAndAQuestion(t *testing.T) {
	p, dir := connect(t, editor{mcp: true}), t.TempDir()
	reply := p.call("session/prompt", object{"sessionId": p.open(dir), "prompt": []object{
		{"type": "text", "text": "Mend"}, {"type": "resource_link", "name": "b", "uri": "file:///my%20src/b.go"},
		{"type": "resource", "resource": object{"uri": "file:///c.go#L3", "text": "x := 1"}},
	}})
	require.Equal(t, "end_turn", reply.Get("result.stopReason").Str)
	require.Equal(t, filepath.Join(dir, "a.go"), p.first("tool_call").Get("content.0.path").Str)
	require.Equal(t, `["diff","content"]`, p.first("tool_call_update").Get("content.#.type").Raw)
	require.Equal(t, "allow_always[[right]] [{files serve [] map[A:b]  map[]}]Mend\n/my src/b.go\n\nFrom /c.go#L3:\n```\nx := 1\n```",
		p.first("agent_message_chunk").Get("content.text").Str)
}

func TestErrorsHaveACPsCodesAndDroppedServersAreAnnounced(t *testing.T) {
	p, dir := connect(t, editor{}), t.TempDir()
	id := p.open(dir)
	require.EqualValues(t, -32000, p.call("session/prompt", object{"sessionId": id, "prompt": []object{{"type": "text", "text": "fail"}}}).Get("error.code").Int())
	require.Contains(t, p.first("agent_thought_chunk").Get("content.text").Str, "MCP servers are not connected")
	require.EqualValues(t, -32602, p.call("session/set_mode", object{"sessionId": id, "modeId": "plan"}).Get("error.code").Int())
	require.EqualValues(t, -32603, p.call("session/prompt", object{"sessionId": id, "prompt": []object{{"type": "text", "text": "/run"}}}).Get("error.code").Int())

	require.Equal(t, id, p.call("session/list", object{"cwd": dir}).Get("result.sessions.0.sessionId").Str)
	require.True(t, p.call("session/delete", object{"sessionId": id}).Get("result").Exists())
	require.EqualValues(t, -32002, p.call("session/load", object{"sessionId": id, "cwd": dir, "mcpServers": []object{}}).Get("error.code").Int())
}

func TestARequestBetweenPromptsReachesTheUserWithAllThatIsKnownOfIt(t *testing.T) {
	puppet := &contract.Puppet{Play: func(context.Context, agents.Host, string) agents.Outcome { return agents.Outcome{} }}
	p := connect(t, puppet)
	p.call("session/prompt", object{"sessionId": p.open(t.TempDir()), "prompt": []object{{"type": "text", "text": "Start."}}})
	puppet.Wake(func(ctx context.Context, host agents.Host, _ string) agents.Outcome {
		call := protocol.ToolStarted{ToolID: "t", Title: "make", Command: new("make")}
		host.(agents.Approver).Approve(ctx, agents.Approval{Call: call, Reason: "It needs the network.", Unsandboxed: true})
		return agents.Outcome{}
	})
	var request gjson.Result
	for request.Get("method").Str != "session/request_permission" {
		line, err := p.in.ReadString('\n')
		require.NoError(t, err)
		request = gjson.Parse(line)
	}
	require.Contains(t, request.Get("params.toolCall.title").Str, "Outside the sandbox")
	require.Contains(t, request.Get("params.toolCall.content").Raw, "It needs the network.")
	require.Equal(t, "For this session, allow this exact command, outside the sandbox", request.Get("params.options.1.name").Str)
}

func TestAStricterModeCancelsThePrompt(t *testing.T) {
	working := make(chan struct{})
	p := connect(t, &contract.Puppet{Play: func(ctx context.Context, _ agents.Host, _ string) agents.Outcome {
		close(working)
		<-ctx.Done()
		return agents.Outcome{}
	}})
	id := p.open(t.TempDir())
	go func() {
		<-working
		fmt.Fprintf(p.out, `{"jsonrpc":"2.0","id":"mode","method":"session/set_mode","params":{"sessionId":%q,"modeId":"plan"}}`+"\n", id)
	}()
	reply := p.call("session/prompt", object{"sessionId": id, "prompt": []object{{"type": "text", "text": "Start."}}})
	require.Equal(t, "cancelled", reply.Get("result.stopReason").Str, reply.Raw)
	require.Contains(t, fmt.Sprint(p.updates), "The turn is stopped")
}

func TestAReturnedMessageIsShown(t *testing.T) {
	updates := new(session).updatesFor(protocol.Envelope{Event: protocol.MessageReturned{Text: "Use a bicycle."}})
	require.Equal(t, []acp.SessionUpdate{aside("This never reached the model: Use a bicycle.")}, updates)
}
