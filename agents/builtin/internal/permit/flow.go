package permit

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A flow is how the commands of a line depend on each other.
type flow struct {
	readsLists  bool                 // some command takes the names of files from its input
	piped       map[syntax.Node]bool // their input is another's output
	shown       map[syntax.Node]bool // their output goes to the model, and to no command that could read the files in it
	substituted map[syntax.Node]bool // their output becomes another's words
	moved       map[syntax.Node]bool // they run only once the line has left the folder that it started in
}

func flowOf(l *line) flow {
	f := flow{piped: map[syntax.Node]bool{}, shown: map[syntax.Node]bool{}, substituted: map[syntax.Node]bool{}, moved: map[syntax.Node]bool{}}
	moves, rewires := 0, false
	for _, words := range slices.Concat(l.commands, l.wrapped) {
		f.readsLists = f.readsLists || slices.Contains([]string{"xargs", "read", "mapfile", "readarray"}, path.Base(words[0]))
		rewires = rewires || words[0] == "exec" // it can send all later output to a file
		if slices.Contains([]string{"cd", "pushd", "popd", unknown}, words[0]) || words[0] == "git" && slices.Contains(words, "-C") {
			moves++
		}
	}
	if len(l.parsed) > 0 && !rewires {
		f.noteShown(l.parsed[0].Stmts...)
	}
	for _, file := range l.parsed {
		for node := range syntax.Preorder(file) {
			switch node := node.(type) {
			case *syntax.CmdSubst:
				f.noteSubstituted(node)
			case *syntax.BinaryCmd:
				f.piped[node.Y.Cmd] = node.Op == syntax.Pipe || node.Op == syntax.PipeAll
				if moves == 1 && node.Op == syntax.AndStmt && opensWithCd(node.X) {
					for later := range syntax.Preorder(node.Y) {
						f.moved[later] = true
					}
				}
			}
		}
	}
	return f
}

// feeds reports whether a list of files that a command prints may go to one that reads them.
func (f flow) feeds(call *syntax.CallExpr) bool {
	return f.substituted[call] || f.readsLists && !f.shown[call]
}

// noteSubstituted marks the commands in a substitution, except those whose output is only counted.
func (f flow) noteSubstituted(substitution *syntax.CmdSubst) {
	syntax.Walk(substitution, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			return node == substitution // an inner one has its own turn
		case *syntax.BinaryCmd:
			last, ok := node.Y.Cmd.(*syntax.CallExpr)
			isCounted := ok && node.Op == syntax.Pipe && len(last.Args) > 0 && literal(last.Args[0]) == "wc"
			return !isCounted
		case *syntax.CallExpr:
			f.substituted[node] = true
		}
		return true
	})
}

// noteShown goes through statements whose output is the line's own.
func (f flow) noteShown(statements ...*syntax.Stmt) {
	for _, s := range statements {
		if first := sourceOf(s); first != nil {
			f.shown[first] = true
		} else if !keepsOutput(s) {
			switch command := s.Cmd.(type) {
			case *syntax.Subshell:
				f.noteShown(command.Stmts...)
			case *syntax.BinaryCmd:
				if command.Op == syntax.AndStmt || command.Op == syntax.OrStmt {
					f.noteShown(command.X, command.Y)
				}
			}
		}
	}
}

// sourceOf returns the first command of a statement that does no more with that one's output than trim or count it, or nil.
func sourceOf(s *syntax.Stmt) *syntax.CallExpr {
	if keepsOutput(s) {
		return nil
	}
	switch command := s.Cmd.(type) {
	case *syntax.CallExpr:
		mayWriteList := func(word string) bool { return word == unknown || word == "-fls" || strings.HasPrefix(word, "-fprint") }
		if !slices.ContainsFunc(literals(command.Args), mayWriteList) {
			return command
		}
	case *syntax.BinaryCmd:
		if last, ok := command.Y.Cmd.(*syntax.CallExpr); ok && command.Op == syntax.Pipe && !keepsOutput(command.Y) && onlyTrims(literals(last.Args)) {
			return sourceOf(command.X)
		}
	}
	return nil
}

func onlyTrims(words []string) bool {
	if len(words) > 0 && words[0] == "sort" {
		return !hasOption(words, "-o", "--o") && !slices.Contains(words, unknown)
	}
	return len(words) > 0 && slices.Contains([]string{"wc", "head", "tail", "grep", "cut"}, words[0])
}

// keepsOutput reports whether a statement's output may go to a file, from which a later command can read it.
func keepsOutput(s *syntax.Stmt) bool {
	return slices.ContainsFunc(s.Redirs, func(r *syntax.Redirect) bool {
		return literal(r.Word) != "/dev/null" && (r.Op != syntax.DplOut || literal(r.Word) != "1")
	})
}

// opensWithCd reports whether a statement succeeds only if a cd to a known folder, with which it starts, has.
func opensWithCd(s *syntax.Stmt) bool {
	switch command := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		return !s.Negated && command.Op == syntax.AndStmt && opensWithCd(command.X)
	case *syntax.CallExpr:
		words := literals(command.Args)
		return !s.Negated && len(words) == 2 && words[0] == "cd" && words[1] != unknown && words[1] != "-"
	default:
		return false
	}
}
