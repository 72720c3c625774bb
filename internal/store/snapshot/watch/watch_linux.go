package watch

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"weak"

	"golang.org/x/sys/unix"
)

const events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF

// localSystems are those that only this kernel writes to.
var localSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
	unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
}

// A watcher is an inotify instance. Nothing waits on it: each round reads what has queued up.
// A library's watcher would hand the notices over later, and so could not say that there is none.
type watcher struct {
	fd     int
	mounts int // the table of mounts, whose changes inotify does not tell of
	most   int // watches
	opened time.Time

	mu      sync.RWMutex // guards the rest
	clock   uint64
	lost    uint64           // when the queue last overflowed, or something was mounted
	changed map[int32]uint64 // when each watched folder last did
	buffer  [16 << 10]byte
}

// A process shares one watcher, since a user may have only 128, and their editor needs some. It is closed once no mark of it is left.
var (
	sharing sync.Mutex
	shared  weak.Pointer[watcher]
)

// Begin starts a round. Where no watcher can be had, it watches nothing.
func Begin() Round {
	sharing.Lock()
	defer sharing.Unlock()
	w := shared.Value()
	if w == nil || w.isWornOut() {
		if w = open(); w == nil {
			return Round{}
		}
		shared = weak.Make(w)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readNotices()
	return Round{w, w.clock}
}

func open() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	mounts, err := unix.Open("/proc/self/mounts", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		_ = unix.Close(fd)
		return nil
	}
	// Most of the user's allowance is left to their other programs. If it can't be read, nothing is watched.
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	allowance, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	w := &watcher{fd: fd, mounts: mounts, most: allowance / 4, opened: time.Now(), changed: map[int32]uint64{}}
	runtime.AddCleanup(w, func(fds [2]int) { _, _ = unix.Close(fds[0]), unix.Close(fds[1]) }, [2]int{fd, mounts})
	return w
}

// isWornOut reports whether a watcher is full, and may be so with folders that nobody works in any more.
func (w *watcher) isWornOut() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return len(w.changed) >= w.most && time.Since(w.opened) > time.Hour
}

func (w *watcher) readNotices() {
	w.clock++
	if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(w.mounts), Events: unix.POLLPRI}}, 0); ready > 0 || err != nil {
		w.lost = w.clock
	}
	for {
		n, err := unix.Read(w.fd, w.buffer[:])
		if err != nil {
			if !errors.Is(err, unix.EAGAIN) {
				w.lost = w.clock
			}
			return
		}
		for rest := w.buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			id, mask, nameSize := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:]), binary.NativeEndian.Uint32(rest[12:])
			rest = rest[unix.SizeofInotifyEvent+nameSize:]
			switch _, watched := w.changed[id]; {
			case mask&unix.IN_Q_OVERFLOW != 0:
				w.lost = w.clock
			case mask&unix.IN_IGNORED != 0:
				delete(w.changed, id)
			case watched:
				w.changed[id] = w.clock
			}
		}
	}
}

// Mark is called before the folder at path is read. One that can't be watched gets the zero Mark.
func (r Round) Mark(path string) Mark {
	w := r.watcher
	if w == nil {
		return Mark{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// Without IN_MASK_ADD, a folder that is already watched is deaf for a moment.
	added, err := unix.InotifyAddWatch(w.fd, path, events|unix.IN_MASK_ADD|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if err != nil {
		return Mark{}
	}
	id := int32(added)
	if _, known := w.changed[id]; !known {
		if len(w.changed) >= w.most || !isLocal(path) {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // it fails if the folder has just gone
			return Mark{}
		}
		w.changed[id] = 0
	}
	return Mark{r, id}
}

func isLocal(path string) bool {
	var system unix.Statfs_t
	return unix.Statfs(path, &system) == nil && slices.Contains(localSystems, uint32(system.Type))
}

// Unchanged reports whether a folder has the same names as when it was marked, and its files the same bytes and modes.
// It says nothing of what is in its sub-folders.
func (r Round) Unchanged(m Mark) bool {
	if r.watcher == nil || m.watcher != r.watcher {
		return false
	}
	m.watcher.mu.RLock()
	defer m.watcher.mu.RUnlock()
	changed, watched := m.watcher.changed[m.id]
	return watched && max(changed, m.watcher.lost) <= m.time
}

// Covers reports whether a write to a file is sure to be noticed in its folder, which it is not if the file has another name.
func Covers(file fs.FileInfo) bool {
	stat, ok := file.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 1
}
