package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/protocol"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"harness": main}) }

// TestScripts runs the real command, with the built-in agent on the scripted model and runners in sh.
// A script's project is $WORK/p. No agent of the machine's own is on its PATH.
func TestScripts(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the scripts need sh")
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // under nohup, the scripts' commands would inherit ignoring it
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true, Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

func setUp(env *testscript.Env) error {
	model, err := modelserver.Start(nil)
	if err != nil {
		return err
	}
	env.Defer(model.Close)
	catalogue := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"id": "anthropic", "models": [
			{"id": "claude-test", "cost_per_1m_in": 7, "cost_per_1m_out": 9, "context_window": 5000}]}]`)
	}))
	env.Defer(catalogue.Close)
	env.Setenv("CATALOGUE", catalogue.URL)
	tools := filepath.Join(env.WorkDir, "bin")
	env.Cd = filepath.Join(env.WorkDir, "p")
	head := filepath.Join(env.Cd, ".git", "HEAD") // it ends the search for the project's root, whatever lies above
	if err := errors.Join(os.MkdirAll(tools, 0o700), os.MkdirAll(filepath.Dir(head), 0o700), os.WriteFile(head, []byte("ref: refs/heads/main\n"), 0o600)); err != nil {
		return err
	}
	for tool := range strings.FieldsSeq("harness sh bash git cat cp mv rm ln ls mkdir chmod touch sed grep awk sort sleep basename") {
		if path, err := exec.LookPath(tool); err == nil {
			if err := os.Symlink(path, filepath.Join(tools, tool)); err != nil {
				return err
			}
		}
	}
	env.Vars = append(env.Vars, "PATH="+tools, "HARNESS_SEARCH_PATH=", "HOME="+env.WorkDir, "HARNESS_HOME="+filepath.Join(env.WorkDir, "home"),
		"ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=sk-ant-made-up-key", "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com")
	return nil
}

// wireWord matches a field such as maxTurns or a method such as tasks/list, which mean nothing in a terminal.
var wireWord = regexp.MustCompile(`(?m)^harness: [a-z]+[A-Z]\w*:| (session|tasks|agents|run)/[a-z]+ `)

// exits CODE COMMAND... runs a command that must end with that code, and explain it in a terminal's words.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err, code := ts.Exec(args[1], args[2:]...), 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
	if word := wireWord.FindString(ts.ReadFile("stderr")); word != "" {
		ts.Fatalf("the error has the wire's word %q", word)
	}
}

func TestMeantCommand(t *testing.T) {
	root := rootCommand(&app{})
	for word, meant := range map[string]string{
		"stauts": "status", "Status": "status", "sesions": "sessions", "rnu": "run", "doc": "doctor", "start": "run", "agent": "agents",
		"stpo": "stop", "atach": "attach", "puase": "pause", "cause": "", "host": "", "top": "", "wet": "", "webs": "", "hello": "", "fix": "", "explain": "", "hi": "", "run the tests": "", "MOCK:text": "",
	} {
		assert.Equal(t, meant, meantCommand(root, word), word)
	}
}

func TestTextCell(t *testing.T) {
	for text, cell := range map[string]string{"gpt-5": "gpt-5", "=1+1": "'=1+1", "\t@x": "'@x", "a;=b": "a;'=b", "-2\n": "'-2", "": ""} {
		assert.Equal(t, cell, textCell(text))
	}
}

func TestChosen(t *testing.T) {
	question := protocol.Question{Options: []string{"red", "blue"}}
	assert.Equal(t, protocol.Answer{"blue"}, chosen(question, "2"))
	assert.Equal(t, protocol.Answer{"3"}, chosen(question, "3"))
	assert.Equal(t, protocol.Answer{"1, 2"}, chosen(question, "1, 2"))
	question.Multiple = true
	assert.Equal(t, protocol.Answer{"red", "blue"}, chosen(question, "1, 2"))
}
