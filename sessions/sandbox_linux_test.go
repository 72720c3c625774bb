package sessions_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

func TestEachNewSessionRemovesTheStandInsThatAPowerCutHasLeft(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		standIn := filepath.Join(dir, ".claude")
		require.NoError(t, os.Mkdir(standIn, os.ModeSticky|0o755))
		s := newStage(t, protocol.OpenParams{Cwd: dir}, func(context.Context, agents.Host, string) agents.Outcome { return agents.Outcome{} })
		<-s.say("anything")
		assert.NoDirExists(t, standIn)
	}
}
