//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

// standIns lists what has their mark, in the project and in the home.
func (u user) standIns() string {
	said, _ := u.Command("find", u.Dir, u.Home, "-path", u.home("bin"), "-prune", "-o", "-perm", "-1000", "-print").Output() // One may go meanwhile.
	return string(said)
}

// openShell opens a sandboxed session, and returns a function that runs a line in its one shell.
func (u user) openShell(b bridge) func(line string) {
	id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "harness", "permissionMode": "bypass", "sandbox": true}).SessionID
	return func(line string) {
		callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "MOCK:run " + line})
	}
}

func TestSandboxRefusesToMakeWhatIsProtected(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		for _, role := range []string{"agent", "gate"} {
			u := newUser(t, nil)
			allowed := []string{"mkdir -p .github/workflows && echo on: push > .github/workflows/ci.yml"}
			var refused []string
			for _, name := range strings.Fields(`.mcp.json .envrc ralph.toml .harness/config.toml .claude/settings.json .codex/config.toml .gemini/settings.json .bob/mcp.json .qwen/settings.json
				.zed/tasks.json .github/mcp.json .github/hooks/a.json .github/copilot/settings.json .github/extensions/a .beads/hooks/a tools/hooks/post-merge`) {
				for _, path := range []string{name, "here/" + name} {
					refused = append(refused, "rmdir "+path+"; mkdir -p $(dirname "+path+") && echo > "+path+" && rm "+path)
				}
			}
			refused = append(refused, "mv .github aside && mv aside .github", "ln -s .mcp.json link && echo > link && rm .mcp.json")
			files := map[string]string{"agent": tick, "gate": ""}
			files[role] += "\n" + probes(slices.Concat(allowed, refused)...) + "rm -f link\n"
			u.project("TODO.md", oneTask, ".ralph/ralph.toml", ownRunner+"gates.commands = ['sh gate.sh']\n", "agent.sh", files["agent"], "gate.sh", files["gate"])
			u.sh("ln -s . here; git config core.hooksPath tools/hooks")
			b := u.daemon(flags...)
			result := callBridge[protocol.StepResult](b, "step", nil)
			require.True(t, result.TaskDone, "%s: %s\n%s", role, result.TaskReason, b.events().Notices())
			require.NoError(t, b.Close())
			if !on {
				assert.ElementsMatch(t, slices.Concat(allowed, refused), u.seen(), role)
				continue
			}
			assert.Equal(t, allowed, u.seen(), role)
			assert.NotContains(t, b.events().Notices(), "sandboxed program", "nothing is left for the patrol")
			assert.Equal(t, ".github\n.github/workflows\n.github/workflows/ci.yml", u.sh("find .github; find . -maxdepth 1 -type d -empty"))
			assert.Empty(t, u.standIns())
		}
	})
}

func TestSandboxRefusesToMakeAnAgentsOwnSettings(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil, "claude")
		var lines []string
		for _, name := range []string{"~/.claude/settings.json", "~/.claude/settings.local.json", "~/.claude/CLAUDE.md", "home/.claude/CLAUDE.md", "~/.claude/local/claude"} {
			lines = append(lines, "mkdir -p $(dirname "+name+"); rm -f "+name+"; echo {} > "+name)
		}
		u.project("try.sh", probes(lines...))
		u.sh("ln -s ~ home; harness -a claude --permission-mode unattended " + strings.Join(flags, " ") + " 'MOCK:run sh try.sh'")
		require.FileExists(t, u.Dir+"/seen")
		assert.ElementsMatch(t, map[bool][]string{false: lines}[on], u.seen())
		assert.Empty(t, u.standIns())
	})
}

func TestSandboxSharesStandInsUntilTheLastHasGone(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("TODO.md", oneTask, ".ralph/progress.md", "")
	killed := u.command(u.home("bin/harnessd"))
	first, second, last := bridgeOf(t, killed), u.daemon(), u.daemon()
	u.openShell(first)("true")
	u.openShell(second)("true")
	run := u.openShell(last)
	run("true")
	cleaner := u.sh("pgrep -P " + strconv.Itoa(killed.Process.Pid) + " -x sh")
	require.NoError(t, killed.Process.Kill())
	require.NoError(t, second.Close())
	eventually(t, "the killed daemon's cleaner ends", func() bool {
		_, err := os.Readlink("/proc/" + cleaner + "/exe")
		return err != nil
	})
	run("echo {} > .mcp.json || echo {} > .github/mcp.json || echo refused > seen")
	assert.Equal(t, "refused\n", u.read("seen"))

	assert.Equal(t, "?? seen", u.sh("git status -s"), "the user's own tools see no stand-in")
	assert.NotContains(t, u.sh("harness status; harness config list; harness mcp list"), "regular file")
	for _, line := range []string{"harness config set loop.isolate true", "harness init"} {
		said, err := u.try(line)
		assert.Error(t, err, line)
		assert.Contains(t, said, "close that session first", line)
	}
	u.sh("echo mine > .zed/settings.json")
	require.NoError(t, last.Close())
	assert.Empty(t, u.standIns())
	assert.Equal(t, "mine\n", u.read(".zed/settings.json"))
}

func TestSandboxClearsWhatAPowerCutLeftAtTheNextStart(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("README", "")
	b := u.daemon()
	u.openShell(b)("true")
	// A copy has the stand-ins, and no process that holds them.
	u.sh("cp -a . ~/cut; mkdir ~/.claude; cd ~/.claude; echo {} > settings.json; touch CLAUDE.md; echo mine > settings.local.json; chmod 1600 *")
	require.NoError(t, b.Close())
	require.DirExists(t, u.home("cut/.github/hooks"))
	u.sh("harness -C ~/cut -a harness hello")
	assert.Empty(t, u.standIns())
	assert.Equal(t, ".git\nREADME\nsettings.local.json", u.sh("ls -A ~/cut; ls -A ~/.claude"))
}
