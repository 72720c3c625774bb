package permit

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/harnessd/harness/agents/builtin/internal/search"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/fspath"
)

// A sweep is a command that reads the files below some folders without naming them, as grep -r does.
type sweep struct {
	folders      []string
	filters      []filter // on the names of its files; the last that matches decides
	onlyFiltered bool     // a file that no filter matches is passed over
	exceptIn     []string // patterns for the folders that it does not enter
	skipsIgnored bool     // it honours .gitignore
	skipsHidden  bool     // it passes over names that start with a dot
	readsInput   bool     // given no folder, it searches what is piped to it
}

type filter struct {
	pattern string
	takes   bool
}

// startIn gives a sweep the folders among the paths that its words stand for. If no operand exists, it starts where the line is.
func (s *sweep) startIn(operands, current []string, piped bool) {
	if !slices.ContainsFunc(operands, fspath.Exists) && (!piped || !s.readsInput) {
		operands = current
	}
	for _, name := range operands {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			s.folders = append(s.folders, fspath.Real(name))
		}
	}
}

// firstRule returns the text of a rule that covers some file which the sweep would read, or nothing. One walk serves all the rules.
func (s *sweep) firstRule(rules []rule, place tool.Place) (text string) {
	var globs []string
	for _, r := range rules {
		globs = append(globs, r.globs...)
	}
	for _, folder := range s.folders {
		isCovered := func(inside string) bool {
			file := filepath.Join(folder, inside)
			matches := func(glob string) bool { return matchesPath(glob, file) }
			if i := slices.IndexFunc(rules, func(r rule) bool { return slices.ContainsFunc(r.globs, matches) }); i >= 0 && s.takes(inside) {
				text = rules[i].text
			}
			return text != ""
		}
		if starts := startsBelow(folder, globs); len(starts) > 0 && s.finds(folder, starts, place, isCovered) {
			break
		}
	}
	return text
}

func (s *sweep) finds(folder string, starts []string, place tool.Place, isCovered func(inside string) bool) bool {
	if s.skipsIgnored {
		return search.Searcher{Place: place}.Finds(folder, isCovered)
	}
	return slices.ContainsFunc(starts, func(start string) bool { return s.walks(folder, start, isCovered) })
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

// walks reports whether any file below start, which is in folder, is covered.
func (s *sweep) walks(folder, start string, isCovered func(inside string) bool) (found bool) {
	_ = filepath.WalkDir(start, func(file string, entry fs.DirEntry, err error) error {
		inside, _ := filepath.Rel(folder, file)
		switch {
		case err != nil: // the command can't read there either
		case entry.IsDir() && file != start && s.staysOutOf(entry.Name()):
			return filepath.SkipDir
		case !entry.IsDir() && isCovered(filepath.ToSlash(inside)):
			found = true
			return filepath.SkipAll
		}
		return nil
	})
	return found
}

func (s *sweep) staysOutOf(folder string) bool {
	return slices.ContainsFunc(s.exceptIn, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, folder) })
}

// takes reports whether the sweep's options let it read a file, by its path from the sweep's folder.
func (s *sweep) takes(inside string) bool {
	parts := strings.Split(inside, "/")
	folders, name := parts[:len(parts)-1], parts[len(parts)-1]
	isHidden := func(part string) bool { return strings.HasPrefix(part, ".") }
	if s.skipsHidden && slices.ContainsFunc(parts, isHidden) || slices.ContainsFunc(folders, s.staysOutOf) {
		return false
	}
	for _, f := range slices.Backward(s.filters) {
		if f.pattern == unknown && f.takes || doublestar.MatchUnvalidated(f.pattern, name) {
			return f.takes
		}
	}
	return !s.onlyFiltered
}
