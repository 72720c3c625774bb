//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func commitProject(t *testing.T, r *rig.Rig) {
	t.Helper()
	r.Git(t, "init")
	r.Git(t, "add", ".")
	r.Git(t, "commit", "-m", "Begin")
}

func TestCodexFinishesWhatClaudeCodeBeganBeforeItsLimit(t *testing.T) {
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
		prompts, task := request.UserTurns("## Your task"), 0
		if len(prompts) == 0 {
			return modelserver.Say("Fine.")
		}
		_, rest, _ := strings.Cut(prompts[0], "## Your task")
		_, _ = fmt.Sscanf(strings.TrimSpace(rest), "Task %d:", &task)
		ranTool, limited := len(request.Results("## Your task")) > 0, request.API == modelserver.Messages && task == 2
		switch {
		case limited && ranTool:
			return modelserver.Fail(429)
		case limited:
			return modelserver.Reply{Shell: "echo half > half.txt"}
		case ranTool:
			return modelserver.Say("Done.")
		case task == 2 && !strings.Contains(rest, "half.txt"):
			return modelserver.Say("I was not told what had been done.")
		}
		return modelserver.Reply{Shell: fmt.Sprint("sh work.sh ", task)}
	}, "claude", "codex")
	r.Write(t, "work.sh", `echo $1 > $1.txt; list=$(sed "s/\[ \] Write $1/[x] Write $1/" TODO.md); echo "$list" > TODO.md`)
	r.Write(t, "TODO.md", "- [ ] Write 1\n- [ ] Write 2\n- [ ] Write 3\n- [ ] Write 4\n")
	r.Write(t, "ralph.toml", "[loop]\nfallback_agents = ['codex']\nmax_attempts_per_task = 1\n[git]\nauto_commit = true\n[gates]\ncommands = ['test -s 1.txt']\n")
	commitProject(t, r)

	b := startBridge(t, r)
	run := callBridge[protocol.RunResult](b, "run", fields{"agent": "claude"})
	stopped := nextEvent[protocol.RunStopped](b)
	require.Equal(t, protocol.ReasonComplete, stopped.Reason, "%s\n%s", stopped.Message, b.events().Notices())
	report := callBridge[protocol.ReportResult](b, "run/report", nil).Report
	ledger := callBridge[protocol.UsageResult](b, "usage", fields{"runId": run.RunID})
	require.NoError(t, b.Close())

	fallbacks := contract.All[protocol.FallbackSelected](b.events())
	require.Len(t, fallbacks, 1)
	assert.Equal(t, []any{"claude", "codex", protocol.CodeRateLimited}, []any{fallbacks[0].From, fallbacks[0].To, fallbacks[0].Error.Code})
	require.Len(t, report.Tasks, 4)
	second := report.Tasks[1]
	assert.Equal(t, []any{"claude", "codex", 1}, []any{report.Tasks[0].Agent, second.Agent, second.Attempts})
	assert.Equal(t, ".ralph/progress.md\n2.txt\nTODO.md\nhalf.txt", r.Git(t, "show", "--name-only", "--format=", second.Commits[0]))
	assert.Equal(t, "5", r.Git(t, "rev-list", "--count", "HEAD"))

	served, billed := r.Model.Served(), report.Usage
	require.NotNil(t, billed)
	assert.Equal(t, []int64{served.Input, served.CacheRead, served.Output, served.Total()},
		[]int64{*billed.InputTokens, *billed.CacheReadTokens, *billed.OutputTokens, *billed.TotalTokens})
	assert.Equal(t, billed, ledger.Usage)
	assert.InDelta(t, protocol.OrZero(ledger.CostUSD), protocol.OrZero(report.CostUSD), 1e-9)
}

func TestClaudeCodeAndCodexRaceInWorktrees(t *testing.T) {
	bothAtWork := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(bothAtWork) })
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
		switch {
		case request.API == modelserver.Messages:
			arrive()
			return modelserver.Reply{Text: []string{"Thinking it over"}, Hold: t.Context().Done()}
		case len(request.Results("## Your task")) > 0:
			return modelserver.Reply{Text: []string{"Done."}, Hold: bothAtWork}
		}
		return modelserver.Reply{Shell: "echo won > prize; echo '- [x] Win' > TODO.md"}
	}, "claude", "codex")
	r.Write(t, "TODO.md", "- [ ] Win\n")
	r.Write(t, "ralph.toml", "[gates]\ncommands = ['test -s prize']\n")
	commitProject(t, r)

	b := startBridge(t, r)
	result := callBridge[protocol.StepResult](b, "step", fields{"race": []string{"claude", "codex"}})
	assert.Equal(t, []any{"codex", true, true}, []any{result.Agent, result.TaskDone, result.RepoClean}, result.TaskReason)
	assert.Equal(t, ".ralph/progress.md\nTODO.md\nprize", r.Git(t, "show", "--name-only", "--format="))
	assert.NotContains(t, r.Git(t, "branch"), "ralph/")
	assert.Len(t, callBridge[protocol.UsageResult](b, "usage", nil).Attempts, 2)
}

func TestTheCommandsThatRalphGoldsExtensionRuns(t *testing.T) {
	r := rig.New(t, nil)
	harnessd := func(args ...string) (int, string) {
		cmd := r.Command(rig.Binary(t, "harnessd"), args...)
		out, _ := cmd.CombinedOutput()
		return cmd.ProcessState.ExitCode(), string(out)
	}
	exits := func(want int, text string, args ...string) {
		t.Helper()
		code, out := harnessd(args...)
		assert.Equal(t, want, code, out)
		assert.Contains(t, out, text)
	}
	exits(2, "no such folder", "specs", "check")
	r.Write(t, ".ralph/specs/login.md", "# Login\n\n## Acceptance Criteria\n")
	exits(0, "has no items", "specs", "check")
	exits(2, "warnings: 1", "specs", "check", "--strict")

	r.Write(t, "ralph.toml", `[runners.planner]
argv = ["sh", "-c", "grep -q '# Login' && echo '- [ ] Add login' > .ralph/PRD.md && printf 'Planned\\033[2J.'", "-"]`)
	exits(0, "Planned[2J.\n"+filepath.Join(r.Dir, ".ralph", "PRD.md")+" was rewritten: 1 tasks", "regen-plan", "--agent", "planner")
	exits(1, "the known ones are", "regen-plan", "--agent", "nobody")
}

func TestARunOutlivesItsEditorAndItsDaemon(t *testing.T) {
	r := rig.New(t, nil)
	r.Write(t, "agent.sh", `title=$(sed -n 's/^Task [0-9]*: //p'); echo turn >> "$title.txt"
list=$(sed "s/\[ \] $title/[x] $title/" TODO.md); echo "$list" > TODO.md; echo ticked; test -f .git/quick || sleep 600`)
	r.Write(t, "TODO.md", "- [ ] one\n- [ ] two\n")
	r.Write(t, "ralph.toml", "[git]\nauto_commit = true\n[runners.script]\nargv = ['sh', 'agent.sh', '-']\n")
	commitProject(t, r)

	first := startBridge(t, r)
	run := callBridge[protocol.RunResult](first, "run", fields{"agent": "script"})
	nextEvent[protocol.TextDelta](first)
	second := startBridge(t, r)
	assert.Equal(t, run.RunID, callBridge[protocol.StatusResult](second, "status", nil).OtherRun.RunID)
	assert.ErrorContains(t, second.Call("step", fields{"agent": "script"}, nil), run.RunID)
	require.NoError(t, first.Close()) // the window is reloaded

	assert.Equal(t, run, callBridge[protocol.RunResult](second, "run", fields{"resume": true}))
	nextEvent[protocol.TextDelta](second)
	second.Kill()

	r.Write(t, ".git/quick", "")
	third := startBridge(t, r)
	status := callBridge[protocol.StatusResult](third, "status", nil)
	assert.Equal(t, []any{0, run.RunID}, []any{status.Done, status.InterruptedRun.RunID})
	callBridge[protocol.RunResult](third, "run", fields{"resume": true})
	assert.Equal(t, protocol.ReasonComplete, nextEvent[protocol.RunStopped](third).Reason)
	assert.Equal(t, "ralph: 2 two\nralph: 1 one\nBegin", r.Git(t, "log", "--format=%s"))
	assert.Equal(t, "turn\nturn\nturn", r.Git(t, "show", "HEAD:one.txt"))

	r.Write(t, "TODO.md", "- [ ] three\n")
	require.NoError(t, third.SendRaw(`[{"jsonrpc":"2.0","id":"r","method":"run","params":{"agent":"script"}},{"jsonrpc":"2.0","id":"s","method":"stop"}]`+"\n"))
	assert.Equal(t, protocol.ReasonStopped, nextEvent[protocol.RunStopped](third).Reason)
	assert.Nil(t, callBridge[protocol.StatusResult](third, "status", nil).InterruptedRun, "a run that the user stopped is over")
}
