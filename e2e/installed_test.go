//go:build e2e && linux

package e2e

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// TestInstalled installs what is committed, in each documented way, and has an ordinary user work with it.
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
		test "$(dpkg-deb --field "clone/dist/harness_9.8.7_$2.deb" Installed-Size)" -gt 10000 # kilobytes, which apt shows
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
		t.Run(bin, func(t *testing.T) {
			home, err := os.MkdirTemp(scratch, "home")
			require.NoError(t, err)
			user := installedUser{t, home, filepath.Join(scratch, bin)}
			user.runsATaskList()
			t.Cleanup(func() { user.does("harness hosts stop --all") })
			user.attaches()
			user.opensThePage()
		})
	}
}

// An installedUser has a home, and the installed programs on the PATH.
type installedUser struct {
	t         *testing.T
	home, bin string
}

func (u installedUser) shell(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-euc", script)
	cmd.Dir, cmd.Env = u.home, []string{"HOME=" + u.home, "PATH=" + u.bin + ":/usr/bin:/bin"}
	asOrdinaryUser(u.t, cmd)
	return cmd
}

// does returns what the script printed.
func (u installedUser) does(script string) string {
	cmd := u.shell(script)
	var log strings.Builder
	cmd.Stderr = &log
	output, err := cmd.Output()
	require.NoError(u.t, err, "%s%s", output, &log)
	return string(output)
}

func (u installedUser) runsATaskList() {
	output := u.does(`
		test "$(id -u)" != 0 || test "$ALREADY_A_USER"
		git config --global user.name User && git config --global user.email user@example.com
		git init --quiet project && cd project && mkdir .ralph
		printf -- '- [ ] One\n- [ ] Two\n' >.ralph/PRD.md
		printf '%s\n' 'git.auto_commit = true' 'gates.commands = ["test -s work"]' 'runners.mine.argv = ["sh", "agent", "-"]' >.ralph/ralph.toml
		printf '%s\n' 'while test -e ../hold; do sleep 0.05; done' 'echo done >>work' 'sed -i "0,/\[ \]/s//[x]/" .ralph/PRD.md' >agent
		git add . && git commit --quiet -m Start
		echo '{"jsonrpc":"2.0","id":1,"method":"step","params":{"agent":"mine"}}' | harnessd >&2
		harness run --agent mine >&2
		harnessd --version && harness-fleet --version && git rev-list --count HEAD && cat .ralph/PRD.md`)
	require.Regexp(u.t, `^harnessd 9\.8\.7\nharness-fleet .*9\.8\.7\n3\n- \[x\] One\n- \[x\] Two\n$`, output)
}

// attaches holds a detached run's agent back until both kinds of client have seen that run.
func (u installedUser) attaches() {
	output := u.does(`
		cd project && touch ../hold
		harness add Three >&2
		harness run --detach --agent mine >&2
		echo '{"jsonrpc":"2.0","id":1,"method":"run/list"}' | harnessd --attach | grep -c '"id":1.*"runId"'
		{ harness attach --plain 2>&1 && echo "attach succeeded"; } | { read -r first; rm ../hold; echo "$first"; cat; }
		cat .ralph/PRD.md`)
	require.Regexp(u.t, `(?s)^1\n.*Three.*attach succeeded\n.*\[x\] Three`, output)
}

// opensThePage fetches the page's own files, and asks the lasting host a question as the page does.
func (u installedUser) opensThePage() {
	t := u.t
	web := u.shell("cd project && exec harness web --no-open --listen 127.0.0.1:0")
	output, err := web.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, web.Start())
	defer func() {
		_ = web.Process.Signal(os.Interrupt)
		_ = web.Wait()
	}()
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	address, err := url.Parse(strings.TrimSpace(line))
	require.NoError(t, err)
	token := http.Header{"Authorization": {"Bearer " + address.Query().Get("token")}}

	for path, want := range map[string]string{"/": "<title>Harness</title>", "/page/main.js": "import "} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address.Host+path, nil)
		require.NoError(t, err)
		request.Header = token
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		require.Contains(t, string(body), want)
	}

	conn, _, err := websocket.Dial(t.Context(), "ws://"+address.Host+"/rpc", &websocket.DialOptions{HTTPHeader: token}) //nolint:bodyclose // the connection owns it
	require.NoError(t, err)
	defer func() { _ = conn.CloseNow() }()
	require.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte(`{"jsonrpc":"2.0","id":1,"method":"status"}`)))
	var reply []byte
	for !gjson.GetBytes(reply, "id").Exists() {
		_, reply, err = conn.Read(t.Context())
		require.NoError(t, err)
	}
	require.EqualValues(t, 3, gjson.GetBytes(reply, "result.done").Int(), "%s", reply)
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
