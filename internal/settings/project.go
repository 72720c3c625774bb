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

// A candidate is a folder that may hold a project's settings.
type candidate struct {
	folder          string
	servers, config File
}

// candidates returns those for dir, the nearest first, and the one among them that is the root of dir's repository.
// A worktree with no settings has those of its main checkout, which need not be committed.
func candidates(home, dir string) (all []candidate, root candidate) {
	folders := Folders(dir)
	for _, folder := range slices.Backward(slices.Compact(append([]string{MainCheckout(folders[0])}, folders...))) {
		c := candidate{folder: folder}
		c.servers, c.config = FilesOf(home, folder)
		if all = append(all, c); folder == folders[0] {
			root = c
		}
	}
	return all, root
}

// findProject returns the first of the candidates that has settings, or else root.
func findProject(home string, all []candidate, root candidate) candidate {
	for _, c := range all {
		if own := filepath.Dir(c.config.Path); c.servers.marksProject(c.servers.Path) || c.config.marksProject(own) && !fspath.Same(own, home) {
			return c
		}
	}
	return root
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
