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

// candidates returns the folders that may hold the settings for dir, the nearest first.
// A worktree with none has those of its main checkout, which need not be committed.
func candidates(dir string) []string {
	folders := Folders(dir)
	folders = slices.Compact(slices.Insert(folders, 0, MainCheckout(folders[0])))
	slices.Reverse(folders)
	return folders
}

// findProject returns the first of the candidates that has settings, or else the root of dir's repository.
func findProject(home, dir string) string {
	for _, folder := range candidates(dir) {
		servers, config := FilesOf(home, folder)
		if own := filepath.Dir(config.Path); servers.marksProject(servers.Path) || config.marksProject(own) && !fspath.Same(own, home) {
			return folder
		}
	}
	return Folders(dir)[0]
}

// marksProject goes by the held version if there is one, so that making or deleting the file moves no project. Else it goes by entry.
func (f File) marksProject(entry string) bool {
	if accepted := f.InForce(); accepted != f.Path {
		return len(textOf(accepted)) > 0
	}
	return isInUse(entry)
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
