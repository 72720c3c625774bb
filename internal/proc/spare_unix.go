//go:build unix

package proc

import (
	"slices"
	"sync"
)

// A spare is a keeper that starts up before its program is known.
type spare struct{ started func() (tree, error) }

// A shelf holds the spares that are on offer. Whoever takes one off it owns that keeper.
type shelf struct {
	mu      sync.Mutex
	offered []*spare
}

var spares shelf

// Expect has keepers start up now for the next commands that may take a spare one, until count are on offer.
// The function that it returns ends those of them that no program has by then.
func Expect(count int) (done func()) {
	added := spares.fill(count)
	go func() {
		for _, s := range added {
			_, _ = s.started() // if it fails, Start tries again and says why
		}
	}()
	return func() {
		for _, s := range added {
			if !spares.take(s) {
				continue
			}
			if t, err := s.started(); err == nil {
				_ = t.dismiss()
			}
		}
	}
}

func (f *shelf) fill(count int) (added []*spare) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.offered) < count {
		s := &spare{sync.OnceValues(startKeeper)}
		f.offered, added = append(f.offered, s), append(added, s)
	}
	return added
}

// take reports whether s was still on offer.
func (f *shelf) take(s *spare) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.Index(f.offered, s)
	if i >= 0 {
		f.offered = slices.Delete(f.offered, i, i+1)
	}
	return i >= 0
}

// takeFirst returns the spare that has had the longest to start, or nil.
func (f *shelf) takeFirst() *spare {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.offered) == 0 {
		return nil
	}
	first := f.offered[0]
	f.offered = f.offered[1:]
	return first
}
