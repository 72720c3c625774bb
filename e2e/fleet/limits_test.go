//go:build e2e && linux

package fleet

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The metered agent has met a limit that lasts an hour, until there is a note that it is logged in anew.
const (
	metered = `
[runners.metered]
argv = ["sh", "metered.sh", "-"]
format = "claude"
`
	meteredScript = `cat >/dev/null
if [ -e "$NOTES/logged-in" ]; then
	echo "$MACHINE" > 1.txt
	sed -i 's/\[ \]/[x]/' TODO.md
	echo '{"type":"result","subtype":"success","is_error":false,"result":"Done."}'
else
	echo '{"type":"result","subtype":"success","is_error":true,"result":"Claude AI usage limit reached|'$(($(date +%s) + 3600))'"}'
fi
`
)

func TestATaskThatWaitsForAFallbackGoesBackToARestartedWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, "[loop]\nmax_attempts_per_task = 1\nfallback_agents = ['plain']"+byTask+metered, "metered.sh", meteredScript)
	spent, run := w.worker("only", "--agent", "metered"), w.run("--fleet", "--agent", "metered")
	run.awaitOutput("with plain;", 1)
	spent.drain()
	require.NoError(t, os.WriteFile(filepath.Join(w.notes, "logged-in"), nil, 0o600))
	again := w.worker("only", "--agent", "metered")
	require.Zero(t, run.exitCode())
	assert.Contains(t, run.output(), "metered can work again, and takes over from plain")
	w.requireTidy(again)
}

func TestARunOnAPoolThatIsLimitedAlreadySaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, metered, "metered.sh", meteredScript)
	spent := w.worker("spent", "--agent", "metered")
	for range 2 { // the second run meets no limit itself
		run := w.run("--fleet", "--agent", "metered")
		run.awaitOutput("no agent can work now", 1)
		require.NoError(t, run.Process.Signal(syscall.SIGINT))
		assert.NotZero(t, run.exitCode())
	}
	w.requireTidy(spent)
}

func TestAFallbackThatNoWorkerOffersIsPassedOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, "[loop]\nfallback_agents = ['codex', 'plain']"+byTask+metered, "metered.sh", meteredScript)
	spent, run := w.worker("spent", "--agent", "metered,plain"), w.run("--fleet", "--agent", "metered")
	require.Zero(t, run.exitCode())
	assert.Contains(t, run.output(), "plain takes over from metered")
	w.requireTidy(spent)
}
