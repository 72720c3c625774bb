package permit

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/harnessd/harness/internal/text/pattern"
)

// unlikeGo matches the classes of characters that the C library reads in another way than Go does.
var unlikeGo = pattern.New(`\[[!^]?\]|\[[:\[]`)

// matchesWildcard is the C library's fnmatch, as grep, diff, find and git use it. It knows no braces, and a star matches slashes too.
func matchesWildcard(wildcard, name string) certainty {
	if strings.Contains(wildcard+name, unknown) || unlikeGo.In(wildcard) {
		return maybe
	}
	withoutSlashes := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") } // no name holds that
	switch matches, err := path.Match(withoutSlashes(strings.ReplaceAll(wildcard, "[!", "[^")), withoutSlashes(name)); {
	case err != nil:
		return maybe
	case matches:
		return yes
	}
	return no
}

// matchesRipgrepGlob knows braces and **/, as ripgrep does.
func matchesRipgrepGlob(glob, name string) certainty {
	switch {
	case strings.Contains(glob, unknown):
		return maybe
	case doublestar.MatchUnvalidated(glob, name):
		return yes
	}
	return no
}
