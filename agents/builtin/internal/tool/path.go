package tool

import (
	"path/filepath"
	"strings"

	"github.com/harnessd/harness/internal/text/fspath"
)

// A Place is where a conversation works.
type Place struct {
	Dir      string // the project
	UserHome string
	// Check refuses what a process in the session's sandbox could not do to a file. It is nil if there is no sandbox.
	Check func(effect Effect, real string) error
}

// Abs returns the absolute form of a path that may be relative to the project, or start with ~.
func (p Place) Abs(path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok && p.UserHome != "" {
		return filepath.Join(p.UserHome, rest)
	}
	return fspath.Resolve(p.Dir, path)
}

// Show returns an absolute path as it is best read: relative, if it is in the project.
func (p Place) Show(path string) string {
	if rel, err := filepath.Rel(p.Dir, path); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel)
	}
	return path
}
