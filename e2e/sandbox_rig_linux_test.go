//go:build e2e

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// A user is an ordinary one, with a home that holds harness and the agents, and a project.
type user struct {
	*rig.Rig
	t *testing.T
}

const nobody = 65534

func newUser(t *testing.T, script modelserver.Script, installed ...string) user {
	t.Helper()
	if _, err := exec.LookPath("bwrap"); err != nil {
		rig.Missing(t, "bubblewrap is not installed: run e2e/install-tools.sh")
	}
	u := user{rig.New(t, script), t}
	require.NoError(t, os.Chmod(filepath.Dir(u.Home), 0o755))
	path := []string{u.home("bin")}
	u.link(rig.Binary(t, "harness"), "bin/harness")
	u.link(rig.Binary(t, "harnessd"), "bin/harnessd")
	for _, name := range installed { // where they were installed, that user may not be able to look
		if _, err := os.Stat(filepath.Join(rig.Cache(), name, "installed")); err != nil {
			rig.Missing(t, name+" is not installed: run the scripts in e2e/")
		}
		u.link(filepath.Join(rig.Cache(), name), "bin/"+name+".d")
		path = append(path, u.home("bin/"+name+".d/node_modules/.bin"))
	}
	goProgram, err := exec.LookPath("go")
	require.NoError(t, err)
	u.Env = proc.Setenv(u.Env, "PATH="+strings.Join(append(path, proc.Getenv(u.Env, "PATH"), filepath.Dir(goProgram)), ":"), "HARNESS_SEARCH_PATH=")
	return u
}

func (u user) home(name string) string { return filepath.Join(u.Home, name) }

func (u user) link(from, name string) {
	require.NoError(u.t, os.MkdirAll(u.home("bin"), 0o755))
	said, err := exec.Command("sh", "-c", `cp -al "$0" "$1" || cp -aT "$0" "$1"`, from, u.home(name)).CombinedOutput()
	require.NoError(u.t, err, "%s", said)
}

func (u user) writeHome(name, text string) {
	require.NoError(u.t, os.MkdirAll(filepath.Dir(u.home(name)), 0o700))
	require.NoError(u.t, os.WriteFile(u.home(name), []byte(text), 0o600))
}

// command gives the user all that the test has made so far. Where the tests don't run as root, their own user is one.
func (u user) command(program string, args ...string) *exec.Cmd {
	cmd := u.Command(program, args...)
	if os.Chown(u.Home, nobody, nobody) != nil {
		return cmd
	}
	for _, root := range []string{u.Home, u.Dir} {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if path == u.home("bin") { // its files are those of the cache
				return fs.SkipDir
			}
			_ = os.Lchown(path, nobody, nobody)
			return nil
		})
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

func (u user) try(line string) (string, error) {
	said, err := u.command("/bin/sh", "-c", line).CombinedOutput()
	return strings.TrimSpace(string(said)), err
}

func (u user) sh(line string) string {
	u.t.Helper()
	said, err := u.try(line)
	require.NoError(u.t, err, "%s: %s", line, said)
	return said
}

// project commits the files, which come in pairs of name and text.
func (u user) project(files ...string) {
	for i := 0; i < len(files); i += 2 {
		u.Write(u.t, files[i], files[i+1])
	}
	u.sh("git init -q && git add . && git commit -qm 'chore: begin'")
}

func (u user) daemon(args ...string) bridge {
	return bridgeOf(u.t, u.command(u.home("bin/harnessd"), append(args, "--rate-limit", "0")...))
}

func (u user) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.Dir, name))
	return string(data)
}

const (
	oneTask = "- [ ] Do it\n"
	tick    = "echo '- [x] Do it' > TODO.md"
	// The runner does what agent.sh says.
	ownRunner = "loop.agent = 'own'\nrunners.own.argv = ['sh', 'agent.sh', '-']\ngit.auto_commit = true\n"
)

func runToEnd(b bridge, params fields) protocol.RunStopped {
	b.t.Helper()
	callBridge[protocol.RunResult](b, "run", params)
	return nextEvent[protocol.RunStopped](b)
}

func requireComplete(b bridge, params fields) {
	b.t.Helper()
	stopped := runToEnd(b, params)
	require.Equal(b.t, protocol.ReasonComplete, stopped.Reason, "%s\n%s\n%s", stopped.Message, b.events().Notices(), callBridge[protocol.ReportResult](b, "run/report", nil).Markdown)
}

// onAndOff runs a test with the sandbox and without, so that each rule is seen to fail where nothing enforces it.
func onAndOff(t *testing.T, test func(t *testing.T, on bool, flags []string)) {
	t.Parallel()
	t.Run("on", func(t *testing.T) { test(t, true, []string{"--sandbox"}) })
	t.Run("off", func(t *testing.T) { test(t, false, nil) })
}
