package tasks

import (
	"slices"
	"strings"
	"unicode"

	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	comment  = pattern.New(`(?s)<!--.*?-->`)
	doneSign = pattern.New(`(?i)[✓✔✅\x{fe0f}]|\(done\)`)
)

// criteriaKeys are the fields of a JSON or YAML task that say what is asked. The others, such as notes, are free to change.
var criteriaKeys = strings.Fields(`description details acceptance acceptancecriteria criteria successcriteria definitionofdone
	requirements steps subtasks tests teststrategy verify verification`)

// textsIn returns the lines of all the text in a value, without the marks and notes of its parts.
func textsIn(value node) (lines []string) {
	if value.shape() == scalar {
		return strings.Split(value.text(), "\n")
	}
	for _, item := range value.items() {
		lines = append(lines, textsIn(item)...)
	}
	for _, f := range value.fields() {
		key := plainKey(f.key)
		if _, isMarker := markerKindOf(key); !isMarker && !slices.Contains(remarkLabels, key) {
			lines = append(lines, textsIn(f.value)...)
		}
	}
	return lines
}

// remarkLabels start the lines under a task that are not criteria.
var remarkLabels = []string{"dependson", "note", "notes", "status", "progress", "updatedat"}

func (l *List) criteriaOf(task *Task) []string {
	if l.Format.Syntax() != Markdown {
		return task.criteria
	}
	return strings.Split(comment().ReplaceAllString(task.Body, ""), "\n")
}

// essence returns a criterion without what a tick or a formatter changes, or "" for a line that is no criterion.
func (l *List) essence(line string) string {
	line = withoutBullet(strings.TrimSpace(line))
	if word, title, ok := cutBox(line); ok {
		if state, _ := l.Format.boxState(word); state != Blocked {
			line = title
		}
	}
	if _, isRemark := cutLabel(line, remarkLabels...); isRemark {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(`*_\`, r) {
			return -1
		}
		return r
	}, doneSign().ReplaceAllString(line, ""))
}

// LostCriterion returns a task of l and a criterion of its own that a later version of the list lacks, or nil.
func (l *List) LostCriterion(later *List) (*Task, string) {
	for i, position := range later.Match(l.Identities()) {
		was := &l.Tasks[i]
		if position < 0 || was.Body == later.Tasks[position].Body {
			continue
		}
		kept := map[string]bool{"": true}
		for _, line := range later.criteriaOf(&later.Tasks[position]) {
			kept[l.essence(line)] = true
		}
		for _, line := range l.criteriaOf(was) {
			if !kept[l.essence(line)] {
				return was, withoutBullet(strings.TrimSpace(line))
			}
		}
	}
	return nil, ""
}
