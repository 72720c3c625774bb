package tasks

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const (
	kiroPath = "/p/.kiro/specs/garden/tasks.md"
	kiroPlan = `- [x] 1. Dig
- [-] 2. Sow
  - [-] 2.1 Beans
  - [ ]* 2.2 Flowers
- [ ] 3. Water
- [ ] 3.1 In the morning
- [ ]* 4. Put up a gnome
`
	specKitPlan = `## Phase 1: Soil
- [X] T001 Dig
- [ ] T002 Rake, though [P] is not a tag here
## 🌱 Phase 2: Seeds
### Beans
- [ ] T003 [P] [US1] Sow
  - Depends on: T001-T002, the weather
- [ ] **T004** [US1] [P] Label
## Checklist
- [ ] Every bed is labelled
`
	sectionsPlan = "# Garden\n\n### Task 1: Dig\n\n- [x] **Step 1: Mark the bed**\n\n```markdown\n- [ ] quoted\n```sh\ndig\n```\n```\n\n" +
		"### Task 2 — Sow\n\n- [x] **Step 1: Beans**\n\n#### Notes\n\nVerify: `test -d beans`\n\n- [ ] **Step 2: Peas**\n\n### Task 3: Water\n\nOnly words.\n\n## Afterwards\n\n- [ ] Rest\n"
	taggedPlan = `{
  "master": {"tasks": [{"id": 1, "title": "Old", "status": "pending"}]},
  "garden": {
    "tasks": [
      {"id": 1, "title": "Dig", "status": "done", "dependencies": []},
      {"id": 2, "title": "Sow", "status": "pending", "dependencies": [1, 9], "subtasks": [{"id": 1, "title": "Beans", "status": "pending"}]}
    ]
  }
}`
	groupsPlan = "tasks:\n  - title: Dig\n    completed: false\n    parallel_group: 1\n  - title: Rest\n    completed: false\n\n# The end.\nowner: me\n"
)

func recognise(t require.TestingT, path, text string) *List {
	list, err := Recognise(path, FormatOf(path).At(path), []byte(text))
	require.NoError(t, err)
	require.NoError(t, list.Check())
	return list
}

func marked(t *testing.T, list *List, position int, state State) *List {
	next, err := list.With(map[int]Mark{position: {State: state}})
	require.NoError(t, err)
	return next
}

func order(list *List) string {
	return strings.Join(list.each(func(task Task) string { return fmt.Sprint(task.Stage, task.Alone, task.DependsOn) }), "|")
}

func TestKirosLists(t *testing.T) {
	list := recognise(t, kiroPath, kiroPlan)
	assert.Equal(t, "1 done 1. Dig|2 open 2. Sow|3 open 3. Water", summary(list))
	assert.Contains(t, list.Tasks[2].Body, "3.1 In the morning")
	assert.Empty(t, list.PassedOver())
	assert.Equal(t, Open, recognise(t, kiroPath, "- [x] 1. Dig\n  - [ ] 1.1 Deep\n").Tasks[0].State, "a part is left")
	assert.Equal(t, "- [ ] 1. Dig\n  - [ ] 1.1 Deep\n", marked(t, recognise(t, kiroPath, "- [x] 1. Dig\n  - [x] 1.1 Deep\n"), 0, Open).text)
	assert.Equal(t, kiroPlan, marked(t, list, 2, Blocked).text, "Kiro has no such mark")
	lost, _ := list.LostCriterion(recognise(t, kiroPath, strings.ReplaceAll(kiroPlan, "[-]", "[x]")))
	assert.Nil(t, lost)
	assert.Equal(t, Blocked, recognise(t, "TODO.md", kiroPlan).Tasks[1].State)
}

func TestSpecKitsLists(t *testing.T) {
	list := recognise(t, "tasks.md", specKitPlan)
	assert.Equal(t, "2 true []|2 true []|3 false [1 2]|3 false []", order(list))
	assert.Equal(t, []Box{{Line: 10, Text: "- [ ] Every bed is labelled"}}, list.PassedOver())

	plain := recognise(t, "TODO.md", "- [ ] T001 Dig\n- [ ] AB-2: Sow\n- [ ] Water\n  Depends on: T001 and AB-2\n")
	assert.Equal(t, "0 false []|0 false []|0 false [1 2]", order(plain))
}

func TestPlansInSections(t *testing.T) {
	list := recognise(t, "plan.md", sectionsPlan)
	assert.Equal(t, "1 done Dig|2 open Sow|3 open Water", summary(list))
	assert.Contains(t, list.Tasks[0].Body, "dig\n")
	assert.Equal(t, []string{"test -d beans"}, list.Tasks[1].Verify)
	assert.Equal(t, []Box{{Line: 30, Text: "- [ ] Rest"}}, list.PassedOver())
	assert.Equal(t, strings.Replace(sectionsPlan, "[ ] **Step 2", "[x] **Step 2", 1), marked(t, list, 1, Done).text)
	assert.Equal(t, strings.Replace(sectionsPlan, "[ ] **Step 2", "[-] **Step 2", 1), marked(t, list, 1, Blocked).text)
	assert.Equal(t, strings.Replace(sectionsPlan, "3: Water", "3: Water ✅", 1), marked(t, list, 2, Done).text)

	assert.Equal(t, "1 open a|2 open b", summary(recognise(t, "plan.md", "### Task 1: a\n### Task 2: b\n## Success\n- [ ] It works\n")))
	assert.Len(t, recognise(t, "TODO.md", "- [ ] a\n- [ ] b\n## Task 1 was hard\n- [ ] c\n").Tasks, 3, "it is a plain list")
}

func TestTaskMastersTags(t *testing.T) {
	folder := filepath.Join(t.TempDir(), ".taskmaster")
	path := filepath.Join(folder, "tasks", "tasks.json")
	for _, anywhere := range []string{path, "tasks.json"} {
		assert.Equal(t, "1 open Old", summary(recognise(t, anywhere, taggedPlan)))
	}
	require.NoError(t, os.MkdirAll(folder, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "state.json"), []byte("\ufeff"+`{"currentTag": "garden"}`), 0o600))
	list := recognise(t, path, taggedPlan)
	assert.Equal(t, "1 done Dig|2 open Sow", summary(list))
	assert.Equal(t, strings.Replace(taggedPlan, `"Sow", "status": "pending"`, `"Sow", "status": "done"`, 1), marked(t, list, 1, Done).text)
	assert.Equal(t, "1 open Untagged", summary(recognise(t, path, `{"tasks": [{"title": "Untagged"}]}`)))
	_, err := Recognise(path, JSON.At(path), []byte(`{"master": {"tasks": []}}`))
	assert.ErrorContains(t, err, `no tag "garden"`)
}

func TestRalphysGroups(t *testing.T) {
	assert.Equal(t, "1 false []|0 true []", order(recognise(t, "tasks.yaml", groupsPlan)))
}

func TestAnAddedTaskIsWrittenAsTheOthersAre(t *testing.T) {
	for _, c := range []struct{ path, text, want string }{
		{"a.md", "## Tasks\r\n* [ ] a\r\n  - x\r\n\r\n## Notes\r\n", "\r\n* [ ] New\r\n  - It works"},
		{kiroPath, "- [ ] 1. a\n", "\n\n- [ ] 2. New\n  - It works"},
		{"tasks.md", specKitPlan, "\n- [ ] T005 New\n  - It works"},
		{"plan.md", sectionsPlan, "\n\n### Task 4: New\n\n- [ ] Do it\n  - It works"},
		{"tasks.yaml", groupsPlan, "\n  - title: \"New\"\n    completed: false\n    acceptance: [\"It works\"]"},
		{"a.json", "[\n  {\n    \"id\": \"US-009\",\n    \"passes\": true\n  }\n]",
			",\n  {\n    \"id\": \"US-010\",\n    \"title\": \"New\",\n    \"passes\": false,\n    \"acceptance\": [\"It works\"]\n  }"},
		{"tasks.json", taggedPlan, `,{"id": 2, "title": "New", "description": "It works", "status": "pending", "dependencies": []}`},
	} {
		next, err := recognise(t, c.path, c.text).Append(Addition{"New", []string{"It works"}})
		require.NoError(t, err, c.path)
		assert.Contains(t, next.text, c.want)
		assert.Equal(t, c.text, strings.Replace(next.text, c.want, "", 1))
	}
	for path, text := range map[string]string{"a.md": "- [ ] a", "tasks.json": taggedPlan} {
		next, err := recognise(t, path, text).Append(Addition{"b", []string{"```", "Verify: make", "Depends on: 1"}})
		require.NoError(t, err)
		assert.Equal(t, [][]string{{"make"}, {"1"}}, [][]string{next.Tasks[1].Verify, next.Tasks[1].DependsOn})
	}
	_, err := recognise(t, "a.yaml", "tasks: [{title: a}]").Append(Addition{Title: "b"})
	assert.ErrorContains(t, err, "by hand")
	_, err = recognise(t, "a.md", "- [ ] a").Append(Addition{"b", []string{"Depends on: 7"}})
	assert.ErrorContains(t, err, "doesn't exist")
}

func TestAnyPlanCanBeMarkedAndPutBack(t *testing.T) {
	plans := [][2]string{{kiroPath, kiroPlan}, {"tasks.md", specKitPlan}, {"plan.md", sectionsPlan}, {"tasks.json", taggedPlan}, {"tasks.yaml", groupsPlan}}
	rapid.Check(t, func(t *rapid.T) {
		plan := rapid.SampledFrom(plans).Draw(t, "plan")
		text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "BOM") + strings.ReplaceAll(plan[1], "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending"))
		list := recognise(t, plan[0], text)
		require.Equal(t, summary(recognise(t, plan[0], plan[1])), summary(list))
		i := rapid.IntRange(0, len(list.Tasks)-1).Draw(t, "task")
		changed, err := list.With(map[int]Mark{i: {State: rapid.SampledFrom([]State{Open, Done, Blocked}).Draw(t, "state")}})
		require.NoError(t, err)
		back, err := changed.With(map[int]Mark{i: list.Tasks[i].Mark()})
		require.NoError(t, err)
		require.Equal(t, text, string(back.Source))
	})
}

func TestTasksUnderSectionsDependOnEachOtherByName(t *testing.T) {
	list, err := Parse("tasks.yaml", YAML, []byte("tasks:\n  setup:\n    - name: dig\n      description: Dig the bed\n"+
		"  later:\n    - name: sow\n      description: Sow beans\n      depends_on: [dig]\n"))
	require.NoError(t, err)
	require.NoError(t, list.Check())
	assert.Equal(t, []any{"Sow beans", []string{"1"}}, []any{list.Tasks[1].Title, list.Tasks[1].DependsOn})
}

func TestATaskIsAddedAfterOneWhoseIDIsEmptyAndEndsTheFile(t *testing.T) {
	next, err := recognise(t, "a.yaml", "- title: a\n  id:").Append(Addition{Title: "b"})
	require.NoError(t, err)
	assert.Equal(t, "1 open a|2 open b", summary(next))
}

// FuzzAppend reads a text in every format, other tools' too, and adds a task to it.
func FuzzAppend(f *testing.F) {
	f.Add("## Phase 1\n- [ ] T001 [P] a\n- [x] 2. b\n  - [ ]* 2.1 c\n  - Depends on: T001\n")
	f.Add("### Task 1: a ✅\n- [ ] Step 1\nVerify: `x`\n\n## Task 2\n")
	f.Add(`{"master": {"tasks": [{"id": 1}]}, "tasks": [{"id": "U-1", "title": "a", "status": "todo"}]}`)
	f.Add("- [ ] a\n- [ ] b\n- [ ] c\n  - Depends on: #1-#2 (both), task 1; 02\n")
	f.Add("tasks:\n- id: 1\n  title: a # why\n  done: no\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []Format{Markdown, Kiro, SpecKit, Headings, JSON, taskMaster + "master", YAML} {
			list, err := Parse("list", format, []byte(text))
			if err != nil {
				continue
			}
			for _, box := range list.PassedOver() {
				require.Positive(t, box.Line)
			}
			if later, err := Parse("list", format, []byte("- [ ] Put first\n"+text)); err == nil {
				require.Len(t, list.Renumber(later).Tasks, len(later.Tasks))
			}
			next, err := list.Append(Addition{"New", []string{"It works"}})
			if err != nil {
				require.ErrorContains(t, err, "list:")
				continue
			}
			require.Greater(t, len(next.text), len(list.text))
			for i, task := range list.Tasks {
				require.Equal(t, task.Verify, next.Tasks[i].Verify, format)
			}
		}
	})
}
