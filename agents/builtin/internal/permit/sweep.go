package permit

import (
	"path"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/fspath"
)

// A sweep is a command that reads the files below some folders without naming them, as grep -r does.
type sweep struct {
	folders      []origin
	query        *findQuery // if it is set, it alone says which files are read
	filters      []filter   // on the names of its files; the last that matches decides
	onlyFiltered bool       // a file that no filter matches is passed over
	exceptIn     []string   // patterns for the folders that it does not enter
	skipsIgnored bool       // it honours .gitignore
	readsTracked bool       // but not for the files that git tracks
	skipsHidden  bool       // it passes over names that start with a dot
	readsInput   bool       // given no folder, it searches what is piped to it
	followsLinks bool
	readsLinks   bool // it enters no link to a folder, but what it hands a link to reads the file behind that
	isRipgrep    bool // its patterns are ripgrep's, and not the C library's
	topOnly      bool // it enters no folder below its own
	startsAtTop  bool // given no folder, it covers the whole project, wherever it runs
	needsTwo     bool // it reads folders only to compare one with another
}

// An origin is a path at which a sweep may begin.
type origin struct {
	path    string
	spelled string // as the line has it, or unknown
}

type filter struct {
	pattern string
	takes   bool
}

// startIn gives a sweep the folders among the paths that its words stand for. If no operand exists, it starts where the line is.
func (s *sweep) startIn(operands []origin, current []string, piped bool) {
	exists := func(operand origin) bool { return fspath.Exists(operand.path) }
	if !slices.ContainsFunc(operands, exists) && (!piped || !s.readsInput) && !s.needsTwo {
		spelled := "."
		if len(operands) > 0 { // one of them may be made before the sweep runs
			spelled = unknown
		}
		for _, folder := range current {
			operands = append(operands, origin{folder, spelled})
		}
	}
	for _, operand := range operands {
		if fspath.IsFolder(operand.path) {
			s.folders = append(s.folders, origin{fspath.Real(operand.path), operand.spelled})
		}
	}
	if s.needsTwo && !slices.ContainsFunc(s.folders, func(other origin) bool { return other.path != s.folders[0].path }) {
		s.folders = nil
	}
}

// staysOutOf reports whether the sweep's options keep it out of a folder, by its path from the sweep's own, which is spelled root.
func (s *sweep) staysOutOf(root, inside string) bool {
	if s.query != nil {
		return s.query.prunes(root, inside)
	}
	return s.topOnly || slices.ContainsFunc(s.exceptIn, func(pattern string) bool { return s.matches(pattern, inside) == yes })
}

func (s *sweep) matches(pattern, inside string) certainty {
	if s.isRipgrep {
		return matchesRipgrepGlob(pattern, path.Base(inside))
	}
	return matchesWildcard(pattern, path.Base(inside))
}

// takes reports whether the sweep's options let it read a file, or the file behind a link.
func (s *sweep) takes(root, inside string, isLink bool) bool {
	for folder := path.Dir(inside); folder != "."; folder = path.Dir(folder) {
		if s.staysOutOf(root, folder) {
			return false
		}
	}
	if s.query != nil {
		return s.query.actsOn(foundEntry{root: root, inside: inside, isLink: isLink && !s.followsLinks})
	}
	if s.skipsHidden && strings.Contains("/"+inside, "/.") {
		return false
	}
	for _, f := range slices.Backward(s.filters) {
		if matches := s.matches(f.pattern, inside); matches == yes || matches == maybe && f.takes {
			return f.takes
		}
	}
	return !s.onlyFiltered
}
