package search

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git/gitignore"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/textfile"
)

func asPrefix(dir string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
}

// rulesIn returns the rules that hold inside dir. A repository starts afresh.
func rulesIn(dir string, outer gitignore.Patterns, has func(name string) bool) gitignore.Patterns {
	with := func(rules gitignore.Patterns, name string) gitignore.Patterns {
		text, _, _ := textfile.Read(filepath.Join(dir, name), 1<<20) // as for git, one that can't be read ignores nothing
		return rules.With(filepath.ToSlash(asPrefix(dir)), string(text))
	}
	if has(".git") {
		outer = with(nil, ".git/info/exclude")
	}
	if has(".gitignore") {
		return with(outer, ".gitignore")
	}
	return outer
}

// list returns the regular files under root that git would not ignore, in order. It follows no link.
func (s Searcher) list(ctx context.Context, root string, wanted func(rel string) bool) ([]string, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		return []string{root}, nil
	}
	var files []string
	var walk func(dir string, rules gitignore.Patterns)
	walk = func(dir string, rules gitignore.Patterns) {
		var entries []os.DirEntry
		_ = s.Place.Reach(dir, func(reached string) (err error) { // a folder that can't be read holds nothing to find
			entries, err = os.ReadDir(reached)
			return err
		})
		rules = rulesIn(dir, rules, func(name string) bool {
			return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
		})
		folder := filepath.ToSlash(asPrefix(dir))
		for _, entry := range entries {
			switch path := filepath.Join(dir, entry.Name()); {
			case ctx.Err() != nil, entry.Name() == ".git", rules.Ignore(folder, entry.Name(), entry.IsDir()):
			case entry.IsDir():
				walk(path, rules)
			case entry.Type().IsRegular() && wanted(filepath.ToSlash(strings.TrimPrefix(path, asPrefix(root)))):
				files = append(files, path)
			}
		}
	}
	walk(root, s.rulesAbove(root))
	return files, ctx.Err()
}

// Finds reports whether a folder has a file that git would not ignore, and that is wanted by its path from there.
func (s Searcher) Finds(folder string, wanted func(rel string) bool) bool {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	files, _ := s.list(ctx, folder, func(rel string) bool { // the error says that it was stopped, or that there is no such folder
		isWanted := wanted(rel)
		if isWanted {
			stop()
		}
		return isWanted
	})
	return len(files) > 0
}

// rulesAbove gathers rules from the top of root's repository, or else of the project.
func (s Searcher) rulesAbove(root string) gitignore.Patterns {
	folders := settings.Folders(root)
	if len(folders) == 1 {
		for folders[0] != s.Place.Dir && fspath.Within(folders[0], s.Place.Dir) {
			folders = slices.Insert(folders, 0, filepath.Dir(folders[0]))
		}
	}
	var rules gitignore.Patterns
	for _, dir := range folders[:len(folders)-1] {
		rules = rulesIn(dir, rules, func(name string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err == nil
		})
	}
	return rules
}
