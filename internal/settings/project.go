package settings

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/text/fspath"
)

// Folders returns the folders from the root of dir's repository down to dir: dir alone, outside a repository.
func Folders(dir string) []string {
	folders := []string{dir}
	for repo := git.Find(dir); repo != nil && dir != repo.Root; {
		dir = filepath.Dir(dir)
		folders = append(folders, dir)
	}
	slices.Reverse(folders)
	return folders
}

// MainCheckout returns the checkout that folder is the root of a git worktree of, or else folder.
func MainCheckout(folder string) string {
	if repo := git.Find(folder); repo != nil && repo.Root == folder {
		return repo.MainCheckout()
	}
	return folder
}

// findProject returns the nearest of [Folders] that has settings, or else their root.
// A worktree with none has those of its main checkout, which need not be committed.
func findProject(home, dir string) string {
	folders := Folders(dir)
	for _, folder := range slices.Backward(append([]string{MainCheckout(folders[0])}, folders...)) {
		for _, name := range []string{".harness", mcpFile} {
			path := filepath.Join(folder, name)
			if isInUse(path) && !fspath.Same(path, home) {
				return folder
			}
		}
	}
	return folders[0]
}

// isInUse is false for an empty folder too, such as the sandbox puts where settings could be made.
func isInUse(path string) bool {
	entries, err := os.ReadDir(path)
	if err == nil {
		return len(entries) > 0
	}
	_, err = os.Stat(path)
	return err == nil
}
