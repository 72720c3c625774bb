// Package watch tells, without reading a folder again, that nothing in it has changed since it was last read.
//
// It is for local file systems on Linux, where the kernel queues its notice before the call that made a change returns.
// The kernel gives none for a write through a hard link in another folder, or through a memory map that is still open.
package watch

// A Round is one pass over a tree. It knows of every change from before it began. The zero Round watches nothing.
type Round struct {
	watcher *watcher
	time    uint64
}

// A Mark stands for a folder as it was in some round. The zero Mark is never unchanged.
type Mark struct {
	Round
	id int32
}

// Same reports whether two marks are of one folder, wherever it has been moved to.
func (m Mark) Same(other Mark) bool { return m.watcher == other.watcher && m.id == other.id }
