//go:build unix

package shell

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/agents/builtin/internal/tooltest"
	"github.com/harnessd/harness/internal/proc/sandbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type args = tooltest.Args

type fixture struct {
	*Shell
	t     *testing.T
	tools []tool.Tool
}

func newShell(t *testing.T) fixture {
	dir := tooltest.Folder(t, map[string]string{"a b/f": ""})
	s := &Shell{Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, Scratch: func() (string, error) { return dir, nil }}
	t.Cleanup(s.Close)
	return fixture{s, t, s.Tools()}
}

func (f fixture) call(name string, input args) tool.Result {
	return tooltest.Run(f.t, f.tools, name, input)
}
func (f fixture) bash(command string) string { return f.call("Bash", args{"command": command}).Text }

func TestTheShellKeepsItsStateWhateverACommandDoes(t *testing.T) {
	s := newShell(t)
	assert.Empty(t, s.bash("cd 'a b'; export A='1\n2'; B=3; f() { echo f; }"))
	assert.Equal(t, "3f\n", s.bash(`printf $B; f`))
	for _, command := range []string{"cat", "echo 'open", "if", "exec >/dev/null 2>&1", "exec 9>&-", "exit 3", "set -e; false", "kill -9 $$", "set -x", "cat <<E"} {
		s.bash(command)
		assert.Contains(t, s.bash(`echo "$PWD $A"; set +x`), s.Dir+"/a b 1\n2\n", command)
	}
	failed := s.call("Bash", args{"command": "echo out; echo err >&2; (exit 7)"})
	assert.Equal(t, tool.Result{Text: "out\nerr\n[exit code 7]", Failed: true, ExitCode: new(7)}, failed)
	assert.Equal(t, "200001\n", strings.TrimLeft(s.bash("echo "+strings.Repeat("x", 200_000)+" | wc -c"), " "))
}

func gone(t *testing.T, pid string) bool {
	n, err := strconv.Atoi(strings.TrimSpace(pid))
	require.NoError(t, err)
	return syscall.Kill(n, 0) != nil
}

func TestATimeoutKillsAllThatWasStarted(t *testing.T) {
	s := newShell(t)
	pid := s.bash("cd 'a b'; sleep 600 & echo $!")
	assert.Contains(t, s.call("Bash", args{"command": "sleep 600", "timeout": 20}).Text, "timed out after 20ms")
	assert.True(t, gone(t, pid))
	assert.Equal(t, "f\n", s.bash("ls"))
}

func TestLongOutputIsCutInTheMiddleAndKept(t *testing.T) {
	s := newShell(t)
	text := s.bash("seq 100000")
	assert.Less(t, len(text), tool.MaxOutput+500)
	assert.True(t, strings.HasPrefix(text, "1\n2\n") && strings.HasSuffix(text, "\n100000\n"))
	whole, err := os.ReadFile(regexp.MustCompile(`is in (.*)\]`).FindStringSubmatch(text)[1])
	require.NoError(t, err)
	assert.Equal(t, 100000, bytes.Count(whole, []byte("\n")))
	assert.Equal(t, "short\n", s.bash("echo short"))
}

func TestBackgroundJobs(t *testing.T) {
	s := newShell(t)
	s.bash("export A=inherited; mkfifo ready")
	s.call("Bash", args{"command": "echo $A; exit 4", "run_in_background": true})
	ended := s.call("BashOutput", args{"bash_id": 1, "wait": 60_000})
	assert.Contains(t, ended.Text, "inherited")
	assert.Equal(t, new(4), ended.ExitCode)

	var pids []string
	for range 2 {
		s.call("Bash", args{"command": "sleep 600 & echo $! > ready", "run_in_background": true})
		pids = append(pids, s.bash("cat ready"))
	}
	assert.Contains(t, s.call("BashOutput", args{"bash_id": "2"}).Text, "still running")
	s.call("BashOutput", args{"bash_id": "2", "kill": true})
	assert.True(t, gone(t, pids[0]))
	assert.False(t, gone(t, pids[1]))
	s.Close()
	assert.True(t, gone(t, pids[1]))
	assert.Contains(t, s.call("BashOutput", args{"bash_id": "9"}).Text, "no job 9")
}

func TestTheSandboxConfinesTheShellAndNotUs(t *testing.T) {
	s, outside := newShell(t), tooltest.Folder(t, map[string]string{"kept": "mine"})
	s.Writable = []string{s.Dir, "/no/such/folder"}
	if !sandbox.CanLimitWrites() {
		assert.Contains(t, s.bash("true"), "can't be started", "it never runs unconfined")
		return
	}
	assert.Equal(t, "mine", s.bash("mv 'a b/f' . && ln -s "+outside+" link && cat link/kept 2>/dev/null"))
	for _, command := range []string{"echo x > link/new", "echo x >> link/kept", "rm link/kept", "mv link/kept .", "mkdir link/dir", "exit", "touch link/new"} {
		s.bash(command)
	}
	s.call("Bash", args{"command": "touch link/new", "run_in_background": true})
	assert.Contains(t, s.call("BashOutput", args{"bash_id": 1, "wait": 60_000}).Text, "Permission denied")
	assert.Equal(t, "kept\nmine", s.bash("ls link/; cat link/kept"))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "ours"), nil, 0o600))
}

func FuzzSplit(f *testing.F) {
	f.Add("out", "0\x00/dir\x00exports", "late")
	f.Fuzz(func(t *testing.T, before, inside, after string) {
		const mark = "<MARK>"
		if strings.Contains(before+" "+inside+" "+after, mark) {
			return
		}
		var output bytes.Buffer
		var reports []report
		split(iotest.OneByteReader(strings.NewReader(before+mark+inside+mark+after)), []byte(mark), &output, func(r report) { reports = append(reports, r) })
		assert.Equal(t, before+after, output.String())
		assert.Equal(t, []report{parseReport(inside)}, reports)
	})
}
