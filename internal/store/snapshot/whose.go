package snapshot

import (
	"context"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sourcegraph/conc/iter"

	"github.com/harnessd/harness/internal/text/fspath"
)

// Doubts are the files of a turn's diff that its undo must not simply take back. They are stored with the turn.
type Doubts struct {
	Others  []string `json:"others,omitempty"`  // written by another turn
	Unsure  []string `json:"unsure,omitempty"`  // by this turn, another, or both
	Unnamed []string `json:"unnamed,omitempty"` // by no tool of a turn that ran no command, and so most likely by the user
	Moved   []string `json:"moved,omitempty"`   // brought from where no snapshot reaches, so this may be the only copy
	Unsaved []string `json:"unsaved,omitempty"` // written together with what the user had typed in an editor, which no snapshot has apart
}

// Kept returns the files that are in the turn's diff, and that its undo leaves unless it is given their names.
func (d Doubts) Kept() []string { return slices.Concat(d.Unnamed, d.Moved, d.Unsaved) }

// A rival is another turn that was under way during this one.
type rival struct {
	account
	changed map[string]bool // between its snapshots
}

// Doubts sorts out what changed between two of the turn's snapshots. It is called straight after the second.
func (t *Turn) Doubts(ctx context.Context, before, after string) (doubts Doubts) {
	if t == nil {
		return doubts
	}
	diff, err := t.store.Diff(before, after)
	if err != nil || len(diff.Files) == 0 {
		return doubts // whoever asks for that diff is told why there is none
	}
	own := readLog(t.log, "")
	var rivals []rival
	for _, name := range own.overlaps {
		rivals = append(rivals, t.meet(ctx, name, after))
	}
	moved := iter.Map(diff.Files, diff.movedIn(t.began))
	for i, f := range diff.Files {
		author := t.authorOf(f, diff.onDisk(f.Path), own, rivals)
		if t.first.Load().missed(before, f) {
			author = nobody
		}
		switch author {
		case another:
			doubts.Others = append(doubts.Others, f.Path)
		case unknown:
			doubts.Unsure = append(doubts.Unsure, f.Path)
		case nobody:
			doubts.Unnamed = append(doubts.Unnamed, f.Path)
		case this:
			if moved[i] {
				doubts.Moved = append(doubts.Moved, f.Path)
			} else if _, unsaved := t.unsaved.Load(diff.onDisk(f.Path)); unsaved {
				doubts.Unsaved = append(doubts.Unsaved, f.Path)
			}
		}
	}
	return doubts
}

// meet reads another turn's log. now is a fresh snapshot of this turn's folder.
func (t *Turn) meet(ctx context.Context, name, now string) rival {
	r := rival{account: readLog(filepath.Join(filepath.Dir(t.log), name), filepath.Base(t.log)), changed: map[string]bool{}}
	if r.first == "" || r.blind {
		return r
	}
	store := t.store
	if r.root != store.root {
		store = Open(store.home, r.root, store.repos.env)
	}
	switch {
	case r.ended:
	case store == t.store:
		r.last = now
	default:
		r.last, _ = store.Take(ctx) // if it fails, so does the diff
	}
	diff, err := store.Diff(r.first, r.last)
	if err != nil {
		r.blind = true
		return r
	}
	for _, f := range diff.Files {
		r.changed[diff.onDisk(f.Path)] = true
	}
	return r
}

type author int

const (
	this author = iota
	another
	unknown
	nobody // of the turns
)

func (t *Turn) authorOf(f File, path string, own account, rivals []rival) author {
	var theyDid, theyMay bool
	logged := AsStored(path)
	for _, r := range rivals {
		inTheirTime := r.changed[path] || r.blind && fspath.Within(path, r.root)
		theyDid = theyDid || r.edited[logged] || r.owns[logged] && (inTheirTime || r.first == "") || r.alone && r.changed[path]
		theyMay = theyMay || inTheirTime && (r.commands || r.editing[logged])
	}
	t.mu.Lock()
	e, edited := t.edits[path]
	t.mu.Unlock()
	weMay := own.commands || own.editing[logged]
	switch {
	case !theyDid && !theyMay && !weMay:
		return nobody
	case !theyDid && !theyMay:
		return this
	case edited && !e.untold && !e.broken && e.from == f.Old.object.sum && e.to == f.New.object.sum:
		return this // its own edits account for every byte
	case (own.owns[logged] || own.alone || edited && e.untold) && !theyDid:
		return this
	case edited || own.owns[logged]:
		return unknown
	case theyDid || !weMay:
		return another
	}
	return unknown
}

// missed reports whether a change is in the diff from before only because that snapshot, which o may be, overlooked it.
func (o *opening) missed(before string, f File) bool {
	return o != nil && o.id == before && o.trusted && f.inPlace.changed != 0 && isBefore(time.Unix(0, f.inPlace.changed), o.began.Add(-clockTick))
}

// AsStored returns a path as it comes back from JSON, which has no way to write bytes that are not UTF-8.
func AsStored(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return string([]rune(path))
}
