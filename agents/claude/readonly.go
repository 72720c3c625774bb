package claude

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/harnessd/harness/internal/text/pattern"
)

// onlyReads reports whether a command line is made of nothing but well-known programs that
// read, with arguments that are spelled out. Whatever it can't be sure of counts as writing.
func onlyReads(line string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) == 0 {
		return false
	}
	var calls []*syntax.CallExpr
	for node := range syntax.Preorder(file) {
		switch n := node.(type) {
		case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell:
		case *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Redirect:
			if !redirectsNowhere(n) {
				return false
			}
		case *syntax.CallExpr:
			calls = append(calls, n)
		default: // a substitution, an assignment, a loop
			return false
		}
	}
	return !slices.ContainsFunc(calls, func(call *syntax.CallExpr) bool { return !callReads(call) })
}

func redirectsNowhere(redirect *syntax.Redirect) bool {
	target := redirect.Word.Lit()
	return redirect.Op == syntax.RdrIn || target == "/dev/null" || redirect.Op == syntax.DplOut && (target == "1" || target == "2")
}

var (
	sortMayWrite = pattern.New(`^(--|-.*o)`)
	mayBeOperand = pattern.New(`^([^-]|--?$)`) // after - or --, a word that looks like an option can be a file
	printsLines  = pattern.New(`^[\d,$]+p$`)
	startsPager  = pattern.New(`^(--op|-\w*O)`)
)

func callReads(call *syntax.CallExpr) bool {
	words, err := expand.Fields(&expand.Config{}, call.Args...)
	if err != nil || len(words) == 0 {
		return false
	}
	args := words[1:]
	switch words[0] {
	case "basename", "cat", "cd", "cmp", "cut", "diff", "dirname", "du", "echo", "grep", "head", "jq", "ls", "nl",
		"pwd", "readlink", "realpath", "stat", "tail", "tr", "true", "wc", "which":
		return true
	case "find":
		return lacks(args, "-delete", "-exec", "-ok", "-fprint", "-fls")
	case "rg":
		return lacks(args, "--pre", "--hostname-bin")
	case "sort":
		return !slices.ContainsFunc(args, sortMayWrite.In)
	case "uniq":
		return !slices.ContainsFunc(args, mayBeOperand.In) // a second file would be written
	case "sed":
		return len(args) > 1 && args[0] == "-n" && printsLines.In(args[1]) && lacks(args[2:], "-")
	case "git":
		return gitReads(args)
	default:
		return false
	}
}

func gitReads(args []string) bool {
	if len(args) > 0 && args[0] == "--no-pager" {
		args = args[1:]
	}
	if len(args) == 0 {
		return false
	}
	switch args[0] {
	case "blame", "cat-file", "describe", "diff", "log", "ls-files", "ls-tree", "merge-base", "rev-parse", "shortlog", "show", "status":
		return lacks(args, "--out")
	case "grep":
		return !slices.ContainsFunc(args, startsPager.In)
	case "branch":
		return !slices.ContainsFunc(args[1:], func(arg string) bool { return !slices.Contains([]string{"-a", "-r", "-v", "--show-current"}, arg) })
	default:
		return false
	}
}

// lacks reports whether no argument starts with any of the prefixes.
func lacks(args []string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, prefix) }) {
			return false
		}
	}
	return true
}
