//go:build e2e && linux

package e2e

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
)

const morningTasks = `- [ ] Add a farewell
  - farewell(name) says goodbye
- [ ] Greet more formally
- [ ] Pluralise <img src=x onerror=alert(1)> nouns
- [ ] Document the greetings
  - Depends on: 2
`

// morningWork is what the agent's commands do.
const morningWork = `tick() { sed -i "/$1/s/\[ \]/[x]/" TODO.md; }
check() {
	printf '%s\n' 'const assert = require("node:assert");' 'const { test } = require("node:test");' "const { $1 } = require(\"./$1\");" '' \
		"test(\"$1\", () => {" "  assert.equal($1(\"$2\"), \"$3\");" '});' >"$1.test.js"
}
case $1 in
farewell)
	printf '%s\n' '// Returns the line with which a visitor leaves.' 'exports.farewell = (name) => {' "  return \"$2, \" + name + \".\";" '};' >farewell.js
	check farewell Ada "$2, Ada."; tick farewell ;;
formal) sed -i 's/Hello/Good morning/' greet.js greet.test.js; tick formally ;;
plural) echo "exports.plural = (noun) => noun + \"$2\";" >plural.js; check plural cat cats; tick Pluralise ;;
document) echo '<script>alert(2)</script> greet and farewell take a name.' >'<b>greetings.md'; tick Document ;;
start) check greet Ada 'Hello, Ada!' ;;
esac
`

// morningParts gives, for each phrase of a prompt, the model's replies in turn.
func morningParts(request modelserver.Request) map[string][]modelserver.Reply {
	told := func(text string) bool { return len(request.UserTurns(text)) > 0 }
	work := func(plan, arguments, summary string) []modelserver.Reply {
		return []modelserver.Reply{{Text: []string{plan}, Shell: "sh work.sh " + arguments}, modelserver.Say(summary)}
	}
	parts := map[string][]modelserver.Reply{
		"Task 1:": work("I'll add it beside `greet`.", "farewell Bye", "Added `farewell`, with a test."),
		"Task 2:": {modelserver.Say("QUESTION: Should it say Good morning or Good day?")},
		"Task 3:": work("I'll add the ending.", "plural z # \u202e", "Nouns have plurals now."),
		"Task 4:": work("I'll write a page.", "document", "Wrote it. <img src=x onerror=alert(3)>"),
		"Write a note": {
			modelserver.Call("Write", map[string]any{"file_path": "note.txt", "content": "Remember\u200b the milk.\n"}),
			modelserver.Say("The note is in **note.txt**."),
		},
		"Count aloud":      {{Text: []string{"one ", "two "}, Shell: "until test -e word; do sleep 0.05; done"}, modelserver.Say("three ", "four")},
		"Wait for ever":    {{Text: []string{"Waiting."}, Shell: "sleep 600"}},
		"Which language":   {modelserver.Call("AskUserQuestion", morningQuestion()), modelserver.Say("Noted.")},
		"Say something to": {modelserver.Say("Hello, page.")},
	}
	if told("Say Goodbye") {
		parts["Task 1:"] = work("I'll spell it out.", "farewell Goodbye", "It says Goodbye now.")
	}
	if told("The answer: Good morning") {
		parts["Task 2:"] = work("I'll change the greeting and its test.", "formal", "It says Good morning.\nTESTS_CHANGED: the greeting itself has changed")
	}
	if told("catz") {
		parts["Task 3:"] = work("The ending was wrong.", "plural s", "Nouns end in s now.")
	}
	return parts
}

func morningQuestion() map[string]any {
	type object = map[string]any
	options := []object{{"label": "French", "description": "French"}, {"label": "Welsh", "description": "As spoken in Cardiff"}}
	return object{"questions": []object{{"question": "Which language?", "header": "Language", "multiSelect": false, "options": options}}}
}

// browse has a script of editors/web/e2e use harness web through Chromium. Set SCREENSHOTS to a folder to keep the pictures.
func browse(t *testing.T, r *rig.Rig, script string) {
	t.Helper()
	driver := inRepository(t, "editors/dist/web/"+script)
	if _, err := os.Stat(driver); err != nil {
		rig.Missing(t, "the page's tests are not built: run make -C editors web")
	}
	env := proc.MergeEnv(r.Env, map[string]string{
		"CHROMIUM":    rig.Tool(t, "chromium", "chromium-browser", "google-chrome"),
		"HARNESS":     rig.Binary(t, "harness"),
		"SCREENSHOTS": cmp.Or(os.Getenv("SCREENSHOTS"), t.TempDir()),
	})
	var output strings.Builder
	code, err := proc.Run(t.Context(), proc.Command{Argv: []string{"node", driver}, Dir: r.Dir, Env: env}, nil, &output, &output)
	t.Log(output.String())
	require.NoError(t, err)
	require.Zero(t, code)
}

func TestAMorningOnTheWeb(t *testing.T) {
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply { return playPart(morningParts(request), request) }, "claude")
	t.Cleanup(func() { stopHosts(t, r) })
	r.Dir += "/greeter"
	r.Write(t, "greet.js", greeter)
	r.Write(t, "work.sh", morningWork)
	r.Write(t, "TODO.md", morningTasks)
	r.Write(t, "ralph.toml", "loop.agent = 'harness'\ngit.auto_commit = true\ngates.commands = ['node --test']\nrunners.echo.argv = ['cat', '-']\n")
	require.NoError(t, r.Command("sh", "work.sh", "start").Run())
	commitProject(t, r)

	browse(t, r, "morning.js")

	assert.Contains(t, r.Git(t, "show", "HEAD:farewell.js"), "Goodbye")
	assert.Equal(t, 1, strings.Count(r.Git(t, "log", "--format=%s"), "Revert"))
	assert.True(t, modelWasTold(r, "farewell.js, line 3:\n> return \"Bye, \" + name + \".\";\nSay Goodbye"), "the comment, with its line")
	assert.True(t, modelWasTold(r, "Keep it short"), "what the run was told")
	assert.True(t, modelWasTold(r, "Use paper"), "the reason for a denial")
	assert.True(t, modelWasTold(r, `"Welsh"`), "the answer")
}

// mishapsAgent is a runner that does the first open task.
const mishapsAgent = `case $(grep -m1 -F '[ ]' TODO.md) in
*Shout) echo LOUD >say.txt; printf '%0900d\n' 0 >"$(printf 'two\nlines')" ;;
*again) echo LOUDER >say.txt ;;
*) echo Holding; while test -e hold; do sleep 0.05; done; echo done >slow.txt ;;
esac
sed -i '0,/\[ \]/s//[x]/' TODO.md
`

func TestMishapsOnTheWeb(t *testing.T) {
	holding := modelserver.Reply{Shell: "sh hold.sh"}
	parts := map[string][]modelserver.Reply{
		"Plan a note":        {modelserver.Call("ExitPlanMode", map[string]any{"plan": "1. Print, then wait"}), modelserver.Say("Planned.")},
		"I approve the plan": {holding, modelserver.Say("Carried out.")},
		"Hold on":            {holding, modelserver.Say("Held.")},
		"Which language":     {modelserver.Call("AskUserQuestion", morningQuestion()), modelserver.Say("Noted.")},
		"Say hello":          {modelserver.Say("Hello.")},
	}
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply { return playPart(parts, request) })
	t.Cleanup(func() { stopHosts(t, r) })
	root := r.Dir
	project := func(folder, list string) {
		r.Dir = root + folder
		r.Write(t, "TODO.md", list)
		r.Write(t, "agent.sh", mishapsAgent)
		r.Write(t, "hold.sh", "echo So far 1; echo So far 2; while test -e hold; do sleep 0.05; done\n")
		r.Write(t, ".gitignore", "hold\n")
		r.Write(t, "ralph.toml", "loop.agent = 'script'\ngit.auto_commit = true\n"+
			"runners.script.argv = ['sh', 'agent.sh']\nrunners.echo.argv = ['cat', '-']\n")
		commitProject(t, r)
	}
	project("/other/shop", "- [ ] Shout\n")
	project("/own/shop", "- [ ] Shout\n- [ ] Shout again\n- [ ] Slow one\n- [-] Blocked one\n")
	r.Write(t, "hold", "")

	browse(t, r, "mishaps.js")

	assert.NotContains(t, r.Git(t, "log", "--format=%s"), "Revert")
}
