package sessions

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/text"
	"github.com/harnessd/harness/protocol"
)

func TestARequestThatACloseOvertakesIsRefused(t *testing.T) {
	echo := text.New(agents.Runner{Name: "echo", Argv: []string{"echo"}})
	manager := NewManager(Options{
		Home: t.TempDir(), Dir: t.TempDir(), Env: os.Environ(), Agent: func(string, string) (agents.Agent, error) { return echo, nil },
	})
	session, err := manager.Open(t.Context(), protocol.OpenParams{})
	require.NoError(t, err)
	require.NoError(t, manager.Close())
	_, err = session.Configure(t.Context(), protocol.ConfigureParams{PermissionMode: new(protocol.ModeUnattended)})
	require.ErrorIs(t, err, protocol.ErrNoSession)
}
