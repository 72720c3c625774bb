package permit

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// AltersShell reports whether, after a line, a command's name or words may mean something else in the same shell.
func AltersShell(text string) bool {
	file := parse(text, 0)
	if file == nil {
		return true
	}
	for node := range syntax.Preorder(file) {
		if alters(node) {
			return true
		}
	}
	return false
}

func alters(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.FuncDecl, *syntax.DeclClause, *syntax.LetClause, *syntax.ArithmCmd, *syntax.ArithmExp, *syntax.CStyleLoop, *syntax.CoprocClause:
		return true
	case *syntax.WordIter:
		return matters(node.Name)
	case *syntax.ParamExp:
		assigns := node.Exp != nil && (node.Exp.Op == syntax.AssignUnset || node.Exp.Op == syntax.AssignUnsetOrNull || node.Exp.Op == syntax.OtherParamOps)
		return assigns || node.Excl || node.Index != nil || node.Slice != nil
	case *syntax.Redirect:
		return node.N != nil && strings.HasPrefix(node.N.Value, "{")
	case *syntax.CallExpr:
		if len(node.Args) == 0 {
			return slices.ContainsFunc(node.Assigns, func(a *syntax.Assign) bool { return matters(a.Name) })
		}
		return commandAlters(append(literals(node.Args), ""))
	default:
		return false
	}
}

// matters reports whether a variable may be one that the shell or a program heeds. Theirs are in capitals.
func matters(name *syntax.Lit) bool { return name == nil || name.Value != strings.ToLower(name.Value) }

func commandAlters(words []string) bool {
	switch words[0] {
	case "command":
		return words[1] != "-v"
	case "printf":
		return words[1] == unknown || strings.HasPrefix(words[1], "-v")
	case unknown, ".", "source", "eval", "alias", "set", "shopt", "unset", "hash", "trap", "enable", "exec", "builtin",
		"read", "mapfile", "readarray", "getopts", "export", "declare", "typeset", "readonly", "let":
		return true
	default:
		return false
	}
}
