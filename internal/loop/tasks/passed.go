package tasks

import (
	"github.com/harnessd/harness/internal/text/pattern"
)

// A Box is something that looks like open work, and is not a task.
type Box struct {
	Line  int
	Text  string
	Under string // the title of the finished task that it is nested in, if any
}

var (
	codeSpan = pattern.New("`[^`]*`")
	// An empty box counts anywhere in a line. One with a sign or a word in it counts only where a task's box would be.
	openBox = pattern.New(`(?:^|[\s*_|>])\\?\[[ \x{a0}]+\\?\]|[☐⬜]|` +
		`^(?:[>#\s]|[-*+]|\d+[.)])+[*_]*\[(?:[^\]xX✓✔✅!\d-]?|(?i:todo|wip|open))\](?:[^(\[:]|$)`)
	letter = pattern.New(`\pL`)
)

// PassedOver returns the open boxes that no agent will be given, in the order of the file. Fences and comments hide theirs on purpose.
func (l *List) PassedOver() []Box {
	if l.Format.Syntax() != Markdown || l.Format == Headings {
		return l.otherRecords
	}
	var boxes []Box
	var parser mdParser
	rest := l.Tasks
	var task *Task
	for line := range mdLines(l.text) {
		if line.text == "" || parser.hidden(line) {
			continue
		}
		if len(rest) > 0 && rest[0].Line == line.number {
			task, rest = &rest[0], rest[1:]
			continue
		}
		text := codeSpan().ReplaceAllString(line.text, "code")
		switch nested := task != nil && line.start < task.end; {
		case !openBox.In(text) || !letter.In(text):
		case l.Format == Kiro && kiroIsOptional.In(withoutBullet(line.text)):
		case !nested:
			boxes = append(boxes, Box{Line: line.number, Text: line.text})
		case task.State == Done:
			boxes = append(boxes, Box{Line: line.number, Text: line.text, Under: task.Title})
		}
	}
	return boxes
}

// noteOtherLists finds the records that are marked as open in a JSON or YAML file's other lists, since only one is read.
func (l *List) noteOtherLists(fields []field) {
	for _, f := range fields {
		items := f.value.items()
		if len(items) == 0 || items[0].shape() != object || plainKey(f.key) == "phases" {
			continue
		}
		if first := readRecord(items[0]); len(l.Tasks) > 0 && first.Line == l.Tasks[0].Line && first.Title == l.Tasks[0].Title {
			continue
		}
		for _, item := range items {
			if item.shape() != object {
				continue
			}
			if task := readRecord(item); task.State == Open && len(task.markers) > 0 && task.Title != "" {
				l.otherRecords = append(l.otherRecords, Box{Line: task.Line, Text: task.Title})
			}
		}
	}
}
