//go:build e2e

package e2e

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/claude"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
)

func (p *pane) paste(text string) { p.tmux("set-buffer", "--", text, ";", "paste-buffer", "-p") }

// says sends a message, and waits for the end of the turn in which the answer comes.
func (p *pane) says(message, answer string) {
	p.t.Helper()
	p.enter(message)
	p.expect(`(?s)` + answer + `[^❯]*❯ ` + idle)
}

func TestOnlyEnterApproves(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	r.Write(t, "precious", "")
	p := newPane(t, r)
	p.enter("harness")
	p.expect(idle)
	p.enter("MOCK:run rm precious")
	p.expect(firstOK)
	assert.Equal(t, "1\n", p.tmux("display-message", "-p", "#{window_bell_flag}"))
	p.expect(`Allow this.*\n.*\n.*▸ 2\.`, "C-u", "2")
	p.says(" things: do not delete it", `✗ \$ rm precious.*Done`)
	assert.FileExists(t, filepath.Join(r.Dir, "precious"))
	assert.Contains(t, lastBody(r), "2 things: do not delete it")

	p.enter("MOCK:run seq 100 200 >numbers; cat numbers")
	p.expect(firstOK)
	p.keys("1")
	p.expect(`✓ \$ seq.*\n  │ … 96 earlier lines.*\n(.*\n){4}  │ 200\n`, "Enter")
}

// The screen of this test is the picture in the docs. Set SCREENSHOTS to a folder to keep it, as text with its colours.
func TestAnEditAndAnApprovalFitOneScreen(t *testing.T) {
	t.Parallel()
	edit := modelserver.Call("Edit", fields{"file_path": "pages.go", "old_string": "n / size", "new_string": "(n + size - 1) / size"})
	edit.Text = []string{"`Count` rounds **down**, so a page that is not full is never counted."}
	r := rig.New(t, oneByOne(modelserver.Call("Read", fields{"file_path": "pages.go"}), edit, modelserver.Reply{Shell: "go test ./..."}))
	r.Write(t, "pages.go", "package pages\n\nfunc Count(n, size int) int {\n\treturn n / size\n}\n")
	p := newPane(t, r)
	p.resize(80, 26)
	p.enter("harness --permission-mode accept_edits")
	p.expect(idle)
	p.enter("The last page of results goes missing. Fix it.")
	p.expect(`(?s)goes missing.* 4 -.*return n / size.* 4 \+.*` + firstOK + `.*context \d+% · mode: accept_edits`)
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		require.NoError(t, os.WriteFile(filepath.Join(folder, "terminal.ansi"), []byte(p.tmux("capture-pane", "-p", "-e")), 0o600))
	}
}

func TestWritingAMessage(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
	r.Write(t, "a shot.png", picture.String())
	r.Write(t, "src/deep/parser.go", "package theparser\n")
	r.Write(t, "editor.sh", `echo " and edited" >>"$1"`)
	p := newPane(t, r)
	p.enter("EDITOR='sh editor.sh' harness --image 'a shot.png'")
	p.expect(`with your next message: a shot.png`)
	p.says("MOCK:recall", `with a shot.png.*turns=1`)
	assert.Contains(t, lastBody(r), `"image/png"`)

	p.keys("-l", "MOCK:recall ")
	p.paste(strings.Repeat("dropped\n", 50))
	p.expect(`❯ MOCK:recall \[paste 1: 50 lines\]\n─`)
	p.keys("BSpace")
	p.expect(`❯ MOCK:recall\n─`)
	p.paste(strings.Repeat("kept\n", 50))
	p.keys("Left", "Left")
	p.says("!", "turns=2")
	assert.Contains(t, lastBody(r), strings.Repeat(`kept\n`, 50)+"!")

	p.enter("!echo $((6 * 7))th; exit 3")
	p.expect(`(?s)exit 3\n  │ 42th.*with your next message`)
	p.enter("!echo begun; sleep 600")
	p.expect(`│ begun`)
	p.keys("Escape")
	p.expect(`Stopped`)
	p.keys("-l", "MOCK:recall @dpars")
	p.expect(`▸ src/deep/parser.go`)
	p.keys("Tab", "C-g")
	p.expect(`❯ MOCK:recall @src/deep/parser.go  and edited\n─`)
	p.says("", "turns=3")
	for _, told := range []string{"42th", "package theparser", "and edited"} {
		assert.Contains(t, lastBody(r), told)
	}
	p.paste(filepath.Join(r.Dir, "a shot.png"))
	p.expect(`❯ @"/`)
	p.says("MOCK:recall", "turns=4")
	assert.Equal(t, 2, strings.Count(lastBody(r), `"image/png"`))

	p.keys("C-d")
	p.expectShell(0)
	p.enter("harness")
	p.expect(idle)
	p.keys("Up", "Up")
	p.expect(`❯ MOCK:recall @src/deep/parser.go  and edited\n─`)
}

func TestPickers(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	p := newPane(t, r)
	writeUserSettings(t, r, `runners.mine.argv = ["cat", "-"]`)
	p.enter("harness config set model no-such-model")
	p.expect("model was not changed")
	p.expectShell(2)
	p.enter("harness config set model claude-sonnet-4-6 && harness 'MOCK:text apples' && harness 'MOCK:text pears'")
	p.expectShell(0)
	p.enter("harness --resume")
	p.expect(`\AResume a conversation.*\n▸ MOCK:text pears.*\n  MOCK:text apples`)
	p.enter("appl")
	p.expect(`(?s)❯ MOCK:text apples.*` + idle)
	p.enter("/mode plan")
	p.expect(`mode: plan`)
	p.enter("/resume")
	p.expect(`▸ MOCK:text pears`)
	p.keys("C-r")
	p.enter("Fruit")
	p.expect(`▸ Fruit`)
	p.keys("-l", "pears")
	p.expect(`▸ Fruit .*pears`)
	p.keys("Enter")
	p.expect(`Working in .*\n\n❯ MOCK:text pears`)
	p.expect(`! The mode of this conversation is ask, not plan`)

	p.enter("/model")
	p.expect("takes images")
	p.expect(`Model: `)
	p.enter("haiku")
	p.expect(`\A harness  anthropic/claude-.*haiku`)
	p.says("MOCK:recall", "turns=2")
	assert.Contains(t, r.Model.Requests()[len(r.Model.Requests())-1].Model, "haiku")
	p.enter("/model claude-sonnet-4-6")
	p.expect(`the model is claude-sonnet-4-6`)
	p.enter("/effort")
	p.expect(`Effort: `)
	p.enter("low")
	p.expect(`\A harness  .* · low`)
	for _, mode := range []string{"accept_edits", "plan", "ask"} {
		p.keys("BTab")
		p.expect("mode: " + mode)
	}
	p.enter("/agent")
	p.expect(`Agent: `)
	p.enter("mine")
	p.enter("/model any")
	p.expect(`✗ mine has no choice of model`)
}

func TestSteeringTheWork(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	p := newPane(t, r)
	p.enter("harness --permission-mode plan")
	p.expect(idle)
	p.enter(`MOCK:call ExitPlanMode {"plan": "First **this**."}`)
	assert.Equal(t, 1, strings.Count(p.expect(`(?s)First this\..*Carry out this plan.*context \d+% · mode: plan`), "First this."))
	p.expect(`I approve the plan`, "Enter")
	p.expect(`(?s)I approve the plan.*` + idle + `.*mode: ask`)

	p.enter("MOCK:run touch wrong")
	p.expect(`4\. Edit it first`)
	p.keys("4")
	p.expect(`❯ touch wrong\n`, "Enter")
	p.keys("C-u")
	p.enter("echo $((6 * 7)); until test -e ~/go; do sleep 0.1; done; touch right")
	p.expect(`● \$ echo .*\n  │ 42\n`)
	p.keys("BTab")
	assert.NotContains(t, p.expect(`Type to steer\n.*\n.*mode: accept_edits`), "from the next turn")
	require.NoError(t, os.WriteFile(filepath.Join(r.Home, "go"), nil, 0o600))
	p.expect(`(?s)✓ \$ echo.*` + idle)
	assert.NoFileExists(t, filepath.Join(r.Dir, "wrong"))
	p.says("/diff all", `right \+0`)

	p.keys("-l", "/perm")
	p.expect(`▸ /permissions .*harness: `)
	p.keys("C-u", "Escape")
	p.expect(`esc again`)
	p.keys("Escape")
	p.expect(`▸ MOCK:run touch wrong +1 file`)
	r.Write(t, "right", "an edit of the user's")
	p.keys("Enter", "Enter")
	assert.NotContains(t, p.expect(`conversation\s+only,`), "files false")
	r.Write(t, "right", "")
	p.enter("/rewind")
	p.expect(`▸ MOCK:run touch wrong`)
	p.keys("Enter", "Enter")
	assert.NotContains(t, p.expect(`(?s)went back to here.*1 file taken back: right.*❯ MOCK:run touch wrong\n─`), "│ 42")
	assert.NoFileExists(t, filepath.Join(r.Dir, "right"))
	p.keys("C-u")
	p.says("MOCK:recall", "turns=2")

	p.says("/fork", `turns=2.*This is a copy`)
	p.says("MOCK:recall", "turns=3")
	p.keys("C-d")
	p.expectShell(0)
	p.enter("harness --continue --fork")
	p.expect(`(?s)\A[^$\n]*\n.*turns=2.*turns=3.*` + idle) // with the history, and none of its bill
}

// beginInClaudeCode has a conversation of one turn in Claude Code's own interface.
func beginInClaudeCode(t *testing.T, r *rig.Rig, prompt string) {
	t.Helper()
	s := openPTY(t, claude.New(agents.Runner{}), agents.Config{Dir: r.Dir, Env: r.Env})
	s.says(modelserver.Hello, prompt)
	require.NoError(t, s.Close())
}

func TestGoingOnFromClaudeCodesOwnCLI(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil, "claude")
	p := newPane(t, r)
	beginInClaudeCode(t, r, "MOCK:text of old")
	p.enter("harness --agent claude")
	p.expect(idle)
	p.enter("/import")
	p.expect(`▸ MOCK:text of old`)
	p.keys("Enter")
	p.expect(`❯ MOCK:text of old\n\n  Hello from the model`)
	p.says("MOCK:recall", "turns=2")

	p.paste(`MOCK:call AskUserQuestion {"questions": [{"question": "Which?", "header": "Tongue", "multiSelect": false, "options": [` +
		`{"label": "French", "description": "of France"}, {"label": "Welsh", "description": "of Wales"}]}]}`)
	p.keys("Enter")
	p.expect(`Tongue: Which\?\n.*French\n.*of France\n.*Welsh  of Wales\n`)
	p.says("2 of them", "Done")
	assert.Contains(t, lastBody(r), "2 of them")
	p.keys("-l", "/ini")
	p.expect(`▸ /init .*claude: `)
}

func TestParallelSubAgentsStandApart(t *testing.T) {
	t.Parallel()
	var bothBegun sync.WaitGroup
	bothBegun.Add(2)
	task := func(name string) modelserver.ToolCall {
		return modelserver.Call("Task", map[string]any{"description": name, "prompt": "Read " + name}).Calls[0]
	}
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
		last := request.Messages[len(request.Messages)-1]
		switch name, isSubAgent := strings.CutPrefix(last.Text, "Read "); {
		case last.Role == modelserver.ToolRole:
			return modelserver.Say("Done.")
		case isSubAgent:
			bothBegun.Done()
			bothBegun.Wait()
			return modelserver.Call("Read", map[string]any{"file_path": name + ".txt"})
		}
		return modelserver.Reply{Calls: []modelserver.ToolCall{task("one"), task("two")}}
	})
	r.Write(t, "one.txt", "1")
	r.Write(t, "two.txt", "2")
	p := newPane(t, r)
	p.enter("harness")
	p.expect(idle)
	p.enter("Share it out.")
	p.expect(`^✓ .*one\n  ✓ .*one.txt\n`) // either may begin first
	p.expect(`^✓ .*two\n  ✓ .*two.txt\n`)
}
