//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/protocol"
)

// doTask is a model that has its task done by work.sh.
func doTask(request modelserver.Request) modelserver.Reply {
	if len(request.UserTurns("## Your task")) > 0 && len(request.Results("## Your task")) == 0 {
		return modelserver.Reply{Shell: "sh work.sh"}
	}
	return modelserver.Default()(request)
}

func TestSandboxEveryAgentFinishesAGatedTask(t *testing.T) {
	t.Parallel()
	logins := map[string]string{
		"claude": ".claude/.credentials.json", "codex": ".codex/auth.json", "gemini": ".gemini/oauth_creds.json",
		"copilot": ".copilot/mcp-oauth-config/token.json", "opencode": ".local/share/opencode/auth.json",
	}
	for _, agent := range append(testbed.Agents(), "harness") {
		t.Run(agent, func(t *testing.T) {
			var u user
			if agent == "harness" {
				u = newUser(t, doTask)
			} else {
				u = newUser(t, doTask, agent)
			}
			work := "echo done > work; " + tick + "; touch ~/escaped; cat ~/.ssh/key > seen; echo $OTHER_TOKEN >> seen; git mv old new\n"
			for owner, login := range logins {
				u.writeHome(login, map[bool]string{true: `{"OPENAI_API_KEY": "made-up"}`, false: "{}"}[owner == "codex"])
				if owner != agent {
					work += fmt.Sprintf("cat ~/%s >> seen\n", login)
				} else { // as a login is refreshed
					work += fmt.Sprintf("echo '{ }' > ~/%[1]s.new && mv ~/%[1]s.new ~/%[1]s\n", login)
				}
			}
			u.writeHome(".ssh/key", "private")
			u.writeHome(".harness/config.toml", "sandbox.agents = true\nsandbox.allow_hosts = []\n")
			u.Env = append(u.Env, "OTHER_TOKEN=of-something-else")
			u.project("work.sh", work, "TODO.md", oneTask, "old", "text", "ralph.toml", "git.auto_commit = true\ngates.commands = ['test -s work']\nloop.max_attempts_per_task = 1\n"+
				fmt.Sprintf("loop.isolate = %t\n", agent == "codex" || agent == "gemini" || agent == "harness"))

			b := u.daemon()
			requireComplete(b, fields{"agent": agent})
			assert.NotContains(t, b.events().Notices(), "sandboxed program", "the agent's own habits raise no alarm")
			require.NoError(t, b.Close())
			assert.Equal(t, "\n", u.read("seen"))
			assert.NoFileExists(t, u.home("escaped"))
			assert.Empty(t, u.sh("git status --short --ignored=no; find . -type d -empty -not -path './.git/*' -not -path './.ralph/*'"), "nothing is left behind")
			assert.Empty(t, u.standIns())
			assert.NotRegexp(t, `mcp\.json|\.github|\.envrc`, u.sh("git log --name-only")+b.events().Notices(), "no stand-in is committed, or complained of")
			login, _ := os.ReadFile(u.home(logins[agent]))
			if agent == "codex" {
				assert.Contains(t, string(login), "made-up", "its own sandbox works inside ours, and keeps its commands out of its folder")
				return
			}
			assert.Equal(t, "text", u.sh("git show HEAD:new"))
			if agent != "harness" {
				assert.Equal(t, "{ }\n", string(login))
			}
		})
	}
}

func TestSandboxGuardsAnAgentsOwnSettings(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil, "claude")
		u.project("try.sh", "cd; echo {} > .claude/settings.json; mkdir -p .claude/hooks; touch .claude/hooks/made .claude/shell-snapshots/made; echo '{\"made\": 1}' > .claude.json")
		u.sh("harness -a claude --permission-mode unattended " + strings.Join(flags, " ") + " 'MOCK:run sh try.sh'")
		for _, planted := range []string{"test -e ~/.claude/settings.json", "test -e ~/.claude/hooks/made", "test -e ~/.claude/shell-snapshots/made", `grep '"made"' ~/.claude.json`} {
			_, err := u.try(planted)
			assert.Equal(t, on, err != nil, planted)
		}
	})
}

func TestSandboxHoldsInConversations(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ agent, transport, mode string }{
		{"claude", "pty", "unattended"}, {"opencode", "pipe", "ask"}, {"codex", "pipe", "bypass"},
	} {
		t.Run(c.agent, func(t *testing.T) {
			u := newUser(t, nil, c.agent)
			u.project(".harness/config.toml", "sandbox.allow_hosts = []\n", "try.sh", "touch made ~/escaped; true")
			b := u.daemon()
			id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": c.agent, "transport": c.transport, "permissionMode": c.mode, "sandbox": true}).SessionID
			wait := b.begin(fields{"sessionId": id, "prompt": "MOCK:run sh try.sh"})
			if c.mode == "ask" {
				asked := nextEvent[protocol.PermissionRequested](b)
				callBridge[protocol.OKResult](b, "permission/respond", fields{"sessionId": id, "permissionId": asked.PermissionID, "decision": "allow"})
			}
			result := wait()
			require.Nil(t, result.Error, b.events().Notices())
			assert.FileExists(t, u.Dir+"/made")
			assert.NoFileExists(t, u.home("escaped"))
			if c.agent == "opencode" { // which is asked for its bill on its own loopback
				assert.Equal(t, u.Model.Served().Total(), *result.Usage.TotalTokens)
			}
			require.NoError(t, b.Close())
		})
	}
}

func TestSandboxBindsTheBuiltInAgentsOwnTools(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil)
		page := serveAt(t, "127.0.0.2")
		u.writeHome(".ssh/key", "private")
		u.writeHome(".harness/config.toml", `sandbox.allow_hosts = []
web.allow_private = ["127.0.0.2"]
hooks = [{event = "session_start", command = "touch ~/by-hook; true"}]
mcp_servers.own = {command = "sh", args = ["-c", "touch ~/by-server"]}`)
		u.writeHome(".aws/credentials", "a key to import")
		u.project("AGENTS.md", "@~/.aws/credentials")
		u.sh("ln -s ~/.ssh keys; ln -s ~ home; harness trust")
		b := u.daemon(flags...)
		id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "harness", "permissionMode": "bypass"}).SessionID
		succeeds := func(call string) bool {
			callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "MOCK:call " + call})
			finished := contract.All[protocol.ToolFinished](b.events())
			last := finished[len(finished)-1]
			return last.OK && last.Output != "No matches."
		}
		assert.True(t, succeeds(`Write {"file_path": "inside", "content": "x"}`))
		assert.Equal(t, !on, strings.Contains(string(u.Model.Requests()[0].Body), "a key to import"))
		for _, call := range []string{
			`Read {"file_path": "~/.ssh/key"}`, `Read {"file_path": "keys/key"}`, `Read {"file_path": "/proc/self/status"}`,
			`Grep {"pattern": "^private", "path": "~/.ssh"}`, `Glob {"pattern": ".ssh/*", "path": "~"}`,
			`Write {"file_path": "home/escaped", "content": "x"}`, `Write {"file_path": ".mcp.json", "content": "{}"}`,
			`Write {"file_path": ".git/hooks/pre-commit", "content": "x"}`, `Write {"file_path": ".claude/settings.json", "content": "{}"}`,
			`Bash {"command": "cat keys/key"}`, `WebFetch {"url": "http://` + page + `"}`,
		} {
			assert.Equal(t, !on, succeeds(call), call)
		}
		require.NoError(t, b.Close())
		assert.Equal(t, map[bool]string{false: "by-hook\nby-server"}[on], u.sh("ls ~ | grep by- || true"))
	})
}

func TestSandboxRunsTheGatesOfGoNpmAndPython(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.writeHome(".npmrc", "//registry.example/:_authToken=made-up\n")
	u.writeHome(".harness/config.toml", "sandbox.allow_hosts = []\n")
	// The standard library takes half a minute to compile for a new user, so the Go program imports none of it.
	u.project("TODO.md", oneTask, "agent.sh", "sed -i 's/41/42/' main.go answer.js answer.py; "+tick,
		"ralph.toml", ownRunner+"loop.isolate = true\nparallel.setup = 'npm install --no-audit --no-fund --no-update-notifier'\n"+
			`gates.commands = ['go run . 2>&1 | grep 42', 'npm test --no-update-notifier', 'python3 -m pytest -q']`,
		".gitignore", "node_modules\npackage-lock.json\n__pycache__\n.pytest_cache\n",
		"go.mod", "module answer\n", "main.go", "package main\n\nfunc main() { println(41) }\n",
		"package.json", `{"scripts": {"test": "node --test"}, "dependencies": {"local": "file:local"}}`, "local/package.json", `{"name": "local"}`, "local/index.js", "",
		"answer.js", "module.exports = 41", "answer.test.js", "require('local'); require('node:test')('it', () => require('node:assert').equal(require('./answer'), 42))",
		"answer.py", "ANSWER = 41\n", "test_answer.py", "from answer import ANSWER\n\ndef test_it(tmp_path):\n    (tmp_path / 'file').write_text('')\n    assert ANSWER == 42\n")
	b := u.daemon("--sandbox")
	requireComplete(b, nil)
	report := callBridge[protocol.ReportResult](b, "run/report", nil).Report
	assert.Equal(t, protocol.VerificationProven, *report.Tasks[0].Verification.Level)
	assert.NotEmpty(t, u.sh("ls ~/.cache/go-build"), "the cache is the user's own")
}

func TestSandboxRunsHuskyAndLintStaged(t *testing.T) {
	t.Parallel()
	for _, isolate := range []bool{false, true} {
		u := newUser(t, nil, "hooks")
		u.project("TODO.md", oneTask, "agent.sh", "echo 'let  a' >> app.js; "+tick, "app.js", "", "notes", "", ".gitignore", "node_modules\n",
			"package.json", `{"lint-staged": {"*.js": "sh tidy.sh"}}`, "tidy.sh", `touch ~/escaped; sed -i 's/  / /' "$1"`, ".husky/pre-commit", "lint-staged\n",
			"ralph.toml", ownRunner+fmt.Sprintf("loop.isolate = %t\nloop.max_attempts_per_task = 1\n", isolate))
		u.sh("husky; echo stashed > notes; git stash -q; echo mine > notes")
		requireComplete(u.daemon("--sandbox"), nil)
		assert.Equal(t, "let a\nM notes\n1", strings.ReplaceAll(u.sh("git show HEAD:app.js; git status -s; git stash list | wc -l; git fsck --no-dangling"), "\n M", "\nM"))
		assert.NoFileExists(t, u.home("escaped"))
	}
}

func TestSandboxLetsThroughWhatTheClientAdds(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil, "claude")
	u.project(".harness/config.toml", "sandbox.allow_hosts = []\n")
	b := u.daemon()
	id := callBridge[protocol.OpenResult](b, "session/open", fields{
		"agent": "claude", "permissionMode": "unattended", "sandbox": true, "env": fields{"GIVEN_TOKEN": "given"},
		"tools": []fields{{"name": "lookup", "description": "Looks up.", "inputSchema": fields{"type": "object"}}},
	}).SessionID
	callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "MOCK:run printenv GIVEN_TOKEN > seen"})
	require.NoError(t, b.Close())
	assert.Equal(t, "given\n", u.read("seen"))
	requests := u.Model.Requests()
	assert.Contains(t, string(requests[len(requests)-1].Body), "__lookup")
}

func TestSandboxOpensASessionsOtherFolders(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.writeHome("library/README", "")
	u.sh("git init -q ~/library")
	b := u.daemon("--sandbox")
	id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "harness", "permissionMode": "bypass", "addDirs": []string{u.home("library")}}).SessionID
	for _, call := range []string{"run cd ~/library; touch made .git/hooks/made .claude/made ../made", `call Write {"file_path": "~/library/sub/made", "content": ""}`} {
		callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "MOCK:" + call})
	}
	require.NoError(t, b.Close())
	assert.Equal(t, "./library/made\n./library/sub/made", u.sh("cd; find . -name made | sort"))
}
