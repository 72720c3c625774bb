package permit

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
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
	unsure                     bool     // there were too many to tell
	sweeps                     []*sweep
}

// A finder goes through a line in order. It can't know which branches will be
// taken, so it tries each word from every folder that the line may be in by then.
type finder struct {
	files
	home            string
	roots, folders  []string
	variables       map[string]string
	listings, words int
}

// findFiles returns the files of a line that starts at from. A word that can't be worked out may lead to one of the roots.
func findFiles(l *line, from tool.Place, roots []string) files {
	f := &finder{home: from.UserHome, roots: roots, folders: []string{from.Dir}, variables: map[string]string{"HOME": from.UserHome}}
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
	return f.files
}

func (f *finder) assign(name string, values ...*syntax.Word) {
	for _, value := range values {
		f.named = append(f.named, f.paths(value)...)
		if fields := f.expand(value, f.folders[len(f.folders)-1], "."); len(fields) > 0 {
			f.variables[name] = fields[0]
		}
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
		if s, from, to := sweepOf(words[start:], flow.feeds(call, words[start])); s != nil {
			var operands []origin
			for i, arg := range call.Args[start+from : start+to] {
				if namesNoFile(words[start:], from+i) {
					continue
				}
				for _, name := range f.paths(arg) {
					operands = append(operands, origin{name, spelling(arg)})
				}
			}
			s.startIn(operands, f.folders, flow.piped[call])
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

// paths returns all that a word may name, also after a prefix as in --file=NAME, HEAD:NAME and @NAME.
func (f *finder) paths(word *syntax.Word) (paths []string) {
	folders, guesses := f.folders, []string{""}
	if isComputed(word) {
		folders, guesses = slices.Concat(folders, f.roots), []string{"", "."}
	}
	for _, folder := range folders {
		from := tool.Place{Dir: folder, UserHome: f.home}
		for _, guess := range guesses {
			for _, field := range f.expand(word, folder, guess) {
				paths = append(paths, from.Abs(field))
				if prefix := strings.LastIndexAny(field, "=:@"); prefix >= 0 && !strings.Contains(field, " ") {
					paths = append(paths, from.Abs(field[prefix+1:]))
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func isComputed(word *syntax.Word) (computed bool) {
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.ParamExp, *syntax.CmdSubst, *syntax.ArithmExp:
			computed = true
		}
		return !computed
	})
	return computed
}

// expand does what the shell would in folder, but runs nothing: guess stands for a command's output and for an unknown variable.
func (f *finder) expand(word *syntax.Word, folder, guess string) []string {
	if f.unsure = f.unsure || f.words > mostWords; f.unsure {
		return nil
	}
	config := &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if value, known := f.variables[name]; known {
				return value
			}
			if name == "PWD" {
				return folder
			}
			if name == "IFS" {
				return ""
			}
			return guess
		}),
		CmdSubst: func(output io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(output, guess)
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return os.DevNull, nil },
		ReadDir2:  f.list,
	}
	fields, err := expand.Fields(config, word)
	f.unsure = f.unsure || err != nil && !isComputed(word)
	f.words += 1 + len(fields)
	return fields
}

func (f *finder) list(folder string) ([]fs.DirEntry, error) {
	if f.listings++; f.listings > mostListings {
		f.unsure = true
		return nil, errors.New("too many folders")
	}
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil // the shell passes over it too
	}
	return entries, err
}
