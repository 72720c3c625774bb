package tasks

import (
	"strconv"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	taskHeading = pattern.New(`^(#{2,4})\s+[^\pL\pN]*(?i:task)\s+([A-Z]?\d[\w.]*?)(?:[.:)]?\s|[.:)]?$|[:：])[\s:—–-]*(.*)`)
	anyHeading  = pattern.New(`^#{1,6}\s`)
	headingSign = pattern.New(`\s*(?:[✅✔✓]\x{fe0f}?|\((?i:done|complete|completed)\)|\[(?i:x|done)\])`)
)

// doneSuffix marks the heading of a task that has no box.
const doneSuffix = " ✅"

// A sectionParser reads a plan in which each "Task N" heading is a task, and the boxes under it are its steps.
type sectionParser struct {
	list       *List
	fences     mdParser
	level      int  // of the last task's heading
	bodyStart  int  // of its section
	ended      bool // another heading has come since
	underTasks bool // that was "## Tasks"
}

func (l *List) parseHeadings() {
	p := sectionParser{list: l}
	for line := range mdLines(l.text) {
		if line.text != "" {
			p.read(line)
		}
	}
	for i := range l.Tasks {
		task := &l.Tasks[i]
		task.Body = strings.ReplaceAll(strings.TrimLeft(task.Body, "\r\n"), "\r\n", "\n")
		task.settleSteps(Headings)
	}
}

func (p *sectionParser) read(line mdLine) {
	var heading []string
	if strings.HasPrefix(line.text, "##") {
		heading = taskHeading.Groups(line.text)
	}
	if heading != nil && p.follows(heading) {
		p.fences.closer = "" // plans quote Markdown that has fences of its own, which leaves one open
	}
	item := withoutBullet(line.text)
	word, title, isBox := cutBox(item)
	switch hidden := p.fences.hidden(line); {
	case hidden:
	case heading != nil && (len(p.list.Tasks) == 0 || p.ended || len(heading[1]) <= p.level):
		p.start(line, heading)
	case strings.HasPrefix(line.text, "#") && anyHeading.In(line.text):
		p.ended = p.ended || strings.IndexAny(line.text, " \t") <= p.level
		p.underTasks = strings.EqualFold(strings.Trim(line.text, "# "), "tasks")
	case isBox && len(p.list.Tasks) > 0 && (!p.ended || strings.HasPrefix(strings.TrimLeft(title, "*"), "Step")):
		at := line.textStart + len(line.text) - len(item) + 1
		p.ended, p.last().markers = false, append(p.last().markers, marker{kind: step, start: at, end: at + len(word), word: word})
	case isBox:
		if !p.underTasks {
			p.list.closingBoxes++
		}
		if p.list.looseBoxes++; Headings.boxIs(word, Open) {
			p.list.otherRecords = append(p.list.otherRecords, Box{Line: line.number, Text: line.text})
		}
	case len(p.list.Tasks) > 0 && !p.ended:
		p.last().readDirective(item, marker{start: line.textStart + len(line.text) - len(item), end: line.end})
	}
	if len(p.list.Tasks) > 0 && !p.ended {
		p.last().end = line.end
		p.last().Body = p.list.text[p.bodyStart:line.end]
	}
}

func (p *sectionParser) last() *Task { return &p.list.Tasks[len(p.list.Tasks)-1] }

// follows reports whether a heading is that of the very next task.
func (p *sectionParser) follows(heading []string) bool {
	if len(p.list.Tasks) == 0 || len(heading[1]) != p.level {
		return false
	}
	previous, err := strconv.Atoi(p.last().ID)
	return err == nil && heading[2] == strconv.Itoa(previous+1)
}

func (p *sectionParser) start(line mdLine, heading []string) {
	end := line.textStart + len(line.text)
	sign := marker{kind: signOfDone, start: end, end: end}
	if at := headingSign().FindStringIndex(line.text); at != nil {
		sign.start, sign.end, sign.word = line.textStart+at[0], line.textStart+at[1], line.text[at[0]:at[1]]
	}
	title := strings.Trim(headingSign().ReplaceAllString(heading[3], ""), " *")
	p.list.Tasks = append(p.list.Tasks, Task{ID: heading[2], ownID: true, Title: title, Line: line.number, Alone: true, markers: []marker{sign}})
	p.level, p.bodyStart, p.ended, p.list.closingBoxes = len(heading[1]), line.end, false, 0
}

// holdsMostBoxes tells a plan in sections from a plain list that has a heading such as "Task 1".
func (l *List) holdsMostBoxes() bool {
	steps := 0
	for _, task := range l.Tasks {
		steps += len(task.markers) - 1
	}
	return len(l.Tasks) > 0 && steps >= l.looseBoxes || len(l.Tasks) > 1 && steps >= l.looseBoxes-l.closingBoxes
}
