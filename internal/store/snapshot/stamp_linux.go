package snapshot

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// readFlags keep an open from following a link, or waiting on a pipe, that has just replaced a file.
const readFlags = syscall.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func stampOf(info fs.FileInfo) stamp {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return stamp{}
	}
	return stamp{modified: info.ModTime().UnixNano(), changed: stat.Ctim.Nano(), inode: stat.Ino}
}

func agesOf(path string) (ages, error) {
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_MTIME|unix.STATX_INO, &stat); err != nil {
		return agesByStat(path) // an old kernel or a sandbox may lack statx
	}
	at := ages{modified: time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec)), inode: stat.Ino}
	if stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec != 0 {
		at.born = time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
	}
	return at, nil
}

// stampsHold reports whether each of a folder's files is surely as it was recorded. It does half the work of listing the folder again.
func stampsHold(dir string, children []entry) bool {
	fd, err := unix.Open(dir, readFlags|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	for i := range children {
		child := &children[i]
		if !child.kind.hasContent() && child.kind != tooLarge {
			continue
		}
		if unix.Fstatat(fd, child.name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil ||
			child.stamp != (stamp{stat.Mtim.Nano(), stat.Ctim.Nano(), stat.Ino}) || child.object.size != stat.Size {
			return false
		}
	}
	return true
}
