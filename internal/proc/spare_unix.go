//go:build unix

package proc

import (
	"sync"
	"sync/atomic"
)

// A spare is a keeper that starts up before its program is known.
type spare struct{ started func() (tree, error) }

// offered is the spare that is on offer, if any. Whoever takes it away owns that keeper.
// There is only one, since on a small machine a second that starts up slows the work for which the first is waiting.
var offered atomic.Pointer[spare]

// Expect has a keeper start up now for the next command that may take a spare one, unless one is on offer.
// The function that it returns ends that keeper if no program has it by then.
func Expect() (done func()) {
	s := &spare{sync.OnceValues(startKeeper)}
	if !offered.CompareAndSwap(nil, s) {
		return func() {}
	}
	go func() { _, _ = s.started() }() // if it fails, Start tries again and says why
	return func() {
		if !offered.CompareAndSwap(s, nil) {
			return
		}
		if t, err := s.started(); err == nil {
			_ = t.dismiss()
		}
	}
}
