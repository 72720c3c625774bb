package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/scope"
)

func TestTheSandboxFlagReachesADaemonInThisProcess(t *testing.T) {
	t.Setenv("HARNESS_HOME", t.TempDir())
	t.Setenv(sandbox.Variable, "")
	a := &app{sandbox: true}
	require.NoError(t, a.start(t.Context()))
	defer a.close()
	assert.True(t, sandbox.Asked(a.scope.Env))

	daemons, err := scope.FromProcess(".") // as rpc.Serve does for harness web
	require.NoError(t, err)
	assert.True(t, sandbox.Asked(daemons.Env))
}
