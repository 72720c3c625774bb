package search

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/textfile"
)

const (
	mostMatches = 250
	longestLine = 400
	largestFile = 32 << 20
)

type grepInput struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path"`
	Glob       string `json:"glob"`
	Mode       string `json:"output_mode"`
	IgnoreCase bool   `json:"-i"`
	Context    int    `json:"-C"`
	After      int    `json:"-A"` // not in the schema, but models know these two
	Before     int    `json:"-B"`
	Limit      int    `json:"head_limit"`
}

func (s Searcher) prepareGrep(in grepInput) (*tool.Call, error) {
	pattern := in.Pattern
	if in.IgnoreCase {
		pattern = "(?i)" + pattern
	}
	expression, err := regexp.Compile(pattern)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the pattern is not valid RE2: %w", err)
	case !doublestar.ValidatePattern(in.Glob):
		return nil, fmt.Errorf("%q is not a valid glob", in.Glob)
	case !slices.Contains([]string{"", "content", "files_with_matches", "count"}, in.Mode):
		return nil, errors.New("output_mode must be content, files_with_matches or count")
	}
	root := s.Place.Abs(in.Path)
	return &tool.Call{Effect: tool.Reads, Subject: root, Title: "Grep " + in.Pattern, Run: func(ctx context.Context, _ string) tool.Result {
		files, err := s.list(ctx, root, func(rel string) bool { return matchesGlob(in.Glob, rel) })
		if err != nil {
			return tool.Failf("%v", err)
		}
		found := &listing{limit: cmp.Or(max(in.Limit, 0), mostMatches)}
		for file := range s.narrow(ctx, files, pattern) {
			if ctx.Err() != nil {
				return tool.Failf("%v", ctx.Err())
			}
			if !s.Hidden(root, file) {
				s.grepFile(file, expression, in, found)
			}
			if found.full {
				break
			}
		}
		return found.result()
	}}, nil
}

// searchable returns a file's text, or nil. Like ripgrep, it knows UTF-16 only by its byte order mark.
func searchable(path string) []byte {
	text, encoding, err := textfile.Read(path, largestFile)
	if unmarked := len(encoding.Encode(nil)) == 0 && encoding != (textfile.Encoding{}); err != nil || unmarked || bytes.IndexByte(text, 0) >= 0 {
		return nil
	}
	return text
}

func (s Searcher) grepFile(path string, expression *regexp.Regexp, in grepInput, found *listing) {
	var text []byte
	_ = s.Place.Reach(path, func(reached string) error { // one that can't be reached holds nothing to find
		text = searchable(reached)
		return nil
	})
	if prefix, _ := expression.LiteralPrefix(); !bytes.Contains(text, []byte(prefix)) {
		return
	}
	var lines []string
	var matches []int
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if expression.MatchString(line) {
			matches = append(matches, len(lines))
		}
		lines = append(lines, line)
	}
	switch name := s.Place.Show(path); {
	case len(matches) == 0:
	case in.Mode == "files_with_matches":
		found.add(name)
	case in.Mode == "count":
		found.add(fmt.Sprintf("%s:%d", name, len(matches)))
	default:
		before, after := max(in.Before, in.Context, 0), min(max(in.After, in.Context, 0), len(lines))
		next := 0
		for _, match := range matches {
			for next = max(next, match-before); next <= min(match+after, len(lines)-1) && !found.full; next++ {
				mark := '-'
				if _, isMatch := slices.BinarySearch(matches, next); isMatch {
					mark = ':'
				}
				found.add(fmt.Sprintf("%s%c%d%c%s", name, mark, next+1, mark, quote.CutEnd(lines[next], longestLine)))
			}
		}
	}
}
