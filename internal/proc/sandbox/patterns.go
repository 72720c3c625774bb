package sandbox

import (
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/harnessd/harness/internal/proc"
)

func isPattern(entry string) bool { return strings.ContainsAny(entry, "*?[") }

var escapeWildcards = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace

// Anchor returns a path from the settings as it is meant from folder, whose own name is never taken for a pattern.
func Anchor(folder, entry string) string {
	if filepath.IsAbs(entry) || strings.HasPrefix(entry+"/", "~/") {
		return entry
	}
	if isPattern(entry) {
		folder = escapeWildcards(folder)
	}
	return filepath.Join(folder, entry)
}

// paths returns the absolute forms of paths from the settings, which may have wildcards.
func (p *Policy) paths(list []string) (paths []string) {
	for _, entry := range list {
		paths = append(paths, p.path(entry))
		if !isPattern(entry) {
			continue
		}
		folder := p.Dir
		if rest, inHome := strings.CutPrefix(entry, "~/"); inHome {
			folder, entry = proc.UserHome(p.Env), rest
		}
		var options []doublestar.GlobOption
		if strings.Contains(entry, "**") { // a link could lead the search through the whole disk
			options = append(options, doublestar.WithNoFollow())
		}
		matches, _ := doublestar.FilepathGlob(Anchor(folder, entry), options...) // a bad pattern stands for itself
		paths = append(paths, matches...)
	}
	return paths
}

// HiddenPaths returns what the user's list of hidden paths stands for now.
func (p *Policy) HiddenPaths() []string { return p.paths(p.Hidden) }
