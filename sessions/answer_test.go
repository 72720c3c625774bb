package sessions_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

func TestAStepHasTheDenialsAndTheBillOfItsCorrections(t *testing.T) {
	turns := []struct{ denied, answer string }{{"ls", "one"}, {"rm", "two"}, {"ls", ""}}
	s := newStage(t, protocol.OpenParams{}, func(_ context.Context, host agents.Host, _ string) agents.Outcome {
		turn := turns[0]
		turns = turns[1:]
		host.(interface{ Denied(protocol.Denial) }).Denied(protocol.Denial{Title: turn.denied})
		outcome := agents.Outcome{Text: turn.answer, CostUSD: new(0.25), Usage: &protocol.Usage{TotalTokens: new(int64(10))}}
		if turn.answer == "" {
			outcome.Failure = protocol.NewFailure(protocol.CodeInvalidRequest, "No.")
		}
		return outcome
	})
	take, err := s.Prompt(protocol.StepParams{Prompt: new("count"), OutputSchema: json.RawMessage(`{"type": "number"}`)})
	require.NoError(t, err)
	result := take()
	assert.Equal(t, &protocol.Denials{Count: 3, Calls: []protocol.Denial{{Title: "ls"}, {Title: "rm"}}}, result.Denials)
	assert.Equal(t, []any{0.75, int64(30)}, []any{*result.CostUSD, *result.Usage.TotalTokens})
	assert.Equal(t, []any{protocol.StatusFailed, "two"}, []any{result.Status, result.Text})
}
