package permit

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// A findQuery is the expression of a find command. It can tell which files the command may act on without running it.
type findQuery struct {
	words []string
	// counts says which actions matter, given the action and the program that it runs, if any.
	counts func(action, program string) bool
}

// A foundEntry is a file or a folder that find comes to.
type foundEntry struct {
	root     string // the starting point as the line spells it, or unknown
	inside   string // the path from there
	isFolder bool
	isLink   bool // for certain, and find does not follow it
}

// splitFind returns the position at which the expression of a find command begins.
func splitFind(words []string) int {
	begins := func(word string) bool { return word == "!" || word == "(" || len(word) > 2 && word[0] == '-' }
	if i := slices.IndexFunc(words[1:], begins); i >= 0 {
		return 1 + i
	}
	return len(words)
}

func runsProgram(word string) bool {
	return slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, word)
}

func isAction(word string) bool {
	return runsProgram(word) || strings.HasPrefix(word, "-print") || word == "-ls" || word == "-delete"
}

// actsOn reports whether an action that counts may be reached for an entry.
func (q *findQuery) actsOn(entry foundEntry) bool {
	t := q.try(entry)
	return t.acts && !t.tooDeep
}

// prunes reports whether find is sure to stay out of a folder.
func (q *findQuery) prunes(root, inside string) bool {
	undoesPruning := func(word string) bool { return word == "-depth" || word == "-delete" || word == "-mindepth" }
	return !slices.ContainsFunc(q.words, undoesPruning) && q.try(foundEntry{root: root, inside: inside, isFolder: true}).pruned
}

// A findTrial goes through an expression for one entry. Each part is told how surely it is reached, and returns how surely it is true.
type findTrial struct {
	*findQuery
	entry        foundEntry
	rest         []string
	acts, pruned bool
	hasAction    bool
	tooDeep      bool
	unreadable   bool // a word that is computed may be any part of an expression
}

func (q *findQuery) try(entry foundEntry) findTrial {
	t := findTrial{findQuery: q, entry: entry, rest: q.words}
	matches := t.list(yes)
	if t.unreadable || len(t.rest) > 0 {
		return findTrial{acts: true}
	}
	t.acts = t.acts || !t.hasAction && matches != no && q.counts("-print", "")
	return t
}

func (t *findTrial) next() (word string) {
	if len(t.rest) > 0 {
		word, t.rest = t.rest[0], t.rest[1:]
	}
	return word
}

func (t *findTrial) isAt(words ...string) bool {
	return len(t.rest) > 0 && slices.Contains(words, t.rest[0])
}

func (t *findTrial) list(reached certainty) certainty {
	result := t.either(reached)
	for t.isAt(",") {
		t.next()
		if t.either(reached) != result { // the last part should decide, but GNU find may swap them
			result = maybe
		}
	}
	return result
}

func (t *findTrial) either(reached certainty) certainty {
	result := t.both(reached)
	for t.isAt("-o", "-or") {
		t.next()
		result = max(result, t.both(min(reached, yes-result)))
	}
	return result
}

func (t *findTrial) both(reached certainty) certainty {
	result := yes
	for len(t.rest) > 0 && !t.isAt("-o", "-or", ",", ")") {
		result = min(result, t.term(min(reached, result)))
	}
	return result
}

// term takes any test that it does not know, and that test's value, for one that may be true.
func (t *findTrial) term(reached certainty) certainty {
	switch word := t.next(); {
	case word == "!" || word == "-not":
		return yes - t.term(reached)
	case word == "(":
		defer t.next()
		return t.list(reached)
	case word == "-a" || word == "-and":
		return yes
	case word == "-maxdepth":
		most, err := strconv.Atoi(t.next())
		t.tooDeep = err == nil && strings.Count(t.entry.inside, "/") >= most
		return yes
	case word == "-prune":
		t.pruned = t.pruned || reached == yes
		return yes
	case isNameTest(word):
		return t.entry.isNamed(word, t.next())
	case word == "-type":
		return t.entry.isOfType(t.next())
	case isAction(word):
		t.act(word, reached)
	case word == unknown:
		t.unreadable = true
	}
	return maybe
}

func (t *findTrial) act(action string, reached certainty) {
	program := ""
	if runsProgram(action) {
		program = t.next()
		for last := program; len(t.rest) > 0 && !t.isAt(";") && (last != "{}" || !t.isAt("+")); {
			last = t.next()
		}
		t.next()
	}
	t.hasAction, t.acts = true, t.acts || reached != no && t.counts(action, program)
}

func isNameTest(word string) bool {
	return slices.Contains([]string{"-name", "-iname", "-path", "-ipath"}, word)
}

func (e foundEntry) isNamed(test, pattern string) certainty {
	name := path.Base(e.inside)
	if strings.HasSuffix(test, "path") {
		name = strings.TrimSuffix(e.root, "/") + "/" + e.inside
	}
	if strings.HasPrefix(test, "-i") {
		name, pattern = strings.ToLower(name), strings.ToLower(pattern)
	}
	return matchesWildcard(pattern, name)
}

// isOfType is not sure of an entry that is known as neither a folder nor a link, since it may be either a file or a link.
func (e foundEntry) isOfType(letter string) certainty {
	switch {
	case letter == "d" && e.isFolder:
		return yes
	case letter == "d" || letter == "f" && (e.isFolder || e.isLink):
		return no
	}
	return maybe
}
