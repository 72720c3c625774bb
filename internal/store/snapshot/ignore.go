package snapshot

import (
	"hash/maphash"
	"os"
	"strings"

	"github.com/harnessd/harness/internal/git/gitignore"
)

// rules are git's ignore rules as they stand in one folder.
type rules struct {
	repo     *gitRepository // nil outside one
	prefix   string         // the folder's path from the top, empty or ending in a slash
	patterns gitignore.Patterns
	ignored  bool   // the folder is ignored, and entered only for its tracked files
	digest   uint64 // of the repository and the texts that the patterns came from
}

var digestSeed = maphash.MakeSeed()

func (r rules) digesting(text string) rules {
	type link struct {
		earlier      uint64
		prefix, text string
	}
	r.digest = maphash.Comparable(digestSeed, link{r.digest, r.prefix, text})
	return r
}

// with adds the patterns of an ignore file, if it can be read.
func (r rules) with(path string) rules {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return r
	}
	text, _ := os.ReadFile(path)
	return r.withText(string(text))
}

// withOwn adds the patterns of a folder's .gitignore. As for git, a link is none.
func (r rules) withOwn(dir string) rules {
	path := join(dir, ".gitignore")
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return r
	}
	return r.with(path)
}

func (r rules) withText(text string) rules {
	r.patterns = r.patterns.With(r.fold(r.prefix), r.fold(text))
	return r.digesting(text)
}

func (r rules) fold(s string) string {
	if r.repo != nil && r.repo.ignoreCase {
		return strings.ToLower(s)
	}
	return s
}

func (r rules) enter(name string) rules {
	r.ignored = r.ignores(name, true)
	r.prefix += name + "/"
	return r
}

// leaveOut reports whether a name in the folder is ignored, and has nothing tracked in it.
func (r rules) leaveOut(name string, isFolder bool) bool {
	return r.ignores(name, isFolder) && !r.tracks(name)
}

func (r rules) tracks(name string) bool {
	return r.repo != nil && r.repo.tracked().Track(r.prefix+name)
}

// inTrackedFolder reports whether git has files in the folder. It then takes no notice of a .git there.
func (r rules) inTrackedFolder() bool {
	folder := strings.TrimSuffix(r.prefix, "/")
	return r.repo != nil && r.repo.tracked().Object(folder) == "" && r.repo.tracked().Track(folder)
}

func (r rules) ignores(name string, isFolder bool) bool {
	return r.ignored || r.patterns.Ignore(r.fold(r.prefix), r.fold(name), isFolder)
}
