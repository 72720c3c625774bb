package tool

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/harnessd/harness/internal/text/fspath"
)

// A Place is where a conversation works.
type Place struct {
	Dir      string // the project
	UserHome string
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

// Real resolves the symlinks of an absolute path whose end need not exist, those that dangle too.
func Real(path string) string {
	const mostLinks = 64
	for range mostLinks {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
		parent := filepath.Dir(path)
		if parent == path {
			return path
		}
		target, err := os.Readlink(path)
		if err != nil {
			return filepath.Join(Real(parent), filepath.Base(path))
		}
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			return filepath.Join(Real(parent), filepath.Base(path)) // a loop, through which nothing can be opened
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(Real(parent), target)
		}
		path = target
	}
	return path
}
