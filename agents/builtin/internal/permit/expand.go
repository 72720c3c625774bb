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
)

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

// expand does what the shell would in folder, with each value of the word's variables.
func (f *finder) expand(word *syntax.Word, folder, guess string) (fields []string) {
	if f.unsure = f.unsure || f.words > mostWords; f.unsure {
		return nil
	}
	for node := range syntax.Preorder(word) {
		use, ok := node.(*syntax.ParamExp)
		if !ok || use.Param == nil || len(f.variables[use.Param.Value]) < 2 {
			continue
		}
		name, values := use.Param.Value, f.variables[use.Param.Value]
		for _, value := range values {
			f.variables[name] = []string{value}
			fields = append(fields, f.expand(word, folder, guess)...)
		}
		f.variables[name] = values
		return fields
	}
	return f.expandOnce(word, folder, guess)
}

// expandOnce runs nothing: guess stands for a command's output and for an unknown variable.
func (f *finder) expandOnce(word *syntax.Word, folder, guess string) []string {
	config := &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if values, known := f.variables[name]; known {
				return values[0]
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
	f.words += len(word.Parts) + len(fields)
	return fields
}

// widensGlobs reports whether a line makes the shell's globs match more files. That lasts, so later lines can't be read surely either.
func widensGlobs(l *line) bool {
	isWider := func(option string) bool {
		return slices.Contains([]string{"dotglob", "globstar", "nocaseglob"}, option)
	}
	turnsOn := func(words []string) bool {
		sets := words[0] == "shopt" && hasOption(words, "-s") || path.Base(words[0]) == "bash" && hasOption(words, "-O")
		return sets && slices.ContainsFunc(words, isWider)
	}
	turnsOnDotglob := func(node syntax.Node) bool {
		assign, ok := node.(*syntax.Assign)
		return ok && assign.Name.Value == "GLOBIGNORE"
	}
	return slices.ContainsFunc(slices.Concat(l.commands, l.wrapped), turnsOn) || slices.ContainsFunc(l.naming, turnsOnDotglob)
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
