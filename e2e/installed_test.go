//go:build e2e && linux

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestInstalled installs what is committed, in each documented way, and has an ordinary user run a task list with it.
func TestInstalled(t *testing.T) {
	scratch, err := os.MkdirTemp("", "installed here ")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(scratch) })
	require.NoError(t, os.Chmod(scratch, 0o755))
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)

	install := exec.Command("sh", "-euc", `
		git clone --quiet "file://$1" clone
		make -C clone install dist PREFIX="$PWD/from-git" VERSION=9.8.7 TARGETS="linux/$2"
		(cd clone/dist && sha256sum --check SHA256SUMS)
		tar -xzf "clone/dist/harness_9.8.7_linux_$2.tar.gz"
		dpkg-deb --extract "clone/dist/harness_9.8.7_$2.deb" from-deb
		rm -rf clone`, "sh", checkout, runtime.GOARCH)
	install.Dir = scratch
	output, err := install.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.FileExists(t, filepath.Join(scratch, "from-deb/usr/share/bash-completion/completions/harness"))
	licences, err := os.ReadFile(filepath.Join(scratch, "from-deb/usr/share/doc/harness/THIRD-PARTY-LICENSES"))
	require.NoError(t, err)
	require.Contains(t, string(licences), "==== modernc.org/sqlite\n")
	require.Empty(t, regexp.MustCompile(`==== .*\s+(====|$)`).FindAllString(string(licences), -1), "modules with no licence")

	for _, bin := range []string{"from-git/bin", "harness_9.8.7_linux_" + runtime.GOARCH, "from-deb/usr/bin"} {
		home, err := os.MkdirTemp(scratch, "home")
		require.NoError(t, err)
		use := exec.Command("sh", "-euc", `
			test "$(id -u)" != 0 || test "$ALREADY_A_USER"
			git config --global user.name User && git config --global user.email user@example.com
			git init --quiet project && cd project && mkdir .ralph
			printf -- '- [ ] One\n- [ ] Two\n' >.ralph/PRD.md
			printf '%s\n' 'git.auto_commit = true' 'gates.commands = ["test -s work"]' 'runners.mine.argv = ["sh", "agent", "-"]' >.ralph/ralph.toml
			printf '%s\n' 'echo done >>work' 'sed -i "0,/\[ \]/s//[x]/" .ralph/PRD.md' >agent
			git add . && git commit --quiet -m Start
			echo '{"jsonrpc":"2.0","id":1,"method":"step","params":{"agent":"mine"}}' | harnessd >&2
			harness run --agent mine >&2
			harnessd --version && git rev-list --count HEAD && cat .ralph/PRD.md`)
		use.Dir, use.Env = home, []string{"HOME=" + home, "PATH=" + filepath.Join(scratch, bin) + ":/usr/bin:/bin"}
		asOrdinaryUser(t, use)
		var log strings.Builder
		use.Stderr = &log
		output, err := use.Output()
		require.NoError(t, err, "%s: %s", bin, &log)
		require.Equal(t, "harnessd 9.8.7\n3\n- [x] One\n- [x] Two\n", string(output), bin)
	}
}

// asOrdinaryUser gives cmd and its folder to nobody. It can't where root is only
// the name that a user namespace gives to the ordinary user who runs the tests.
func asOrdinaryUser(t *testing.T, cmd *exec.Cmd) {
	const nobody = 65534
	if err := os.Chown(cmd.Dir, nobody, nobody); err != nil {
		require.ErrorAs(t, err, new(*fs.PathError))
		cmd.Env = append(cmd.Env, "ALREADY_A_USER=1")
		return
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}
