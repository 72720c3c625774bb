//go:build e2e && linux

package fleet

import (
	"os"
	"path/filepath"
	"strings"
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
	echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","rateLimitType":"five_hour","resetsAt":'$(($(date +%s) + 3600))'}}'
	echo '{"type":"result","subtype":"success","is_error":true,"result":"Claude AI usage limit reached"}'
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

func TestAFallbackGoesOnWhileNoWorkerOffersTheFirstAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 2, "[loop]\nfallback_agents = ['plain']"+byTask+metered, "metered.sh", strings.Replace(meteredScript, "3600", "3", 1))
	w.hold(1, 2)
	spent, other := w.worker("spent", "--agent", "metered"), w.worker("other", "--agent", "plain")
	run := w.run("--fleet", "--agent", "metered", "--workers", "1")
	w.awaitAgent("other", true)
	w.await("the limit's end", func() bool { return !strings.Contains(w.pool(), "limited") })
	spent.drain()
	w.release(1, 2)
	require.Zero(t, run.exitCode())
	assert.Equal(t, "other\nother", w.Git(t, "show", "HEAD:1.txt", "HEAD:2.txt"))
	w.requireTidy(other)
}

func TestARacerThatNoWorkerOffersDoesNotHoldBackItsRival(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, byTask+metered, "metered.sh", strings.Replace(meteredScript, "3600", "3", 1))
	only, run := w.worker("only", "--agent", "metered"), w.run("--fleet", "--race", "metered,plain")
	only.awaitOutput("usage limit reached", 1)
	require.NoError(t, os.WriteFile(filepath.Join(w.notes, "logged-in"), nil, 0o600))
	require.Zero(t, run.exitCode())
	assert.Equal(t, "only", w.Git(t, "show", "HEAD:1.txt"))
	w.requireTidy(only)
}

const meteredJudge = `
[loop]
on_event = 'echo "$HARNESS_EVENT [$MACHINE] $HARNESS_MESSAGE" >> .git/news'
[gates.llm_judge]
enabled = true
agent = 'metered'
` + byTask + metered

func (w *world) awaitNewsOfTheJudge() {
	w.t.Helper()
	w.await("the news", func() bool {
		news, _ := os.ReadFile(filepath.Join(w.Dir, ".git/news"))
		return strings.HasPrefix(string(news), "wait [] on only: the judge can't work now")
	})
}

func TestAResumedRunHearsOfAJudgesLimitThatWasMetMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, meteredJudge, "metered.sh", meteredScript)
	w.hold(1)
	only, first := w.worker("only", "--agent", "plain,metered"), w.run("--fleet", "--agent", "plain")
	w.awaitAgent("only", true)
	first.kill()
	w.release(1)
	w.await("the push of the notice", func() bool {
		return w.Command("git", append([]string{"-C", w.remote, "grep", "--quiet", "the judge can't work now"}, w.refs()...)...).Run() == nil
	})
	run := w.run("--resume")
	w.awaitNewsOfTheJudge()
	require.NoError(t, run.Process.Signal(syscall.SIGINT))
	assert.NotZero(t, run.exitCode())
	w.requireTidy(only)
}

func TestAJudgesLongLimitIsWaitedOutAndAnnouncedByTheCoordinator(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1, meteredJudge, "metered.sh", meteredScript)
	only, run := w.worker("only", "--agent", "plain,metered"), w.run("--fleet", "--agent", "plain")
	w.awaitNewsOfTheJudge()
	require.NoError(t, run.Process.Signal(syscall.SIGINT))
	assert.NotZero(t, run.exitCode())
	assert.Equal(t, "only", w.Git(t, "show", "ralph/1-write-1:1.txt"))
	w.requireTidy(only)
}
