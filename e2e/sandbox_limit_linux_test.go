//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// limitedFolder returns a folder in which the user can write, and which is not among the temporary ones.
func limitedFolder(t *testing.T) string {
	for _, parent := range []string{"/run/lock", "/var/lock", rig.Cache()} {
		if folder, err := os.MkdirTemp(parent, "harness-test-"); err == nil {
			t.Cleanup(func() { _ = os.RemoveAll(folder) })
			require.NoError(t, os.Chmod(folder, 0o777))
			return folder
		}
	}
	rig.Missing(t, "no folder can be made outside the temporary ones")
	return ""
}

func TestSandboxOffStillLimitsTheBuiltInAgentsWrites(t *testing.T) {
	t.Parallel()
	openssh := filepath.Join(rig.Cache(), "openssh")
	if _, err := os.Stat(openssh + "/bin/ssh"); err != nil {
		rig.Missing(t, "OpenSSH is not installed: run e2e/install-ssh.sh")
	}
	for _, mode := range []string{"unattended", "bypass"} {
		t.Run(mode, func(t *testing.T) {
			u, outside, roots := newUser(t, nil), limitedFolder(t), filepath.Join(t.TempDir(), "included")
			u.link(openssh, "bin/openssh.d")
			u.Env = proc.Setenv(u.Env, "PATH="+u.home("bin/openssh.d/bin:")+proc.Getenv(u.Env, "PATH"))
			require.NoError(t, os.WriteFile(roots, []byte("Port 2222\n"), 0o644))
			u.writeHome(".ssh/config", "Include "+roots+"\n")
			u.writeHome(".harness/config.toml", "sandbox.writable = ['"+outside+"/extra']\nsandbox.allow_hosts = []\nsandbox.hidden = ['~/.ssh']\n")
			page, abstract := serveAt(t, "127.0.0.2"), filepath.Base(outside)
			listenOn(t, "@"+abstract)
			u.Env = append(u.Env, "OTHER_TOKEN=another", "SSH_AUTH_SOCK="+outside+"/agent")
			allowed := []string{
				"touch made", "mktemp", "mkdir -p ~/.cache/made", "touch out/extra/made", "rm $(mktemp -p /dev/shm)", "grep Include ~/.ssh/config", "env | grep OTHER_TOKEN=",
				"git commit --allow-empty -m mine", "echo {} > .mcp.json", "ssh-add -l", "ssh -G -F ~/.ssh/config example | grep -x 'port 2222'", "kill -0 $(cat daemon.pid)",
				python("import socket; socket.create_connection(('" + strings.Replace(page, ":", "', ", 1) + "))"),
				python(`import socket; socket.socket(socket.AF_UNIX).connect('\x00` + abstract + "')"), python("import os; os.openpty()"),
				"ln $(mktemp) linked", python("import os, tempfile; os.rename(tempfile.mkstemp()[1], 'renamed')"), "test $(stat -c %u /etc/passwd) = 0",
			}
			refused := []string{"touch " + outside + "/made", "touch out/by-link", "echo >> out/kept", "ln out/kept out/hard", "echo 1<> out/pipe",
				"touch ~/.cache/pip/by-cache", "touch /proc/$(cat daemon.pid)/root" + outside + "/by-proc"}
			u.project("try.sh", probes(slices.Concat(allowed, refused)...), "serve.py", `import http.server as h, os, socketserver
s = socketserver.TCPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)
print(s.server_address[1], os.getpid(), file=open('server', 'w'), flush=True)
s.serve_forever()`)
			u.sh("mkdir ~/.cache; ln -s " + outside + " ~/.cache/pip; ln -s " + outside + " out; cd out; mkdir extra; touch kept; mkfifo pipe; ssh-keygen -q -t ed25519 -N '' -f key")
			agent := u.command(u.home("bin/openssh.d/bin/ssh-agent"), "-D", "-a", outside+"/agent")
			require.NoError(t, agent.Start())
			t.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })
			u.sh("until test -S $SSH_AUTH_SOCK; do sleep 0.02; done; ssh-add out/key")

			b := bridgeOf(t, u.command("/bin/sh", "-c", "echo $$ > daemon.pid; exec harnessd --rate-limit 0"))
			id := callBridge[protocol.OpenResult](b, "session/open", fields{"agent": "harness", "permissionMode": mode}).SessionID
			use := func(call string) string {
				callBridge[protocol.StepResult](b, "step", fields{"sessionId": id, "prompt": "MOCK:" + call})
				finished := contract.All[protocol.ToolFinished](b.events())
				return finished[len(finished)-1].Output
			}
			use("run sh try.sh")
			if mode == "bypass" {
				assert.ElementsMatch(t, slices.Concat(allowed, refused), u.seen())
				return
			}
			assert.ElementsMatch(t, allowed, u.seen())
			assert.Contains(t, use("run touch out/made"), "Permission denied")

			use(`call Bash {"command": "python3 serve.py", "run_in_background": true}`)
			eventually(t, "the server starts", func() bool { return strings.HasSuffix(u.read("server"), "\n") })
			port, pid, _ := strings.Cut(strings.TrimSpace(u.read("server")), " ")
			get := python("import urllib.request as r; print(r.urlopen('http://127.0.0.1:" + port + "').status)")
			assert.Equal(t, "200", u.sh(get), "the user reaches a job's server")
			assert.Equal(t, "200\n", use("run "+get+" && kill "+pid), "and so does the next command, which can end it")
			assert.Contains(t, use(`call BashOutput {"bash_id": 1, "wait": 60000}`), "The job has ended")

			left := strings.TrimSpace(use("run setsid sleep 600 & echo $!"))
			require.DirExists(t, "/proc/"+left)
			u.sh("kill -9 $(cat daemon.pid)")
			eventually(t, "nothing outlives the daemon", func() bool { _, err := os.Stat("/proc/" + left); return err != nil })
		})
	}
}
