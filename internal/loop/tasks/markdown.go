package tasks

import (
	"iter"
	"slices"
	"strings"
)

// A mdLine is one line of a Markdown list.
type mdLine struct {
	number     int
	start, end int    // in the list's text, without the line's ending
	indent     int    // in columns
	text       string // without the indent
	textStart  int
}

func mdLines(text string) iter.Seq[mdLine] {
	return func(yield func(mdLine) bool) {
		for start, number := 0, 1; start < len(text); number++ {
			line := mdLine{number: number, start: start, end: len(text), textStart: start}
			if length := strings.IndexAny(text[start:], "\r\n"); length >= 0 {
				line.end = start + length
			}
			for _, r := range text[start:line.end] {
				if r != ' ' && r != '\t' && r != '\u00a0' {
					break
				}
				line.textStart += len(string(r))
				if line.indent++; r == '\t' {
					line.indent += 3 - (line.indent-1)%4
				}
			}
			line.text = strings.TrimRight(text[line.textStart:line.end], " \t")
			if !yield(line) {
				return
			}
			if start = line.end + 1; strings.HasPrefix(text[line.end:], "\r\n") {
				start++
			}
		}
	}
}

// A mdParser goes through the lines once. It is not built on a Markdown library because
// real lists have boxes with no bullet, and indents, that CommonMark reads as something else.
type mdParser struct {
	list      *List
	inSection []bool // for each task, whether it is under "## Tasks"
	counts    []bool // and whether its tool takes it for one that must be done
	stage     int
	section   bool
	anyTasks  bool // a "## Tasks" heading was seen

	inTask             bool // lines indented past taskIndent belong to the last task
	taskIndent         int
	bodyStart, bodyEnd int
	afterBlank         bool

	closer    string // what ends the fence or comment that the parser is in
	openedAt  int
	hidesTask bool
}

func (l *List) parseMarkdown() error {
	p := mdParser{list: l}
	l.Tasks = make([]Task, 0, min(strings.Count(l.text, "] "), 1000)) // a guess at the boxes, which spares most lists any copying
	for line := range mdLines(l.text) {
		p.read(line)
		p.afterBlank = line.text == ""
	}
	p.endTask()
	if p.closer != "" && p.hidesTask {
		return l.errorAt(p.openedAt, "this block is never closed, so it hides the tasks after it; end it with %.20s", p.closer)
	}
	kept := l.Tasks[:0]
	for i, task := range l.Tasks {
		if p.anyTasks && !p.inSection[i] && l.Format != SpecKit {
			continue
		}
		if l.Format == Kiro {
			task.settleSteps(Kiro)
		}
		if p.counts[i] {
			kept = append(kept, task)
		}
		if p.counts[i] || l.Format == Kiro {
			l.itemsEnd = task.end
		}
	}
	l.Tasks = kept
	return nil
}

func (p *mdParser) read(line mdLine) {
	if line.text == "" {
		return
	}
	under := p.inTask && line.indent > p.taskIndent
	if under {
		p.bodyEnd = line.end
	}
	if p.hidden(line) {
		return
	}
	item := withoutBullet(line.text)
	under = p.notePart(line, item) || under
	// A line straight after a task continues it, even with no indent.
	if under || p.inTask && !p.afterBlank && item == line.text {
		if _, title, ok := cutBox(item); ok && under {
			item = title
		}
		at := marker{start: line.textStart + len(line.text) - len(item), end: line.end}
		if p.list.Tasks[len(p.list.Tasks)-1].readDirective(item, at) || under {
			p.bodyEnd = line.end
			return
		}
	}
	p.endTask()
	if word, title, ok := cutBox(item); ok && (word != "" || item != line.text) {
		p.startTask(line, line.textStart+len(line.text)-len(item)+1, word, title)
		p.counts = append(p.counts, p.applyDialect(&p.list.Tasks[len(p.list.Tasks)-1], item))
		return
	}
	heading := strings.TrimLeft(line.text, "#")
	p.noteStage(heading, len(line.text)-len(heading))
	if level := len(line.text) - len(heading); (level == 1 || level == 2) && strings.TrimSpace(heading) != heading {
		words := strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return r < 'a' || r > 'z' })
		p.section = level == 2 && len(words) > 0 && words[0] == "tasks" && !strings.ContainsAny(heading[:2], "0123456789")
		p.anyTasks = p.anyTasks || p.section
	}
	if name, ok := cutLabel(item, "branch", "branchname"); ok && p.list.Branch == "" {
		p.list.Branch = strings.Trim(name, "`")
	}
}

// hidden reports whether line is part of a fence or a comment.
func (p *mdParser) hidden(line mdLine) bool {
	if p.closer == "" {
		p.openedAt, p.hidesTask = line.number, false
		if rest, ok := strings.CutPrefix(line.text, "<!--"); ok {
			if !strings.Contains(rest, "-->") {
				p.closer = "-->"
			}
			return true
		}
		if text := withoutBullet(line.text); strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~") {
			if info := strings.TrimLeft(text, text[:1]); !strings.Contains(info, text[:1]) {
				p.closer = text[:len(text)-len(info)]
			}
		}
		return p.closer != ""
	}
	if p.closer == "-->" && strings.Contains(line.text, p.closer) ||
		strings.HasPrefix(line.text, p.closer) && strings.Trim(line.text, p.closer[:1]) == "" {
		p.closer = ""
	} else if _, _, ok := cutBox(withoutBullet(line.text)); ok {
		p.hidesTask = true
	}
	return true
}

func (p *mdParser) startTask(line mdLine, boxAt int, word, title string) {
	state, _ := p.list.Format.boxState(word)
	p.list.Tasks = append(p.list.Tasks, Task{
		Title: title, State: state, Line: line.number,
		markers: []marker{{kind: box, start: boxAt, end: boxAt + len(word), word: word}},
	})
	p.inSection = append(p.inSection, p.section)
	p.inTask, p.taskIndent, p.bodyStart, p.bodyEnd = true, line.indent, line.end, line.end
}

func (p *mdParser) endTask() {
	if p.inTask {
		body := strings.TrimLeft(p.list.text[p.bodyStart:p.bodyEnd], "\r\n")
		task := &p.list.Tasks[len(p.list.Tasks)-1]
		task.Body, task.end = strings.ReplaceAll(body, "\r\n", "\n"), p.bodyEnd
	}
	p.inTask = false
}

// readDirective takes in a line under a task, if it is one that the loop acts on. at is where the line is written.
func (t *Task) readDirective(text string, at marker) bool {
	if names, ok := cutLabel(text, "dependson"); ok {
		t.dependOn(dependencyNames(names), names, at)
		return true
	}
	if command, ok := cutLabel(text, "verify"); ok && command != "" {
		t.readVerify(command)
		return true
	}
	if group, ok := cutLabel(text, "group"); ok {
		t.Group = group
		return true
	}
	t.noteMisspeltLine(text)
	return false
}

func (t *Task) dependOn(names []string, written string, at marker) {
	at.word = written
	t.DependsOn, t.dependencyTexts = append(t.DependsOn, names...), append(t.dependencyTexts, at)
}

const longestLabel = 20

// cutLabel returns what follows "Label:" or "**Label:**".
func cutLabel(text string, labels ...string) (string, bool) {
	colon := strings.IndexByte(text[:min(len(text), longestLabel)], ':')
	if colon < 0 || !slices.Contains(labels, plainKey(strings.Trim(text[:colon], "*"))) {
		return "", false
	}
	rest := text[colon+1:]
	if strings.HasPrefix(text, "**") {
		rest = strings.TrimPrefix(rest, "**")
	}
	return strings.TrimSpace(rest), true
}

func withoutBullet(text string) string {
	rest := strings.TrimLeft(text, "0123456789")
	signs := ".)"
	if rest == text {
		signs = "-*+"
	}
	if rest == "" || !strings.Contains(signs, rest[:1]) {
		return text
	}
	if item := strings.TrimLeft(rest[1:], " \t\u00a0"); item != rest[1:] || strings.HasPrefix(item, "[") {
		return item
	}
	return text
}

// cutBox splits "[x] title". A link such as "[x](url)" is no box.
func cutBox(text string) (word, title string, ok bool) {
	inner, opened := strings.CutPrefix(text, "[")
	if !opened {
		return "", "", false
	}
	word, rest, closed := strings.Cut(inner, "]")
	_, known := boxState(word)
	title = strings.TrimSpace(rest)
	return word, title, closed && known && title != "" && !strings.ContainsAny(rest[:1], "([:")
}
