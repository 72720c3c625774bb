package tasks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	dependencyPiece = pattern.New(`(?:\([^)]*\)|[^,;])+`)
	numberOrRemark  = pattern.New(`\([^)]*\)|\d+(?:-#?\d+)?`)
)

// LostDependency returns a task of l, and one that it depends on there but not in a later version of the list, or nil.
func (l *List) LostDependency(later *List) (task, needed *Task) {
	positions := later.Match(l.Identities())
	for i := range l.Tasks {
		if needed := l.lostBy(i, later, positions); needed != nil {
			return &l.Tasks[i], needed
		}
	}
	return nil, nil
}

func (l *List) lostBy(i int, later *List, positions []int) *Task {
	for _, id := range l.Tasks[i].DependsOn {
		j := l.Index(id)
		switch {
		case j < 0:
		case positions[i] < 0:
			// It may be back under another title, and would then no longer wait.
			if l.Tasks[i].State != Done && l.Tasks[j].State != Done {
				return &l.Tasks[j]
			}
		case positions[j] < 0 || !slices.Contains(later.Tasks[positions[i]].DependsOn, later.Tasks[positions[j]].ID):
			return &l.Tasks[j]
		}
	}
	return nil
}

// Renumber returns a later version of l in which the dependencies that were left as written name the tasks that they
// named in l. No other byte differs. [List.LostDependency] says whether that has mended them all.
func (l *List) Renumber(later *List) *List {
	if lost, _ := l.LostDependency(later); lost == nil {
		return later
	}
	positions := later.Match(l.Identities())
	newIDs := map[string]string{}
	for i, position := range positions {
		if position >= 0 {
			newIDs[l.Tasks[i].ID] = later.Tasks[position].ID
		}
	}
	var edits []marker
	for i, position := range positions {
		if position < 0 || l.lostBy(i, later, positions) == nil {
			continue
		}
		written := later.Tasks[position].dependencyTexts
		if !slices.EqualFunc(l.Tasks[i].dependencyTexts, written, func(a, b marker) bool { return a.word == b.word }) {
			continue
		}
		for _, text := range written {
			source := later.text[text.start:text.end]
			text.word = strings.Replace(source, text.word, withNewIDs(text.word, newIDs), 1)
			edits = append(edits, text)
		}
	}
	if len(edits) == 0 {
		return later
	}
	next, err := later.edited(edits)
	if err != nil || !later.differsOnlyBy(nil, next) {
		return later
	}
	return next
}

// withNewIDs rewrites the ids in what follows "Depends on:", and leaves titles and remarks alone.
func withNewIDs(text string, newIDs map[string]string) string {
	return dependencyPiece().ReplaceAllStringFunc(text, func(piece string) string {
		name := strings.Trim(withoutRemarks(piece), decoration)
		if _, numbered := numbersIn(name); !numbered {
			return strings.Replace(piece, name, cmp.Or(newIDs[name], name), 1)
		}
		return numberOrRemark().ReplaceAllStringFunc(piece, func(numbers string) string {
			old, _ := numbersIn(numbers)
			ids := make([]string, len(old))
			for i, id := range old {
				ids[i] = cmp.Or(newIDs[id], id)
			}
			if slices.Equal(ids, old) {
				return numbers
			}
			return asRange(ids)
		})
	})
}

// asRange writes ids as "3-5" if they follow one another, and else as a list.
func asRange(ids []string) string {
	span := ids[0] + "-" + ids[len(ids)-1]
	if spanned, _ := numbersIn(span); len(ids) > 1 && slices.Equal(spanned, ids) {
		return span
	}
	return strings.Join(ids, ", ")
}
