package sessions_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

func TestLiveOutputIsMaskedAcrossPiecesAndBounded(t *testing.T) {
	const secret = "sk-ant-0123456789abcdefghij"
	s := newStage(t, protocol.OpenParams{Env: map[string]string{"MY_API_KEY": secret}}, func(_ context.Context, host agents.Host, _ string) agents.Outcome {
		host.Emit(protocol.ToolOutput{ToolID: "t", Text: "too early"})
		host.Emit(protocol.ToolStarted{ToolID: "t"})
		host.Emit(protocol.ToolOutput{ToolID: "t", Text: "key " + secret[:9]})
		host.Emit(protocol.ToolOutput{ToolID: "t", Text: secret[9:] + "\n"})
		for range 3000 {
			host.Emit(protocol.ToolOutput{ToolID: "t", Text: strings.Repeat("x", 999) + "\n"})
		}
		host.Emit(protocol.ToolFinished{ToolID: "t"})
		host.Emit(protocol.ToolOutput{ToolID: "t", Text: "too late"})
		return agents.Outcome{}
	})
	<-s.say("go")
	var printed strings.Builder
	for _, piece := range contract.All[protocol.ToolOutput](s.events()) {
		printed.WriteString(piece.Text)
	}
	assert.True(t, strings.HasPrefix(printed.String(), "key [redacted]\nxxx"))
	assert.True(t, strings.HasSuffix(printed.String(), "x\n\n[The rest is shown when the command ends.]\n"))
	assert.InDelta(t, 1<<20, printed.Len(), 1100)
}

func TestCommandsAreSentOnlyWhenTheyChange(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, func(_ context.Context, host agents.Host, prompt string) agents.Outcome {
		host.Emit(protocol.CommandsUpdated{Commands: []protocol.Command{{Name: prompt}}})
		return agents.Outcome{}
	})
	for _, prompt := range []string{"one", "one", "two"} {
		<-s.say(prompt)
	}
	assert.Len(t, contract.All[protocol.CommandsUpdated](s.events()), 2)
	commands, err := s.Commands(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []protocol.Command{{Name: "two"}}, commands)
}

func TestOnlyAnEditableCallIsEditedAndOnlyForOnce(t *testing.T) {
	call := agents.Approval{Call: protocol.ToolStarted{ToolID: "t", Command: new("rm -r a")}}
	edited := new(json.RawMessage(`{"command":"rm a/b"}`))
	s := newStage(t, protocol.OpenParams{}, func(ctx context.Context, host agents.Host, _ string) agents.Outcome {
		host.(agents.Approver).Approve(ctx, call)
		return agents.Outcome{Text: string(host.(agents.InputApprover).ApproveInput(ctx, call).Input)}
	})
	result := s.say("go")
	respond := func(asked protocol.PermissionRequested, decision protocol.Decision, input *json.RawMessage) error {
		return s.RespondToPermission(protocol.PermissionParams{PermissionID: asked.PermissionID, Decision: decision, Input: input})
	}
	asked := next[protocol.PermissionRequested](s)
	require.ErrorContains(t, respond(asked, protocol.Allow, edited), "can't run a call as you edit it")
	require.NoError(t, respond(asked, protocol.Deny, nil))
	asked = next[protocol.PermissionRequested](s)
	assert.True(t, asked.Editable)
	require.ErrorContains(t, respond(asked, protocol.AllowAlways, edited), "only with the decision allow")
	require.ErrorContains(t, respond(asked, protocol.Allow, new(json.RawMessage(`"rm a/b"`))), "must be an object")
	require.ErrorContains(t, respond(asked, protocol.Allow, new(json.RawMessage(`{}`))), "all of the call's arguments")
	require.NoError(t, respond(asked, protocol.Allow, edited))
	assert.Equal(t, string(*edited), (<-result).Text)
	assert.Equal(t, edited, next[protocol.PermissionResolved](s).Input)
}

func TestAPlanIsApprovedOnlyInPlanModeAndAfterItsTurn(t *testing.T) {
	s := newStage(t, protocol.OpenParams{PermissionMode: protocol.ModePlan}, answer)
	approve := func(mode protocol.PermissionMode) (func() protocol.StepResult, error) {
		return s.ApprovePlan(t.Context(), protocol.ApprovePlanParams{PermissionMode: mode, Message: "Skip step 2."})
	}
	_, err := approve("")
	require.ErrorContains(t, err, "no plan yet")
	<-s.say("plan it")
	_, err = approve("everything")
	require.ErrorIs(t, err, protocol.ErrInvalidParams)
	assert.Equal(t, protocol.ModePlan, s.Info().PermissionMode)
	take, err := approve("")
	require.NoError(t, err)
	assert.Contains(t, take().Text, "carry it out.\n\nSkip step 2.")
	assert.Equal(t, protocol.ModeAsk, s.puppet.Config().PermissionMode)
	_, err = approve(protocol.ModeBypass)
	require.ErrorContains(t, err, "approved already", "a second click can't widen the mode")
}

func TestAnAnswerThatDoesNotFitIsAskedForAgainOnTheSameBill(t *testing.T) {
	const schema = `{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`
	var answers, prompts []string
	s := newStage(t, protocol.OpenParams{}, func(_ context.Context, _ agents.Host, prompt string) agents.Outcome {
		prompts = append(prompts, prompt)
		return agents.Outcome{Text: answers[len(prompts)-1], Usage: protocol.Usage{InputTokens: new(int64(10))}.Totalled(), CostUSD: new(0.25)}
	})
	step := func(session *sessions.Session, schema string, given ...string) protocol.StepResult {
		answers, prompts = given, nil
		take, err := session.Prompt(protocol.StepParams{Prompt: new("count"), OutputSchema: json.RawMessage(schema)})
		require.NoError(t, err)
		return take()
	}
	unnamed, _ := s.manager.Get("")
	for _, session := range []*sessions.Session{s.Session, unnamed} {
		result := step(session, schema, "Three.", `{"n":"3"}`, "Here:\n```json\n{\"n\": 3}\n```\n")
		assert.Equal(t, new(json.RawMessage(`{"n": 3}`)), result.Output)
		assert.Equal(t, new(0.75), result.CostUSD)
		assert.Equal(t, new(int64(30)), result.Usage.TotalTokens)
		assert.Contains(t, prompts[0], schema)
		assert.Contains(t, prompts[2], `want "integer"`)
	}
	assert.Contains(t, prompts[2], `{"n":"3"}`, "a fresh context is shown the answer")
	assert.Equal(t, protocol.ModePlan, s.puppet.Config().PermissionMode, "and can change nothing")

	result := step(s.Session, schema, "a", "b", "c")
	assert.Equal(t, protocol.StatusFailed, result.Status)
	assert.Equal(t, protocol.CodeInvalidResponse, result.Error.Code)
	assert.Nil(t, result.Output)
	assert.Equal(t, new(json.RawMessage(`1`)), step(s.Session, `{"$schema":"http://json-schema.org/draft-04/schema#"}`, "1").Output)
	for _, bad := range []string{`{"type":3}`, `{"type":"Array"}`, `{"items":{"required":["n"],"properties":{"n":{"type":"int"}}}}`, `{"$ref":"http://127.0.0.1:1/x.json"}`, `{"pattern":"("}`, `[]`, `{"$ref":"#"}`} {
		_, err := s.Prompt(protocol.StepParams{Prompt: new("count"), OutputSchema: json.RawMessage(bad)})
		require.ErrorContains(t, err, "outputSchema: ", bad)
	}
}

type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", string(b))
	return http.DefaultTransport.RoundTrip(request)
}

func TestAClientsToolIsCalledByItsAgentAloneAndInItsMode(t *testing.T) {
	var s *stage
	connect := func(ctx context.Context, authorization string) (*mcp.ClientSession, error) {
		transport := &mcp.StreamableClientTransport{Endpoint: s.puppet.Config().MCPServers[0].URL, HTTPClient: &http.Client{Transport: bearer(authorization)}, MaxRetries: -1}
		return mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, transport, nil)
	}
	tools := []protocol.ClientTool{{Name: "open", InputSchema: json.RawMessage(`{"type":"object","required":["path"]}`)}}
	s = newStage(t, protocol.OpenParams{Tools: tools}, func(ctx context.Context, _ agents.Host, arguments string) agents.Outcome {
		client, err := connect(ctx, s.puppet.Config().MCPServers[0].Headers["Authorization"])
		require.NoError(t, err)
		defer client.Close()
		result, err := client.CallTool(ctx, &mcp.CallToolParams{Name: "open", Arguments: json.RawMessage(arguments)})
		if err != nil {
			return agents.Outcome{}
		}
		return agents.Outcome{Text: fmt.Sprint(result.IsError, " ", result.Content[0].(*mcp.TextContent).Text)}
	})
	_, err := connect(t.Context(), "Bearer guess")
	require.Error(t, err)

	for _, failed := range []bool{false, true} {
		result := s.say(`{"path":"a.go"}`)
		call := next[protocol.ToolCallRequested](s)
		assert.JSONEq(t, `{"path":"a.go"}`, string(call.Input))
		require.Error(t, s.RespondToPermission(protocol.PermissionParams{PermissionID: call.CallID, Decision: protocol.Allow}))
		require.NoError(t, s.RespondToTool(protocol.ToolResponseParams{CallID: call.CallID, Output: "opened", IsError: failed}))
		assert.Equal(t, fmt.Sprint(failed, " opened"), (<-result).Text)
	}
	assert.Contains(t, (<-s.say(`{}`)).Text, "true The arguments don't fit")

	result := s.say(`{"path":"b.go"}`)
	call := next[protocol.ToolCallRequested](s)
	s.Stop()
	<-result
	assert.Equal(t, call.CallID, next[protocol.ToolCallResolved](s).CallID)

	s.manager.Drain()
	assert.Contains(t, (<-s.say(`{"path":"c.go"}`)).Text, "true No client that runs this tool")
	assert.False(t, slices.ContainsFunc(s.events()[s.seen:], func(event protocol.Event) bool { return event.Type() == call.Type() }), "a call that nobody waits for is not run")

	s.setMode(protocol.ModePlan)
	assert.Contains(t, (<-s.say(`{"path":"a.go"}`)).Text, "true This session is read only")
	require.NoError(t, s.manager.CloseSession(s.ID()))
	_, err = connect(t.Context(), s.puppet.Config().MCPServers[0].Headers["Authorization"])
	require.Error(t, err, "the server goes with its agent")

	for _, bad := range [][]protocol.ClientTool{{{Name: "a b"}}, {{Name: "a"}, {Name: "a"}}, {{Name: "a", InputSchema: json.RawMessage(`{"type":"string"}`)}}} {
		_, err = s.manager.Open(t.Context(), protocol.OpenParams{Tools: bad})
		require.ErrorContains(t, err, "tools[")
	}
}

func TestPagingBackwardsGivesTheSameEventsAsForwards(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, answer)
	random := rand.New(rand.NewPCG(1, 2))
	for range 700 {
		s.Emit([]protocol.Event{protocol.Notice{}, protocol.Notice{}, protocol.Compacted{}}[random.IntN(3)])
	}
	for range 40 {
		params := protocol.EventsParams{SessionParams: protocol.SessionParams{SessionID: s.ID()}, AfterSeq: random.Int64N(300)}
		if random.IntN(2) == 0 {
			params.Types = &[]string{"compacted"}
		}
		want, err := s.manager.Events(params)
		require.NoError(t, err)
		var got []json.RawMessage
		params.BeforeSeq, params.Limit = 1<<53, 1+random.IntN(300)
		for page := (protocol.EventsResult{More: true}); page.More; {
			page, err = s.manager.Events(params)
			require.NoError(t, err)
			require.LessOrEqual(t, len(page.Events), params.Limit)
			got = append(page.Events, got...)
			params.BeforeSeq = gjson.GetBytes(got[0], "seq").Int()
		}
		require.Equal(t, want.Events, got)
	}
}

func TestAForkKeepsItsHistoryWhenItsParentsAreGone(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, answer)
	var ids []string
	for _, prompt := range []string{"first", "second"} {
		<-s.say(prompt)
		ids = append(ids, s.ID())
		var err error
		s.Session, err = s.manager.Open(t.Context(), protocol.OpenParams{Resume: s.ID(), Fork: true})
		require.NoError(t, err)
	}
	for _, id := range ids {
		require.NoError(t, s.manager.Delete(id))
	}
	page, err := s.manager.Events(protocol.EventsParams{SessionParams: protocol.SessionParams{SessionID: s.ID()}, Inherited: true})
	require.NoError(t, err)
	var said []string
	for i, line := range page.Events {
		assert.EqualValues(t, i+1, gjson.GetBytes(line, "seq").Int())
		if gjson.GetBytes(line, "type").Str == "user_message" {
			said = append(said, gjson.GetBytes(line, "text").Str)
		}
	}
	assert.Equal(t, []string{"first", "second"}, said)
	listed, err := s.manager.List("")
	require.NoError(t, err)
	assert.Equal(t, ids[1], listed[0].ParentID)
}

func TestASessionIsFoundByItsTitleOrItsMessages(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, answer)
	<-s.say("Hello")
	<-s.say("Why does the ÉTÉ (a.b) parser\nfail?")
	find := func(query string) []protocol.SessionInfo {
		found, err := s.manager.Search("", query)
		require.NoError(t, err)
		return found
	}
	assert.Equal(t, "Why does the ÉTÉ (a.b) parser fail?", find("été (a.b")[0].Match)
	assert.Empty(t, find("a.c"))

	require.NoError(t, s.manager.Rename(s.ID(), " Summer\nbug "))
	assert.Equal(t, "Summer bug", next[protocol.SessionRenamed](s).Title)
	require.NoError(t, s.manager.CloseSession(s.ID()))
	require.NoError(t, s.manager.Rename(s.ID(), "Winter"))
	assert.Equal(t, "Winter", find("winter")[0].Title)
	require.ErrorIs(t, s.manager.Rename(s.ID(), " "), protocol.ErrInvalidParams)
	require.ErrorIs(t, s.manager.Rename("s-none", "x"), protocol.ErrNoSession)
}

func TestAnEphemeralSessionLeavesNothing(t *testing.T) {
	s := newStage(t, protocol.OpenParams{Ephemeral: true}, answer)
	<-s.say("hello")
	listed, err := s.manager.List("")
	require.NoError(t, err)
	assert.Empty(t, listed)
	crashed := filepath.Join(t.TempDir(), "sessions", s.ID())
	require.NoError(t, os.CopyFS(crashed, os.DirFS(filepath.Join(s.home, "sessions", s.ID()))))
	require.NoError(t, s.manager.CloseSession(s.ID()))
	assert.NoDirExists(t, filepath.Join(s.home, "sessions", s.ID()))

	later := sessions.NewManager(sessions.Options{Home: filepath.Dir(filepath.Dir(crashed)), Dir: t.TempDir()})
	unnamed, _ := later.Get("")
	activity, err := unnamed.BeginStep(nil)
	require.NoError(t, err)
	activity.End()
	require.NoError(t, later.Close())
	assert.NoDirExists(t, crashed)
}
