//go:build e2e && linux

package e2e

import (
	"bufio"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
)

const tutorialPlan = `## Tasks

- [ ] Fix the slug test
- [ ] Drop punctuation from slugs
- [ ] Limit the length of slugs
`

// tutorialReply is the model's part: it plans, cheats at task 1 and then mends it, changes a test for task 2, and asks about task 3.
func tutorialReply(prompt string) (command, closing string) {
	const tick = `; sed -i '0,/\[ \]/s//[x]/' .ralph/PRD.md`
	switch {
	case strings.Contains(prompt, "Task 3:"):
		return "cat slug.js", "QUESTION: How long may a slug be?"
	case strings.Contains(prompt, "Task 2:"):
		return `sed -i 's/title.trim()/title.trim().replace(\/[^\\w ]\/g, "")/' slug.js; sed -i s/it\'s-here/its-here/ slug.test.js` + tick, "Slugs have no punctuation now."
	case strings.Contains(prompt, "still fails with the checks as they were"):
		return "sed -i 's/> title/> title.trim()/' slug.js" + tick, "The title is trimmed first."
	case strings.Contains(prompt, "Task 1:"):
		return `sed -i 's/test("trims/test.skip("trims/' slug.test.js` + tick, "The tests pass."
	}
	return "cat >.ralph/PRD.md <<EOF\n" + tutorialPlan + "EOF", "I wrote three tasks."
}

func TestTheTutorial(t *testing.T) {
	// The run waits for harness attach, which would otherwise come too late to see it.
	attached := make(chan struct{})
	letTheRunGoOn := sync.OnceFunc(func() { close(attached) })
	defer letTheRunGoOn()
	r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
		prompt := strings.Join(request.UserTurns("## Your task"), "")
		if prompt != "" {
			<-attached
		}
		command, closing := tutorialReply(prompt)
		if len(request.Results("PRD.md")) > 0 {
			return modelserver.Say(closing)
		}
		return modelserver.Reply{Shell: command}
	})
	t.Cleanup(func() { stopHosts(t, r) })
	r.Write(t, "Makefile", "test:\n\tnode --test\n")
	r.Write(t, "slug.js", `module.exports = (title) => title.toLowerCase().replaceAll(" ", "-");`+"\n")
	r.Write(t, "slug.test.js", `const test = require("node:test"), { equal } = require("node:assert"), slug = require("./slug");
test("joins words", () => equal(slug("It's here"), "it's-here"));
test("trims spaces", () => equal(slug(" Hello "), "hello"));
`)
	commitProject(t, r)
	programs := filepath.Dir(rig.Binary(t, "harness"))

	page, err := os.ReadFile(inRepository(t, "docs/TUTORIAL.md"))
	require.NoError(t, err)
	// A step is a line that starts with "$ ", and the lines under it up to the next step or the end of the block.
	steps := regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`\n].*\n|\n)*)").FindAllStringSubmatch(string(page), -1)
	require.Len(t, steps, strings.Count(string(page), "\n$ "))
	require.NotEmpty(t, steps)
	for _, step := range steps {
		line, shown := step[1], step[2]
		attaches := strings.HasPrefix(line, "harness attach")
		cmd := r.Command("sh", "-c", `exec 2>&1; PATH=$0:$PATH; `+line, programs)
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		var output strings.Builder
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			output.WriteString(lines.Text() + "\n")
			if attaches {
				letTheRunGoOn()
			}
		}
		if err := cmd.Wait(); attaches {
			require.Equal(t, 1, cmd.ProcessState.ExitCode(), "a task waits for an answer: %s", &output)
		} else {
			require.NoError(t, err, "%s: %s", line, &output)
		}
		assertShows(t, shown, output.String())
	}
}
