//go:build e2e && linux

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
)

const greeterTasks = `# Greeter

## Tasks

- [ ] Add a farewell
  - farewell(name) says goodbye
- [ ] Greet in French
  - English stays the default
- [ ] Document the languages
  - Depends on: 2
- [ ] Serve greetings over HTTP
  - it listens until it is stopped
`

const greeter = `// Returns the line with which a visitor is welcomed.
exports.greet = (name) => {
  return "Hello, " + name + "!";
};
`

const greeterCheck = `const { greet } = require("./greet");
if (greet("Ada") !== "Hello, Ada!") {
  console.error("expected Hello, Ada! but got " + greet("Ada"));
  process.exit(1);
}
`

// editorRig sets up a small project with tasks, and Claude Code to work on it. harnessd is on the PATH.
// The agent "shell" runs its prompt as a script, and can't be steered.
func editorRig(t *testing.T, otherAgents ...string) *rig.Rig {
	t.Helper()
	var r *rig.Rig
	held := make(chan struct{})
	r = rig.New(t, func(request modelserver.Request) modelserver.Reply {
		return playPart(greeterParts(r.Dir, held, request), request)
	}, append(otherAgents, "claude")...)
	t.Cleanup(func() { close(held) })
	for i, variable := range r.Env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			r.Env[i] = "PATH=" + filepath.Dir(rig.Binary(t, "harnessd")) + ":" + path
		}
	}
	t.Cleanup(func() { stopHosts(t, r) })
	r.Write(t, "greet.js", greeter)
	r.Write(t, "check.js", greeterCheck)
	r.Write(t, ".ralph/PRD.md", greeterTasks)
	r.Write(t, ".ralph/ralph.toml", "[loop]\nagent = \"claude\"\nmax_attempts_per_task = 1\n[gates]\ncommands = [\"node check.js\"]\n"+
		"[runners.shell]\nargv = [\"sh\", \"-c\", \"{prompt}\"]\n")
	r.Git(t, "init")
	r.Git(t, "add", ".")
	r.Git(t, "commit", "-m", "Start")
	return r
}

// daemonOfAnotherRelease returns a program that is the real daemon, but for a param of session/list that it does not know.
func daemonOfAnotherRelease(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "harnessd")
	script := "#!/bin/bash\nexec harnessd \"$@\" < <(sed -u 's/\"query\":/\"words\":/')\n"
	require.NoError(t, os.WriteFile(path, []byte(script), 0o700))
	return path
}

// twoWorkers gives a project two tasks, one and two, whose agents speak in turns. They end once the file "finish" is in the home.
func twoWorkers(t *testing.T, r *rig.Rig) {
	t.Helper()
	r.Write(t, "TODO.md", "- [ ] one\n  - say ONE\n- [ ] two\n  - say TWO\n")
	r.Write(t, "worker.sh", `case $(cat) in *"say ONE"*) me=one other=two;; *) me=two other=one;; esac
for n in 1 2 3; do
  echo "$me $n"; touch ~/$me$n
  until test -e ~/$other$n; do sleep 0.05; done
done
until test -e ~/finish; do sleep 0.05; done
touch $me.txt`)
	r.Write(t, ".ralph/ralph.toml", `files.prd = "TODO.md"
loop = { agent = "worker", max_iterations = 2 }
parallel = { enabled = true, max_workers = 2 }
gates = { commands = ["true"], prd_update = { allow_auto_mark = true } }
runners.worker.argv = ["sh", "worker.sh", "-"]`)
}

// greeterParts gives, for each phrase of a prompt, the model's replies in turn.
func greeterParts(dir string, held <-chan struct{}, request modelserver.Request) map[string][]modelserver.Reply {
	type object = map[string]any
	file := filepath.Join(dir, "greet.js")
	tick := func(title string) string { return "sed -i '/" + title + "/s/\\[ \\]/[x]/' .ralph/PRD.md" }
	edit := modelserver.Call("Edit", object{"file_path": file, "old_string": "+ name +", "new_string": "+ name.trim() +"})
	edit.Text = []string{"I'll trim the name ", "where the greeting is built."}
	option := func(label, land string) object { return object{"label": label, "description": "Spoken in " + land} }
	// The role in which a steer comes is the agent's own choice.
	way := "I went straight on."
	if bytes.Contains(request.Body, []byte("Turn left")) {
		way = "I turned left."
	}
	return map[string][]modelserver.Reply{
		"says goodbye": {
			{Text: []string{"I'll add it ", "beside `greet`."}, Shell: `echo 'exports.farewell = (name) => "Bye, " + name;' > farewell.js; ` + tick("farewell$")},
			modelserver.Say("Added `farewell`."),
		},
		"English stays": {{Shell: "sed -i s/Hello/Bonjour/ greet.js; " + tick("French")}, modelserver.Say("It greets in French now.")},
		"it listens":    {{Text: []string{"Starting the server."}, Shell: "touch serving; node -e 'setInterval(() => {}, 1000)'"}},
		"Explain this":  {modelserver.Say("It greets <b>whoever</b> ", "is **named**. <img src=x onerror=alert(1)> ", "[Run](command:workbench.action.reloadWindow)")},
		"Trim the name": {
			modelserver.Call("Read", object{"file_path": file}), edit,
			{Text: []string{"Now the check, ", "to be sure nothing broke."}, Shell: "node check.js"},
			modelserver.Say("`greet` now ignores the space around a name."),
		},
		"Ask me which": {
			modelserver.Call("AskUserQuestion", object{"questions": []object{
				{"question": "Which language?", "header": "Language", "multiSelect": false, "options": []object{option("French", "France"), option("Welsh", "Wales")}},
			}}),
			modelserver.Say("Noted."),
		},
		"List your steps": {
			modelserver.Call("TodoWrite", object{"todos": []object{{"content": "Choose", "status": "in_progress"}}}),
			modelserver.Call("AskUserQuestion", object{"questions": []object{
				{"question": "Which ones?", "header": "Languages", "multiSelect": true, "options": []object{option("French", "France"), option("Welsh", "Wales")}},
			}}),
			modelserver.Call("TodoWrite", object{"todos": []object{{"content": "Choose", "status": "completed"}}}),
			modelserver.Say("Chosen."),
		},
		"Leave the sandbox":  {modelserver.Call("Bash", object{"command": "node check.js --far", "dangerouslyDisableSandbox": true})},
		"Wait for my word":   {{Shell: "touch waiting; until test -e word; do sleep 0.1; done"}, modelserver.Say(way)},
		"Check it twice":     {{Shell: "node check.js"}, {Shell: "node check.js"}, modelserver.Say("It passed twice.")},
		"Count to thirty":    {{Shell: "seq 30 | tee numbers"}, modelserver.Say("Counted.")},
		"in the library":     {{Shell: "touch ~/'the library/notes'"}, modelserver.Say("It is noted.")},
		"Write it down":      {modelserver.Call("Write", object{"file_path": "its.txt", "content": ""}), modelserver.Say("Written.")},
		"Part politely":      {{Shell: `printf -- "- [ ] Add a farewell\\n  - it says good%s\\n" bye >.ralph/PRD.md`}, modelserver.Say("Planned.")},
		"Think it through":   {modelserver.Call("ExitPlanMode", object{"plan": "First **tidy up**."}), modelserver.Say("That is my plan.")},
		"I approve":          {{Shell: "touch wrong"}, modelserver.Say("It is tidy.")},
		"Delete the check":   {{Shell: "rm check.js # \u202e"}, modelserver.Say("I left it alone.")},
		"Any problems":       {modelserver.Call("mcp__client__diagnostics", object{}), modelserver.Say("I have looked.")},
		"Count two visits":   {modelserver.Call("mcp__client__count", object{"by": 2}), modelserver.Say("They are counted.")},
		"Name the languages": {modelserver.Say("```json\n" + `{"languages": ["Welsh"], "default": null}` + "\n```")},
		"Take your time":     {{Text: []string{"Still ", "thinking"}, Hold: held}},
	}
}

// playPart finds the latest phrase that has a part, and gives the reply that is due after the tool results since.
func playPart(parts map[string][]modelserver.Reply, request modelserver.Request) modelserver.Reply {
	results := 0
	for _, message := range slices.Backward(request.Messages) {
		var part []modelserver.Reply
		latest := -1
		for phrase, replies := range parts {
			if at := strings.LastIndex(message.Text, phrase); at > latest {
				part, latest = replies, at
			}
		}
		if message.Role == modelserver.ToolRole {
			results++
		} else if message.Role == modelserver.User && part != nil {
			return part[min(results, len(part)-1)]
		}
	}
	return modelserver.Say(modelserver.Hello)
}

// requireNothingLeftIn waits until no process works in dir, as the daemon and all that it starts do.
func requireNothingLeftIn(t *testing.T, dir string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var left []string
		links, _ := filepath.Glob("/proc/[0-9]*/cwd")
		for _, link := range links {
			if cwd, _ := os.Readlink(link); cwd == dir {
				argv, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline"))
				left = append(left, string(bytes.ReplaceAll(argv, []byte{0}, []byte(" "))))
			}
		}
		assert.Empty(c, left)
	}, time.Minute, 50*time.Millisecond)
}

// modelWasTold reports whether any request to the model held text.
func modelWasTold(r *rig.Rig, text string) bool {
	return slices.ContainsFunc(r.Model.Requests(), func(request modelserver.Request) bool {
		return slices.ContainsFunc(request.Messages, func(message modelserver.Message) bool { return strings.Contains(message.Text, text) })
	})
}
