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
)

// A Watch says how some names in writable folders must be left. A mount can't guard a link, or a name that is not in use.
type Watch struct {
	Absent  []string          // must not come to exist, except as empty folders
	Links   map[string]string // must keep their targets
	Plain   []string          // files and folders in which no link may appear, but those in Known
	Known   map[string]string // the links that were in Plain
	Skipped []string          // folders of Plain that are read only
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

// Sweep puts things back as they must be, and says what it did. It deletes nothing: what is in the way gets another name.
func (w *Watch) Sweep() (notices []string) {
	tell := func(path, why, aside string, err error) {
		if err != nil {
			notices = append(notices, fmt.Sprintf("%s %s while a sandboxed program ran, and that could not be undone (%v): check it before you go on.", path, why, err))
		} else {
			notices = append(notices, fmt.Sprintf("%s %s while a sandboxed program ran, and would act outside the sandbox. It is now %s: rename it back if it is yours.", path, why, filepath.Base(aside)))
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
		if w.Known[path] != target && filepath.Ext(path) != refused {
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
		return true
	}
	entries, err := os.ReadDir(path)
	return err != nil || len(entries) > 0
}

const refused = ".refused"

func moveAside(path string) (string, error) {
	if info, err := os.Stat(filepath.Dir(path)); err == nil && info.Mode().Perm()&0o700 != 0o700 {
		_ = os.Chmod(filepath.Dir(path), info.Mode()|0o700) // the rename says if this was needed and failed
	}
	aside := path + refused
	for n := 2; ; n++ {
		if _, err := os.Lstat(aside); err != nil {
			break
		}
		aside = fmt.Sprintf("%s.%d%s", path, n, refused)
	}
	if err := os.Rename(path, aside); !errors.Is(err, fs.ErrNotExist) {
		return aside, err
	}
	return path, nil
}
