package agents_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/acp"
	"github.com/harnessd/harness/agents/claude"
	"github.com/harnessd/harness/agents/text"
)

func TestARunnerWithNoProgramIsRefused(t *testing.T) {
	runner := agents.Runner{Name: "mine", Verbatim: true}
	for _, agent := range []agents.Agent{acp.New(runner), claude.New(runner), text.New(runner)} {
		require.Contains(t, agent.Probe(t.Context(), nil).Hint, "runner mine: it names no program")
		_, err := agent.Open(t.Context(), agents.Config{Dir: t.TempDir()}, nil)
		require.ErrorContains(t, err, "runner mine: it names no program")
	}
}
