package permit

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/fspath"
)

// A rule is a tool's name, and maybe which of its calls are meant.
type rule struct {
	text string
	tool string // may hold *
	all  bool   // it is the name alone

	words  []string // of a command
	prefix bool     // more words may follow them
	globs  []string // of an absolute path: as written, and with its folders' links resolved
	name   string   // of a host or a sub-agent; may hold *
}

func parseRule(text string, place tool.Place) (rule, error) {
	name, detail, detailed := strings.Cut(strings.TrimSpace(text), "(")
	r := rule{text: text, tool: family(strings.TrimSpace(name)), all: !detailed}
	detail, closed := strings.CutSuffix(detail, ")")
	detail = strings.TrimSpace(detail)
	var err error
	switch _, badName := path.Match(r.tool, ""); {
	case r.tool == "" || badName != nil || strings.ContainsAny(r.tool, " )") || detailed && (!closed || detail == ""):
		err = errors.New("write a tool's name, as in WebFetch, or a name and a detail, as in Bash(git status:*) or Edit(src/**)")
	case !detailed || detail == "*":
		r.all = true
	case r.tool == "Bash":
		err = r.parseCommand(detail)
	case r.tool == "Read" || r.tool == "Edit":
		err = r.parsePath(detail, place)
	case r.tool == "WebFetch" || r.tool == "Task" || r.tool == "Skill":
		r.name = strings.ToLower(strings.TrimPrefix(detail, "domain:"))
	default:
		err = errors.New("only Bash, Read, Edit, WebFetch, Task and Skill take a detail")
	}
	if err != nil {
		return r, fmt.Errorf("the rule %q can't be read: %w", text, err)
	}
	return r, nil
}

// family returns the name under which rules for a tool go.
func family(name string) string {
	for _, known := range []string{"Bash", "Read", "Edit", "WebFetch", "WebSearch", "Task", "Skill", "Glob", "Grep"} {
		if strings.EqualFold(name, known) {
			return known
		}
	}
	if strings.EqualFold(name, "Write") {
		return "Edit"
	}
	return name
}

func (r *rule) parseCommand(detail string) error {
	for _, suffix := range []string{":*", " *"} {
		if rest, ok := strings.CutSuffix(detail, suffix); ok {
			detail, r.prefix = rest, true
		}
	}
	l := parseLine(detail)
	if !l.plain || len(l.commands) != 1 || slices.Contains(l.commands[0], unknown) {
		return errors.New("it must be one plain command, with :* at its end if more words may follow")
	}
	r.words = l.commands[0]
	return nil
}

// parsePath reads a pattern with no slash as .gitignore does: it is a name in any folder of the project.
func (r *rule) parsePath(detail string, place tool.Place) error {
	if !doublestar.ValidatePattern(detail) {
		return errors.New("its path is not a valid glob")
	}
	if detail = strings.TrimSuffix(detail, "/"); !strings.Contains(detail, "/") && detail != "~" && detail != "." && detail != "" {
		detail = "**/" + detail
	}
	base, pattern := doublestar.SplitPattern(strings.TrimSuffix(detail, "/**") + "/**")
	folder := place.Abs(filepath.FromSlash(base))
	for _, folder := range []string{folder, fspath.Real(folder)} {
		escaped := strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(filepath.ToSlash(folder))
		r.globs = append(r.globs, path.Join(escaped, pattern))
	}
	return nil
}

func (r rule) names(name string) bool {
	matched, _ := path.Match(r.tool, name)
	return matched || strings.HasPrefix(r.tool, "mcp__") && strings.HasPrefix(name, r.tool+"__")
}

func matchesPath(glob, file string) bool {
	file = filepath.ToSlash(file)
	if runtime.GOOS != "linux" { // where file names usually ignore case
		glob, file = strings.ToLower(glob), strings.ToLower(file)
	}
	return doublestar.MatchUnvalidated(glob, file)
}

// touchesPath is for rules that restrict: the path counts by either of its names.
func (r rule) touchesPath(file string) bool {
	target := fspath.Real(file)
	return r.all || slices.ContainsFunc(r.globs, func(glob string) bool { return matchesPath(glob, file) || matchesPath(glob, target) })
}

func (r rule) matchesName(name string) bool {
	matched, _ := path.Match(r.name, strings.ToLower(strings.TrimSuffix(name, ".")))
	return r.all || matched
}

// covers is for rules that allow: the command must be the rule's, word for word.
func (r rule) covers(words []string) bool {
	return r.words != nil && (slices.Equal(words, r.words) || r.prefix && len(words) > len(r.words) && slices.Equal(words[:len(r.words)], r.words))
}

// A certainty is how sure it is that a rule applies.
type certainty int

const (
	no certainty = iota
	maybe
	yes
)

// touchesCommand is for rules that restrict: /bin/rm is rm, and an unknown word may be anything.
func (r rule) touchesCommand(words []string) certainty {
	for i, want := range r.words {
		switch {
		case i == len(words):
			return no
		case words[i] == unknown:
			return maybe
		case words[i] != want && (i > 0 || path.Base(words[0]) != path.Base(want)):
			return no
		}
	}
	if rest := words[len(r.words):]; r.prefix || len(rest) == 0 {
		return yes
	} else if !slices.ContainsFunc(rest, func(word string) bool { return word != unknown }) {
		return maybe
	}
	return no
}
