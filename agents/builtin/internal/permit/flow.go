package permit

import (
	"path"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// A flow is how the commands of a line depend on each other.
type flow struct {
	readsLists  bool                 // some command takes the names of files from its input
	piped       map[syntax.Node]bool // their input is another's output
	opensPipe   map[syntax.Node]bool // they are the first of a pipeline
	substituted map[syntax.Node]bool // their output becomes another's words
	moved       map[syntax.Node]bool // they run only once the line has left the folder that it started in
}

func flowOf(l *line) flow {
	f := flow{piped: map[syntax.Node]bool{}, opensPipe: map[syntax.Node]bool{}, substituted: map[syntax.Node]bool{}, moved: map[syntax.Node]bool{}}
	moves := 0
	for _, words := range slices.Concat(l.commands, l.wrapped) {
		f.readsLists = f.readsLists || slices.Contains([]string{"xargs", "read"}, path.Base(words[0]))
		if slices.Contains([]string{"cd", "pushd", "popd", unknown}, words[0]) || words[0] == "git" && slices.Contains(words, "-C") {
			moves++
		}
	}
	for _, file := range l.parsed {
		for node := range syntax.Preorder(file) {
			switch node := node.(type) {
			case *syntax.CmdSubst:
				for _, statement := range node.Stmts {
					f.substituted[statement.Cmd] = true
				}
			case *syntax.BinaryCmd:
				f.piped[node.Y.Cmd] = node.Op == syntax.Pipe || node.Op == syntax.PipeAll
				f.opensPipe[node.X.Cmd] = f.piped[node.Y.Cmd]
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

// feeds reports whether a list of files that a program prints may go to a command that reads them.
// For ls that takes a pipe of its own, since it is so often only a look around, beside other work.
func (f flow) feeds(call *syntax.CallExpr, program string) bool {
	return f.substituted[call] || f.readsLists && (f.opensPipe[call] || path.Base(program) != "ls")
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
