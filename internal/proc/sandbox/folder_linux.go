package sandbox

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/harnessd/harness/internal/text/fspath"
)

const folderPrefix = "harness-box-"

// makeFolder makes a box's own folder, which is locked for as long as the file is open.
func makeFolder() (string, *os.File, error) {
	removeAbandoned()
	path, err := os.MkdirTemp("", folderPrefix)
	if err != nil {
		return "", nil, err
	}
	folder, err := os.Open(path)
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(path))
	}
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_SH) // where there are no locks, none is taken for abandoned
	return path, folder, nil
}

// removeAbandoned removes the folders of boxes whose owners were killed.
var removeAbandoned = sync.OnceFunc(func() {
	paths := fspath.Glob(os.TempDir(), folderPrefix+"*")
	for _, path := range paths {
		folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		// A new one may not have its lock yet.
		if info, err := folder.Stat(); err == nil && time.Since(info.ModTime()) > time.Minute && syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = fspath.RemoveFolder(path) // the next owner tries again
		}
		_ = folder.Close()
	}
})
