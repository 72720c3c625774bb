//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

// stageAs stages the text of the file "text" under another name, with no file of that name.
func stageAs(mode, name string) string {
	return "git update-index --add --cacheinfo " + mode + ",$(git rev-parse HEAD:text)," + name
}

var protectedStagings = map[string]string{
	"a new file":        stageAs("100644", ".mcp.json"),
	"a changed one":     stageAs("100644", ".claude/settings.json"),
	"a removal":         "git rm -q --cached .claude/settings.json",
	"a link above":      stageAs("120000", ".github"),
	"one just made":     "cp text opencode.json; git add opencode.json",
	"a remembered tree": stageAs("100644", ".mcp.json") + `; git write-tree; LC_ALL=C sed -i 's/\.mcp\.json/.mcp.jsom/' "$GIT_INDEX_FILE"`,
}

func TestSandboxCommitsNoProtectedFileThatAHookStages(t *testing.T) {
	t.Parallel()
	for name, line := range protectedStagings {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, nil)
			u.project("TODO.md", oneTask, ".ralph/ralph.toml", ownRunner+"loop.isolate = true\n", ".claude/settings.json", "{}",
				"text", "planted", "lint.sh", "", "next.sh", line+"; true", "agent.sh", "cp next.sh lint.sh; "+tick)
			u.sh(`printf '#!/bin/sh\nsh lint.sh\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
			result := callBridge[protocol.StepResult](u.daemon("--sandbox"), "step", nil)
			assert.False(t, result.TaskDone)
			assert.Contains(t, result.TaskReason, "hook refused")
			assert.Equal(t, "A\t.claude/settings.json", u.sh("git log --all --format= --name-status -- .claude .mcp.json .github opencode.json"))
		})
	}
}

func TestSandboxLetsAnAgentStageProtectedFilesOnlyAsTheUserHasThem(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project(".claude/settings.json", "{}", "text", "planted", "ralph.toml", "")
	run := u.openShell(u.daemon())
	for name, line := range protectedStagings {
		run(line)
		require.Empty(t, u.sh("git status -s"), name)
	}
	u.sh("echo mine | tee .claude/settings.json > .claude/new; rm ralph.toml")
	run("git add -N .claude/new")
	assert.Contains(t, u.sh("git ls-files"), ".claude/new")
	run("git add -A")
	assert.Equal(t, "A  .claude/new\nM  .claude/settings.json\nD  ralph.toml", u.sh("git status -s"))
	run("git restore --staged .")
	assert.Empty(t, u.sh("git diff --cached"))
}

func TestSandboxPutsBackWhatAPullBrought(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project(".gitattributes", "*.json text eol=crlf\n")
	u.sh("git switch -qc theirs; mkdir .vscode; echo {} | tee .mcp.json .envrc opencode.json > .vscode/tasks.json; git add .; git commit -qm more; git switch -q -")
	b := u.daemon()
	run := u.openShell(b)
	run("true")
	u.sh("rmdir .vscode; git merge -q theirs")
	run("until test -e .vscode.refused/kept -a -e .envrc.refused/kept; do sleep 0.05; done; echo planted | tee .envrc.refused/kept > .vscode.refused/kept/more")
	require.NoError(t, b.Close())
	assert.Equal(t, "D .envrc\n!! .envrc.refused/\n!! .vscode.refused/", u.sh("git status -s --ignored"), "only what the agent has touched stays aside")
	assert.Equal(t, "{}\r\n", u.read(".mcp.json"))
	assert.NoFileExists(t, u.Dir+"/.vscode/more")
}
