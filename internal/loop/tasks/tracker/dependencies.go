package tracker

import (
	"path"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	// placedReference matches a link to an issue, with its text if it is Markdown's, and a reference such as owner/name#2.
	placedReference = pattern.New(`(?:\[[^][]*\]\(<?)?(?:([\w.:/~%-]*)/(?:issues|pulls?)/|([\w.-]+/[\w.-]+)[#!])(\d+)(?:[#/?][^\s,)]*)?`)
	// issueNumbers matches a list of numbers with which a text begins, and a reference such as #2.
	issueNumbers = pattern.New(`^(?:[\W_]|\d+(?:\b|_)|(?:and|issue|task)s?\b)+|\B#\d+`)
)

// dependenciesIn returns the issues of its own repository that the body of the issue at address names after "Depends on".
// A number in prose, as in "Depends on Python 3", names none.
func dependenciesIn(body, address string) (ids []string) {
	own := path.Dir(path.Dir(barePlace(strings.ToLower(address))))
	shorten := func(reference string) string {
		parts := placedReference().FindStringSubmatch(reference)
		if place := barePlace(parts[1] + parts[2]); place == "" || strings.HasSuffix("/"+own, "/"+place) {
			return " #" + parts[3] + " "
		}
		return " "
	}
	for line := range strings.Lines(strings.ToLower(body)) {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(line, "-* "), "depends on"); ok {
			rest = placedReference().ReplaceAllStringFunc(rest, shorten)
			numbers := strings.Join(issueNumbers().FindAllString(rest, -1), " ")
			ids = append(ids, strings.FieldsFunc(numbers, func(r rune) bool { return r < '0' || r > '9' })...)
		}
	}
	return ids
}

// barePlace returns an address without what its spellings differ in. Nothing is left of a relative one, such as "..".
func barePlace(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	return strings.TrimPrefix(strings.TrimLeft(address, ":./_"), "www.")
}
