//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/syntax"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/otlp"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func stopHosts(t *testing.T, r *rig.Rig) {
	t.Helper()
	output, err := r.Command(rig.Binary(t, "harness"), "hosts", "stop", "--all").CombinedOutput()
	assert.NoError(t, err, "%s", output)
}

// oneTaskRig has one task, for which the model runs a script and then ends its turn.
func oneTaskRig(t *testing.T, script string) *rig.Rig {
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
		if len(request.UserTurns("## Your task")) == 0 || len(request.Results("## Your task")) > 0 {
			return modelserver.Say("Done.")
		}
		return modelserver.Reply{Shell: "sh work.sh"}
	}, "claude")
	t.Cleanup(func() { stopHosts(t, r) })
	r.Write(t, "work.sh", script+"\necho hello >made.txt; sed -i 's/. . Plant/[x] Plant/' TODO.md")
	r.Write(t, "TODO.md", "- [ ] Plant the rhubarb\n")
	r.Write(t, "ralph.toml", "[git]\nauto_commit = true\n[gates]\ncommands = ['test -s made.txt']\n")
	commitProject(t, r)
	return r
}

// startSSHD serves on loopback, and returns the command line that logs in. The server has a user of its own, in a namespace.
func startSSHD(t *testing.T) []string {
	bin, dir := filepath.Join(rig.Cache(), "openssh", "bin"), t.TempDir()
	if _, err := os.Stat(filepath.Join(bin, "sshd")); err != nil {
		rig.Missing(t, "OpenSSH is not installed: run e2e/install-ssh.sh")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := free.Addr().(*net.TCPAddr)
	require.NoError(t, free.Close())
	server := exec.Command("unshare", "-Urm", "sh", "-ec", fmt.Sprintf(`
ssh-keygen -q -t ed25519 -N '' -f key
echo "ada:*:1000:1000::$PWD:/bin/sh" >passwd; mount --bind passwd /etc/passwd
exec unshare -U --map-user=1000 --map-group=1000 "$(command -v sshd)" -D -E "$PWD/log" -f /dev/null -h "$PWD/key" \
	-o ListenAddress=%s -o "AuthorizedKeysFile=$PWD/key.pub" -o StrictModes=no -o PidFile=none`, address))
	server.Dir, server.Env, server.Stderr = dir, []string{"PATH=" + bin + ":/usr/bin:/bin"}, os.Stderr
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		assert.Contains(t, string(log), "Server listening")
	}, time.Minute, 20*time.Millisecond)
	return []string{
		filepath.Join(bin, "ssh"), "-F", "none", "-i", filepath.Join(dir, "key"), "-p", fmt.Sprint(address.Port), "-o", "BatchMode=yes",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "ada@127.0.0.1",
	}
}

func TestARunOverSSHSurvivesTheCut(t *testing.T) {
	ssh := startSSHD(t)
	r := oneTaskRig(t, "until test -e ../go; do sleep 0.05; done")
	line := "cd " + r.Dir + " && exec env -i"
	for _, variable := range r.Env {
		quoted, err := syntax.Quote(variable, syntax.LangPOSIX)
		require.NoError(t, err)
		line += " " + quoted
	}
	login := func() bridge {
		return bridgeOf(t, r.Command(ssh[0], append(ssh[1:], line+" "+rig.Binary(t, "harnessd")+" --attach")...))
	}

	first := login()
	id := callBridge[protocol.RunResult](first, "run", fields{"agent": "claude"}).RunID
	nextEvent[protocol.ToolStarted](first)
	first.Kill()

	second := login()
	run := callBridge[protocol.StatusResult](second, "status", nil).Run
	require.NotNil(t, run)
	assert.Equal(t, []any{id, "sh work.sh"}, []any{run.RunID, run.Work[0].Action})
	assert.Positive(t, protocol.OrZero(run.CostUSD))
	callBridge[any](second, "session/subscribe", fields{"sessionId": run.SessionID, "afterSeq": run.AfterSeq})
	assert.Equal(t, 1, callBridge[protocol.TellResult](second, "run/tell", fields{"runId": id, "text": "Water it too."}).Steered)
	r.Write(t, "../go", "")
	assert.Equal(t, protocol.ReasonComplete, nextEvent[protocol.RunStopped](second).Reason)
	assert.True(t, modelWasTold(r, "Water it too."))
	assert.Equal(t, "hello", r.Git(t, "show", "HEAD:made.txt"))
}

// dialAsNobody connects from a thread that has another user's id, and returns the first thing that it is told.
func dialAsNobody(path string) (said string, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		const nobody, unchanged = 65534, ^uintptr(0)
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, unchanged, nobody, unchanged); errno != 0 {
			err = errno
			return
		}
		var conn net.Conn
		if conn, err = net.Dial("unix", path); err == nil {
			defer conn.Close()
			answer, _ := io.ReadAll(conn)
			said = string(answer)
		}
	}()
	<-done
	return said, err
}

func TestAnotherUserIsRefused(t *testing.T) {
	home, err := os.MkdirTemp("/tmp", "harness-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	if os.Chown(home, 65534, 0) != nil {
		rig.Missing(t, "only root can be a second user")
	}
	r := rig.New(t, nil)
	r.Env = append(r.Env, "HARNESS_HOME="+home)
	t.Cleanup(func() { stopHosts(t, r) })
	callBridge[any](bridgeOf(t, r.Command(rig.Binary(t, "harnessd"), "--attach")), "ping", nil)
	sockets, _ := filepath.Glob(filepath.Join(home, "hosts", "*.sock"))
	require.Len(t, sockets, 1)

	_, err = dialAsNobody(sockets[0])
	require.ErrorIs(t, err, os.ErrPermission)

	require.NoError(t, os.Chmod(filepath.Dir(sockets[0]), 0o777))
	require.NoError(t, os.Chmod(sockets[0], 0o777))
	said, err := dialAsNobody(sockets[0])
	require.NoError(t, err)
	assert.Contains(t, said, "the other side is the user 65534")
}

func TestAnAgentCannotControlItsHost(t *testing.T) {
	r := oneTaskRig(t, rig.Binary(t, "harness")+" stop >../said 2>&1")
	b := bridgeOf(t, r.Command(rig.Binary(t, "harnessd"), "--attach"))
	callBridge[any](b, "run", fields{"agent": "claude"})
	assert.Equal(t, protocol.ReasonComplete, nextEvent[protocol.RunStopped](b).Reason)
	said, err := os.ReadFile(filepath.Join(r.Dir, "..", "said"))
	require.NoError(t, err)
	assert.Contains(t, string(said), "started by an agent or a gate")
}

func TestSpansReachAReceiver(t *testing.T) {
	for _, agent := range []string{"claude", "harness"} {
		t.Run(agent, func(t *testing.T) {
			r, receiver := oneTaskRig(t, ""), otlp.Start(t)
			cmd := r.Command(rig.Binary(t, "harnessd"), "--attach")
			cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.URL)
			b := bridgeOf(t, cmd)
			callBridge[any](b, "run", fields{"agent": agent})
			require.Equal(t, protocol.ReasonComplete, nextEvent[protocol.RunStopped](b).Reason)
			stopHosts(t, r)

			const attempt = "invoke_workflow run > attempt"
			requests, turn := r.Model.Requests(), attempt+" > invoke_agent "+agent
			call := turn + " > chat " + requests[len(requests)-1].Model
			assert.ElementsMatch(t, []string{"invoke_workflow run", attempt, attempt + " > gate test", turn, call, call, turn + " > execute_tool Bash"}, receiver.Paths())
			assert.Equal(t, fmt.Sprint(r.Model.Served().Output), receiver.Span("attempt").Attributes["gen_ai.usage.output_tokens"])
			for _, private := range []string{"rhubarb", "work.sh", proc.Getenv(r.Env, "ANTHROPIC_API_KEY")} {
				assert.NotContains(t, receiver.Bytes(), private)
			}
		})
	}
}

func TestLeavingAnAttachedScreenStopsNothing(t *testing.T) {
	r := oneTaskRig(t, "until test -e ../go; do sleep 0.05; done")
	p := newPane(t, r)
	p.enter("harness run --detach --agent claude && harness attach")
	p.expect(`(?s)Plant the rhubarb.*sh work.sh.*q leave`)
	p.keys("q")
	p.expect(`The run goes on`)
	p.enter("clear; harness attach")
	p.expect(`q leave`)
	r.Write(t, "../go", "")
	p.expect(`Run ended: complete`)
}

func TestATerminalAnswersWhatAnotherClientsAgentAsks(t *testing.T) {
	r := oneTaskRig(t, "")
	editor := bridgeOf(t, r.Command(rig.Binary(t, "harnessd"), "--attach"))
	session := callBridge[protocol.OpenResult](editor, "session/open", fields{"agent": "claude", "permissionMode": "ask"}).SessionID
	callBridge[any](editor, "run", fields{"sessionId": session})
	nextEvent[protocol.PermissionRequested](editor)
	editor.Kill()

	p := newPane(t, r)
	p.enter("harness approvals | grep -o '.. sh work.sh$'; harness approvals")
	p.expect(`(?s)\$ sh work.sh.*an agent waits in.*\$ sh work.sh.*Allow it\?`)
	p.keys("C-c")
	p.expectShell(130)
	p.enter("harness attach")
	p.expect(`Press a to answer: \$ sh work.sh`)
	p.keys("a")
	p.expect(`Allow it\?`)
	p.enter("y")
	p.expect(`Run ended: complete`)
	p.enter("harness approvals")
	p.expect(`No agent is waiting`)
}
