//go:build e2e

package e2e

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// An importer notes whether what it starts to read a conversation would be in a sandbox.
type importer struct {
	*contract.Puppet
	agents.Importer
	confined bool
}

func (*importer) SandboxName() string { return "importer" }

func (i *importer) Describe() agents.Description {
	about := i.Puppet.Describe()
	about.Capabilities.Import = true
	return about
}

func (i *importer) Messages(_ context.Context, _ string, env []string, _ string) ([]agents.Message, error) {
	i.confined = sandbox.Of(env) != nil
	return []agents.Message{{FromUser: true, Text: "hi"}}, nil
}

func TestSandboxHoldsTheReadingOfAnImportedConversation(t *testing.T) {
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	if _, err := sandbox.Available(env); err != nil {
		rig.Missing(t, err.Error())
	}
	agent := &importer{Puppet: &contract.Puppet{}}
	manager := sessions.NewManager(sessions.Options{
		Home: t.TempDir(), Dir: t.TempDir(), Env: env, Agent: func(string, string) (agents.Agent, error) { return agent, nil },
	})
	t.Cleanup(func() { assert.NoError(t, manager.Close()) })
	_, err := manager.Import(t.Context(), protocol.ImportParams{OpenParams: protocol.OpenParams{Sandbox: true}, AgentSessionID: "id"})
	require.NoError(t, err)
	assert.True(t, agent.confined)
}
