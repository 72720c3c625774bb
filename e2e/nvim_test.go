//go:build e2e && linux

package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
)

// neovim returns a headless Neovim that plays one of the plugin's scenarios and then quits.
func neovim(t *testing.T, r *rig.Rig, scenario string) *exec.Cmd {
	t.Helper()
	plugin := inRepository(t, "editors/nvim")
	return r.Command(rig.Tool(t, "nvim"), "--clean", "--headless", "--cmd", "set runtimepath^="+plugin,
		"-l", filepath.Join(plugin, "test", "play.lua"), scenario)
}

func playInNeovim(t *testing.T, scenario string) *rig.Rig {
	t.Helper()
	r := editorRig(t)
	output, err := neovim(t, r, scenario).CombinedOutput()
	require.NoError(t, err, "%s", output)
	stopHosts(t, r)
	requireNothingLeftIn(t, r.Dir)
	return r
}

func TestNeovimConversation(t *testing.T) {
	r := playInNeovim(t, "conversation")
	require.True(t, modelWasTold(r, "a visitor is welcomed"), "the selection")
	require.True(t, modelWasTold(r, `"Welsh"`), "the answer")
	require.True(t, modelWasTold(r, `"Cornish"`), "the answer in the user's own words")
	require.True(t, modelWasTold(r, "it is slow"), "the reason for a refusal")
}

func TestNeovimSteersAndAlwaysAllows(t *testing.T) { playInNeovim(t, "steering") }

func TestNeovimChangesAgentModeAndConversation(t *testing.T) {
	r := playInNeovim(t, "choices")
	require.True(t, slices.ContainsFunc(r.Model.Requests(), func(request modelserver.Request) bool { return strings.Contains(request.Model, "haiku") }))
}

func TestNeovimKeepsWordsThatWereNotSent(t *testing.T) { playInNeovim(t, "unsent") }

func TestNeovimHoldsAMessageForTheNextAgent(t *testing.T) {
	assert.False(t, modelWasTold(playInNeovim(t, "switch"), "Never mind"), "the message that a stop took back")
}

func TestNeovimShowsOneRequestAtATime(t *testing.T) { playInNeovim(t, "requests") }

func TestNeovimOutlastsAFailingAutocommand(t *testing.T) { playInNeovim(t, "autocommand") }

func TestNeovimTasks(t *testing.T) { playInNeovim(t, "tasks") }

func TestNeovimAnswersAQuestionAndShowsWhatNeedsReview(t *testing.T) {
	r := editorRig(t)
	r.Write(t, ".ralph/ralph.toml", `[loop]
agent = "idle"
[runners.idle]
argv = ["sh", "-c", "if grep -q 'In Welsh, please'; then sed -i 's/. . Add a/[x] Add a/' .ralph/PRD.md; else echo 'QUESTION: In which language?'; fi", "-"]`)
	output, err := neovim(t, r, "review").CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestNeovimGivesASystemPrompt(t *testing.T) {
	requests := playInNeovim(t, "system_prompt").Model.Requests()
	assert.Regexp(t, "(?s).{100}You keep bees", requests[0].System)
	assert.Equal(t, "You keep bees.", requests[len(requests)-1].System)
}

func TestNeovimAsksForJSON(t *testing.T) { playInNeovim(t, "json") }

func TestNeovimOffersItsDiagnostics(t *testing.T) {
	r := playInNeovim(t, "diagnostics")
	assert.True(t, modelWasTold(r, "greet.js:2:1: error: in the project"))
	assert.True(t, modelWasTold(r, "the library/a.js:2:1: error: in the library"))
	assert.False(t, modelWasTold(r, "private"), "the files outside")
}

func TestNeovimRunsEachCallOfAUsersToolOnce(t *testing.T) {
	r := editorRig(t)
	for _, scenario := range []string{"tools", "tools_again"} {
		output, err := neovim(t, r, scenario).CombinedOutput()
		require.NoError(t, err, "%s: %s", scenario, output)
		stopHosts(t, r)
	}
	assert.True(t, modelWasTold(r, `{"visits":4}`), "the result")
	assert.True(t, modelWasTold(r, "the counter is stuck"), "the error")
	assert.True(t, modelWasTold(r, "No client that runs this tool"), "the call in another client's turn")
}

func TestNeovimAnswersForAnUnrulyToolAndSaysWhenItsOwnAreLeftOut(t *testing.T) {
	r := editorRig(t)
	for _, scenario := range []string{"unruly_tools", "other_tools"} {
		output, err := neovim(t, r, scenario).CombinedOutput()
		require.NoError(t, err, "%s: %s", scenario, output)
	}
	assert.True(t, modelWasTold(r, "over the limit of 4 MiB"))
	assert.True(t, modelWasTold(r, "jammed"))
}

func TestNeovimSaysWhatTheDaemonIgnored(t *testing.T) {
	r := editorRig(t)
	r.Env = append(r.Env, "OTHER_RELEASE="+daemonOfAnotherRelease(t))
	output, err := neovim(t, r, "ignored").CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestNeovimSetup(t *testing.T) { playInNeovim(t, "setup") }

func TestNeovimCarriesOnAfterACrash(t *testing.T) { playInNeovim(t, "crash") }

func TestNeovimHealth(t *testing.T) { playInNeovim(t, "health") }

func TestNeovimKeepsItsPlace(t *testing.T) { playInNeovim(t, "bookmark") }

func TestTheNextNeovimTakesUpTheRunAndTheConversation(t *testing.T) {
	r := editorRig(t)
	output, err := neovim(t, r, "leaves").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "goes on. Stop it with `harness stop`")
	output, err = neovim(t, r, "returns").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NotContains(t, string(output), "goes on")
}

func TestNeovimWarnsOfAWiderModeThatItTakesUp(t *testing.T) {
	r := editorRig(t)
	for _, scenario := range []string{"widens", "is_warned"} {
		output, err := neovim(t, r, scenario).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
}

func TestNeovimShowsWorkAsItGoesAndAfterARestart(t *testing.T) {
	r := editorRig(t)
	for _, scenario := range []string{"at_work", "restarts", "starts_afresh"} {
		output, err := neovim(t, r, scenario).CombinedOutput()
		require.NoError(t, err, "%s: %s", scenario, output)
		require.Equal(t, scenario != "starts_afresh", strings.Contains(lastBody(r), "Count to thirty"), scenario)
		stopHosts(t, r)
	}
}

func TestNeovimGoesBeyondChat(t *testing.T) { playInNeovim(t, "beyond_chat") }

func TestNeovimPagesBackwards(t *testing.T) {
	r := editorRig(t)
	writeUserSettings(t, r, lastLineRunner)
	storeLongConversation(t, r)
	output, err := neovim(t, r, "earlier").CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestNeovimWorksInMoreFoldersAndShowsListsAndChoices(t *testing.T) {
	r := playInNeovim(t, "more")
	require.FileExists(t, filepath.Join(r.Home, "the library", "notes"))
	require.Regexp(t, "Welsh.{1,6}French", lastBody(r))
}

func TestNeovimImportsAConversation(t *testing.T) {
	r := editorRig(t)
	beginInClaudeCode(t, r, "Of old")
	output, err := neovim(t, r, "imports").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, "Of old.*Explain this", lastBody(r))
}

func TestNeovimKeepsWorkersApart(t *testing.T) {
	r := editorRig(t)
	twoWorkers(t, r)
	r.Git(t, "add", ".")
	r.Git(t, "commit", "-m", "Two tasks")
	require.NoError(t, os.WriteFile(filepath.Join(r.Home, "finish"), nil, 0o600))
	output, err := neovim(t, r, "workers").CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// quitDuringARun returns Neovim's terminal once that asks what to do with the run.
func quitDuringARun(t *testing.T, r *rig.Rig) (*exec.Cmd, *os.File) {
	cmd := r.Command(rig.Tool(t, "nvim"), "--clean", "--cmd", "set runtimepath^="+inRepository(t, "editors/nvim"), "-c", "Harness run")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 200})
	require.NoError(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	screen := proc.NewTail(1 << 20)
	go func() { _, _ = io.Copy(screen, terminal) }()
	shows := func(text string) {
		require.Eventually(t, func() bool { return strings.Contains(screen.String(), text) }, 2*time.Minute, 50*time.Millisecond, text)
	}
	shows("Starting")
	_, err = terminal.WriteString(":qa\r")
	require.NoError(t, err)
	shows("(S)top it")
	return cmd, terminal
}

func TestQuittingNeovimOffersToStopTheRun(t *testing.T) {
	r := editorRig(t)
	cmd, terminal := quitDuringARun(t, r)
	_, err := terminal.WriteString("s")
	require.NoError(t, err)
	require.NoError(t, cmd.Wait())
	requireNothingLeftIn(t, r.Dir)
}

func TestNeovimEndsIfItsTerminalClosesAtThatQuestion(t *testing.T) {
	r := editorRig(t)
	cmd, _ := quitDuringARun(t, r)
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	_ = cmd.Wait()
	output, err := r.Command(rig.Binary(t, "harness"), "stop").CombinedOutput()
	require.NoError(t, err, "%s", output)
	requireNothingLeftIn(t, r.Dir)
}

func TestNeovimWithoutAHostQuitsDuringARun(t *testing.T) {
	r := editorRig(t)
	output, err := neovim(t, r, "run").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.FileExists(t, filepath.Join(r.Dir, "farewell.js"))
	requireNothingLeftIn(t, r.Dir)
}

func TestNeovimWithoutAHostIsKilledDuringARun(t *testing.T) {
	r := editorRig(t)
	r.Env = append(r.Env, "EDITOR_DIES=1")
	output, err := neovim(t, r, "run").CombinedOutput()
	require.EqualError(t, err, "signal: killed", "%s", output)
	requireNothingLeftIn(t, r.Dir)
}
