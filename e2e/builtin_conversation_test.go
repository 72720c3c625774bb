//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func mockWrite(path string) string {
	return `MOCK:call Write {"file_path": "` + path + `", "content": "x"}`
}

func TestBuiltinPlansIsApprovedAndRewinds(t *testing.T) {
	plain := modelserver.Default()
	onEachProtocol(t, func(request modelserver.Request) modelserver.Reply {
		switch last := request.Messages[len(request.Messages)-1].Text; {
		case strings.Contains(last, "Summarise"):
			return modelserver.Say("SUMMARY")
		case strings.Contains(last, "I approve"):
			return modelserver.Call("Write", fields{"file_path": "planned", "content": "x"})
		default:
			return plain(request)
		}
	}, func(t *testing.T, r *rig.Rig, model string) {
		d := startBuiltinDaemon(t, r)
		session := d.open(protocol.OpenParams{Model: model, PermissionMode: protocol.ModePlan})
		assert.Equal(t, "compact", callBridge[protocol.CommandsResult](d.bridge, "session/commands", fields{"sessionId": session}).Commands[0].Name)
		d.say(session, `MOCK:call ExitPlanMode {"plan": "THE PLAN"}`)
		assert.Equal(t, "THE PLAN", nextEvent[protocol.PlanProposed](d.bridge).Text)
		assert.Equal(t, modelserver.PerReply().Total(), builtinEvents[protocol.ContextUpdated](d)[0].UsedTokens)

		done := callBridge[protocol.StepResult](d.bridge, "plan/approve", fields{"sessionId": session, "permissionMode": "accept_edits"})
		require.Nil(t, done.Error)
		assert.FileExists(t, filepath.Join(r.Dir, "planned"))
		callBridge[any](d.bridge, "session/compact", fields{"sessionId": session})
		require.Len(t, builtinEvents[protocol.Compacted](d), 1)

		callBridge[any](d.bridge, "session/rewind", fields{"sessionId": session, "iteration": done.Iteration})
		assert.NoFileExists(t, filepath.Join(r.Dir, "planned"))
		require.Nil(t, d.say(session, "MOCK:text").Error)
		assert.Contains(t, lastSent(r), "The user has the plan", "it has the call's result too, and not only the messages")
		assert.NotRegexp(t, "I approve|SUMMARY", lastSent(r))
	})
}

func TestBuiltinShowsOutputAndTakesANewModeInMidTurn(t *testing.T) {
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
		if len(request.Results("go")) > 0 {
			return modelserver.Say("Done.")
		}
		reply := modelserver.Call("Bash", fields{"command": "echo waiting; until [ -e gate ]; do sleep 0.02; done"})
		reply.Calls = append(reply.Calls, modelserver.Call("Write", fields{"file_path": "theirs", "content": "x"}).Calls...)
		return reply
	})
	d := startBuiltinDaemon(t, r)
	session := d.open(protocol.OpenParams{PermissionMode: protocol.ModeBypass})
	result := d.begin(fields{"sessionId": session, "prompt": "go"})
	assert.Equal(t, "waiting\n", nextEvent[protocol.ToolOutput](d.bridge).Text)
	assert.True(t, callBridge[protocol.ConfigureResult](d.bridge, "session/configure", fields{"sessionId": session, "permissionMode": "ask"}).MidTurn)
	r.Write(t, "gate", "")

	asked := nextEvent[protocol.PermissionRequested](d.bridge)
	assert.True(t, asked.Editable)
	callBridge[any](d.bridge, "permission/respond", fields{
		"sessionId": session, "permissionId": asked.PermissionID, "decision": "allow", "input": fields{"file_path": "mine", "content": "y"},
	})
	assert.Equal(t, protocol.StatusSucceeded, result().Status)
	assert.FileExists(t, filepath.Join(r.Dir, "mine"))
	assert.NoFileExists(t, filepath.Join(r.Dir, "theirs"))
}

func TestBuiltinSavesAlwaysForTheNextDaemon(t *testing.T) {
	r := rig.New(t, nil)
	r.Git(t, "init")
	d := startBuiltinDaemon(t, r)
	session := d.open(protocol.OpenParams{PermissionMode: protocol.ModeAsk})
	assert.Equal(t, "Done.", d.say(session, "MOCK:run git status && ls").Text)
	result := d.begin(fields{"sessionId": session, "prompt": "MOCK:run touch made"})
	callBridge[any](d.bridge, "permission/respond", fields{
		"sessionId": session, "permissionId": nextEvent[protocol.PermissionRequested](d.bridge).PermissionID, "decision": "allow_always",
	})
	result()
	result = d.begin(fields{"sessionId": session, "prompt": "/permissions save"})
	asked := nextEvent[protocol.QuestionRequested](d.bridge)
	callBridge[any](d.bridge, "question/respond", fields{"sessionId": session, "questionId": asked.QuestionID, "answers": []any{asked.Questions[0].Options}})
	assert.Contains(t, result().Text, `the command "touch made"`)
	require.NoError(t, d.Close())
	require.NoError(t, os.Remove(filepath.Join(r.Dir, "made")))

	d = startBuiltinDaemon(t, r)
	d.say(d.open(protocol.OpenParams{PermissionMode: protocol.ModeAsk}), "MOCK:run touch made")
	assert.FileExists(t, filepath.Join(r.Dir, "made"))
}

func TestBuiltinTakesAClientsToolsFoldersPromptAndSchema(t *testing.T) {
	plain := modelserver.Default()
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
		if strings.Contains(request.Messages[len(request.Messages)-1].Text, "can't be used") {
			return modelserver.Say(`{"n": 3}`)
		}
		return plain(request)
	})
	extra := t.TempDir()
	d := startBuiltinDaemon(t, r)
	session := d.open(protocol.OpenParams{
		PermissionMode: protocol.ModeUnattended, AddDirs: []string{extra}, SystemPrompt: "ONLY THIS", ReplaceSystemPrompt: true,
		Tools: []protocol.ClientTool{{Name: "cursor"}},
	})
	result := d.begin(fields{"sessionId": session, "prompt": "MOCK:call mcp__client__cursor {}"})
	callBridge[any](d.bridge, "tool/respond", fields{"sessionId": session, "callId": nextEvent[protocol.ToolCallRequested](d.bridge).CallID, "output": "LINE 7"})
	result()
	assert.Contains(t, lastSent(r), "LINE 7")
	assert.Equal(t, "ONLY THIS", lastRequest(r).System)

	assert.Equal(t, 1, d.say(session, mockWrite(extra+"/made")).FilesChanged)
	callBridge[any](d.bridge, "session/undo", fields{"sessionId": session})
	assert.NoFileExists(t, filepath.Join(extra, "made"))

	answered := d.begin(fields{"sessionId": session, "prompt": "MOCK:text", "outputSchema": fields{
		"type": "object", "properties": fields{"n": fields{"type": "integer"}}, "required": []string{"n"}, "additionalProperties": false,
	}})()
	require.Nil(t, answered.Error)
	assert.JSONEq(t, `{"n": 3}`, string(*answered.Output))
}

func TestBuiltinPutsTheReferenceServersFormToTheUser(t *testing.T) {
	program := cachedProgram(t, "mcp", "node_modules/.bin/mcp-server-everything", "install-mcp.sh")
	r := rig.New(t, nil)
	writeUserSettings(t, r, "mcp_servers.every.command = '"+program+"'")
	listed, err := r.Command(rig.Binary(t, "harness"), "mcp", "list").Output()
	require.NoError(t, err)
	assert.Regexp(t, `every .* works, \d+ tools`, string(listed))

	const tool = "mcp__every__trigger-elicitation-request"
	d := startBuiltinDaemon(t, r)
	session := d.open(protocol.OpenParams{PermissionMode: protocol.ModeBypass})
	require.Eventually(t, func() bool {
		d.say(session, "MOCK:text")
		return strings.Contains(string(lastRequest(r).Body), tool+`"`)
	}, d.Timeout, d.Timeout/1000)
	assert.Contains(t, lastRequest(r).System, "The MCP server every says of its tools")

	result := d.begin(fields{"sessionId": session, "prompt": "MOCK:call " + tool + " {}"})
	asked := nextEvent[protocol.QuestionRequested](d.bridge)
	answers := make([][]string, len(asked.Questions))
	for i, question := range asked.Questions {
		if answers[i] = []string{}; !question.Optional {
			answers[i] = []string{"Ada"}
		}
	}
	callBridge[any](d.bridge, "question/respond", fields{"sessionId": session, "questionId": asked.QuestionID, "answers": answers})
	result()
	assert.Contains(t, lastSent(r), "Name: Ada")
	require.NoError(t, d.Close())
}

func TestBuiltinFindsTheModelOfARealLocalServer(t *testing.T) {
	server, port, r := cachedProgram(t, "llama", "bin/llama-server", "install-llama.sh"), freePort(t), rig.New(t, nil)
	url := "http://127.0.0.1:" + port
	runServer(t, url+"/health", r.Env, server, "--model", tinyModel(t), "--alias", "tiny", "--port", port, "--parallel", "1", "--threads", "1")
	writeUserSettings(t, r, "providers.local = { protocol = 'chat_completions', endpoint = '"+url+"/v1' }")
	d := startBuiltinDaemon(t, r)
	assert.Contains(t, callBridge[protocol.ModelsResult](d.bridge, "agents/models", fields{"agent": "harness"}).Models, protocol.Model{ID: "local/tiny", Name: "local/tiny"})
	found := callBridge[protocol.Compatibility](d.bridge, "agents/compatibility", fields{"agent": "harness", "model": "tiny"})
	assert.Equal(t, protocol.Supported, found.Status, found.Reason)
}
