package mention

import (
	"context"
	"os"
	"path/filepath"

	"github.com/harnessd/harness/internal/git/gitignore"
	"github.com/harnessd/harness/internal/text/textfile"
)

const (
	mostFiles         = 50_000
	largestIgnoreFile = 1 << 20
)

// Files lists what there is to mention in dir, without what its .gitignore files name. A folder ends in a slash.
// The nearest come first, so that it is the deepest that a huge tree goes without.
func Files(ctx context.Context, dir string) (paths []string) {
	type folder struct {
		path    string
		ignored gitignore.Patterns
	}
	for queue := []folder{{}}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		at := queue[0]
		if text, err := textfile.ReadLF(filepath.Join(dir, at.path, ".gitignore"), largestIgnoreFile); err == nil {
			at.ignored = at.ignored.With(at.path, text)
		}
		entries, _ := os.ReadDir(filepath.Join(dir, at.path)) // one that can't be read has nothing to offer
		for _, entry := range entries {
			if entry.Name() == ".git" || at.ignored.Ignore(at.path, entry.Name(), entry.IsDir()) {
				continue
			}
			path := at.path + entry.Name()
			if entry.IsDir() {
				path += "/"
				queue = append(queue, folder{path, at.ignored})
			}
			paths = append(paths, path)
			if len(paths) == mostFiles {
				return paths
			}
		}
	}
	return paths
}
