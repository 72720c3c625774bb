package instructions

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	fence    = pattern.New("^[ \t>]*(?:[-*+] +|\\d+\\. +)?(`{3,}|~{3,})([^`]*)$")
	codeSpan = pattern.New("``.+?``|`[^`]+`")
	comment  = pattern.New(`(?s)<!--.*?-->`)
	mention  = pattern.New(`(?:^|[\s\p{Z}(\[*_：（、])@((?:\\ |[^\s\p{Z}@，。、（）])+)`)
)

// imports returns the files that the text at path names with @. A word that names no file is a mention, or a package.
func (f *Finder) imports(text, path string) (paths []string) {
	const most = 1000
	names := mentions(text)
	for _, name := range names[:min(len(names), most)] {
		name = strings.ReplaceAll(strings.ReplaceAll(name, `\ `, " "), `\`, "/")
		if strings.HasPrefix(name, "//") { // on Windows, even a look at //host/share would call on that host
			continue
		}
		bare, _, _ := strings.Cut(name, "#")
		bare, _, _ = strings.Cut(bare, "](")
		var candidates []string
		for _, dir := range []string{filepath.Dir(path), filepath.Dir(fspath.Real(path))} {
			from := tool.Place{Dir: dir, UserHome: proc.UserHome(f.Scope.Env)}
			candidates = append(candidates, from.Abs(name), from.Abs(strings.TrimRight(bare, `.,;:!?)]*_'"`)))
		}
		if i := slices.IndexFunc(candidates, isFile); i >= 0 && !slices.Contains(paths, candidates[i]) {
			paths = append(paths, candidates[i])
		}
	}
	return paths
}

// mentions returns the words after @, but for those in code and in comments.
func mentions(text string) (names []string) {
	opened := "" // the fence of the block of code that the line is in
	for line := range strings.SplitSeq(comment.Without(text), "\n") {
		switch found := fence.Groups(line); {
		case found != nil && opened == "":
			opened = found[1]
		case found != nil && strings.HasPrefix(found[1], opened) && strings.TrimSpace(found[2]) == "":
			opened = ""
		case opened == "":
			for _, groups := range mention().FindAllStringSubmatch(codeSpan().ReplaceAllString(line, "`"), -1) {
				names = append(names, groups[1])
			}
		}
	}
	return names
}
