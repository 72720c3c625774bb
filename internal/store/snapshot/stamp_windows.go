package snapshot

import (
	"io/fs"
	"os"
)

const readFlags = os.O_RDONLY

// stampOf has only the time of the last write to go by.
func stampOf(info fs.FileInfo) stamp {
	modified := info.ModTime().UnixNano()
	return stamp{modified: modified, changed: modified}
}

// agesOf gives no time of birth, since with no inode an old file that was renamed and edited could not be told from one that was brought in.
func agesOf(path string) (ages, error) { return agesByStat(path) }

// stampsHold is never asked, since no folder is watched here.
func stampsHold(string, []entry) bool { return false }
