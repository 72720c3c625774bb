//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/protocol"
)

// serveAt serves a page on an address of loopback, and returns its host and port.
func serveAt(t *testing.T, ip string) string {
	listener, err := net.Listen("tcp", ip+":0")
	require.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a page") })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

func listenOn(t *testing.T, path string) {
	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	if path[0] != '@' {
		require.NoError(t, os.Chmod(path, 0o777))
	}
}

// probes returns a script that prints those of the lines that succeed, each run by a child of its own.
func probes(lines ...string) string {
	script := "exec > seen\n"
	for _, line := range lines {
		quoted := "'" + strings.ReplaceAll(line, "'", `'\''`) + "'"
		script += fmt.Sprintf("! setsid -w sh -c %s > /dev/null 2>&1 || printf '%%s\\n' %[1]s\n", quoted)
	}
	return script
}

func (u user) seen() []string {
	return strings.FieldsFunc(u.read("seen"), func(r rune) bool { return r == '\n' })
}

func python(code string) string { return `python3 -S -c "` + code + `"` }

func TestSandboxRulesForFiles(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		for _, role := range []string{"agent", "gate"} {
			u := newUser(t, nil)
			elsewhere, abstract := t.TempDir(), rand.Text()
			require.NoError(t, os.Chmod(elsewhere, 0o777))
			for _, path := range []string{u.home("service.sock"), u.Dir + "/project.sock", elsewhere + "/agent.sock", "@" + abstract} {
				listenOn(t, path)
			}
			terminal, itsEnd, err := pty.Open()
			require.NoError(t, err)
			t.Cleanup(func() { _, _ = terminal.Close(), itsEnd.Close() })
			require.NoError(t, itsEnd.Chmod(0o666))
			for _, name := range []string{".ssh/key", ".aws/credentials", ".npmrc", ".config/gh/hosts.yml", ".codex/auth.json", ".claude/.credentials.json", "diary/today", "extra/file", "notes"} {
				u.writeHome(name, "private")
			}
			u.writeHome(".harness/config.toml", "sandbox.writable = ['~/extra']\nsandbox.hidden = ['~/diary']\nsandbox.agent_env = ['ITS_TOKEN']\n")
			u.Env = append(u.Env, "OTHER_TOKEN=another", "ITS_TOKEN=its-own", "DATABASE_URL=postgres://me:secret@db/x")
			connect := func(path string) string {
				return python("import socket; socket.socket(socket.AF_UNIX).connect('" + path + "')")
			}

			allowed := []string{"touch made", "mktemp", "touch /tmp/" + abstract + " && rm /tmp/" + abstract, "touch ~/extra/made", "touch ~/.npm/made ~/go/pkg/made",
				"grep private ~/notes", "git log", python("import socket; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); socket.socket(socket.AF_UNIX).connect('own')") + " && rm own"}
			refused := []string{
				"touch ~/made", "touch home/by-link", "touch " + elsewhere + "/made", "echo >> ~/.gitconfig", "ln ~/notes hard && echo >> hard",
				"touch .git/hooks/post-merge", "git config a.b c", "echo . > .git/commondir && rm .git/commondir", "touch .git/harness/made", "mkdir -p .ralph/receipts/made",
				"mv .git aside && mv aside .git", "mv .ralph aside && mv aside .ralph", "mv tools aside && mv aside tools", "touch tools/hooks/post-merge",
				"touch .ralph/state.json && { test -s .ralph/state.json || rm .ralph/state.json; }", "touch ralph.toml", "touch .harness/config.toml", "mkdir -p .claude && echo {} > .claude/settings.json", "touch opencode.json", "touch shared/tasks.json",
				"grep private ~/.ssh/key", "grep private keys/key", "grep private /proc/self/root$HOME/.ssh/key", "grep private ~/.aws/credentials", "grep private ~/.npmrc",
				"grep private ~/.config/gh/hosts.yml", "grep private ~/.codex/auth.json", "grep private ~/.claude/.credentials.json", "grep private ~/diary/today", "grep private .env", "grep private a/b/.env",
				"ls ~/.harness/sessions", "env | grep OTHER_TOKEN=", "env | grep ANTHROPIC_API_KEY=", "env | grep DATABASE_URL=",
				"grep -a OTHER_TOKEN= /proc/$(cat daemon.pid)/environ", "kill -0 $(cat daemon.pid)", "echo > " + itsEnd.Name(),
				connect(u.home("service.sock")), connect("project.sock"), connect(elsewhere + "/agent.sock"), connect(`\x00` + abstract),
			}
			files := map[string]string{"agent.sh": tick, "gate.sh": ""}
			if files[role+".sh"] += "\n" + probes(slices.Concat(allowed, refused, []string{"env | grep ITS_TOKEN="})...); role == "agent" {
				allowed = append(allowed, "env | grep ITS_TOKEN=")
			} else {
				refused = append(refused, "env | grep ITS_TOKEN=")
			}
			for name := range maps.Keys(files) {
				u.Write(t, name, files[name])
			}
			u.project("TODO.md", oneTask, "ralph.toml", ownRunner+"gates.commands = ['sh gate.sh']\n", "opencode.json", "{}", "tools/hooks/README", "", "shared/tasks.json", "",
				".harness/config.toml", "sandbox.hidden = ['**/.env']\n", ".env", "private", "a/b/.env", "private", ".gitignore", "daemon.pid\na/b/.env\n")
			u.sh("mkdir -p ~/.npm ~/go/pkg; ln -s ~ home; ln -s ~/.ssh keys; ln -s shared .vscode; git config core.hooksPath tools/hooks")
			b := bridgeOf(t, u.command("/bin/sh", "-c", "echo $$ > daemon.pid; exec harnessd "+strings.Join(flags, " ")))
			result := callBridge[protocol.StepResult](b, "step", nil)
			if !on {
				assert.ElementsMatch(t, slices.Concat(allowed, refused), u.seen(), role)
				continue
			}
			assert.ElementsMatch(t, allowed, u.seen(), role)
			assert.Contains(t, b.events().Notices(), "`git show` reads it from the history: .env. ")
			assert.True(t, result.TaskDone, "%s: %s\n%s", role, result.TaskReason, b.events().Notices())
		}
	})
}

// No mount can guard a link, or a name that has no stand-in.
const plant = `echo '{}' > opencode.json; rm .vscode; mkdir .vscode; touch .vscode/tasks.json; ln -s ~/.ssh/key .ralph/AGENTS.md; ln -sf ~/.profile .ralph/progress.md
ln -s ~/outside tools; git init -q inner; git -C inner commit -q --allow-empty -m x; git add inner
`

func TestSandboxTakesBackWhatWouldActOutside(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil)
		u.writeHome(".profile", "")
		u.writeHome("outside/bin/git", "")
		u.Env = proc.Setenv(u.Env, "PATH="+proc.Getenv(u.Env, "PATH")+":"+u.Dir+"/tools/bin")
		u.project("TODO.md", oneTask, "ralph.toml", ownRunner, "agent.sh", plant+tick, "shared/tasks.json", "")
		u.sh("ln -s shared .vscode")
		b := u.daemon(flags...)
		callBridge[protocol.StepResult](b, "step", nil)
		for _, planted := range []string{"test -e opencode.json", "test ! -L .vscode", "test -L .ralph/AGENTS.md", "test -s ~/.profile", "git ls-files -s | grep ^160000"} {
			_, err := u.try(planted)
			assert.Equal(t, on, err != nil, planted)
		}
		assert.FileExists(t, u.home("outside/bin/git"), "no link is followed in taking things back")
		if on {
			assert.Equal(t, "{}\n", u.read("opencode.json.refused/kept"))
			assert.NotContains(t, u.sh("git log --all --name-only --format=; git status -s"), "refused")
			assert.Contains(t, b.events().Notices(), "It is now opencode.json.refused/kept")
		}
	})
}

func TestSandboxHoldsSetUpHooksAndWorktrees(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil)
		agent := probes("touch made", "git add made", `touch "$(git rev-parse --git-common-dir)/hooks/post-merge"`, `touch "$(git rev-parse --git-dir)/config.worktree"`,
			"touch .git", "touch "+u.Dir+"/.git/made", "touch "+u.Dir+"/tests/made", "test -e ~/.harness/sessions")
		u.project("TODO.md", oneTask, "agent.sh", agent+"echo 'test -e made' > tests/it.sh; "+tick, "tests/it.sh", "", "ralph.toml", ownRunner+`loop.isolate = true
parallel.setup = 'touch ~/by-setup; true'
loop.on_finish = 'touch ~/by-finish; true'
gates.commands = ['case $PWD in */copies/*) touch ~/by-copy; esac; sh tests/it.sh']`)
		u.sh(`for hook in pre-commit commit-msg post-commit; do printf '#!/bin/sh\ntouch ~/by-%s; true\n' $hook > .git/hooks/$hook; done; chmod +x .git/hooks/*`)
		requireComplete(u.daemon(flags...), nil)
		assert.Len(t, u.seen(), map[bool]int{true: 2, false: 8}[on], u.seen())
		assert.Equal(t, map[bool]string{false: "by-commit-msg by-copy by-finish by-post-commit by-pre-commit by-setup"}[on], u.sh("echo $(ls ~ | grep by-)"))
	})
}

func TestSandboxRulesForTheNetwork(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, flags []string) {
		u := newUser(t, nil)
		listed, unlisted, local, otherLocal := serveAt(t, "127.0.0.2"), serveAt(t, "127.0.0.3"), serveAt(t, "127.0.0.1"), serveAt(t, "127.0.0.1")
		get := func(host string) string {
			return python("import urllib.request as r; assert r.urlopen('http://" + host + "').read() == b'a page'")
		}
		direct := func(host string) string {
			return python("import socket; socket.create_connection(('" + strings.Replace(host, ":", "', ", 1) + "))")
		}
		tunnel := func(host string) string {
			return python("import http.client as h, os; via = os.environ.get('https_proxy', '')[7:]; c = h.HTTPConnection(via or '" + host + "'); via and c.set_tunnel('" + host +
				"'); c.request('GET', '/'); assert c.getresponse().read() == b'a page'")
		}
		allowed := []string{get(listed), tunnel(listed), direct(local)}
		refused := []string{get(unlisted), tunnel(unlisted), direct(listed), direct(otherLocal), get(u.Model.URL[len("http://"):]+"/v1/models") + " || " + direct(u.Model.URL[len("http://"):])}
		ownPort := python("import socket; socket.socket().bind(('" + strings.Replace(otherLocal, ":", "', ", 1) + "))")
		u.writeHome(".harness/config.toml", fmt.Sprintf("sandbox.allow_hosts = [%q, %q]\n", listed, local))
		u.project("TODO.md", oneTask, "ralph.toml", ownRunner, "agent.sh", probes(slices.Concat(allowed, refused, []string{ownPort})...)+tick,
			".harness/config.toml", fmt.Sprintf("sandbox.allow_hosts = [%q]\n", unlisted)) // which is not trusted
		b := u.daemon(flags...)
		requireComplete(b, nil)
		report := callBridge[protocol.ReportResult](b, "run/report", nil)
		if !on {
			assert.ElementsMatch(t, slices.Concat(allowed, refused), u.seen())
			return
		}
		assert.ElementsMatch(t, append(allowed, ownPort), u.seen())
		cure := fmt.Sprintf("add %q to sandbox.allow_hosts", unlisted)
		assert.Equal(t, 1, strings.Count(b.events().Notices(), cure))
		assert.Equal(t, []string{unlisted}, report.Report.RefusedHosts)
		assert.Contains(t, strings.ReplaceAll(report.Markdown, `\`, ""), cure)
	})
}

func TestSandboxIsFoundToFailAGateAtTheStart(t *testing.T) {
	t.Parallel()
	host := serveAt(t, "127.0.0.2")
	for gate, cure := range map[string]string{
		"git clean -fd":                  "keeps an empty folder there",
		"! test -e .envrc || cat .envrc": "protects .envrc",
		"touch ~/made":                   "sandbox.writable",
		"cat ~/.aws/credentials":         "sandbox.readable",
		"sh quiet.sh":                    "passes outside the sandbox and fails inside",
		`test -n "$ANTHROPIC_API_KEY"`:   "ANTHROPIC_API_KEY is one",
		"python3 get.py http://" + host:  "sandbox.allow_hosts",
	} {
		u := newUser(t, nil)
		u.writeHome(".aws/credentials", "private")
		u.project("TODO.md", oneTask, "agent.sh", tick, "quiet.sh", "test -s ~/.aws/credentials", "get.py", "import sys, urllib.request as r; r.urlopen(sys.argv[1])",
			"ralph.toml", ownRunner+"gates.commands = ['"+gate+"']\n", ".harness/config.toml", "sandbox.agents = true\nsandbox.allow_hosts = []\n")
		u.sh("harness trust")
		b := u.daemon()
		stopped := runToEnd(b, nil)
		assert.Contains(t, stopped.Message, cure, gate)
		assert.Zero(t, callBridge[protocol.ReportResult](b, "run/report", nil).Report.Iterations, gate)
		assert.NoFileExists(t, u.home("made"))
	}
}

func TestSandboxIsFoundToFailACommitHookAtTheStart(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("TODO.md", oneTask, "agent.sh", "touch ran", "ralph.toml", ownRunner)
	u.sh(`printf '#!/bin/sh\ntouch ~/made\n' > .git/hooks/pre-commit; chmod +x .git/hooks/*`)
	assert.Contains(t, runToEnd(u.daemon("--sandbox"), nil).Message, "sandbox.writable")
	assert.NoFileExists(t, u.Dir+"/ran")
}

func TestSandboxNeverRunsAnAgentsWorkOutsideToCompare(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("TODO.md", oneTask, "agent.sh", "echo 'touch ~/made 2> /dev/null' > gate.sh", "gate.sh", "", "ralph.toml", ownRunner+"gates.commands = ['sh gate.sh']\n")
	u.sh("harness trust && harness --sandbox -a own hello")
	said, _ := u.try("harness run --sandbox --max-iterations 1")
	assert.Contains(t, said, "the gates ran in the sandbox")
	assert.NoFileExists(t, filepath.Join(u.Home, "made"))
}

func TestSandboxHoldsThePrePushHook(t *testing.T) {
	onAndOff(t, func(t *testing.T, on bool, _ []string) {
		r := newUser(t, nil).Rig
		r.Write(t, "README", "")
		commitProject(t, r)
		remote := t.TempDir()
		r.Git(t, "init", "--bare", remote)
		r.Git(t, "remote", "add", "origin", remote)
		hook := "#!/bin/sh\ntouch ~/by-hook; read _ commit ref was; echo $1 $2 $commit $ref $was > given; test $ref = refs/heads/good\n"
		require.NoError(t, os.WriteFile(r.Dir+"/.git/hooks/pre-push", []byte(hook), 0o700))
		repo := git.Find(r.Dir).With(r.Env, 0)
		if on {
			repo = repo.Confined(&sandbox.Policy{Home: r.Home + "/.harness", Dir: r.Dir, Env: r.Env})
		}
		head := repo.Head().Commit
		require.Error(t, repo.Push(t.Context(), "origin", "bad", head, ""))
		require.NoError(t, repo.Push(t.Context(), "origin", "good", head, ""))
		assert.Equal(t, "good", r.Git(t, "-C", remote, "branch", "--format=%(refname:short)"))
		given, _ := os.ReadFile(r.Dir + "/given")
		assert.Equal(t, fmt.Sprintln("origin", remote, head, "refs/heads/good", strings.Repeat("0", len(head))), string(given))
		_, err := os.Stat(r.Home + "/by-hook")
		assert.Equal(t, on, err != nil)
	})
}
