package snapshot

import (
	"crypto/sha256"
	"os"
	"path"
	"sync"
	"time"
)

// A stock is what the first snapshot of a diff has, anywhere in the folder.
type stock struct {
	sums   map[[sha256.Size]byte]bool
	inodes map[uint64]bool
}

// The ages of a file tell whether it is new. What its file system does not say is zero.
type ages struct {
	born, modified time.Time
	inode          uint64
}

func agesByStat(path string) (ages, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return ages{}, err
	}
	return ages{modified: info.ModTime(), inode: stampOf(info).inode}, nil
}

// movedIn returns the test for a file that was not written after began but moved to its place,
// from an ignored path or from outside the folder. No snapshot has it where it came from.
func (d *Diff) movedIn(began time.Time) func(*File) bool {
	before := sync.OnceValue(d.stockBefore)
	return func(f *File) bool {
		if f.New.kind != file || f.New.object.size == 0 || f.New.object.sum == f.Old.object.sum {
			return false
		}
		at, err := agesOf(d.onDisk(f.Path))
		if err != nil {
			return false
		}
		old := isBefore(at.modified, began) || isBefore(at.born, began)
		if old && (at.inode == 0 && !f.Old.Exists() || at.inode != 0 && at.inode != f.inPlace.inode && !before().inodes[at.inode]) {
			return !before().sums[f.New.object.sum]
		}
		// A copy, as between two file systems, is new by every clock.
		for _, gone := range d.ignoredGone {
			if !f.Old.Exists() && (gone.name == path.Base(f.Path) || gone.object.size == f.New.object.size) {
				return !before().sums[f.New.object.sum]
			}
		}
		return false
	}
}

// isBefore allows for a file system that keeps only whole seconds. A zero time is unknown.
func isBefore(stamped, began time.Time) bool {
	if stamped.Nanosecond() == 0 {
		began = began.Add(-2 * time.Second)
	}
	return !stamped.IsZero() && stamped.Before(began)
}

func (d *Diff) stockBefore() stock {
	s := stock{map[[sha256.Size]byte]bool{}, map[uint64]bool{}}
	var add func(*entry)
	add = func(e *entry) {
		if e.kind == file {
			s.sums[e.object.sum], s.inodes[e.stamp.inode] = true, true
		}
		for i := range e.children {
			add(&e.children[i])
		}
	}
	// What can't be read counts as not recorded, so that more is kept.
	_ = d.withPacks(func(p packs) error {
		defer add(p.oldRoot)
		return p.old.loadAll(p.oldRoot)
	})
	return s
}
