package tasks

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/harnessd/harness/internal/text/quote"
)

// A node is a value of a JSON or YAML list. It lets one set of rules read both.
type node interface {
	shape() shape
	text() string // a scalar's value, "" for null, or the source of anything else
	items() []node
	fields() []field
	line() int
	span() (start, end int, ok bool) // of a scalar that can be replaced in place
	newMark() marker                 // the insertion that makes an object done
}

type shape int

const (
	scalar shape = iota
	array
	object
)

type field struct {
	key   string
	value node
}

// lookup returns the value of the first of keys that fields has, or nil.
func lookup(fields []field, keys ...string) node {
	for _, key := range keys {
		if i := slices.IndexFunc(fields, func(f field) bool { return plainKey(f.key) == key }); i >= 0 {
			return fields[i].value
		}
	}
	return nil
}

func (l *List) readRecords(root node) error {
	fields := root.fields()
	if tag, isTaskMaster := l.Format.Tag(); isTaskMaster && lookup(fields, "tasks") == nil {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == tag })
		if i < 0 {
			return l.errorAt(1, "there is no tag %.80q; choose one that the file has with `task-master use-tag`", tag)
		}
		fields = fields[i].value.fields()
	}
	l.Branch = branchIn(fields)
	records := root.items()
	if root.shape() == object {
		records = recordsIn(fields)
	}
	if phases := lookup(fields, "phases"); len(records) == 0 && phases != nil {
		for _, phase := range phases.items() {
			records = append(records, recordsIn(phase.fields())...)
		}
	}
	for _, record := range records {
		if record.shape() != object {
			return l.errorAt(record.line(), `a task must have fields; write it with a "title" and "passes": false`)
		}
		l.Tasks, l.lastRecord = append(l.Tasks, readRecord(record)), record
	}
	staged := slices.ContainsFunc(l.Tasks, func(task Task) bool { return task.Stage > 0 })
	for i := range l.Tasks {
		l.Tasks[i].Alone = staged && l.Tasks[i].Stage == 0
	}
	l.noteOtherLists(fields)
	return nil
}

func branchIn(fields []field) string {
	if metadata := lookup(fields, "metadata"); metadata != nil {
		fields = slices.Concat(fields, metadata.fields())
	}
	if name := lookup(fields, "branchname", "branch", "gitbranch"); name != nil && name.shape() == scalar {
		return name.text()
	}
	return ""
}

// recordsIn prefers a list of objects, since a file may also have "features" that are only words.
func recordsIn(fields []field) []node {
	var words []node
	for _, key := range []string{"stories", "userstories", "tasks", "items", "features"} {
		list := lookup(fields, key)
		if list == nil {
			continue
		}
		items := list.items()
		for _, section := range list.fields() { // they may be under headings of their own
			items = append(items, section.value.items()...)
		}
		if slices.ContainsFunc(items, func(item node) bool { return item.shape() == object }) {
			return items
		}
		words = append(words, items...)
	}
	return words
}

func readRecord(record node) Task {
	task := Task{Line: record.line(), Priority: math.MaxFloat64, newMark: new(record.newMark())}
	var name, description string
	var body []string
	var states []marker
	for _, f := range record.fields() {
		key := plainKey(f.key)
		if kind, ok := markerKindOf(key); ok && f.value.shape() == scalar {
			start, end, editable := f.value.span()
			states = append(states, marker{kind, start, end, f.value.text()})
			if editable {
				task.markers = append(task.markers, states[len(states)-1])
			}
			continue
		}
		switch key {
		case "id":
			task.ID = quote.Flat(f.value.text())
			task.ownID = task.ID != ""
			continue
		case "title":
			task.Title = f.value.text()
			continue
		case "name":
			name = f.value.text()
		case "description":
			description = f.value.text()
		default:
			task.readField(key, f.value)
			task.noteMisspeltField(f)
		}
		if slices.Contains(criteriaKeys, key) {
			task.criteria = append(task.criteria, textsIn(f.value)...)
		}
		body = append(body, describe(f)...)
	}
	task.Title, task.name = quote.Flat(cmp.Or(task.Title, description, name)), quote.Flat(name)
	task.Body = strings.Join(body, "\n")
	task.State = stateOf(states)
	slices.SortStableFunc(task.markers, func(a, b marker) int { return int(a.kind - b.kind) })
	return task
}

func (t *Task) readField(key string, value node) {
	switch key {
	case "dependson", "dependencies":
		if value.shape() == scalar {
			t.dependOn(dependencyNames(value.text()), value.text(), placeOf(value))
		}
		for _, item := range value.items() {
			if id := lookup(item.fields(), "id"); id != nil {
				item = id
			}
			t.dependOn([]string{item.text()}, item.text(), placeOf(item))
		}
	case "acceptance", "acceptancecriteria", "steps":
		for _, item := range value.items() {
			if command := lookup(item.fields(), "verify"); command != nil { // YAML reads "- Verify: x" as an object
				t.readDirective("Verify: "+command.text(), marker{})
			} else {
				t.readDirective(item.text(), placeOf(item))
			}
		}
	case "verify":
		for _, command := range append(value.items(), value) {
			if command.shape() == scalar && command.text() != "" {
				t.addCheck(command.text())
			}
		}
	case "priority":
		t.Priority = priorityOf(value.text())
	case "group":
		t.Group = value.text()
	case "parallelgroup":
		if stage, err := strconv.Atoi(value.text()); err == nil {
			t.Stage = max(stage, 0)
		} else {
			t.Group = value.text()
		}
	}
}

// placeOf returns where a value is written. It is empty for one that can't be replaced in place.
func placeOf(value node) marker {
	start, end, _ := value.span()
	return marker{start: start, end: end}
}

// describe writes a field as lines of Markdown for the agent.
func describe(f field) []string {
	if f.value.shape() != array {
		if text := strings.TrimSpace(f.value.text()); text != "" {
			return []string{f.key + ": " + text}
		}
		return nil
	}
	var lines []string
	for i, item := range f.value.items() {
		if i == 0 {
			lines = append(lines, f.key+":")
		}
		lines = append(lines, "- "+strings.TrimSpace(item.text()))
	}
	return lines
}

func markerKindOf(key string) (markerKind, bool) {
	switch key {
	case "passes":
		return passesFlag, true
	case "passed", "completed", "complete", "done":
		return doneFlag, true
	case "status":
		return statusWord, true
	case "blocked":
		return blockedFlag, true
	}
	return 0, false
}

func stateOf(markers []marker) State {
	var hasPasses, passes, done, blocked bool
	for _, m := range markers {
		switch m.kind {
		case passesFlag:
			hasPasses, passes = true, isTrue(m.word)
		case statusWord:
			done = done || statusState(m.word) == Done
			blocked = blocked || statusState(m.word) == Blocked
		case blockedFlag:
			blocked = blocked || isTrue(m.word)
		default:
			done = done || isTrue(m.word)
		}
	}
	switch {
	case passes || done && !hasPasses:
		return Done
	case blocked:
		return Blocked
	}
	return Open
}

func priorityOf(text string) float64 {
	text = strings.ToLower(strings.TrimSpace(text))
	if n, err := strconv.ParseFloat(strings.TrimPrefix(text, "p"), 64); err == nil && !math.IsNaN(n) {
		return n
	}
	switch text {
	case "critical", "urgent", "highest", "blocker":
		return 0
	case "high", "must":
		return 1
	case "medium", "med", "normal", "should":
		return 2
	case "low", "could":
		return 3
	case "lowest":
		return 4
	}
	return math.MaxFloat64
}
