package tasks

import (
	"slices"
	"strings"
	"sync"
	"unicode"
)

// An Identity tells a task from the others of its list, even after they were reordered or added to.
type Identity struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Nth   int    `json:"nth,omitempty"` // how many earlier tasks have the same title
}

// A titleIndex is made when it is first needed, since most lists are only read.
type titleIndex struct {
	once       sync.Once
	positions  map[string][]int
	identities []Identity
}

func (l *List) indexTitles() *titleIndex {
	x := &l.titles
	x.once.Do(func() {
		x.positions, x.identities = l.byTitle(), make([]Identity, len(l.Tasks))
		for title, positions := range x.positions {
			for nth, i := range positions {
				x.identities[i] = Identity{ID: l.Tasks[i].ID, Title: title, Nth: nth}
			}
		}
	})
	return x
}

// Identities returns the identity of each task. They are shared, and so never changed.
func (l *List) Identities() []Identity { return l.indexTitles().identities }

// Match returns the position in l of each of the tasks that an earlier version of it had, or -1 for one that is gone.
// No two get the same position.
func (l *List) Match(earlier []Identity) []int {
	positions := make([]int, len(earlier))
	if len(earlier) == 0 || slices.Equal(earlier, l.Identities()) { // most versions differ only in their marks
		for i := range positions {
			positions[i] = i
		}
		return positions
	}
	byTitle := l.indexTitles().positions
	sameIDAndTitle := func(old Identity) int {
		if i := l.Index(old.ID); i >= 0 && l.Tasks[i].ownID && l.Tasks[i].Title == old.Title {
			return i
		}
		return -1
	}
	sameTitle := func(old Identity) int {
		if same := byTitle[old.Title]; old.Nth >= 0 && old.Nth < len(same) {
			return same[old.Nth]
		}
		return -1
	}
	reworded := func(old Identity) int {
		if i := l.Index(old.ID); i >= 0 && (l.Tasks[i].ownID || annotates(l.Tasks[i].Title, old.Title)) {
			return i
		}
		return -1
	}
	for i := range positions {
		positions[i] = -1
	}
	taken := make([]bool, len(l.Tasks))
	for _, rule := range []func(Identity) int{sameIDAndTitle, sameTitle, reworded} {
		for i, old := range earlier {
			if positions[i] >= 0 {
				continue
			}
			if found := rule(old); found >= 0 && !taken[found] {
				positions[i], taken[found] = found, true
			}
		}
	}
	return positions
}

// SharesTitle reports whether another task has the title of the one at position.
func (l *List) SharesTitle(position int) bool {
	return len(l.indexTitles().positions[l.Tasks[position].Title]) > 1
}

// annotates reports whether title is old with decoration or a remark, as in "~~old~~ (done)".
func annotates(title, old string) bool {
	words := func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), " ") + " "
	}
	return strings.HasPrefix(words(title), words(old))
}
