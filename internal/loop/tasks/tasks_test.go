package tasks

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func parse(t require.TestingT, name, text string) *List {
	list, err := Parse(name, FormatOf(name), []byte(text))
	require.NoError(t, err)
	return list
}

func summary(l *List) string {
	var parts []string
	for _, task := range l.Tasks {
		parts = append(parts, fmt.Sprintf("%s %s %s", task.ID, task.State, task.Title))
	}
	return strings.Join(parts, "|")
}

func TestWhatCountsAsATask(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"bullets.md", "- [ ] a\n* [x] b\n+ [X] c\n1. [-] d\n2) [!] e\n[~] f\n- [] g", "1 open a|2 done b|3 done c|4 blocked d|5 blocked e|6 open f|7 open g"},
		{"links.md", "- [x](url) no\n[1] no\n[x]: no\n- [ ]\n- [ ] yes", "1 open yes"},
		{"hidden.md", "````\n```\n- [ ] no\n````\n~~~\n- [ ] no\n~~~\n<!--\n- [ ] no\n-->\n<!-- - [ ] no -->\n- [ ] drop <!-- marks\n- [ ] b", "1 open drop <!-- marks|2 open b"},
		{"section.md", "- [ ] no\n## Tasks\n### One\n- [ ] a\n## Notes\n- [ ] no", "1 open a"},
		{"other heading.md", "## Open tasks\n- [ ] a\n## Taskset\n- [ ] b", "1 open a|2 open b"},
		{"nested.md", "- [ ] a\n  - [x] criterion\n\n\t- [ ] too\n- plain\n  - [x] b", "1 open a|2 done b"},
		{"old mac.md", "- [ ] a\r- [x] b\r", "1 open a|2 done b"},
		{"passes.json", `{"userStories":[{"id":"U-1","title":"a","passes":false,"status":"done"},{"id":7.0,"title":"b\u0000","passes":true}]}`, "U-1 open a|7 done b"},
		{"words.json", ` [{"description":"a\nb","status":"Completed"},{"title":"c","status":"active"},{"title":"d","status":"blocked"}]`, "1 done a b|2 open c|3 blocked d"},
		{"phases.json", `{"phases":[{"tasks":[{"id":1,"title":"a","done":true}]},{"items":[{"id":1,"title":"b"}]}]}`, "1 done a|1#2 open b"},
		{"loose.json", "{\"features\":[\"fast\"], // why\n\"tasks\":[{\"Title\":\"a\",\"complete\":true},]}", "1 done a"},
		{"merge.yaml", "base: &b {completed: yes}\ntasks:\n- {<<: *b, title: a}\n- {<<: *b, title: b, completed: false}", "1 done a|2 open b"},
	} {
		assert.Equal(t, c.want, summary(parse(t, c.name, c.text)), c.name)
	}
}

func TestWhatIsUnderATask(t *testing.T) {
	list := parse(t, "a.md", "Branch: feat/x\n- [ ] a\n- [ ] b\n- [ ] c\r\n  - works\r\n  - **Depends on:** #1 (the base) and task 2\r\n  - Verify: `make x` passes\n- [ ] d\nDepends on: 1-2, c\n- [ ] e\n  Depends on: none")
	require.NoError(t, list.Check())
	assert.Equal(t, "feat/x", list.Branch)
	assert.Equal(t, []string{"1", "2"}, list.Tasks[2].DependsOn)
	assert.Equal(t, []string{"make x"}, list.Tasks[2].Verify)
	assert.True(t, strings.HasPrefix(list.Tasks[2].Body, "  - works\n"))
	assert.Equal(t, []string{"1", "2", "3"}, list.Tasks[3].DependsOn)
	assert.Empty(t, list.Tasks[4].DependsOn)

	list = parse(t, "a.yaml", "metadata: {branch: b}\ntasks:\n- {id: 1, title: a, priority: high}\n- id: 2\n  title: b\n  dependsOn: [1]\n  priority: 0\n  notes: mind this\n  acceptance_criteria:\n  - works\n  - Verify: make y")
	assert.Equal(t, "b", list.Branch)
	task := list.Tasks[1]
	assert.Equal(t, []any{[]string{"1"}, []string{"make y"}}, []any{task.DependsOn, task.Verify})
	assert.Less(t, task.Priority, list.Tasks[0].Priority)
	assert.Contains(t, task.Body, "notes: mind this\nacceptance_criteria:\n- works")
}

func TestBrokenListsSayWhere(t *testing.T) {
	bomb := "a0: &a0 [x,x,x,x,x,x,x,x,x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for _, c := range [][3]string{
		{"a.md", "# Plan", "a.md:1: no tasks found"},
		{"a.md", "- [x] a\n```\n- [ ] b", "a.md:2: this block is never closed"},
		{"a.md", "- [x] a\n- [ ] b\n  Depends on: 9", `a.md:2: task 2 depends on "9", which doesn't exist`},
		{"a.md", "- [ ] a\n  Depends on: 2\n- [ ] b\n  Depends on: 3\n- [ ] c\n  Depends on: 2", "a.md:3: tasks depend on each other in a cycle (2 -> 3 -> 2)"},
		{"a.json", "{\"tasks\": [\n{\"title\" \"a\"}]}", "a.json:2: invalid character"},
		{"a.json", "{\"tasks\": [\n\n\"a\"]}", "a.json:3: a task must have fields"},
		{"a.json", strings.Repeat("[", 1<<20), "a.json:1: "},
		{"a.json", "", "a.json:1: no tasks found"},
		{"a.yaml", "tasks:\n- title: a: b", "a.yaml:2: "},
		{"a.yaml", bomb, "aliases repeat too much"},
	} {
		list, err := Parse(c[0], FormatOf(c[0]), []byte(c[1]))
		if err == nil {
			err = list.Check()
		}
		assert.ErrorContains(t, err, c[2])
	}
}

func TestAListPastTheLimitIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "TODO.md")
	require.NoError(t, os.WriteFile(path, nil, 0o644))
	require.NoError(t, os.Truncate(path, MaxBytes+1))
	assert.Equal(t, path, Locate(filepath.Dir(path), ""))
	_, err := Read(path, Markdown)
	assert.ErrorContains(t, err, "larger than 16 MiB")
}

func TestMarks(t *testing.T) {
	for _, c := range []struct {
		name, text string
		mark       Mark
		want       string
	}{
		{"a.md", "- [x] a", Mark{Open, "~"}, "- [~] a"},
		{"a.md", "- [] a", Mark{State: Blocked}, "- [-] a"},
		{"a.json", `[{"passes":true,"status":"done"}]`, Mark{Open, "todo"}, `[{"passes":false,"status":"todo"}]`},
		{"a.json", `[{"status":"pending"}]`, Mark{State: Done}, `[{"status":"completed"}]`},
		{"a.json", `[{"status":null}]`, Mark{State: Blocked}, `[{"status":"blocked"}]`},
		{"a.json", `[{"passes":false}]`, Mark{State: Blocked}, `[{"passes":false}]`},
		{"a.json", `[{"passes":false,"blocked":true}]`, Mark{State: Open}, `[{"passes":false,"blocked":false}]`},
		{"a.json", "[{\n  \"title\": \"a\"}]", Mark{State: Done}, "[{\n  \"passes\": true,\n  \"title\": \"a\"}]"},
		{"a.yaml", "- title: é # why\r\n  x: 1\r\n", Mark{State: Done}, "- completed: true\r\n  title: é # why\r\n  x: 1\r\n"},
		{"a.yaml", "- {title: éé, status: \"todo\"}", Mark{State: Done}, "- {title: éé, status: \"done\"}"},
		{"a.yaml", "- title: a\n  done:\n", Mark{State: Done}, "- title: a\n  done: true\n"},
	} {
		next, err := parse(t, c.name, c.text).With(map[int]Mark{0: c.mark})
		require.NoError(t, err, c.text)
		assert.Equal(t, c.want, string(next.Source))
	}
}

func TestMarkingChangesNoOtherByte(t *testing.T) {
	shapes := map[string][4]string{ // the file, a task, and the two marks
		"a.md":   {"# Plan\n\n%s", "- [%[2]s] T%[1]s\n  - [x] keep\n", " ", "x"},
		"a.json": {"{\"tasks\": [\n%s]}", "\t{\"title\": \"T%s\", \"passes\": %s},\n", "false", "true"},
		"a.yaml": {"# plan\ntasks:\n%s", "  - {title: \"T%s\", completed: %s} # keep\n", "false", "true"},
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"a.md", "a.json", "a.yaml"}).Draw(t, "name")
		titles := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("a é😀[]x:#-{'")), 0, 12, -1), 1, 8).Draw(t, "titles")
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		saved := rapid.IntRange(0, 3).Draw(t, "encoding")
		write := func(done int) string {
			var tasks strings.Builder
			for i, title := range titles {
				fmt.Fprintf(&tasks, shapes[name][1], title, shapes[name][map[bool]int{false: 2, true: 3}[i == done]])
			}
			text := strings.ReplaceAll(fmt.Sprintf(shapes[name][0], tasks.String()), "\n", ending)
			if saved < 2 {
				return strings.Repeat("\ufeff", saved) + text
			}
			wide, err := unicode.UTF16(saved == 2, unicode.UseBOM).NewEncoder().String(text)
			require.NoError(t, err)
			return wide
		}
		i := rapid.IntRange(0, len(titles)-1).Draw(t, "task")
		done, err := parse(t, name, write(-1)).With(map[int]Mark{i: {State: Done}})
		require.NoError(t, err)
		require.Equal(t, write(i), string(done.Source))
		open, err := done.With(map[int]Mark{i: {State: Open}})
		require.NoError(t, err)
		require.Equal(t, write(-1), string(open.Source))
	})
}

func TestTasksAreFoundAgainAfterEdits(t *testing.T) {
	before := parse(t, "a.md", "- [ ] a\n- [ ] same\n- [ ] same\n- [ ] gone\n- [ ] last one").Identities()
	after := parse(t, "a.md", "- [ ] same\n- [ ] same\n- [ ] a\n- [x] new\n- [x] ~~last one~~ (done)")
	assert.Equal(t, []int{2, 0, 1, -1, 4}, after.Match(before))

	before = parse(t, "a.json", `[{"id":"A","title":"t"},{"id":"B","title":"t"},{"id":"C","title":"c"}]`).Identities()
	after = parse(t, "a.json", `[{"id":"C","title":"reworded"},{"id":"B","title":"t"},{"id":"A","title":"t"}]`)
	assert.Equal(t, []int{2, 1, 0}, after.Match(before))
}

func fuzzFormat(f *testing.F, format Format, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		list, err := Parse("list", format, data)
		if err == nil {
			err = list.Check()
		}
		if err != nil {
			require.ErrorContains(t, err, "list:")
			return
		}
		for _, state := range []State{Done, Blocked, Open} {
			next, err := list.With(map[int]Mark{0: {State: state}})
			if err != nil && (format == YAML || slices.Contains(data, 0)) {
				return // anchors and tags may rule an edit out, and so may NULs that make the result look like UTF-16
			}
			require.NoError(t, err)
			require.Equal(t, state == Done, next.Tasks[0].State == Done)
			list = next
		}
	})
}

func FuzzMarkdown(f *testing.F) {
	fuzzFormat(f, Markdown, "## Tasks\n- [ ] a\n  - Verify: `x`\n1. [x] b\nDepends on: 1\n```\n[ ] c\n```\n<!-- x -->")
}

func FuzzJSON(f *testing.F) {
	fuzzFormat(f, JSON, `{"phases":[{"tasks":[{"id":1,"status":"todo","blocked":false},{"passes":true,"dependsOn":[1]}]}]}`, "[{}]")
}

func FuzzYAML(f *testing.F) {
	fuzzFormat(f, YAML, "a: &a {done: no}\ntasks:\n- <<: *a\n  title: 'x'\n- {status: todo, steps: [a]}")
}
