package tasks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

// An Addition is a task that is yet to be written into a list.
type Addition struct {
	Title    string   `json:"title"`
	Criteria []string `json:"criteria,omitempty"` // each one line
}

var lastNumber = pattern.New(`^(.*?)(\d+)$`)

// Append returns the list with one more task at its end, written as the others are. No byte that was there differs.
func (l *List) Append(task Addition) (*List, error) {
	var edit marker
	switch l.Format.Syntax() {
	case Markdown:
		edit = l.markdownFor(task)
	default:
		edit = l.recordFor(task)
	}
	if strings.Contains(l.text, "\r\n") {
		edit.word = strings.ReplaceAll(edit.word, "\n", "\r\n")
	}
	edit.end = edit.start
	next, err := l.edited([]marker{edit})
	if err == nil && len(next.Tasks) == len(l.Tasks)+1 && next.Tasks[len(l.Tasks)].State == Open {
		if !slices.EqualFunc(l.Tasks, next.Tasks[:len(l.Tasks)], func(a, b Task) bool { return a.Title == b.Title && a.State == b.State }) {
			return nil, l.errorAt(1, "a task can't be added without changing the others; write it in by hand")
		}
		return next, next.Check()
	}
	return nil, l.errorAt(1, "a task can't be added to a list in this shape; write it in by hand")
}

// nextID counts on from the highest of some ids, in its style: "US-009" gives "US-010".
func nextID(ids []string) string {
	prefix, width, highest := "", 1, 0
	for _, id := range ids {
		if parts := lastNumber.Groups(id); parts != nil {
			if n, err := strconv.Atoi(parts[2]); err == nil && n >= highest {
				prefix, width, highest = parts[1], len(parts[2]), n
			}
		}
	}
	return fmt.Sprintf("%s%0*d", prefix, width, highest+1)
}

func (l *List) each(read func(Task) string) (texts []string) {
	for _, task := range l.Tasks {
		texts = append(texts, read(task))
	}
	return texts
}

func (l *List) markdownFor(task Addition) marker {
	at, lead, indent := len(l.text), "- ", ""
	if len(l.Tasks) > 0 {
		last := l.Tasks[len(l.Tasks)-1]
		at = cmp.Or(l.itemsEnd, last.end)
		lead = l.text[strings.LastIndexAny(l.text[:last.markers[0].start], "\r\n")+1 : last.markers[0].start]
		indent = lead[:len(lead)-len(strings.TrimLeft(lead, " \t"))]
		lead = strings.TrimSuffix(lead, "[")
	}
	var text string
	switch l.Format {
	case Headings:
		hashes, _, _ := strings.Cut(lead, " ")
		text = fmt.Sprintf("\n\n%s Task %s: %s\n\n- [ ] Do it", hashes, nextID(l.each(func(t Task) string { return t.ID })), task.Title)
	case Kiro:
		number := nextID(l.each(func(t Task) string { return strings.Split(strings.TrimSpace(kiroNumber().FindString(t.Title)), ".")[0] }))
		text = fmt.Sprintf("\n\n%s[ ] %s. %s", lead, number, task.Title)
	case SpecKit:
		id := nextID(append(l.each(func(t Task) string { return strings.TrimLeft(specKitID().FindString(t.Title), "*[") }), "T000"))
		text = fmt.Sprintf("\n%s[ ] %s %s", lead, id, task.Title)
	default:
		text = fmt.Sprintf("\n%s[ ] %s", lead, task.Title)
	}
	for _, criterion := range task.Criteria {
		if strings.HasPrefix(criterion, "```") || strings.HasPrefix(criterion, "~~~") { // it would hide all that follows
			criterion = `\` + criterion
		}
		text += "\n" + indent + "  - " + criterion
	}
	if len(l.Tasks) == 0 && (l.text == "" || strings.HasSuffix(l.text, "\n")) {
		text = strings.TrimLeft(text, "\n") + "\n"
	}
	return marker{start: at, word: text}
}

// fieldsFor returns keys and values as JSON, which is YAML too. They are those that the last task has.
func (l *List) fieldsFor(task Addition) (fields [][2]string) {
	add := func(key string, value any) {
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // it is only text and numbers
		fields = append(fields, [2]string{key, strings.TrimSpace(text.String())})
	}
	titleKey, state, criteriaKey := "title", field{key: "passes"}, "acceptance"
	_, isTaskMaster := l.Format.Tag()
	if l.lastRecord != nil {
		for _, f := range l.lastRecord.fields() {
			kind, isMarker := markerKindOf(plainKey(f.key))
			switch key := plainKey(f.key); {
			case key == "id":
				id := nextID(l.each(func(t Task) string { return t.ID }))
				start, end, _ := f.value.span()
				if !strings.ContainsAny(l.text[start:end], `"'`) && json.Valid([]byte(id)) {
					add(f.key, json.RawMessage(id))
				} else {
					add(f.key, id)
				}
			case key == "title":
				titleKey = f.key
			case key == "acceptancecriteria":
				criteriaKey = f.key
			case isMarker && kind != blockedFlag && state.value == nil:
				state = f
			}
		}
	}
	add(titleKey, task.Title)
	switch {
	case isTaskMaster:
		add("description", strings.Join(task.Criteria, "\n"))
		add("status", "pending")
		add("dependencies", []int{})
		if !slices.ContainsFunc(task.Criteria, func(line string) bool { return new(Task).readDirective(line, marker{}) }) {
			return fields
		}
	case plainKey(state.key) == "status":
		add(state.key, "open")
	default:
		add(state.key, false)
	}
	if len(task.Criteria) > 0 {
		add(criteriaKey, task.Criteria)
	}
	return fields
}

func (l *List) recordFor(task Addition) marker {
	if l.lastRecord == nil {
		return marker{}
	}
	var written []string
	for _, f := range l.fieldsFor(task) {
		if l.Format == YAML {
			written = append(written, f[0]+": "+f[1])
		} else {
			written = append(written, strconv.Quote(f[0])+": "+f[1])
		}
	}
	if l.Format == YAML {
		at, indent := endOfItem(l.text, l.lastRecord.line())
		return marker{start: at, word: "\n" + indent + "- " + strings.Join(written, "\n"+indent+"  ")}
	}
	start, end, _ := l.lastRecord.span()
	before := l.text[len(strings.TrimRight(l.text[:start], " \t\r\n")):start]
	inner := l.text[start+1 : end]
	gap, closing := inner[:len(inner)-len(strings.TrimLeft(inner, " \t\r\n"))], inner[len(strings.TrimRight(inner[:len(inner)-1], " \t\r\n")):]
	return marker{start: end, word: strings.ReplaceAll(","+before+"{"+gap+strings.Join(written, ","+cmp.Or(gap, " "))+closing, "\r", "")}
}

// endOfItem returns where the YAML item that has a line ends, and the indent of its dash.
func endOfItem(text string, number int) (end int, indent string) {
	dash := -1
	for line := range mdLines(text) {
		switch {
		case line.number <= number && strings.HasPrefix(line.text+" ", "- "):
			dash, indent, end = line.indent, text[line.start:line.textStart], line.end
		case line.text == "" || strings.HasPrefix(line.text, "#") && line.indent <= dash:
		case line.number <= number || line.indent > dash:
			end = line.end
		default:
			return end, indent
		}
	}
	return end, indent
}
