package permit

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/fspath"
)

// A look is the check of one line that may only read. It goes by what is known to be harmless, and all else is asked about.
type look struct {
	*Policy
	env     []string
	folders []string // all that the line may be in by now, since a cd can fail
}

// onlyReads reports whether a line changes nothing, and shows nothing that the tools Read and Grep would not show unasked.
func (p *Policy) onlyReads(call *tool.Call) bool {
	const longest = 2000
	if runtime.GOOS == "windows" { // where the shell's paths are not the system's
		return false
	}
	if call.Env == nil || len(call.Subject) > longest || strings.ContainsFunc(strings.TrimSpace(call.Subject), unicode.IsControl) {
		return false
	}
	if slices.ContainsFunc(slices.Concat(p.deny, p.ask), func(r rule) bool { return r.all && r.names("Read") }) {
		return false
	}
	file := parse(call.Subject, 0)
	start, inside := p.readablePath(call.Dir, ".")
	l := &look{Policy: p, env: call.Env, folders: []string{start}}
	return file != nil && inside && len(file.Stmts) > 0 && all(file.Stmts, l.statement)
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func (l *look) statement(s *syntax.Stmt) bool {
	if s.Background || s.Coprocess || !all(s.Redirs, isHarmless) {
		return false
	}
	switch command := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		return command.Op != syntax.PipeAll && l.statement(command.X) && l.statement(command.Y)
	case *syntax.CallExpr:
		// A cd adds to the folders, for the commands after this one.
		return len(command.Assigns) == 0 && all(slices.Clone(l.folders), func(folder string) bool { return l.command(command.Args, folder) })
	default:
		return false
	}
}

// isHarmless leaves out &>, which sh takes for the end of a command.
func isHarmless(r *syntax.Redirect) bool {
	target := literal(r.Word)
	return (r.N == nil || r.N.Value == "1" || r.N.Value == "2") &&
		(r.Op == syntax.RdrOut && target == "/dev/null" || r.Op == syntax.DplOut && (target == "1" || target == "2"))
}

func (l *look) command(words []*syntax.Word, folder string) bool {
	program, words := literal(words[0]), words[1:]
	name := program
	if program == "git" && len(words) > 1 && literal(words[0]) == "--no-pager" {
		words = words[1:]
	}
	if program == "git" && len(words) > 0 {
		name, words = "git "+literal(words[0]), words[1:]
	}
	r, known := readers()[name]
	if !known || strings.Contains(program, " ") || !l.isInstalled(program) {
		return false
	}
	var args []string
	for i, word := range words {
		values, ok := l.values(word, folder)
		if isScript := name == "sed" && i < 2; !ok || isScript && literal(word) == unknown {
			return false
		}
		args = append(args, values...)
	}
	wide := r.isWide(args)
	switch {
	case !r.takes(name, args), wide && l.HidesFiles():
		return false
	case name == "echo":
		return true
	case name == "cd":
		return len(args) == 1 && l.enter(folder, args[0])
	}
	namesReadable := all(args, func(arg string) bool {
		_, ok := l.readablePath(folder, arg)
		return ok
	})
	return namesReadable && (program != "git" || l.isInertRepository(folder, wide))
}

// values returns what a word stands for: itself, or the names that a * in its last part matches, and maybe more.
func (l *look) values(word *syntax.Word, folder string) (values []string, known bool) {
	if value := literal(word); value != unknown {
		return []string{value}, !strings.HasPrefix(value, "~") && !strings.Contains(value, "=~") && !strings.Contains(value, ":~")
	}
	text := word.Lit()
	dir, glob := path.Split(text)
	listed, inside := l.readablePath(folder, dir)
	// In older shells, .* matches the folder above.
	if text == "" || !inside || strings.ContainsAny(text, `?[{\~`) || strings.Contains(dir, "*") || strings.HasPrefix(glob, ".") {
		return nil, false
	}
	entries, _ := os.ReadDir(listed) // then the shell matches nothing either
	for _, entry := range entries {
		if matched, _ := path.Match(glob, entry.Name()); matched {
			values = append(values, dir+entry.Name())
		}
	}
	return append(values, text), true
}

// readablePath returns the real path of name, if it stays in the folders that are read unasked and goes through no link.
func (p *Policy) readablePath(folder, name string) (string, bool) {
	at := folder
	if filepath.IsAbs(name) {
		at = string(filepath.Separator)
	}
	descended := filepath.IsAbs(name)
	for part := range strings.SplitSeq(filepath.ToSlash(name), "/") {
		at = filepath.Join(at, part)
		if part == ".." && (descended || !p.mayRead(at)) {
			return "", false
		}
		descended = descended || part != ".." && part != "."
	}
	if inside, err := filepath.Rel(p.place.Dir, at); err == nil && filepath.IsLocal(inside) { // the project may itself be behind a link
		at = filepath.Join(p.project, inside)
	}
	return at, p.mayRead(at) && fspath.Real(at) == at
}

// HidesFiles reports whether the user's rules keep anything from a search.
func (p *Policy) HidesFiles() bool {
	return slices.ContainsFunc(slices.Concat(p.deny, p.ask), func(r rule) bool { return r.names("Read") || r.names("Grep") || r.names("Glob") })
}

func (l *look) enter(folder, name string) bool {
	const mostFolders = 8
	target, inside := l.readablePath(folder, name)
	if !slices.Contains(l.folders, target) {
		l.folders = append(l.folders, target)
	}
	// In another folder, a rule such as Bash(make) would allow another program.
	movesRules := target != l.project && slices.ContainsFunc(l.allow, func(r rule) bool { return r.words != nil })
	return inside && !movesRules && len(l.folders) <= mostFolders && proc.Getenv(l.env, "CDPATH") == ""
}

// isInstalled reports whether the shell would find a program that is not the project's to supply.
func (l *look) isInstalled(program string) bool {
	if slices.Contains([]string{"cd", "pwd", "echo", "true"}, program) { // the shell's own
		return true
	}
	found, err := proc.LookPath(program, l.env)
	hasOwnOptions := program == "rg" && proc.Getenv(l.env, "RIPGREP_CONFIG_PATH") != "" || program == "grep" && proc.Getenv(l.env, "GREP_OPTIONS") != ""
	return err == nil && !hasOwnOptions && all(filepath.SplitList(proc.Getenv(l.env, "PATH")), filepath.IsAbs) &&
		!fspath.Within(fspath.Real(filepath.Dir(found)), l.workFolders()...) && !fspath.Within(fspath.Real(found), l.workFolders()...)
}

func (l *look) isInertRepository(folder string, showsFiles bool) bool {
	repo := git.Find(folder).With(l.env, 0)
	if repo == nil || len(proc.WithoutRepository(l.env)) != len(l.env) || showsFiles && !l.mayRead(repo.Root) {
		return false
	}
	return repo.IsInert(folder, l.workFolders()...)
}
