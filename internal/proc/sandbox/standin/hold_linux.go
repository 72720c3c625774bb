package standin

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/harnessd/harness/internal/text/fspath"
)

// hold makes a stand-in if there is none, and returns it with a shared lock. It returns nil where none can be made.
func hold(place Place) (*os.File, error) {
	for {
		err := create(place)
		if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil, nil
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		file, err := open(place.Path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // Its last user has just removed it.
		}
		if errors.Is(err, fs.ErrPermission) { // It is another user's.
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH) // On a file system with no locks, it is never removed.
		if isAt(file) {
			return file, nil
		}
		_ = file.Close()
	}
}

func create(place Place) error {
	if !place.IsFile {
		return os.Mkdir(place.Path, fs.ModeSticky|0o755)
	}
	file, err := os.OpenFile(place.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.ModeSticky|0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(neutralText(place.Path))
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(place.Path) // Half of the text would be an error to its reader.
	}
	return err
}

// open neither follows a link nor waits for a pipe, which a sandboxed program may just have put there.
func open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// isAt reports whether an open file still has its name.
func isAt(file *os.File) bool {
	opened, err := file.Stat()
	now, _ := os.Lstat(file.Name())
	return err == nil && os.SameFile(opened, now)
}

// release unlocks a stand-in, and removes it if nobody else holds it.
func release(file *os.File) {
	defer syscall.Flock(int(file.Fd()), syscall.LOCK_UN) //nolint:errcheck // Closing the file does it too.
	info, err := file.Stat()
	if err != nil || !fspath.HasStandInMark(info) || syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil || !isAt(file) {
		return
	}
	// Only an empty folder can be removed, so a folder needs no look first.
	if info.IsDir() && syscall.Rmdir(file.Name()) == nil || !info.IsDir() && IsVacant(file.Name()) && syscall.Unlink(file.Name()) == nil {
		return
	}
	if !IsVacant(file.Name()) { // The user has filled it, so it is theirs now.
		_ = file.Chmod(info.Mode() &^ fs.ModeSticky)
	}
}
