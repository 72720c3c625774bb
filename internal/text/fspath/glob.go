package fspath

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Glob returns the paths under folder that match a pattern, which has slashes. The folder's own name is no pattern, even if it has brackets.
func Glob(folder, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(folder), pattern) // what can't be read matches nothing
	for i, path := range paths {
		paths[i] = filepath.Join(folder, path)
	}
	return paths
}
