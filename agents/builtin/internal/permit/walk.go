package permit

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/harnessd/harness/agents/builtin/internal/search"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/text/fspath"
)

// firstRule returns the text of a rule that covers some file which the sweep would read, or nothing. One walk serves all the rules.
func (s *sweep) firstRule(rules []rule, place tool.Place, env []string) string {
	w := walk{sweep: s, rules: rules, place: place, env: env}
	for _, r := range rules {
		w.globs = append(w.globs, r.globs...)
	}
	if s.followsLinks || s.readsLinks { // a link anywhere in the project may lead to a covered file
		w.globs = append(w.globs, filepath.ToSlash(place.Dir)+"/**")
	}
	for _, folder := range s.folders {
		if w.root, w.entered = folder.spelled, map[string]bool{}; w.finds(folder.path, "") {
			break
		}
	}
	return w.found
}

// A walk looks for a covered file where a sweep would go.
type walk struct {
	*sweep
	rules []rule
	globs []string // outside which there is nothing to find
	place tool.Place
	env   []string // for git

	root    string          // the sweep's folder, as it is spelled
	entered map[string]bool // the links that were followed, by where they lead
	found   string          // the text of the rule
}

// finds reports whether any file in a folder is covered. The sweep comes to that folder by the path via, from its own.
func (w *walk) finds(folder, via string) bool {
	starts := startsBelow(folder, w.globs)
	if len(starts) > 0 && w.skipsIgnored && !w.followsLinks {
		isCovered := func(inside string) bool {
			file := filepath.Join(folder, inside)
			return w.isCovered(file, inside, false) || w.readsLinks && isLink(file) && w.findsBehind(file, inside)
		}
		return search.Searcher{Place: w.place}.Finds(folder, isCovered) || w.readsTracked && slices.ContainsFunc(w.trackedIn(folder), isCovered)
	}
	for _, top := range starts {
		_ = filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
			inside, _ := filepath.Rel(folder, file)
			switch inside = path.Join(via, filepath.ToSlash(inside)); {
			case err != nil: // the command can't read there either
			case entry.IsDir() && file != top && w.staysOutOf(w.root, inside):
				return filepath.SkipDir
			case !entry.IsDir() && w.isCovered(file, inside, false), entry.Type() == fs.ModeSymlink && w.findsBehind(file, inside):
				return filepath.SkipAll
			}
			return nil
		})
		if w.found != "" {
			return true
		}
	}
	return false
}

// trackedIn returns the files below a folder that git tracks, by their paths from there.
func (w *walk) trackedIn(folder string) (files []string) {
	repo := git.Find(folder).With(w.env, 0)
	if repo == nil {
		return nil
	}
	entries, _ := repo.Entries() // the command can't read the index either
	for _, entry := range entries {
		if inside, err := filepath.Rel(folder, filepath.Join(repo.Root, entry.Path)); err == nil && filepath.IsLocal(inside) {
			files = append(files, filepath.ToSlash(inside))
		}
	}
	return files
}

func isLink(file string) bool {
	info, err := os.Lstat(file)
	return err == nil && info.Mode().Type() == fs.ModeSymlink
}

func (w *walk) findsBehind(link, inside string) bool {
	if !w.followsLinks && !w.readsLinks {
		return false
	}
	target := fspath.Real(link)
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		return w.isCovered(target, inside, true)
	}
	if !w.followsLinks || w.entered[target] || w.staysOutOf(w.root, inside) {
		return false
	}
	w.entered[target] = true
	return w.finds(target, inside)
}

func (w *walk) isCovered(file, inside string, isBehindLink bool) bool {
	matches := func(glob string) bool { return matchesPath(glob, file) }
	if i := slices.IndexFunc(w.rules, func(r rule) bool { return slices.ContainsFunc(r.globs, matches) }); i >= 0 && w.takes(w.root, inside, isBehindLink) {
		w.found = w.rules[i].text
	}
	return w.found != ""
}

// startsBelow returns the parts of a folder in which the globs' paths lie.
func startsBelow(folder string, globs []string) (starts []string) {
	for _, glob := range globs {
		base, _ := doublestar.SplitPattern(glob)
		if base = filepath.FromSlash(base); fspath.Within(folder, base) {
			return []string{folder}
		} else if fspath.Within(base, folder) && !slices.Contains(starts, base) {
			starts = append(starts, base)
		}
	}
	return starts
}
