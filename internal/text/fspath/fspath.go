// Package fspath resolves, compares and lists the paths of files.
package fspath

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Resolve returns where a path points that may be relative to dir.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Within reports whether path is one of the folders, or inside one. It follows no symlinks.
func Within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		relative, err := filepath.Rel(folder, path)
		return err == nil && filepath.IsLocal(relative)
	})
}

// Same reports whether two paths lead to one file or folder, which exists.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// IsFolder reports whether path leads to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// List returns the paths in dir that end in suffix, in order. A folder that can't be read has none.
func List(dir, suffix string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// RemoveFolder deletes a folder in which gates have run. Tools such as Go's make the folders of their caches read-only.
func RemoveFolder(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(folder string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(folder, 0o700) // the next try says what is left
		}
		return nil
	})
	return os.RemoveAll(path)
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
