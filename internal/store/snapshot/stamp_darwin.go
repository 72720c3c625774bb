package snapshot

import (
	"io/fs"
	"syscall"
	"time"
)

// readFlags keep an open from following a link, or waiting on a pipe, that has just replaced a file.
const readFlags = syscall.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func stampOf(info fs.FileInfo) stamp {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return stamp{}
	}
	return stamp{modified: info.ModTime().UnixNano(), changed: stat.Ctimespec.Nano(), inode: stat.Ino}
}

func agesOf(path string) (ages, error) {
	var stat syscall.Stat_t
	err := syscall.Lstat(path, &stat)
	at := ages{modified: time.Unix(stat.Mtimespec.Unix()), inode: stat.Ino}
	if stat.Birthtimespec.Sec > 0 {
		at.born = time.Unix(stat.Birthtimespec.Unix())
	}
	return at, err
}

// stampsHold is never asked, since no folder is watched here.
func stampsHold(string, []entry) bool { return false }
