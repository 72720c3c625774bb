package permit

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/pattern"
)

// These bound the work of finding a line's files. Past one, nothing is known for sure.
const (
	mostFolders  = 64
	mostListings = 2000
	mostWords    = 50_000
)

// The files of a line are the absolute paths that its words may stand for.
type files struct {
	named, redirected, written []string // any word; what is read through <; what is changed
	unsure                     bool     // there were too many to tell, or globs may match more than they seem to
	sweeps                     []*sweep
}

// A finder goes through a line in order. It can't know which branches will be
// taken, so it tries each word from every folder that the line may be in by then.
type finder struct {
	files
	home            string
	roots, folders  []string
	variables       map[string][]string // a loop's has several values
	listings, words int
}

// findFiles returns the files of a line that starts at from. A word that can't be worked out may lead to one of the roots.
func findFiles(l *line, from tool.Place, roots []string) files {
	f := &finder{home: from.UserHome, roots: roots, folders: []string{from.Dir}, variables: map[string][]string{"HOME": {from.UserHome}}}
	flow := flowOf(l)
	for _, node := range l.naming {
		switch node := node.(type) {
		case *syntax.CallExpr:
			f.command(node.Args)
			f.sweep(node, flow)
		case *syntax.Assign:
			f.assign(node.Name.Value, node.Value)
		case *syntax.WordIter:
			f.assign(node.Name.Value, node.Items...)
		case *syntax.Redirect:
			if paths := f.paths(node.Word); node.Op == syntax.RdrIn {
				f.redirected = append(f.redirected, paths...)
			} else {
				f.written = append(f.written, paths...)
			}
		}
	}
	f.unsure = f.unsure || widensGlobs(l)
	return f.files
}

// assign keeps only the folders among a large glob's later matches. Its files count as named in any case.
func (f *finder) assign(name string, words ...*syntax.Word) {
	const mostFiles = 16
	var values []string
	folder := f.folders[len(f.folders)-1]
	for _, word := range words {
		f.named = append(f.named, f.paths(word)...)
		for i, value := range f.expand(word, folder, ".") {
			if i < mostFiles || fspath.IsFolder(fspath.Resolve(folder, value)) {
				values = append(values, value)
			}
		}
	}
	if len(values) > 0 {
		f.variables[name] = values
	}
}

func (f *finder) command(args []*syntax.Word) {
	words := patterns(args)
	for i, arg := range args {
		if namesNoFile(words, i) {
			continue
		}
		paths := f.paths(arg)
		f.named = append(f.named, paths...)
		if changesArgument(words, i) {
			f.written = append(f.written, paths...)
		}
		if slices.Contains(words[:i], "cd") || slices.Contains(words[:i], "pushd") || i > 0 && words[i-1] == "-C" {
			f.mayEnter(paths...)
		}
	}
	if slices.Equal(words, []string{"cd"}) {
		f.mayEnter(f.home)
	}
}

// sweep notes a command that reads whole folders, also behind a wrapper such as sudo.
func (f *finder) sweep(call *syntax.CallExpr, flow flow) {
	if all := f.folders; flow.moved[call] && len(all) > 1 {
		f.folders = all[1:]
		defer func() { f.folders = all }()
	}
	words := patterns(call.Args)
	for start := range starts(words) {
		if s, from, to := sweepOf(words[start:], flow.feeds(call)); s != nil {
			var operands []origin
			for i, arg := range call.Args[start+from : start+to] {
				if namesNoFile(words[start:], from+i) {
					continue
				}
				for _, name := range f.paths(arg) {
					operands = append(operands, origin{name, spelling(arg)})
				}
			}
			current := f.folders
			if s.startsAtTop {
				current = slices.Concat(current, f.roots)
			}
			s.startIn(operands, current, flow.piped[call])
			f.sweeps = append(f.sweeps, s)
		}
	}
}

// spelling returns a path as the command is given it, or unknown.
func spelling(arg *syntax.Word) string {
	if word := literal(arg); !strings.HasPrefix(word, "~") {
		return word
	}
	return unknown
}

// patterns is like literals, but keeps a word such as --include=*.go, which the shell passes on as it is.
// For one such as --exclude={a,b} it has the words that the shell makes of that, which [unbraced] takes apart.
func patterns(args []*syntax.Word) []string {
	words := literals(args)
	for i, word := range words {
		text := args[i].Lit()
		if word != unknown || !strings.HasPrefix(text, "--") {
			continue
		}
		if parts := oneChoice.Groups(text); parts != nil {
			before, choices, after := parts[1], parts[2], parts[3]
			words[i] = before + strings.ReplaceAll(choices, ",", after+betweenChoices+before) + after
		} else if !strings.Contains(text, "{") {
			words[i] = text
		}
	}
	return words
}

var oneChoice = pattern.New(`^([^{}]{0,200})\{([^{}]*,[^{}]*)\}([^{}]{0,200})$`)

const betweenChoices = "\x01"

// unbraced returns the words that a command is given for those of [patterns].
func unbraced(words []string) (given []string) {
	for _, word := range words {
		given = append(given, strings.Split(word, betweenChoices)...)
	}
	return given
}

// changesArgument reports whether a common command changes the file that its word at i names.
func changesArgument(words []string, i int) bool {
	program := path.Base(words[0])
	inPlace := func(word string) bool { return strings.HasPrefix(word, "-i") || strings.HasPrefix(word, "--in-place") }
	switch {
	case i == 0:
		return false
	case program == "git":
		return slices.Contains(words[:i], "mv") || slices.Contains(words[:i], "rm")
	case program == "sed":
		return slices.ContainsFunc(words, inPlace)
	case program == "cp":
		return i == len(words)-1
	}
	return slices.Contains([]string{"rm", "mv", "tee", "touch", "truncate"}, program)
}

func (f *finder) mayEnter(folders ...string) {
	for _, folder := range folders {
		for _, name := range []string{folder, fspath.Real(folder)} {
			if len(f.folders) == mostFolders {
				f.unsure = true
			} else if !slices.Contains(f.folders, name) {
				f.folders = append(f.folders, name)
			}
		}
	}
}
