// Package warden is the first process inside a sandbox. It is the keeper of the sandbox's tree, hands sockets of the
// sandbox's own loopback to its owner, and at the end takes back what no mount could prevent, even if its owner has died.
//
// Like a plain keeper it is the owner's binary, entered from an init, so it imports little.
package warden

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/proc/sandbox/standin"
)

// A Watch says how some names in writable folders must be left. A mount can't guard a link, or a name that is not in use.
type Watch struct {
	Absent  []string          // must not come to exist, except as empty folders and stand-ins
	Links   map[string]string // must keep their targets
	Plain   []string          // files and folders in which no link may appear, but those in Known
	Known   map[string]string // the links that were in Plain
	Skipped []string          // folders of Plain that are read only
	// StandIns and Mounted are guarded by read-only mounts, each of which goes if its path is removed from outside.
	StandIns []string // must then stay out of use
	Mounted  []string // are the other folders
}

// NoteLinks fills in Known.
func (w *Watch) NoteLinks() { w.Known = w.linksInPlain() }

func (w *Watch) linksInPlain() map[string]string {
	links := map[string]string{}
	for _, root := range w.Plain {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && slices.Contains(w.Skipped, path) {
				return fs.SkipDir
			}
			if err == nil && entry.Type() == fs.ModeSymlink {
				links[path], _ = os.Readlink(path)
			}
			return nil // what is not there holds no link
		})
	}
	return links
}

// Sweep puts things back as they must be, and says what it did. It deletes nothing: what is in the way is moved aside.
func (w *Watch) Sweep() (notices []string) {
	tell := func(path, why, aside string, err error) {
		if err != nil {
			notices = append(notices, fmt.Sprintf("%s %s while a sandboxed program ran, and that could not be undone (%v): check it before you go on.", path, why, err))
		} else {
			notices = append(notices, fmt.Sprintf("%s %s while a sandboxed program ran, and would act outside the sandbox. "+
				"It is now %s: if it is yours, move it back once the work has ended.", path, why, aside))
		}
	}
	// First, since the rest would follow such a link, and may be done from outside.
	for _, path := range slices.Concat(w.Absent, w.Plain, slices.Collect(maps.Keys(w.Links))) {
		if link := linkAbove(path); link != "" {
			aside, err := moveAside(link)
			if tell(link, "was made a link", aside, err); err != nil {
				return notices
			}
		}
	}
	for path, target := range w.Links {
		if now, _ := os.Readlink(path); now != target {
			aside, err := moveAside(path)
			tell(path, "was replaced", aside, errors.Join(err, os.Symlink(target, path)))
		}
	}
	for _, path := range w.Absent {
		if isInUse(path) {
			aside, err := moveAside(path)
			tell(path, "was made", aside, err)
		}
	}
	for path, target := range w.linksInPlain() {
		if w.Known[path] != target && filepath.Ext(path) != refused && filepath.Ext(filepath.Dir(path)) != refused {
			aside, err := moveAside(path)
			tell(path, "was made a link", aside, err)
		}
	}
	return notices
}

// linkAbove returns the outermost of a path's folders that is a link, or "". None was when the watch began.
func linkAbove(path string) (link string) {
	for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Readlink(folder); err == nil {
			link = folder
		}
	}
	return link
}

func isInUse(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return errors.Is(err, fs.ErrPermission) // its folder was locked against us
	}
	if !info.IsDir() {
		return !standin.IsVacant(path)
	}
	entries, err := os.ReadDir(path)
	return err != nil || len(entries) > 0
}

const (
	refused  = ".refused"
	keptName = "kept"
)

// asideFolder returns the folder for the nth file that is moved from path.
func asideFolder(path string, n int) string {
	if n == 1 {
		return path + refused
	}
	return fmt.Sprintf("%s.%d%s", path, n, refused)
}

// MovedFrom returns where sweeps have moved what was at path.
func MovedFrom(path string) (kept []string) {
	for n := 1; ; n++ {
		if info, err := os.Lstat(asideFolder(path, n)); err != nil || !info.IsDir() {
			return kept
		}
		kept = append(kept, filepath.Join(asideFolder(path, n), keptName))
	}
}

// Forget removes the folder of a path from [MovedFrom], if it keeps nothing any more.
func Forget(kept string) {
	folder := filepath.Dir(kept)
	parent, err := os.OpenRoot(filepath.Dir(folder))
	if err != nil {
		return
	}
	defer parent.Close()
	name := filepath.Base(folder)
	if entries, _ := fs.ReadDir(parent.FS(), name); len(entries) == 1 && entries[0].Name() == ".gitignore" {
		_, _ = parent.Remove(filepath.Join(name, ".gitignore")), parent.Remove(name) // Git does not see what stays.
	}
}

// moveAside moves path into a new folder beside it, and returns its name from there. The folder has git ignore
// all that is in it, since the file may be the user's own, with secrets that its former name kept out of commits.
func moveAside(path string) (string, error) {
	if info, err := os.Stat(filepath.Dir(path)); err == nil && info.Mode().Perm()&0o700 != 0o700 {
		_ = os.Chmod(filepath.Dir(path), info.Mode()|0o700) // what follows says if this was needed and failed
	}
	name := filepath.Base(path)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return name, nil
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer parent.Close()
	folder := asideFolder(name, 1)
	for n := 2; errors.Is(parent.Mkdir(folder, 0o700), fs.ErrExist); n++ {
		folder = asideFolder(name, n)
	}
	aside := filepath.Join(folder, keptName)
	if err := parent.WriteFile(filepath.Join(folder, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		// A full disk must not leave the file where it would act.
		aside = fmt.Sprintf("%s.%d%s", name, time.Now().UnixNano(), refused)
	}
	return aside, parent.Rename(name, aside)
}
