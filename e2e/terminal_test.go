//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/rig"
)

// A pane is a shell in a tmux server of its own, at 80 by 24, with harness on its PATH.
type pane struct {
	t      *testing.T
	rig    *rig.Rig
	socket string
}

func newPane(t *testing.T, r *rig.Rig) *pane {
	t.Helper()
	if _, err := exec.LookPath("tmux"); err != nil {
		rig.Missing(t, "tmux is not installed")
	}
	r.Git(t, "init", "-q")
	p := &pane{t, r, filepath.Join(r.Home, "tmux")}
	p.tmux("-u", "-f", os.DevNull, "new-session", "-d", "-x", "80", "-y", "24",
		"PATH="+filepath.Dir(rig.Binary(t, "harness"))+":$PATH HARNESS_SEARCH_PATH= PS1='sh> ' exec sh")
	shell := strings.TrimSpace(p.tmux("display-message", "-p", "#{pane_pid}"))
	t.Cleanup(func() {
		running, _ := os.ReadFile("/proc/" + shell + "/task/" + shell + "/children") // the shell may have ended
		p.tmux("kill-server")
		awaitHangUp(strings.Fields(string(running)))
	})
	p.expect("sh>")
	return p
}

// awaitHangUp gives programs whose terminal has gone time to finish writing, before the test's folders are removed.
func awaitHangUp(pids []string) {
	deadline := time.Now().Add(10 * time.Second)
	for _, pid := range pids {
		for ; time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if _, err := os.Readlink("/proc/" + pid + "/cwd"); err != nil {
				break
			}
		}
	}
}

func (p *pane) tmux(args ...string) string {
	p.t.Helper()
	program, _ := exec.LookPath("tmux")
	output, err := p.rig.Command(program, append([]string{"-S", p.socket}, args...)...).CombinedOutput()
	require.NoError(p.t, err, "%s", output)
	return string(output)
}

func (p *pane) keys(names ...string) { p.tmux(append([]string{"send-keys"}, names...)...) }

func (p *pane) enter(line string) {
	p.keys("-l", line)
	p.keys("Enter")
}

// expect waits until the screen matches, pressing any keys again meanwhile, and returns the screen.
func (p *pane) expect(pattern string, pressing ...string) (screen string) {
	p.t.Helper()
	wanted := regexp.MustCompile("(?m)" + pattern)
	var pressed time.Time
	for deadline := time.Now().Add(60 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if screen = p.tmux("capture-pane", "-p"); wanted.MatchString(screen) {
			return screen
		}
		if len(pressing) > 0 && time.Since(pressed) > time.Second { // an Enter that repeats faster answers nothing
			p.keys(pressing...)
			pressed = time.Now()
		}
	}
	require.FailNow(p.t, "the screen never showed "+pattern, screen)
	return ""
}

func (p *pane) resize(width, height int) {
	p.tmux("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

// expectShell checks that the terminal is as a shell needs it, after a command that ended with code.
func (p *pane) expectShell(code int) {
	p.t.Helper()
	p.expect(`^sh>\s*\z`)
	p.enter(`echo "code $?"; stty -a | grep -o ' icanon\| echo ' | tr -d '\n'`)
	p.expect(`^code ` + strconv.Itoa(code) + `\n icanon echo `)
	assert.Equal(p.t, "0 0 1\n", p.tmux("display-message", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"))
	p.enter("clear")
}

const (
	idle    = `Ask for anything\n─+\n/ commands`
	firstOK = `▸ 1\. Yes`
)

func TestInterface(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	r.Write(t, "a.txt", "old\n")
	p := newPane(t, r)
	p.enter("harness --system-prompt 'You keep bees.' --replace-system-prompt")
	p.expect(`\A harness  .*\n(.*\n){19}─{80}\n❯ Ask for anything\n─{80}\n/ commands.*mode: ask\n\z`)

	p.keys("first", "C-j", `second\`, "Enter")
	p.tmux("set-buffer", "third\nMOCK:think", ";", "paste-buffer", "-p")
	p.expect(`❯ first\n  second\n  third\n  MOCK:think\n─`)
	p.keys("Enter")
	p.expect(`(?s)\A harness  anthropic/claude-[^\n]* tokens · \$.*Let me think.*Hello from the model.*` + idle)

	p.enter("MOCK:run echo new >a.txt")
	p.expect(`(?s)\? \$ echo new >a.txt.*` + firstOK)
	p.expect(`✓ \$ echo new|● \$ echo new`, "Enter")
	p.expect(`(?s)Done\..*` + idle)
	p.enter("/diff")
	p.expect(`a.txt \+1 -1\n  1 -old\n  1 \+new`)
	assert.Regexp(t, `\x1b\[31m(\x1b\[49m)?-old`, p.tmux("capture-pane", "-p", "-e"))
	for _, step := range [][3]string{{"/undo", "Undid turn 2", "old\n"}, {"/redo", "Redid turn 2", "new\n"}} {
		p.enter(step[0])
		p.expect(step[1])
		text, err := os.ReadFile(filepath.Join(r.Dir, "a.txt"))
		require.NoError(t, err)
		assert.Equal(t, step[2], string(text))
	}

	p.enter("MOCK:run touch refused")
	p.expect(firstOK)
	p.enter("use a pen")
	p.expect(`(?s)✗ \$ touch refused.*` + idle)
	assert.NoFileExists(t, filepath.Join(r.Dir, "refused"))
	assert.Contains(t, lastBody(r), "use a pen")

	p.enter("MOCK:slow")
	p.expect(`tick3`)
	for _, size := range [][2]int{{40, 12}, {120, 35}, {80, 24}} {
		p.resize(size[0], size[1])
		p.expect(`\A harness .*\n(.*\n){` + strconv.Itoa(size[1]-5) + `}─{` + strconv.Itoa(size[0]) + `}\n❯ Type to steer\n`)
	}
	p.enter("and be brief")
	p.expect(`❯ and be brief\n(.*\n)*❯ Type to steer`)
	p.keys("Escape")
	p.expect(`(?s)never reached the model: and be brief.*Stopped\..*─\n❯ and be brief\n─`)
	p.keys("C-u")
	p.expect(idle)

	for _, step := range [][2]string{
		{"/cost", `total +\d`}, {"/help", `/commit +skill`}, {"/mdoel", "nothing was sent"}, {"/model anthropic/other", `\A harness  anthropic/other`},
		{"/mode plan", "mode: plan"}, {"/agent codex", "codex is not ready"},
		{"/debug MOCK:text the crash", `(?s)❯ /debug MOCK:text the crash.*Hello.*` + idle}, {"/compact MOCK:text", `(?s)compacted.*` + idle},
		{"/clear", `\A harness  .*other ─+\n\n  Working in .*\n\n\n`}, {"MOCK:recall", `(?s)turns=1.*` + idle},
	} {
		p.enter(step[0])
		p.expect(step[1])
	}
	assert.Equal(t, "You keep bees.", lastRequest(r).System, "after /clear too")
	p.keys("C-d")
	p.expect("harness --resume s-")
	p.expectShell(0)

	p.enter("harness --continue")
	p.expect(`(?s)❯ MOCK:recall.*turns=1`)
	shell := strings.TrimSpace(p.tmux("display-message", "-p", "#{pane_pid}"))
	child, err := exec.Command("pgrep", "-P", shell).Output()
	require.NoError(t, err)
	require.NoError(t, exec.Command("kill", strings.TrimSpace(string(child))).Run())
	p.expectShell(130)
}

func lastBody(r *rig.Rig) string {
	requests := r.Model.Requests()
	return string(requests[len(requests)-1].Body)
}

func TestInterfaceOnRealAgents(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil, "claude", "codex")
	r.Write(t, ".codex/config.toml", `model = "gpt-5.5"`)
	p := newPane(t, r)
	p.enter("harness --agent claude")
	p.expect(idle)
	p.enter("MOCK:run touch made")
	p.expect(`(?s)` + firstOK + `.*context \d+%`)
	p.expect(`[✓●] \$ touch made`, "Enter")
	p.expect(`(?s)Done\..*` + idle)
	assert.FileExists(t, filepath.Join(r.Dir, "made"))
	p.enter("/agent codex")
	p.expect(`\A codex `)
	p.enter("/model")
	p.expect(`▸ gpt-5.5 ✓`)
	p.keys("Escape")
	p.expect(idle)
	p.enter("MOCK:text")
	p.expect(`(?s)Hello from the model.*` + idle)
	assert.Contains(t, lastBody(r), "touch made", "the next agent is told what was said")
	p.enter("/quit")
	p.expectShell(0)
}

func TestOneTurnInATerminal(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	r.Write(t, "bin/claude", "#!/bin/sh\ncase $* in *login*) printf 'code? '; read code; echo \"got $code\";; esac\n")
	p := newPane(t, r)
	p.enter("harness 'MOCK:run touch made'")
	p.expect(`(?s)Always allows this exact command.*Allow it\?`)
	p.enter("y")
	p.expect(`^Done\.\nharness · `)
	assert.FileExists(t, filepath.Join(r.Dir, "made"))
	p.expectShell(0)

	p.enter("harness MOCK:slow")
	p.expect("tick1")
	p.keys("C-c")
	p.expectShell(130)

	p.enter("chmod +x bin/claude; PATH=$PWD/bin:$PATH harness login claude")
	p.expect(`code\?`)
	p.enter("1234")
	p.expect("got 1234")
	p.expectShell(0)
}

func TestRunInATerminal(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	r.Write(t, "PRD.md", "- [ ] Add the parser\n- [ ] Add the printer\n- [ ] Write the manual\n")
	r.Write(t, "ralph.toml", `loop.agent = "worker"
gates = { commands = ["test -e work"], check_at_start = false, prd_update = { allow_auto_mark = true } }
runners.worker.argv = ["sh", "-c", "until rm ~/go 2>/dev/null; do sleep 0.05; done; echo more >>work"]
`)
	release := func() { require.NoError(t, os.WriteFile(filepath.Join(r.Home, "go"), nil, 0o600)) }
	p := newPane(t, r)
	p.enter("harness run")
	p.expect(`(?s)░ 0 of 3 done.*worker · task 1`)
	p.keys("p")
	p.expect(`paused$`)
	release()
	p.expect(`(?s)█░+ 1 of 3 done.*✓ 1 Add the parser.*✓ gate test -e work`)
	p.resize(60, 16)
	p.keys("p")
	p.expect(`(?s)worker · task 2.*^─{60}$`)
	p.keys("q")
	p.expect(`Run ended: stopped`)
	p.expectShell(1)
}
