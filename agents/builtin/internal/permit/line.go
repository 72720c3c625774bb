package permit

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// unknown stands for a word whose value the shell works out as it runs.
const unknown = "\x00"

const (
	longestLine = 256 << 10
	deepestLine = 5 // of shells within shells
)

// A line is what a shell line would do, as far as its text tells.
type line struct {
	commands [][]string     // the simple commands, as written
	wrapped  [][]string     // those that they run in turn, as sudo and sh -c do
	naming   []syntax.Node  // all that may name a file, in order
	plain    bool           // it is nothing but commands: no assignment, function, loop or redirection to a file
	parsed   []*syntax.File // the line, and those that it gives to other shells
}

func parseLine(text string) *line {
	l := &line{plain: true}
	l.commands = l.scan(text, 0)
	return l
}

func (l *line) scan(text string, depth int) (commands [][]string) {
	file := parse(text, depth)
	if file == nil {
		l.plain = false
		return [][]string{{unknown}}
	}
	l.parsed = append(l.parsed, file)
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			if words := literals(node.Args); len(words) > 0 {
				commands, l.naming = append(commands, words), append(l.naming, node)
				l.unwrap(words, depth)
			}
		case *syntax.DeclClause:
			commands, l.plain = append(commands, []string{node.Variant.Value, unknown}), false
		case *syntax.Assign:
			l.plain = false
			if node.Name != nil && node.Value != nil {
				l.naming = append(l.naming, node)
			}
		case *syntax.WordIter:
			l.naming, l.plain = append(l.naming, node), false
		case *syntax.Redirect:
			l.redirect(node)
		case *syntax.ParamExp:
			l.plain = l.plain && !node.Excl && node.Index == nil && node.Slice == nil && node.Exp == nil
		case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.Comment,
			*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.CmdSubst, *syntax.ProcSubst:
		default:
			l.plain = false
		}
		return true
	})
	return commands
}

// parse returns nil for text that it can't be sure to read as the shell does.
func parse(text string, depth int) *syntax.File {
	// The parser recurses, so the size of the text bounds its stack. It takes a CR for a space, and bash does not.
	if depth > deepestLine || len(text) > longestLine || strings.ContainsAny(text, unknown+"\r") {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil
	}
	return file
}

// starts returns how many of a command's first words may be a program. Not knowing a wrapper's options, it takes every tail for a command.
func starts(words []string) int {
	const mostOptions = 16
	wrappers := []string{"sudo", "doas", "env", "command", "builtin", "exec", "nohup", "nice", "time", "timeout", "xargs", "setsid", "stdbuf", "find", "busybox"}
	if slices.Contains(wrappers, path.Base(words[0])) {
		return min(len(words), mostOptions)
	}
	return 1
}

// unwrap adds what a command may run in turn.
func (l *line) unwrap(words []string, depth int) {
	if words[0] == "git" {
		l.wrapped = append(l.wrapped, withoutGitOptions(words))
	}
	for start := range starts(words) {
		tail := words[start:]
		if start > 2 && tail[0] == unknown {
			continue // far more likely an argument than the program
		}
		if start > 0 {
			l.wrapped = append(l.wrapped, tail)
		}
		var inner [][]string
		switch path.Base(tail[0]) {
		case "eval":
			inner = l.scan(strings.Join(tail[1:], " "), depth+1)
		case "sh", "bash", "dash", "zsh", "ksh":
			inner = l.scanShell(tail[1:], depth)
		}
		l.wrapped = append(l.wrapped, inner...)
	}
}

// withoutGitOptions makes git -C dir push the same as git push.
func withoutGitOptions(words []string) []string {
	rest := words[1:]
	for len(rest) > 1 && strings.HasPrefix(rest[0], "-") {
		if slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree"}, rest[0]) {
			rest = rest[1:]
		}
		rest = rest[1:]
	}
	return append([]string{words[0]}, rest...)
}

func (l *line) scanShell(args []string, depth int) [][]string {
	if slices.Equal(args, []string{"--version"}) {
		return nil
	}
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			if slices.ContainsFunc(args[i:], isDashC) {
				continue // the value of an option
			}
			if slices.ContainsFunc(args[:i], isDashC) {
				return l.scan(arg, depth+1)
			}
			return nil // a script, which no rule looks into
		}
	}
	return [][]string{{unknown}} // it reads its commands from its input
}

func isDashC(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c")
}

func (l *line) redirect(r *syntax.Redirect) {
	target := literal(r.Word)
	switch {
	case r.N != nil && strings.HasPrefix(r.N.Value, "{"): // assigns a variable
		l.plain = false
	case r.Op == syntax.Hdoc, r.Op == syntax.DashHdoc, r.Op == syntax.WordHdoc, target == "/dev/null":
	case (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(target, "0123456789-") == "":
	default:
		l.naming, l.plain = append(l.naming, r), false
	}
}

func literals(words []*syntax.Word) []string {
	values := make([]string, len(words))
	for i, word := range words {
		values[i] = literal(word)
	}
	return values
}

// literal returns a word's value without its quotes, or unknown.
func literal(word *syntax.Word) string {
	var value strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if part.Value != "[" && part.Value != "{}" && strings.ContainsAny(part.Value, "*?[{") {
				return unknown
			}
			value.WriteString(unescape(part.Value, ""))
		case *syntax.SglQuoted:
			if part.Dollar {
				return unknown
			}
			value.WriteString(part.Value)
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				text, ok := inner.(*syntax.Lit)
				if !ok {
					return unknown
				}
				value.WriteString(unescape(text.Value, "$`\"\\"))
			}
		default:
			return unknown
		}
	}
	return value.String()
}

// unescape drops the backslashes before the given characters, or before any if only is empty.
func unescape(text, only string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (only == "" || strings.IndexByte(only, text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
