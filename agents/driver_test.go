package agents_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/claude"
	"github.com/harnessd/harness/agents/cursor"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/replay"
	"github.com/harnessd/harness/protocol"
)

const (
	claudeInit   = `{"type":"system","subtype":"init","session_id":"s1","model":"m"}`
	claudeResult = `{"type":"result","subtype":"success","is_error":false,"result":"Hi."}`
)

func claudeDelta(text string) string {
	return `{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":` + string(cli.Encode(text)) +
		`}},"session_id":"1e9d98c3-1629-49f9-9c87-b0f746c5e6f9","parent_tool_use_id":null,"uuid":"e733bd85-77a5-4221-bf6a-cbd53e732295"}`
}

func TestNoiseBetweenLinesIsSaidOnce(t *testing.T) {
	t.Parallel()
	turn := printing(t, "claude", "Welcome!", "\uFEFF"+claudeInit+"\r", "[1,2]", `{"type":"novel"}`, `{"type":"novel"}`, "<",
		"\x1b[0m"+claudeDelta("Hi"), `{"type":"assistant","message":7}`, `{"torn":`, claudeDelta("."), claudeResult).Say("x")
	assert.Equal(t, "Hi.", turn.Events.Text())
	assert.Len(t, contract.All[protocol.AgentStarted](turn.Events), 1)
	assert.Len(t, contract.All[protocol.Notice](turn.Events), 2)
	assert.Contains(t, turn.Events.Notices(), "Welcome!")
	assert.Contains(t, turn.Events.Notices(), `"novel"`)
}

func TestEndings(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		lines []string
		code  protocol.FailureCode
		says  string
		exit  int
	}{
		"no result":                  {[]string{claudeInit, claudeDelta("rate limit")}, protocol.CodeUnclassified, "exited with code 0 before it finished", 0},
		"a result, then a failure":   {[]string{claudeResult, "! disk full", "= 3"}, protocol.CodeUnclassified, "disk full", 3},
		"an error with exit 0":       {[]string{`{"type":"result","is_error":true,"result":"Credit balance is too low"}`}, protocol.CodeBillingUnavailable, "Credit", 0},
		"a reason only on stderr":    {[]string{"! \x1b[31merror: unknown option '--x'", "= 1"}, protocol.CodeInvalidConfiguration, ": error: unknown option", 1},
		"a reason only on stdout":    {[]string{"Not logged in", "= 1"}, protocol.CodeInvalidCredential, "claude auth login", 1},
		"a sub-agent's result alone": {[]string{`{"type":"result","parent_tool_use_id":"t","result":"Hi."}`}, protocol.CodeUnclassified, "before it finished", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			turn := printing(t, "claude", test.lines...).Fail("x")
			assert.Equal(t, test.code, turn.Failure.Code)
			assert.Contains(t, turn.Failure.Message, test.says)
			assert.Equal(t, test.exit, turn.ExitCode)
		})
	}
}

func TestAProgramThatStaysAfterItsResultIsEnded(t *testing.T) {
	t.Parallel()
	turn := printing(t, "claude", claudeResult, "$ a start that never comes").Say("x")
	assert.Equal(t, "Hi.", turn.Text)
	assert.Zero(t, turn.ExitCode)
}

func TestALongMessageComesWholeAndItsEndIsKept(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é\u2028", 1<<20)
	turn := printing(t, "claude", claudeDelta(long), claudeDelta("end"), "= 1").Fail(strings.Repeat("a prompt that is never read ", 1<<16))
	assert.True(t, turn.Events.Text() == long+"end")
	assert.InDelta(t, 1<<20, len(turn.Text), 3)
	assert.True(t, strings.HasSuffix(long+"end", turn.Text))
}

func TestAWarmProcessThatDiedIsResumed(t *testing.T) {
	t.Parallel()
	const args = "$ -p --output-format stream-json --input-format stream-json --verbose --include-partial-messages --permission-prompt-tool stdio --permission-mode manual"
	talk := contract.Open(t, claude.New(agents.Runner{}), replay.Script(t, "claude",
		args, "> *", "< "+claudeInit, "= 137",
		args+" --resume s1", "> *", "< "+claudeInit, "< "+claudeResult, ".", "= 0"))
	assert.Contains(t, talk.Fail("x").Failure.Message, "code 137")
	assert.Equal(t, "Hi.", talk.Say("x").Text)
}

func TestCloseUnblocksATurn(t *testing.T) {
	t.Parallel()
	talk := contract.Open(t, claude.New(agents.Runner{}), replay.Script(t, "claude", "$ *", "< "+claudeInit))
	talk.OnEvent = func(protocol.Event) { go talk.Conversation.Close() }
	assert.Equal(t, protocol.CodeCancelled, talk.Fail("x").Failure.Code)
	_, err := talk.Conversation.Turn(t.Context(), agents.Prompt{})
	assert.Error(t, err)
}

func TestAPanicInAGrammarCostsOneTurn(t *testing.T) {
	t.Parallel()
	talk := printing(t, "claude", claudeInit, "$ *", claudeResult)
	talk.OnEvent = func(protocol.Event) { panic("boom") }
	assert.Equal(t, protocol.CodeInvalidResponse, talk.Fail("x").Failure.Code)
	talk.OnEvent = nil
	assert.Equal(t, "Hi.", talk.Say("x").Text)
}

func TestAMissingProgramSaysHowToGetIt(t *testing.T) {
	t.Parallel()
	env := []string{"PATH=" + t.TempDir(), "HARNESS_SEARCH_PATH="}
	for _, adapter := range adapters() {
		agent := adapter(agents.Runner{})
		ready := agent.Probe(t.Context(), env)
		assert.False(t, ready.Installed)
		assert.Contains(t, ready.Hint, "Install it")
		_, err := agent.Open(t.Context(), agents.Config{Env: env}, report.Nobody{})
		requireRefusal(t, err, protocol.ErrAgentUnavailable, "Install it")
	}
}

func TestAProbeReturnsWhatItKnowsWhenTimeIsUp(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, agents.Readiness{Installed: true}, claude.New(agents.Runner{}).Probe(ctx, replay.Script(t, "claude", "$ *", "$ *").Env))
}

func TestAProbeDoesNotRunARunnersProgram(t *testing.T) {
	t.Parallel()
	env := replay.Script(t, "claude", "$ *", "< 9.9.9", "= 0", "$ *", "< 9.9.9", "= 0").Env
	assert.Equal(t, agents.Readiness{Installed: true}, claude.New(agents.Runner{Argv: []string{"claude"}}).Probe(t.Context(), env))
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	t.Parallel()
	config := replay.Script(t, "cursor-agent", "$")
	config.PermissionMode = protocol.ModeAsk
	_, err := cursor.New(agents.Runner{}).Open(t.Context(), config, report.Nobody{})
	requireRefusal(t, err, protocol.ErrInvalidParams, "permissionMode")

	config = replay.Script(t, "claude", "$")
	config.Effort = "heroic"
	_, err = claude.New(agents.Runner{}).Open(t.Context(), config, report.Nobody{})
	requireRefusal(t, err, protocol.ErrInvalidParams, "effort")
}

func TestWhereAVerbatimRunnerGetsItsPrompt(t *testing.T) {
	t.Parallel()
	for argv, start := range map[string][]string{
		"mine -a -":            {"$ -a -", "> -n; $(x)"},
		"mine --ask={prompt} ": {"$ --ask=-n; $(x)"},
		"mine -a":              {"$ -a  -n; $(x)"},
	} {
		agent := claude.New(agents.Runner{Argv: strings.Fields(argv), Verbatim: true})
		talk := contract.Open(t, agent, replay.Script(t, "mine", append(start, "< "+claudeInit, "< "+claudeResult, "= 0")...))
		talk.Say("-n; $(x)")
		assert.Empty(t, talk.State(), "it can't be resumed")
	}
}

func TestARunnersOwnModeCountsOnlyWhereNobodyChoseOne(t *testing.T) {
	t.Parallel()
	const base = "$ -p --output-format stream-json --stream-partial-output --trust --sandbox enabled "
	agent := cursor.New(agents.Runner{Argv: strings.Fields("cursor-agent -p --output-format=text --yolo --sandbox enabled -")})
	for mode, flags := range map[protocol.PermissionMode]string{protocol.ModeUnattended: "--yolo", protocol.ModePlan: "--mode ask"} {
		config := replay.Script(t, "cursor-agent", base+flags, "< "+claudeResult, "= 0")
		config.PermissionMode = mode
		turn := contract.Open(t, agent, config).Say("x")
		assert.Equal(t, mode == protocol.ModePlan, strings.Contains(turn.Events.Notices(), "--yolo is left out"))
	}
}

func TestSecretsStayOffTheCommandLineAndLeaveNoFile(t *testing.T) {
	scratch := t.TempDir()
	config := replay.Script(t, "claude", "$ *", "> *", "< "+claudeResult, ".", "= 0")
	config.MCPServers = []protocol.MCPServer{{Name: "db", Command: "db-server", Env: map[string]string{"KEY": "secret"}}}
	t.Setenv("TMPDIR", scratch)
	talk := contract.Open(t, claude.New(agents.Runner{}), config)
	talk.Say("x")
	files, _ := filepath.Glob(filepath.Join(scratch, "*", "mcp.json"))
	require.Len(t, files, 1)
	data, _ := os.ReadFile(files[0])
	assert.JSONEq(t, `{"mcpServers":{"db":{"type":"stdio","command":"db-server","env":{"KEY":"secret"}}}}`, string(data))
	require.NoError(t, talk.Conversation.Close())
	assert.NoFileExists(t, files[0])
}

func TestStoredStatesAreRead(t *testing.T) {
	t.Parallel()
	assert.Equal(t, cli.State{ID: "s1"}, cli.ParseState("s1"))
	state := cli.ParseState(`{"version":1,"id":"s1","usage":{"totalTokens":170}}`)
	assert.Equal(t, cli.State{ID: "s1", Usage: &protocol.Usage{TotalTokens: new(int64(170))}}, state)
	assert.Equal(t, state, cli.ParseState(state.String()))
}
