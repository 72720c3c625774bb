package acp

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func TestACostThatLeavesWorkOutIsNotTold(t *testing.T) {
	var spent tally
	spent.count(protocol.Envelope{Event: protocol.ContextUpdated{UsedTokens: 10, WindowTokens: new(int64(100))}})
	turn := func(reports ...protocol.UsageUpdated) {
		for _, report := range reports {
			spent.count(protocol.Envelope{Event: report})
		}
		spent.count(protocol.Envelope{Event: protocol.IterationFinished{Outcome: protocol.Outcome{CostUSD: new(0.5)}}})
	}
	partly := protocol.UsageUpdated{CostUSD: new(0.5), AssumedUSD: new(2.0)}

	turn(partly, protocol.UsageUpdated{CostUSD: new(0.5)})
	require.NotNil(t, spent.updates()[0].UsageUpdate.Cost, "the agent has priced it all in the end")
	assert.InDelta(t, 0.5, spent.updates()[0].UsageUpdate.Cost.Amount, 0)
	turn(partly)
	assert.Nil(t, spent.updates()[0].UsageUpdate.Cost)
}

func TestASubAgentsContextIsNotTheSessions(t *testing.T) {
	var spent tally
	full := protocol.ContextUpdated{UsedTokens: 90, WindowTokens: new(int64(100))}
	assert.Empty(t, spent.count(protocol.Envelope{ParentToolID: "task", Event: full}))
	assert.NotEmpty(t, spent.count(protocol.Envelope{Event: full}))
}
