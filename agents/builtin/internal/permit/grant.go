package permit

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// Grant says what "always allow" covers when it is the answer to this call: every call that has the same grant.
// It is empty for a shell line, whose grant is for that line in that folder.
func (p *Policy) Grant(name string, call *tool.Call) string {
	switch call.Effect {
	case tool.Executes:
		return ""
	case tool.Writes:
		file := fspath.Real(call.Subject)
		extra := slices.IndexFunc(p.Extra, func(folder string) bool { return fspath.Within(file, folder) })
		switch {
		case p.protected(file) || p.configuresOthers(file) || p.Restricted(family(name), call.Effect, call.Subject):
		case fspath.Within(file, p.project):
			return "any edit in the project, except to protected files"
		case extra >= 0:
			return "any edit in " + p.Extra[extra] + ", except to protected files"
		}
		return "any change to " + file
	case tool.Reads:
		return "any call of " + name + " on " + fspath.Real(call.Subject)
	}
	if call.Subject == "" {
		return "any call of " + name
	}
	return "any call of " + name + " for " + call.Subject
}

// MayLast reports whether a call's grant may outlive the session. One that a rule wants approved,
// or that would change what runs on this machine, is approved anew in each.
func (p *Policy) MayLast(name string, call *tool.Call) bool {
	if verdict, _ := p.Decide(protocol.ModeBypass, name, call); verdict != Allow {
		return false
	}
	if call.Effect == tool.Delegates {
		return len(p.deny)+len(p.ask) == 0
	}
	file := fspath.Real(call.Subject)
	return call.Effect != tool.Writes || fspath.Within(file, p.workFolders()...) && !p.protected(file) && !p.configuresOthers(file)
}

// configuresOthers reports whether a file in one of the session's folders tells another agent, an editor or the loop what it may run.
func (p *Policy) configuresOthers(file string) bool {
	return slices.ContainsFunc(p.workFolders(), func(folder string) bool {
		return slices.ContainsFunc(sandbox.SettingsIn(folder), func(setting string) bool {
			return fspath.Within(strings.ToLower(file), strings.ToLower(setting), strings.ToLower(fspath.Real(filepath.Clean(setting))))
		})
	})
}

// protected takes a file in one of the session's folders.
func (p *Policy) protected(file string) bool {
	return slices.ContainsFunc(p.workFolders(), func(folder string) bool {
		inside, err := filepath.Rel(folder, file)
		return err == nil && filepath.IsLocal(inside) && slices.ContainsFunc(strings.Split(strings.ToLower(filepath.ToSlash(inside)), "/"), func(name string) bool {
			return name == ".git" || name == ".harness" || name == ".mcp.json"
		})
	})
}
