package harness_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

func TestAnAgentOfTheProgramsOwnIsRefusedTheSandbox(t *testing.T) {
	_, err := harness.NewClient(t.Context(), harness.WithCustomAgent(&contract.Puppet{}), harness.WithDir(t.TempDir()), harness.WithSandbox())
	var refusal *protocol.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, "no_sandbox", refusal.Data.Reason)
	assert.Contains(t, refusal.Message, "Choose another agent")
}
