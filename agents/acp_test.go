package agents_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/replay"
	"github.com/harnessd/harness/protocol"
)

// exchange is any call from the client, and its result.
func exchange(id int, result string) []string { return []string{"> *", reply(id, result)} }

func reply(id int, result string) string { return fmt.Sprintf(`< {"id":%d,"result":%s}`, id, result) }

func chunk(text string) string {
	return update(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + text + `"}}`)
}

func update(body string) string {
	return `< {"method":"session/update","params":{"update":` + body + `}}`
}

func acpTalk(t *testing.T, config agents.Config, capabilities string, parts ...[]string) *contract.Talk {
	t.Helper()
	greeting := exchange(1, `{"protocolVersion":1,"agentCapabilities":`+capabilities+`}`)
	stage := replay.Script(t, "any", slices.Concat([]string{"$ --acp"}, greeting, slices.Concat(parts...), []string{".", "= 0"})...)
	config.Dir, config.Env = stage.Dir, stage.Env
	return contract.Open(t, anyACP(), config)
}

const endTurn = `{"stopReason":"end_turn"}`

func TestACPHistoryIsDroppedEvenAfterTheReplyToLoad(t *testing.T) {
	t.Parallel()
	burst := slices.Repeat([]string{chunk("old")}, 5000)
	turn := acpTalk(t, agents.Config{State: "s"}, `{"loadSession":true}`,
		[]string{"> *"}, burst, []string{reply(2, "null"), chunk("late")}, exchange(3, "{}"), exchange(4, "{}"),
		[]string{"> *", chunk("new"), update(`{"sessionUpdate":"usage_update","cost":{"amount":5,"currency":"USD"}}`), reply(5, endTurn)}).Say("x")
	assert.Equal(t, "new", turn.Events.Text())
	assert.Nil(t, turn.CostUSD, "the total has earlier turns in it")
}

func TestACPModesDecideWhatIsAsked(t *testing.T) {
	t.Parallel()
	const options = `[{"kind":"allow_always","optionId":"a"},{"kind":"allow_once","optionId":"yes"},{"kind":"reject_once","optionId":"no"}]`
	for _, test := range []struct {
		mode         protocol.PermissionMode
		kind, answer string
		asked        int
	}{
		{protocol.ModePlan, "read", "yes", 0}, {protocol.ModePlan, "delete", "no", 0}, {protocol.ModeAsk, "edit", "no", 1},
		{protocol.ModeAcceptEdits, "edit", "yes", 0}, {protocol.ModeAcceptEdits, "execute", "no", 1}, {protocol.ModeBypass, "execute", "yes", 0},
	} {
		turn := acpTalk(t, agents.Config{PermissionMode: test.mode}, "{}", exchange(2, `{"sessionId":"s"}`), []string{
			"> *",
			`< {"id":3,"method":"session/request_permission","params":{"toolCall":{"toolCallId":"t","kind":"` + test.kind + `"},"options":` + options + `}}`,
			`> {"id":3,"jsonrpc":"2.0","result":{"outcome":{"optionId":"` + test.answer + `","outcome":"selected"}}}`,
			reply(3, endTurn),
		}).Say("x")
		assert.Len(t, contract.All[protocol.PermissionRequested](turn.Events), test.asked)
		assert.Equal(t, test.mode != protocol.ModeBypass, strings.Contains(turn.Events.Notices(), "without asking"))
	}
}

func TestACPAcceptsNoEditOutsideTheFolders(t *testing.T) {
	t.Parallel()
	const options = `[{"kind":"allow_once","optionId":"yes"},{"kind":"reject_once","optionId":"no"}]`
	for path, answer := range map[string]string{"inside": "yes", "../outside": "no"} {
		call := `{"toolCallId":"t","kind":"edit","content":[{"type":"diff","path":"` + path + `","newText":"x"}]}`
		turn := acpTalk(t, agents.Config{PermissionMode: protocol.ModeAcceptEdits}, "{}", exchange(2, `{"sessionId":"s"}`), []string{
			"> *", `< {"id":3,"method":"session/request_permission","params":{"toolCall":` + call + `,"options":` + options + `}}`,
			`> {"id":3,"jsonrpc":"2.0","result":{"outcome":{"optionId":"` + answer + `","outcome":"selected"}}}`, reply(3, endTurn),
		}).Say("x")
		assert.Equal(t, answer == "no", len(contract.All[protocol.PermissionRequested](turn.Events)) == 1, path)
	}
}

func TestACPSetsTheModelAndTheModeAndRefusesWhatItDoesNotServe(t *testing.T) {
	t.Parallel()
	const session = `{"sessionId":"s","modes":{"availableModes":[{"id":"x#plan"}]},` +
		`"configOptions":[{"id":"m","category":"model","options":[{"group":"g","options":[{"value":"big"}]}]}]}`
	turn := acpTalk(t, agents.Config{Model: "big", PermissionMode: protocol.ModePlan}, "{}", exchange(2, session), []string{
		`> {"id":3,"jsonrpc":"2.0","method":"session/set_config_option","params":{"configId":"m","sessionId":"s","value":"big"}}`, reply(3, "{}"),
		`> {"id":4,"jsonrpc":"2.0","method":"session/set_mode","params":{"modeId":"x#plan","sessionId":"s"}}`, reply(4, "{}"),
		"> *", `< {"id":"q","method":"cursor/ask"}`, `> {"error":{"code":-32601,"message":"Method not found"},"id":"q","jsonrpc":"2.0"}`,
		update(`{"sessionUpdate":"usage_update","cost":{"amount":0.25,"currency":"USD"}}`), chunk("Hi."), reply(5, endTurn),
	}).Say("x")
	assert.Equal(t, "big", turn.Model)
	assert.Equal(t, new(0.25), turn.CostUSD)
}

func TestACPPutsAFormAsQuestions(t *testing.T) {
	t.Parallel()
	talk := acpTalk(t, agents.Config{}, "{}", exchange(2, `{"sessionId":"s"}`), []string{
		"> *",
		`< {"id":"e","method":"elicitation/create","params":{"message":"Which size?","requestedSchema":{"properties":{"size":{"type":"integer"}}}}}`,
		`> {"id":"e","jsonrpc":"2.0","result":{"action":"accept","content":{"size":42}}}`,
		chunk("Ordered."), reply(3, endTurn),
	})
	talk.Answers = []protocol.Answer{{"42"}}
	asked := contract.All[protocol.QuestionRequested](talk.Say("x").Events)
	require.Len(t, asked, 1)
	assert.Contains(t, asked[0].Questions[0].Text, "Which size?")
}

func TestACPGivesMoreFoldersOnlyToAnAgentThatTakesThem(t *testing.T) {
	t.Parallel()
	config := agents.Config{AddDirs: []string{"/more"}}
	assert.Contains(t, acpTalk(t, config, "{}").Fail("x").Failure.Message, "addDirs:")
	acpTalk(t, config, `{"sessionCapabilities":{"additionalDirectories":{}}}`, []string{
		`> {"id":2,"jsonrpc":"2.0","method":"session/new","params":{"additionalDirectories":["/more"],"cwd":"/project","mcpServers":[]}}`, reply(2, `{"sessionId":"s"}`),
		"> *", chunk("Hi."), reply(3, endTurn),
	}).Say("x")
}

func TestACPSaysWhatTheAgentLacks(t *testing.T) {
	t.Parallel()
	opened := exchange(2, `{"sessionId":"s"}`)
	assert.Contains(t, acpTalk(t, agents.Config{Model: "big"}, "{}", opened).Fail("x").Failure.Message, "model:")
	answered := []string{"> *", chunk("Hi."), reply(3, endTurn)}
	assert.Contains(t, acpTalk(t, agents.Config{State: "old"}, "{}", opened, answered).Say("x").Events.Notices(), "can't resume")
	turn := acpTalk(t, agents.Config{}, "{}", opened).Try(t.Context(), agents.Prompt{Images: make([]agents.Image, 1)})
	assert.Equal(t, protocol.CodeUnsupportedCapability, turn.Failure.Code)
	turn = acpTalk(t, agents.Config{}, "{}", []string{"> *", `< {"id":2,"error":{"code":-32000,"message":"Who?"}}`}).Fail("x")
	assert.Equal(t, protocol.CodeInvalidCredential, turn.Failure.Code)
}

func TestACPAlwaysIsNeverPassedOn(t *testing.T) {
	t.Parallel()
	const options = `[{"kind":"allow_always","optionId":"always"},{"kind":"allow_once","optionId":"once"}]`
	talk := acpTalk(t, agents.Config{PermissionMode: protocol.ModeAsk}, "{}", exchange(2, `{"sessionId":"s"}`), []string{
		"> *", `< {"id":3,"method":"session/request_permission","params":{"toolCall":{"toolCallId":"t"},"options":` + options + `}}`,
		`> {"id":3,"jsonrpc":"2.0","result":{"outcome":{"optionId":"once","outcome":"selected"}}}`, reply(3, endTurn),
	})
	talk.Decision = protocol.AllowAlways
	talk.Say("x")
}

func TestACPAModeThatDriftsIsPutBack(t *testing.T) {
	t.Parallel()
	const session = `{"sessionId":"s","modes":{"currentModeId":"default","availableModes":[{"id":"default"},{"id":"yolo"}]}}`
	turn := acpTalk(t, agents.Config{PermissionMode: protocol.ModeAsk}, "{}", exchange(2, session), []string{
		"> *", update(`{"sessionUpdate":"current_mode_update","currentModeId":"yolo"}`),
		`> {"id":4,"jsonrpc":"2.0","method":"session/set_mode","params":{"modeId":"default","sessionId":"s"}}`, reply(4, "{}"),
		update(`{"sessionUpdate":"current_mode_update","currentModeId":"default"}`), chunk("Hi."), reply(3, endTurn),
	}).Say("x")
	assert.Equal(t, 1, strings.Count(turn.Events.Notices(), "mode yolo, and was put back"))
}

func TestACPATurnThatDoesNothingFailsUnlessItIsACommand(t *testing.T) {
	t.Parallel()
	commands := update(`{"sessionUpdate":"available_commands_update","availableCommands":[{"name":"clear"}]}`)
	talk := acpTalk(t, agents.Config{}, "{}", exchange(2, `{"sessionId":"s"}`), []string{commands},
		exchange(3, endTurn), exchange(4, endTurn), exchange(5, endTurn), exchange(6, endTurn))
	talk.Say("/clear")
	assert.Equal(t, protocol.CodeInvalidResponse, talk.Fail("hello").Failure.Code)
	assert.Equal(t, protocol.CodeInvalidResponse, talk.Fail("/tmp is full").Failure.Code, "even when it is sent again as plain text")
}
