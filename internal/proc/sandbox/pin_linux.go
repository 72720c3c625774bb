package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Pin returns another path to the file or folder at real, which has no links in it, and which leads there until release is called.
// It is for work from outside a box: a process inside could put a link in the place of a path that has been checked.
func Pin(real string) (pinned string, release func(), err error) {
	fd, err := unix.Open(real, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", nil, &fs.PathError{Op: "open", Path: real, Err: err}
	}
	pinned, release = fmt.Sprint("/proc/self/fd/", fd), func() { _ = unix.Close(fd) }
	if reached, _ := os.Readlink(pinned); reached != real {
		release()
		return "", nil, fmt.Errorf("%s has just been replaced", real)
	}
	return pinned, release, nil
}

// PinFolder is [Pin] for a folder that is made, with those above it, if it is not there.
func PinFolder(real string) (pinned string, release func(), err error) {
	if pinned, release, err = Pin(real); !errors.Is(err, fs.ErrNotExist) {
		return pinned, release, err
	}
	parent, release, err := PinFolder(filepath.Dir(real))
	if err != nil {
		return "", nil, err
	}
	defer release()
	if err := os.Mkdir(filepath.Join(parent, filepath.Base(real)), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", nil, err
	}
	return Pin(real)
}
