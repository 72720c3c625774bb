package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// A placeholder is an empty folder that stands where a protected one could be made, so that a mount can go on it.
// Its sticky bit tells it from a user's, also after a crash. Each box that uses it has a shared lock on it,
// since to remove it would take the mount away in every sandbox.

func isPlaceholder(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() || info.Mode()&fs.ModeSticky == 0 {
		return false
	}
	entries, _ := os.ReadDir(path)
	return len(entries) == 0
}

// holdPlaceholder returns nil where none can be made, since nothing in the sandbox can make a folder there either.
func holdPlaceholder(path string) (*os.File, error) {
	for {
		err := os.Mkdir(path, fs.ModeSticky|0o755)
		if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil, nil
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue // another box has just let go of it
		}
		if err != nil {
			return nil, err
		}
		_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_SH) // on a file system with no locks, it is never removed
		if isAt(folder, path) {
			return folder, nil
		}
		_ = folder.Close()
	}
}

func isAt(folder *os.File, path string) bool {
	opened, err := folder.Stat()
	now, _ := os.Lstat(path)
	return err == nil && os.SameFile(opened, now)
}

func releasePlaceholder(path string, folder *os.File) {
	if folder == nil {
		return
	}
	defer folder.Close()
	info, err := folder.Stat()
	if err != nil || info.Mode()&fs.ModeSticky == 0 || syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil || !isAt(folder, path) {
		return
	}
	if syscall.Rmdir(path) != nil { // the user has put something in it, so it is theirs now
		_ = folder.Chmod(info.Mode().Perm())
	}
}
