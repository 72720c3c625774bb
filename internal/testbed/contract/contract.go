// Package contract is the one test that every adapter must pass, whether its program
// is real or a stand-in. The prompts are those of the model server's default script.
package contract

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/protocol"
)

// A Stage sets up one scene of the contract, and returns the folder and environment for it.
type Stage func(t *testing.T, scene string) agents.Config

// Run plays each scene that the agent's capabilities call for, as a parallel subtest.
func Run(t *testing.T, agent agents.Agent, stage Stage) {
	t.Helper()
	can := agent.Describe().Capabilities
	play := func(scene string, mode protocol.PermissionMode, check func(*testing.T, *Talk, protocol.Capabilities)) {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			config := stage(t, scene)
			config.PermissionMode = mode
			check(t, Open(t, agent, config), can)
		})
	}
	play("conversation", protocol.ModeUnattended, conversation)
	play("cancel", protocol.ModeUnattended, cancellation)
	play("errors", protocol.ModeUnattended, errorClasses)
	if can.Approvals {
		play("approvals", protocol.ModeAsk, approvals)
	}
}

// RunLasting plays what only a session's own conversation has. Earlier versions of a program may lack it, so it is apart from [Run].
func RunLasting(t *testing.T, agent agents.Agent, stage Stage) {
	t.Helper()
	can := agent.Describe().Capabilities
	if !can.Commands {
		return
	}
	t.Run("lasting", func(t *testing.T) {
		t.Parallel()
		config := stage(t, "lasting")
		config.PermissionMode, config.Lasting = protocol.ModeAsk, true
		lasting(t, Open(t, agent, config), can)
	})
}

// lasting checks commands, the context, going back to an earlier turn, and compacting.
func lasting(t *testing.T, talk *Talk, can protocol.Capabilities) {
	first := talk.Say("MOCK:text")
	second := talk.Say("MOCK:text")
	offered := All[protocol.CommandsUpdated](append(first.Events, second.Events...))
	require.NotEmpty(t, offered)
	assert.NotEmpty(t, offered[0].Commands[0].Name)
	for _, gauge := range All[protocol.ContextUpdated](append(first.Events, second.Events...)) {
		assert.Greater(t, protocol.OrZero(gauge.WindowTokens), gauge.UsedTokens)
	}
	assert.Equal(t, can.Rewind, first.Mark != "")
	if can.Rewind {
		talk = talk.Reopen(func(config *agents.Config) { config.Fork, config.Mark = true, first.Mark })
		recalled := talk.Say("MOCK:recall")
		assert.Equal(t, "turns=2", recalled.Text, "it has forgotten the second turn, and not the first")
		assert.NotEmpty(t, All[protocol.ContextUpdated](recalled.Events))
		checkUsage(t, recalled, can, 1)
	}
	if can.Compact {
		assert.Len(t, All[protocol.Compacted](talk.Say("/compact").Events), 1)
	}
}

// conversation checks text, tools, usage and resuming.
func conversation(t *testing.T, talk *Talk, can protocol.Capabilities) {
	turn := talk.Say("MOCK:think")
	assert.Len(t, All[protocol.AgentStarted](turn.Events), 1)
	assert.Equal(t, modelserver.Hello, turn.Events.Text(), "the text comes exactly once")
	assert.Equal(t, modelserver.Hello, turn.Text)
	assert.NotContains(t, turn.Events.Notices(), "unknown type")
	if thinking := turn.Events.Thinking(); thinking != "" || can.Thinking && !can.Approvals {
		assert.Equal(t, "Let me think.", strings.TrimSpace(thinking))
	}
	checkUsage(t, turn, can, 1)

	turn = talk.Say("MOCK:run echo hi")
	started, finished := All[protocol.ToolStarted](turn.Events), All[protocol.ToolFinished](turn.Events)
	require.Len(t, started, 1)
	require.Len(t, finished, 1)
	assert.Equal(t, protocol.ToolExecute, started[0].Kind)
	assert.Equal(t, new("echo hi"), started[0].Command)
	assert.True(t, finished[0].OK)
	assert.Contains(t, finished[0].Output, "hi")
	assert.Equal(t, "Done.", turn.Text)
	assert.NotContains(t, turn.Events.Notices(), "unknown type")
	checkUsage(t, turn, can, 2)

	turn = talk.Reopen().Say("MOCK:recall")
	assert.Equal(t, "turns=3", turn.Events.Text(), "it remembers, and does not replay")
	checkUsage(t, turn, can, 1)
}

// checkUsage checks that a turn is billed for its own model calls and no others.
func checkUsage(t *testing.T, turn Turn, can protocol.Capabilities, calls int64) {
	t.Helper()
	if !can.Usage {
		return
	}
	each := modelserver.PerReply()
	require.NotNil(t, turn.Usage)
	assert.Equal(t, new(calls*each.Input), turn.Usage.InputTokens)
	assert.Equal(t, new(calls*each.CacheRead), turn.Usage.CacheReadTokens)
	assert.Equal(t, new(calls*each.Output), turn.Usage.OutputTokens)
	assert.Equal(t, new(calls*each.Total()), turn.Usage.TotalTokens)
	updates := All[protocol.UsageUpdated](turn.Events)
	require.NotEmpty(t, updates)
	assert.Equal(t, turn.Usage, updates[len(updates)-1].Usage)
}

func cancellation(t *testing.T, talk *Talk, can protocol.Capabilities) {
	var turn Turn
	if can.Streaming && can.Steering {
		turn = CancelAt[protocol.TextDelta](talk, "MOCK:slow")
		assert.Contains(t, turn.Text, "tick0", "it returns what it has")
	} else {
		turn = CancelAt[protocol.AgentStarted](talk, "MOCK:slow")
	}
	require.NotNil(t, turn.Failure)
	assert.Equal(t, protocol.CodeCancelled, turn.Failure.Code)

	turn = talk.Say("MOCK:text")
	assert.Equal(t, modelserver.Hello, turn.Events.Text(), "nothing of the cancelled turn leaks into the next")
}

func errorClasses(t *testing.T, talk *Talk, _ protocol.Capabilities) {
	turn := talk.Fail("MOCK:429")
	assert.Equal(t, protocol.CodeRateLimited, turn.Failure.Code, turn.Failure.Message)
	assert.True(t, turn.Failure.Retryable)
	assert.Empty(t, turn.Events.Text(), "an error is not the agent's text")

	turn = talk.Fail("MOCK:401")
	assert.Equal(t, protocol.CodeInvalidCredential, turn.Failure.Code, turn.Failure.Message)
	assert.Empty(t, turn.Events.Text())
}

func approvals(t *testing.T, talk *Talk, can protocol.Capabilities) {
	turn := talk.Say("MOCK:think")
	assert.Equal(t, modelserver.Hello, turn.Events.Text())
	if can.Thinking {
		assert.Contains(t, turn.Events.Thinking(), "think.")
	}
	for _, decision := range []protocol.Decision{protocol.Allow, protocol.Deny} {
		talk.Decision = decision
		command := "touch " + string(decision)
		turn = talk.Say("MOCK:run " + command)
		asked, started := All[protocol.PermissionRequested](turn.Events), All[protocol.ToolStarted](turn.Events)
		require.Len(t, asked, 1)
		require.Len(t, started, 1)
		assert.Equal(t, &command, asked[0].Command)
		assert.Equal(t, started[0].ToolID, asked[0].ToolID)
		finished := All[protocol.ToolFinished](turn.Events)
		require.Len(t, finished, 1)
		assert.Equal(t, decision == protocol.Allow, finished[0].OK)
		assert.NotContains(t, turn.Events.Notices(), "unknown type")
	}
	turn = talk.Fail("MOCK:401")
	assert.Equal(t, protocol.CodeInvalidCredential, turn.Failure.Code, turn.Failure.Message)
	assert.Empty(t, turn.Events.Text())
}
