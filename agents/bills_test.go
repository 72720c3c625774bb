package agents_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/replay"
	"github.com/harnessd/harness/protocol"
)

// unattended opens an agent whose program plays the lines, and returns its home too.
func unattended(t *testing.T, program, state string, lines ...string) (talk *contract.Talk, home string) {
	t.Helper()
	config := replay.Script(t, program, lines...)
	config.PermissionMode, config.State = protocol.ModeUnattended, state
	return contract.Open(t, adapters()[program](agents.Runner{}), config), proc.Getenv(config.Env, "HOME")
}

func writeLines(t *testing.T, path string, lines ...string) {
	t.Helper()
	assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	assert.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func TestGeminiIsBilledFromItsRecordsWhenItFails(t *testing.T) {
	t.Parallel()
	talk, home := unattended(t, "gemini", "aaaaaaaa-1", "$ *", `< {"type":"result","status":"error","stats":{"total_tokens":0}}`, "= 1")
	call := func(id, model string, from time.Duration) string {
		return fmt.Sprintf(`{"id":%q,"timestamp":%q,"type":"gemini","model":%q,"tokens":{"input":150,"output":13,"cached":50,"thoughts":7}}`,
			id, time.Now().Add(from).Format(time.RFC3339), model)
	}
	chats := filepath.Join(home, ".gemini", "tmp", "project", "chats")
	writeLines(t, filepath.Join(chats, "session-2026-01-01T10-00-aaaaaaaa.jsonl"),
		call("earlier", "pro", -time.Hour), call("a", "pro", time.Hour), call("a", "pro", time.Hour), `{"id":"torn","tok`)
	writeLines(t, filepath.Join(chats, "aaaaaaaa-1", "sub.jsonl"), call("b", "flash", time.Hour))
	writeLines(t, filepath.Join(chats, "bbbbbbbb-1", "sub.jsonl"), call("c", "flash", time.Hour))
	turn := talk.Fail("x")
	assert.Equal(t, protocol.Usage{
		InputTokens: new(int64(200)), OutputTokens: new(int64(40)), CacheReadTokens: new(int64(100)), ThinkingTokens: new(int64(14)),
	}.Totalled(), turn.Usage)
	assert.Equal(t, "pro", turn.Model)
}

func TestCopilotSaysWhenItsTotalCannotBeSplit(t *testing.T) {
	t.Parallel()
	run := func(total int) []string {
		return []string{
			"$ *", `< {"type":"assistant.message","data":{"messageId":"m","content":"Hi."}}`, `< {"type":"result","exitCode":0}`,
			fmt.Sprintf(`@ {"modelMetrics":{"m":{"usage":{"inputTokens":%d}}}}`, total), "= 0",
		}
	}
	talk, _ := unattended(t, "copilot", "id", append(run(500), run(600)...)...)
	turn := talk.Say("x")
	assert.Nil(t, turn.Usage)
	assert.Contains(t, turn.Events.Notices(), "usage and cost are incomplete")
	assert.Equal(t, new(int64(100)), talk.Say("x").Usage.TotalTokens)
}

func TestCopilotIsBilledFromItsLogWhenItCrashes(t *testing.T) {
	t.Parallel()
	talk, _ := unattended(t, "copilot", "", "$ *", "= 137")
	assert.Contains(t, talk.Fail("x").Events.Notices(), "usage and cost are incomplete")

	program := filepath.Join(t.TempDir(), "copilot")
	writeLines(t, program, "#!/bin/sh", `until [ "$1" = --session-id ]; do shift; done; log=$HOME/.copilot/session-state/$2; mkdir -p "$log"`,
		`echo '{"type":"session.usage_record","data":{"usage":{"inputTokens":5100}}}' >"$log/events.jsonl"; kill -KILL $$`)
	require.NoError(t, os.Chmod(program, 0o700))
	config := agents.Config{Dir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}, PermissionMode: protocol.ModeUnattended}
	turn := contract.Open(t, adapters()["copilot"](agents.Runner{Argv: []string{program}}), config).Fail("x")
	require.NotNil(t, turn.Usage)
	assert.Equal(t, new(int64(5100)), turn.Usage.TotalTokens)
}

// Copilot 1.0 does this when an answer arrives just as it is stopped.
func TestACallThatCopilotCountsAfterItsTotalIsBilledToItsOwnTurn(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "copilot")
	writeLines(t, program, "#!/bin/sh",
		`for arg; do case $last in --session-id) id=$arg;; --usage-output-file) usage=$arg;; esac; last=$arg; done`,
		`call() { echo '{"type":"session.usage_record","data":{"usage":{"inputTokens":'$1'}}}' >>"$HOME/log/events.jsonl"; }`,
		`total() { echo '{"modelMetrics":{"m":{"usage":{"inputTokens":'$1'}}}}' >"$usage"; }`,
		`echo '{"type":"assistant.message","data":{"messageId":"m","content":"Hi."}}'`,
		`if [ -z "$id" ]; then call 3; total 123; echo '{"type":"result","exitCode":0}'; exit; fi`,
		`mkdir -p "$HOME/.copilot/session-state/$id"; ln -s "$HOME/.copilot/session-state/$id" "$HOME/log"`,
		`call 100; echo '{"type":"abort"}'; total 100; call 20; exit 143`)
	require.NoError(t, os.Chmod(program, 0o700))
	config := agents.Config{Dir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}, PermissionMode: protocol.ModeUnattended}
	talk := contract.Open(t, adapters()["copilot"](agents.Runner{Argv: []string{program}}), config)

	stopped := talk.Fail("x")
	assert.Equal(t, new(int64(120)), protocol.OrZero(stopped.Usage).TotalTokens)
	assert.Empty(t, stopped.Events.Notices())
	assert.Equal(t, new(int64(3)), protocol.OrZero(talk.Say("x").Usage).TotalTokens)
}

func TestOpenCodeSubAgentsAreBilledOrTheTurnSaysNot(t *testing.T) {
	t.Parallel()
	run := []string{
		"$ *", `< {"type":"tool_use","sessionID":"s","part":{"tool":"task","callID":"c","state":{"status":"completed","metadata":{"sessionId":"sub"}}}}`,
		`< {"type":"step_finish","part":{"reason":"stop","tokens":{"input":100},"cost":1}}`, "= 0", "$ *",
	}
	talk, _ := unattended(t, "opencode", "", append(run, `< [{"cost":0.5,"tokens":"{\"input\":30.0}","uncounted":0}]`, "= 0")...)
	turn := talk.Say("x")
	require.NotNil(t, turn.Usage)
	assert.Equal(t, new(int64(130)), turn.Usage.TotalTokens)
	assert.Equal(t, new(1.5), turn.CostUSD)
	assert.Empty(t, turn.Events.Notices())

	talk, _ = unattended(t, "opencode", "", append(run, "! no such table", "= 1")...)
	turn = talk.Say("x")
	assert.Equal(t, new(1.0), turn.CostUSD)
	assert.Contains(t, turn.Events.Notices(), "usage and cost are incomplete")
}
