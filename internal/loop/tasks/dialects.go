package tasks

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	specKitID      = pattern.New(`^[*\[]*T\d{3,}`)
	specKitTags    = pattern.New(`^\S+(?:\s+[*` + "`" + `]*\[[^\]]*\][*` + "`" + `]*)*`)
	kiroNumber     = pattern.New(`^[*\\\s]*(\d+(?:\.\d+)*)`)
	kiroIsOptional = pattern.New(`^\[.?\]\\?\*(?:\s|$)`)
)

// boxState reads a box as the list's own tool does.
func (f Format) boxState(word string) (State, bool) {
	if f == Kiro && word == "-" {
		return Open, true // in progress
	}
	return boxState(word)
}

// isPartOf reports whether a Kiro item such as "2.1 Write the table" belongs to a task such as "2. Store books", however it is indented.
func isPartOf(title, parent string) bool {
	part, whole := kiroNumber.Groups(title), kiroNumber.Groups(parent)
	return part != nil && whole != nil && strings.HasPrefix(part[1], whole[1]+".")
}

// notePart makes a required part's box one that must be ticked for its Kiro task to be done. It reports whether item is a part.
func (p *mdParser) notePart(line mdLine, item string) bool {
	word, title, isBox := cutBox(item)
	if !isBox || !p.inTask || p.list.Format != Kiro {
		return false
	}
	task := &p.list.Tasks[len(p.list.Tasks)-1]
	if !isPartOf(title, task.Title) {
		return false
	}
	if at := line.textStart + len(line.text) - len(item) + 1; !kiroIsOptional.In(item) {
		task.markers = append(task.markers, marker{kind: step, start: at, end: at + len(word), word: word})
	}
	return true
}

// isStaged reports whether the list says what may be done side by side.
func (l *List) isStaged() bool {
	return slices.ContainsFunc(l.Tasks, func(task Task) bool { return !task.Alone || task.Stage != l.Tasks[0].Stage })
}

// mayBeStaged is false for most lists, which then need not be read as spec-kit's too.
func mayBeStaged(text string) bool {
	return strings.Contains(text, "[P]") || strings.Contains(strings.ToLower(text), "phase")
}

// noteStage begins a new stage at each of spec-kit's phases.
func (p *mdParser) noteStage(heading string, level int) {
	if level > 0 && p.list.Format == SpecKit && strings.HasPrefix(strings.ToLower(strings.TrimLeftFunc(heading, isDecoration)), "phase") {
		p.stage++
	}
}

func isDecoration(r rune) bool { return r < 'A' || r > 'z' || r == '_' }

// applyDialect gives the task that has just begun what its tool's conventions say of it, and reports whether it is one for the loop.
func (p *mdParser) applyDialect(task *Task, item string) (counts bool) {
	switch p.list.Format {
	case Kiro:
		own := task.markers[0]
		own.kind = step
		task.Alone, task.markers = true, []marker{{kind: signOfDone, start: own.start, end: own.start}, own}
		return !kiroIsOptional.In(item)
	case SpecKit:
		task.Stage, task.Alone = p.stage+1, !strings.Contains(specKitTags().FindString(task.Title), "[P]")
		return specKitID.In(task.Title)
	default:
		return true
	}
}
