//go:build e2e && linux

package fleet

import (
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/rig"
)

func TestEachMachineAndWhatItDoesAreOnTheScreenAndThePage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, byModel, 2, "")
	w.hold(1, 2)
	north, south := w.worker("north", "--agent", "harness"), w.worker("south", "--agent", "harness")
	run := w.run("--fleet")
	w.awaitAgent("north", true)

	socket := filepath.Join(t.TempDir(), "tmux")
	tmux := func(args ...string) string {
		out, err := w.Command(rig.Tool(t, "tmux"), append([]string{"-u", "-S", socket}, args...)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	tmux("new-session", "-d", "-x", "100", "-y", "30", rig.Binary(t, "harness")+" attach; sleep 600")
	closeTerminal := sync.OnceFunc(func() { tmux("kill-server") })
	defer closeTerminal()
	for _, machine := range []string{"north", "south"} {
		line := regexp.MustCompile(`(?m)^\[\d\] ` + machine + ` · harness · task \d .*sh work.sh \d`)
		w.await("the line of "+machine, func() bool { return line.MatchString(tmux("capture-pane", "-p")) })
	}
	closeTerminal()

	driver, err := filepath.Abs("../../editors/dist/web/fleet.js")
	require.NoError(t, err)
	if _, err := os.Stat(driver); err != nil {
		rig.Missing(t, "the page's tests are not built: run make -C editors web")
	}
	browser := w.Command(rig.Tool(t, "node"), driver)
	browser.Env = append(browser.Env, "CHROMIUM="+rig.Tool(t, "chromium", "chromium-browser", "google-chrome"), "HARNESS="+rig.Binary(t, "harness"))
	out, err := browser.CombinedOutput()
	require.NoError(t, err, "%s", out)

	w.release(1, 2)
	require.Zero(t, run.exitCode())
	w.requireTidy(north, south)
}
