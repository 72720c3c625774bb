package tool

import (
	"os"
	"path/filepath"

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/fspath"
)

// Reach calls use with a path to an existing file. In a sandbox, that leads to the very file which was checked.
func (p Place) Reach(path string, use func(path string) error) error {
	if p.Check == nil {
		return use(path)
	}
	real := fspath.Real(path)
	if err := p.Check(Reads, real); err != nil {
		return err
	}
	pinned, release, err := sandbox.Pin(real)
	if err != nil {
		return err
	}
	defer release()
	return use(pinned)
}

// Replace is [Place.Reach] for a file at a real path that use puts in place by a rename. It makes the file's folder.
func (p Place) Replace(real string, use func(path string) error) error {
	if p.Check == nil {
		if err := os.MkdirAll(filepath.Dir(real), 0o777); err != nil {
			return err
		}
		return use(real)
	}
	if err := p.Check(Writes, real); err != nil {
		return err
	}
	folder, release, err := sandbox.PinFolder(filepath.Dir(real))
	if err != nil {
		return err
	}
	defer release()
	return use(filepath.Join(folder, filepath.Base(real)))
}
