package snapshot

import (
	"io/fs"
	"slices"

	"github.com/harnessd/harness/internal/store/snapshot/watch"
)

// A listing is all that a folder's entries were worked out from. While that is the same, the folder need not be read again.
type listing struct {
	mark         watch.Mark
	rules        uint64          // their digest
	tracked      map[string]bool // for each name that the rules ignore, whether git has it nevertheless
	names, bytes int64
}

// leavesOut is [rules.leaveOut], and notes what that took from the index.
func (l *listing) leavesOut(info fs.FileInfo, rules rules) bool {
	if !rules.ignores(info.Name(), info.IsDir()) {
		return false
	}
	if l.tracked == nil {
		l.tracked = map[string]bool{}
	}
	l.tracked[info.Name()] = rules.tracks(info.Name())
	return !l.tracked[info.Name()]
}

// stillHolds reports whether nothing that the listing rests on has changed. mark is of the folder that is now at its path.
func (l *listing) stillHolds(round watch.Round, mark watch.Mark, rules rules) bool {
	if !mark.Same(l.mark) || !round.Unchanged(l.mark) || rules.digest != l.rules {
		return false
	}
	for name, tracked := range l.tracked {
		if rules.tracks(name) != tracked {
			return false
		}
	}
	return true
}

// reuse gives e the entries of its previous self if they are known to be right, and then returns the rules below it.
func (sc *scanner) reuse(dir string, e, previous *entry, mark watch.Mark, rules rules) (_ rules, reused bool) {
	if previous.listing == nil || slices.ContainsFunc(previous.children, isUnreadable) {
		return rules, false
	}
	if previous.child(".gitignore").kind != absent {
		rules = rules.withOwn(dir)
	}
	if !previous.listing.stillHolds(sc.round, mark, rules) || !sc.trusting && !stampsHold(dir, previous.children) {
		return rules, false
	}
	if sc.trusting {
		sc.unchecked.Store(true)
	}
	e.children, e.listing = previous.children, previous.listing
	if slices.ContainsFunc(e.children, isFolder) { // the scan of those writes to their entries
		e.children = slices.Clone(e.children)
	}
	for i := range e.children {
		if child := &e.children[i]; child.kind.isFolder() {
			*child = entry{record: record{name: child.name, kind: folder, perm: child.perm}}
		}
	}
	return rules, true
}

func isUnreadable(e entry) bool { return e.kind == unreadable }
func isFolder(e entry) bool     { return e.kind.isFolder() }
