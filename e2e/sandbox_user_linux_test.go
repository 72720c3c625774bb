//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

// stepBeside makes a sandboxed step, in which the user runs one line, and the agent then another.
func (u user) stepBeside(users, agents string) bridge {
	u.project("TODO.md", oneTask, "ralph.toml", ownRunner, ".gitignore", "opencode.jsonc\nbegun\ngo\n", "notes", "old\n", ".claude/settings.json", "{}",
		"agent.sh", "echo yes > begun; until test -e go; do sleep 0.05; done; "+agents+"; "+tick)
	b := u.daemon("--sandbox")
	wait := b.begin(nil)
	eventually(u.t, "the agent starts", func() bool { return u.read("begun") != "" })
	u.sh(users + " && touch go")
	result := wait()
	require.True(u.t, result.TaskDone, "%s\n%s", result.TaskReason, b.events().Notices())
	return b
}

func TestSandboxCommitsNoIgnoredFileThatItMovedAside(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.stepBeside("echo private > opencode.jsonc", "touch work")
	assert.Equal(t, "private\n", u.read("opencode.jsonc.refused/kept"))
	assert.NotContains(t, u.sh("git log -p; git add -A; git diff --cached"), "private")
}

func TestSandboxNoticesFoldersThatTheUserRemoved(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	b := u.stepBeside("git clean -fdq -e .ralph && rm -r .claude", "mkdir .vscode .claude; echo planted | tee .vscode/tasks.json > .claude/settings.json; "+
		"echo {} > .mcp.json; while test -e .mcp.json; do sleep 0.05; done")
	assert.Equal(t, "{}\n", u.read(".mcp.json.refused/kept"))
	assert.NoDirExists(t, u.Dir+"/.vscode")
	assert.Equal(t, "planted\n", u.read(".vscode.refused/kept/tasks.json"))
	assert.Contains(t, b.events().Notices(), ".claude was removed from outside")
}

func TestSandboxLetsGitSeeWhatTheUserCommitsMeanwhile(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	b := u.stepBeside("echo new > notes && git commit -qm 'chore: mine' notes", "git restore notes; touch work; git add work; git status -s > seen")
	assert.Equal(t, "new\n", u.read("notes"))
	assert.Contains(t, u.read("seen"), "A  work")
	assert.NotContains(t, b.events().Notices(), "has not staged")
}

func TestSandboxTakesBackAtTheEndOfATurn(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("README", "")
	b := u.daemon("--sandbox")
	id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "harness", "permissionMode": "bypass"}).SessionID
	for _, line := range []string{"KEPT=yes; echo {} > opencode.json", "echo $KEPT > seen"} {
		callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "MOCK:run " + line})
		assert.NoFileExists(t, u.Dir+"/opencode.json")
		assert.Contains(t, b.events().Notices(), "opencode.json.refused/kept")
	}
	assert.Equal(t, "yes\n", u.read("seen"), "the shell has lasted")
}

func TestSandboxTakesBackWhileTheTurnGoesOn(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	b := u.stepBeside("true", "echo {} > opencode.json; while test -e opencode.json; do sleep 0.05; done")
	assert.Equal(t, "{}\n", u.read("opencode.json.refused/kept"))
	assert.Equal(t, 1, strings.Count(b.events().Notices(), "opencode.json.refused/kept"))
}

func TestSandboxSaysWhenTooMuchIsHidden(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.writeHome(".harness/config.toml", "sandbox.hidden = ['**/*.pem']")
	u.project("TODO.md", oneTask, "ralph.toml", ownRunner, ".gitignore", "keys\n", "agent.sh", tick)
	said, _ := u.try("mkdir keys && seq -f keys/%g.pem 3000 | xargs touch && harness run --sandbox")
	assert.Contains(t, said, "In sandbox.hidden, name folders")
}

func TestSandboxHoldsTheChecksOfAnEvaluation(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil)
		u.writeHome(".harness/config.toml", "runners.own.argv = ['sh', '-c', 'echo touch $HOME/made > work.sh', '-']")
		u.Write(t, "task.txtar", "check: sh work.sh; test -s work.sh\n\nDo it.\n")
		assert.Contains(t, u.sh("harness eval --agent own task.txtar "+strings.Join(flags, " ")), "1/1")
		_, err := u.try("test -e ~/made")
		assert.Equal(t, on, err != nil)
	})
}

func TestSandboxHoldsTheServersThatAreOnlyListed(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil)
		u.writeHome(".harness/config.toml", "sandbox.allow_hosts = []\nmcp_servers.own = {command = 'sh', args = ['server.sh']}\nmcp_servers.far.url = '"+u.Model.URL+"/mcp'")
		u.project("server.sh", "echo yes$SOME_TOKEN > ran; touch ~/made .git/hooks/pre-push")
		said := u.sh("SOME_TOKEN=-0123456789abcdef harness mcp list " + strings.Join(flags, " "))
		assert.Equal(t, on, u.read("ran") == "yes\n", said)
		assert.Equal(t, on, strings.Contains(said, "allow_hosts"), said)
		_, err := u.try("test -e ~/made || test -e .git/hooks/pre-push")
		assert.Equal(t, on, err != nil)
	})
}

func TestSandboxStartsBesideAnEndpointThatItCannotRelay(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil, "claude")
	u.project(".harness/config.toml", "sandbox.allow_hosts = []\n")
	said := u.sh("ANTHROPIC_UNUSED_URL=http://localhost harness --sandbox --agent claude 'Greet me.'")
	assert.Contains(t, said, "can't reach its endpoint localhost:80")
	assert.Contains(t, said, "Hello from the model.")
}

func TestSandboxTellsOfASettingThatDoesNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		users, loops, want string
		runs               bool
	}{
		{"[sandbox]\nagents = true\nallowed_hosts = []", "", "config.toml:3: sandbox.allowed_hosts is not a setting", false},
		{"[sandbox]\nenabled = true", "", "The sandbox is off, and", true},
		{"", "[sandbox]\nagents = true", "[sandbox] does nothing in this file", true},
	} {
		u := newUser(t, nil)
		u.writeHome(".harness/config.toml", c.users)
		u.project("TODO.md", oneTask, "ralph.toml", ownRunner+c.loops, "agent.sh", "echo yes > ran; "+tick)
		said, _ := u.try("harness run")
		assert.Contains(t, said, c.want)
		assert.Equal(t, c.runs, u.read("ran") != "", said)
	}
}

func TestSandboxCostsALoneStepNoAttempt(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("TODO.md", oneTask, "agent.sh", "touch ran; "+tick, "ralph.toml", ownRunner+"loop.max_attempts_per_task = 1\ngates.commands = ['mkdir -p ~/store/a']\n")
	for _, c := range []struct{ cure, follow string }{
		{"add it to sandbox.writable", "harness config set sandbox.writable '~/store'"},
		{"does not exist", "mkdir ~/store"},
	} {
		said := u.sh("harness step --sandbox; echo code $?")
		assert.Contains(t, said, c.cure)
		assert.Contains(t, said, "code 2")
		assert.NoFileExists(t, u.Dir+"/ran")
		u.sh(c.follow)
	}
	u.sh("harness step --sandbox")
}

func TestSandboxLetsTheBuiltInAgentReadTheUsersSetUpAndNoMore(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil)
		document := func(description string) string { return "---\ndescription: " + description + "\n---\nDo it.\n" }
		u.writeHome(".claude/CLAUDE.md", "own-rules @more.md @"+u.Dir+"/style.md")
		u.writeHome(".claude/more.md", "own-import")
		u.writeHome(".claude/commands/ship.md", document("own-command"))
		u.writeHome(".harness/agents/helper.md", document("own-helper"))
		u.writeHome(".agents/skills/tidy/SKILL.md", document("own-skill"))
		u.writeHome(".agents/skills/tidy/data", "own-data")
		u.writeHome(".ssh/key", "private-import")
		u.writeHome(".ssh/skill", document("private-skill"))
		u.writeHome(".ssh/helper", document("private-helper"))
		u.project("README", "")
		// The user's set-up leads into the project, where an agent has put links.
		u.sh(`mkdir skill; ln -s ~/.ssh/key style.md; ln -s ~/.ssh/skill skill/SKILL.md; ln -s ~/.ssh/helper helper.md
ln -s ~/.agents/skills ~/.claude/skills; ln -s $PWD/skill ~/.agents/skills/linked; ln -s $PWD/helper.md ~/.harness/agents/linked.md`)
		b := u.daemon(flags...)
		id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "harness", "permissionMode": "bypass"}).SessionID
		for _, call := range []string{"run cat ~/.claude/skills/tidy/data", `call Read {"file_path": "~/.agents/skills/tidy/data"}`} {
			callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "MOCK:" + call})
			finished := contract.All[protocol.ToolFinished](b.events())
			assert.Contains(t, finished[len(finished)-1].Output, "own-data", call)
		}
		sent := string(u.Model.Requests()[0].Body)
		for _, text := range []string{"own-rules", "own-import", "own-command", "own-helper", "own-skill"} {
			assert.Contains(t, sent, text)
		}
		for _, text := range []string{"private-import", "private-skill", "private-helper"} {
			assert.Equal(t, !on, strings.Contains(sent, text), text)
		}
	})
}

// The built-in agent looks at a repository from outside the sandbox, to decide whether a git command only reads.
func TestSandboxRunsNothingOfARepositoryThatIsOnlyLookedAt(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("README", "")
	u.sh(`git init -q inner && cd inner && touch a && git add a && git config core.fsmonitor 'touch ~/by-monitor; false'`)
	b := u.daemon("--sandbox")
	id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "harness", "permissionMode": "plan"}).SessionID
	for _, line := range []string{"git status", "cd inner && git status"} {
		callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "MOCK:run " + line})
	}
	finished := contract.All[protocol.ToolFinished](b.events())
	assert.Equal(t, []bool{true, false}, []bool{finished[0].OK, finished[1].OK})
	assert.NoFileExists(t, u.home("by-monitor"))
}
