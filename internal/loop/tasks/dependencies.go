package tasks

import (
	"slices"
	"strconv"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

// decoration is what may stand around the name of a dependency.
const decoration = " \t.`*_[]\"'"

const longestRange = 100

// dependencyNames splits what follows "Depends on:" into ids or titles.
func dependencyNames(text string) []string {
	var names []string
	for piece := range strings.FieldsFuncSeq(withoutRemarks(text), func(r rune) bool { return r == ',' || r == ';' }) {
		piece = strings.Trim(piece, decoration)
		switch strings.ToLower(piece) {
		case "", "none", "nothing", "n/a", "-", "—":
			continue
		}
		if ids, ok := numbersIn(piece); ok {
			names = append(names, ids...)
		} else {
			names = append(names, piece)
		}
	}
	return names
}

func withoutRemarks(text string) string {
	depth := 0
	return strings.Map(func(r rune) rune {
		switch {
		case r == '(':
			depth++
		case r == ')' && depth > 0:
			depth--
		case depth == 0:
			return r
		}
		return -1
	}, text)
}

// numbersIn reads "1", "#2 and #3", "task 4" or "5-7".
func numbersIn(text string) (ids []string, ok bool) {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		if word == "and" || word == "&" || word == "task" || word == "tasks" {
			continue
		}
		from, to, isRange := strings.Cut(strings.ReplaceAll(word, "#", ""), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first || last-first > longestRange {
			return nil, false
		}
		for n := first; n <= last; n++ {
			ids = append(ids, strconv.FormatUint(n, 10))
		}
	}
	return ids, len(ids) > 0
}

// label matches the id with which a title starts, as in "T001 Create the project".
var label = pattern.New(`^[*\[]*([A-Za-z]+-?\d[\w.]*?|\d+\.\d+)[*\]:.)]*(?:\s|$)`)

// resolveDependencies turns the names of dependencies into ids. Other tools' plans have prose there too, and that is left out.
func (l *List) resolveDependencies() {
	var byName map[string][]int
	for i := range l.Tasks {
		task := &l.Tasks[i]
		if len(task.DependsOn) == 0 {
			continue
		}
		ids := make([]string, 0, len(task.DependsOn))
		for _, name := range task.DependsOn {
			if l.Index(name) >= 0 {
				ids = append(ids, name)
				continue
			}
			if byName == nil {
				byName = l.byName()
			}
			if named := l.idsNamed(name, byName); len(named) > 0 || l.Format != l.Format.Syntax() {
				ids = append(ids, named...)
			} else {
				ids = append(ids, name) // Check names it
			}
		}
		task.DependsOn = ids
	}
}

func (l *List) byName() map[string][]int {
	positions := l.byTitle()
	for i, task := range l.Tasks {
		if found := label.Groups(task.Title); found != nil && found[1] != task.Title {
			positions[found[1]] = append(positions[found[1]], i)
		}
		if task.name != "" && !slices.Contains(positions[task.name], i) {
			positions[task.name] = append(positions[task.name], i)
		}
	}
	return positions
}

// idsNamed reads a title, or labels such as "T001 and T003-T005". It returns nothing if any of them is unknown.
func (l *List) idsNamed(name string, byName map[string][]int) (ids []string) {
	if same := byName[name]; len(same) == 1 {
		return []string{l.Tasks[same[0]].ID}
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(name, "–", "-")) {
		from, to := byName[word], byName[word]
		if first, last, isRange := strings.Cut(word, "-"); isRange && from == nil {
			from, to = byName[first], byName[last]
		}
		if word == "and" || word == "&" {
			continue
		}
		if len(from) != 1 || len(to) != 1 || to[0] < from[0] || to[0]-from[0] > longestRange {
			return nil
		}
		for _, task := range l.Tasks[from[0] : to[0]+1] {
			ids = append(ids, task.ID)
		}
	}
	return ids
}
