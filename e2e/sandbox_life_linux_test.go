//go:build e2e

package e2e

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 2*time.Minute, 10*time.Millisecond, what)
}

func TestSandboxLeavesNoProcess(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"stop", "SIGKILL", "SIGKILL of the keeper"} {
		u, mark := newUser(t, nil), rand.Text()
		u.project("ralph.toml", ownRunner, "agent.sh", `exec 2> /dev/null; echo {} > opencode.json; trap 'echo gently > ended' TERM
(setsid sh -c 'trap "" TERM HUP; echo yes > begun; while :; do sleep 1; done' `+mark+` &); while :; do sleep 1; done`)
		cmd := u.command(u.home("bin/harnessd"), "--sandbox")
		b := bridgeOf(t, cmd)
		b.begin(fields{"agent": "own", "prompt": "go"})
		eventually(t, "the agent starts", func() bool { return u.read("begun") != "" })
		outer := u.sh("pgrep -P " + strconv.Itoa(cmd.Process.Pid) + " -x bwrap")
		keeper := u.sh("pgrep -P " + outer)
		switch end {
		case "stop":
			require.NoError(t, b.Call("stop", nil, nil))
		case "SIGKILL":
			require.NoError(t, cmd.Process.Kill())
		default:
			u.sh("kill -9 " + keeper)
		}
		eventually(t, end+" leaves no process", func() bool {
			_, running := os.Readlink("/proc/" + outer + "/exe")
			return running != nil && exec.Command("pgrep", "-f", mark).Run() != nil
		})
		eventually(t, end+" leaves nothing planted", func() bool { return u.read("opencode.json") == "" })
		if end != "SIGKILL" {
			require.NoError(t, b.Close())
		}
		eventually(t, end+" leaves no stand-in", func() bool { return u.standIns() == "" })
		assert.Equal(t, end != "SIGKILL of the keeper", u.read("ended") != "", "%s: SIGTERM comes first", end)
	}
}

func TestSandboxStaysOnWhenWorkIsResumed(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("TODO.md", oneTask, "ralph.toml", ownRunner+"gates.commands = ['touch ~/by-gate; true']\n",
		"agent.sh", "touch ~/by-agent; test -e crashed || { echo yes > crashed; sleep 600; }; "+tick)
	u.sh(`printf '#!/bin/sh\ntouch ~/by-hook; true\n' > .git/hooks/pre-commit; chmod +x .git/hooks/*`)
	cmd := u.command(u.home("bin/harnessd"), "--sandbox")
	b := bridgeOf(t, cmd)
	id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "harness", "permissionMode": "bypass"}).SessionID
	callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "hello"})
	callBridge[protocol.RunResult](b, "run", nil)
	eventually(t, "the agent starts", func() bool { return u.read("crashed") != "" })
	require.NoError(t, cmd.Process.Kill())
	_ = b.Wait()

	b = u.daemon()
	requireComplete(b, fields{"resume": true})
	for _, fork := range []bool{false, true} {
		opened := callBridge[protocol.OpenResult](b, "session/open", fields{"resume": id, "fork": fork, "sandbox": false})
		callBridge[protocol.StepResult](b, "step", fields{"sessionId": opened.SessionID, "prompt": "MOCK:run echo >> ran; touch ~/by-session"})
	}
	assert.Equal(t, "\n\n", u.read("ran"))
	assert.Empty(t, u.sh("ls ~ | grep by- || true"))
	require.NoError(t, b.Close())
	assert.Empty(t, u.sh("find . -maxdepth 1 -type d -empty"), "what the crash left is cleared")
}

func TestSandboxIsRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.project("TODO.md", oneTask, "ralph.toml", ownRunner, "agent.sh", "touch ran")
	assert.Contains(t, u.sh("harness doctor; true"), "harness config set sandbox.agents true")
	assert.Contains(t, u.sh("mkdir ~/new && harness -C ~/new init"), "harness config set sandbox.agents true")
	for line, cure := range map[string]string{
		"PATH=~/bin harness run --sandbox":                                                       "apt install bubblewrap",
		"PATH=~/bin harness --sandbox -a harness hi":                                             "apt install bubblewrap",
		"PATH=~/bin harness --sandbox doctor":                                                    "no agent will start",
		"harness --sandbox -a openclaw hi":                                                       "Choose another agent",
		"harness --sandbox -a harness -C ~ hi":                                                   "holds your home folder",
		"unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; harness run --sandbox'": "allow user namespaces",
	} {
		said, err := u.try(line)
		assert.Error(t, err, line)
		assert.Contains(t, said, cure, line)
	}
	assert.NoFileExists(t, u.Dir+"/ran")
	assert.Empty(t, u.Model.Requests())
}

func TestSandboxCanOnlyBeTightenedByAProjectThatIsNotTrusted(t *testing.T) {
	t.Parallel()
	for users, projects := range map[string]string{
		"sandbox.agents = true":  "[sandbox]\nagents = false\nwritable = ['~']\nreadable = ['~/.ssh']\nagent_env = ['*']",
		"sandbox.agents = false": "sandbox.agents = true",
	} {
		u := newUser(t, nil)
		u.writeHome(".harness/config.toml", users)
		u.writeHome(".ssh/key", "private")
		u.Env = proc.Setenv(u.Env, "OTHER_TOKEN=another")
		u.project("TODO.md", oneTask, ".harness/config.toml", projects, "ralph.toml", ownRunner+"runners.own.env = {HARNESS_SANDBOX = '0', CODEX_HOME = '/'}\n",
			"agent.sh", probes("true", "touch ~/made", "cat ~/.ssh/key", "env | grep OTHER_TOKEN=")+tick)
		u.sh("harness run")
		assert.Equal(t, []string{"true"}, u.seen())
	}
}

func TestSandboxKeepsATerminalsJobControl(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.writeHome(".harness/config.toml", "runners.shell = {argv = ['bash', '--norc', '-i'], transport = 'pty'}")
	b := u.daemon("--sandbox")
	id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "shell"}).SessionID
	wait := b.begin(fields{"sessionId": id, "prompt": "KEPT=yes; sh -c 'echo yes > begun; exec sleep 600'"})
	eventually(t, "the command starts", func() bool { return u.read("begun") != "" })
	require.NoError(t, b.Call("terminal/write", fields{"sessionId": id, "data": "\x03"}, nil))
	wait()
	result := callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "touch ~/made; echo kept=$KEPT"})
	assert.Contains(t, result.Text, "kept=yes", "Ctrl-C ends the job, and neither the shell nor its sandbox")
	assert.Contains(t, result.Text, "Read-only file system")
}
