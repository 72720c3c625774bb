package permit

import (
	"io/fs"
	"os"
	"path"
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
	only, except []string // patterns for the names of its files
	exceptIn     []string // and for the folders that it does not enter
	skipsIgnored bool     // it honours .gitignore
	skipsHidden  bool     // it passes over names that start with a dot
	readsInput   bool     // given no folder, it searches what is piped to it
}

// sweepOf returns how a command sweeps, and the position of the first word that may name a folder. It returns nil for any other command.
// feeds says that the line has an xargs, to which a mere list of files may go.
func sweepOf(words []string, feeds bool) (s *sweep, operands int) {
	has := func(options ...string) bool { return hasOption(words, options) }
	switch path.Base(words[0]) {
	case "grep", "egrep", "fgrep":
		if has("-r", "-R", "--recursive", "--dereference-recursive") || slices.Contains(valuesOf(words, "-d", "--directories"), "recurse") {
			s = &sweep{only: valuesOf(words, "--include"), except: valuesOf(words, "--exclude"), exceptIn: valuesOf(words, "--exclude-dir")}
		}
	case "rg", "ag":
		s = &sweep{readsInput: !has("--files"), skipsIgnored: !has("-u", "--unrestricted", "--no-ignore"), skipsHidden: !has("-u", "--unrestricted", "-.", "--hidden")}
		for _, glob := range valuesOf(words, "-g", "--glob") {
			if name, negated := strings.CutPrefix(glob, "!"); negated {
				s.except, s.exceptIn = append(s.except, name), append(s.exceptIn, name)
			} else { // what it matches is searched, ignored or not
				s.only, s.skipsIgnored, s.skipsHidden = append(s.only, path.Base(glob)), false, false
			}
		}
	case "git":
		at := len(words) - len(withoutGitOptions(words)) + 1
		if at < len(words) && words[at] == "grep" {
			return &sweep{skipsIgnored: !has("--no-index", "--no-exclude-standard")}, at + afterPattern(words[at:])
		}
	case "find":
		if !feeds && !slices.Contains(words, "-exec") && !slices.Contains(words, "-execdir") {
			return nil, 0
		}
		s = &sweep{}
		if !slices.Contains(words, "!") && !slices.Contains(words, "-not") && !slices.Contains(words, "-prune") {
			s.only = valuesOf(words, "-name")
		}
		return s, 1
	}
	return s, afterPattern(words)
}

// hasOption finds a short option among others too, as -r in -rn, and a long one by its start.
func hasOption(words, options []string) bool {
	return reader{wide: strings.Join(options, " ")}.isWide(words[1:])
}

// valuesOf returns what the options are given, as the next word or after an equals sign.
func valuesOf(words []string, options ...string) (values []string) {
	for i, word := range words {
		if name, value, joined := strings.Cut(word, "="); joined && slices.Contains(options, name) {
			values = append(values, value)
		} else if i > 0 && slices.Contains(options, words[i-1]) {
			values = append(values, word)
		}
	}
	return values
}

// afterPattern returns the position that follows a search's pattern, which may happen to be a folder's name.
func afterPattern(words []string) int {
	takesValue := []string{"-A", "-B", "-C", "-m", "-d", "-g", "-t", "-T", "--glob", "--type", "--include", "--exclude", "--exclude-dir"}
	for i := 1; i < len(words); i++ {
		if !strings.HasPrefix(words[i], "-") && !slices.Contains(takesValue, words[i-1]) {
			return i + 1
		}
	}
	return len(words)
}

// startIn gives a sweep the folders among the paths that its words stand for. If none of those exists, it starts where the line is.
func (s *sweep) startIn(paths, current []string, piped bool) {
	named := false
	for _, name := range paths {
		info, err := os.Stat(name)
		if named = named || err == nil; err == nil && info.IsDir() {
			s.folders = append(s.folders, name)
		}
	}
	if !named && (!piped || !s.readsInput) {
		s.folders = slices.Clone(current)
	}
}

// reads reports whether the sweep would read a file that a rule covers.
func (s *sweep) reads(r rule, place tool.Place) bool {
	return slices.ContainsFunc(s.folders, func(folder string) bool {
		folder = fspath.Real(folder)
		isCovered := func(inside string) bool {
			file := filepath.Join(folder, inside)
			return s.takes(inside) && slices.ContainsFunc(r.globs, func(glob string) bool { return matchesPath(glob, file) })
		}
		start, overlaps := r.startBelow(folder)
		if overlaps && s.skipsIgnored {
			return search.Searcher{Place: place}.Finds(folder, isCovered)
		}
		return overlaps && s.walks(folder, start, isCovered)
	})
}

// startBelow returns the part of a folder in which a rule's paths lie, if any do.
func (r rule) startBelow(folder string) (string, bool) {
	base, _ := doublestar.SplitPattern(r.globs[1])
	if base = filepath.FromSlash(base); fspath.Within(base, folder) {
		return base, true
	}
	return folder, fspath.Within(folder, base)
}

// walks reports whether any file below start, which is in folder, is covered.
func (s *sweep) walks(folder, start string, isCovered func(inside string) bool) (found bool) {
	_ = filepath.WalkDir(start, func(file string, entry fs.DirEntry, err error) error {
		inside, _ := filepath.Rel(folder, file)
		switch {
		case err != nil: // the command can't read there either
		case entry.IsDir() && file != start && matchesAny(s.exceptIn, entry.Name()):
			return filepath.SkipDir
		case !entry.IsDir() && isCovered(filepath.ToSlash(inside)):
			found = true
			return filepath.SkipAll
		}
		return nil
	})
	return found
}

// takes reports whether the sweep's options let it read a file, by its path from the sweep's folder.
func (s *sweep) takes(inside string) bool {
	parts := strings.Split(inside, "/")
	folders, name := parts[:len(parts)-1], parts[len(parts)-1]
	switch {
	case s.skipsHidden && slices.ContainsFunc(parts, func(part string) bool { return strings.HasPrefix(part, ".") }):
		return false
	case slices.ContainsFunc(folders, func(folder string) bool { return matchesAny(s.exceptIn, folder) }):
		return false
	}
	return !matchesAny(s.except, name) && (len(s.only) == 0 || matchesAny(s.only, name))
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}
