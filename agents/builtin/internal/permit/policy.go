// Package permit decides whether a tool call may go ahead, from the user's rules and the session's mode.
package permit

import (
	"fmt"
	"slices"
	"sync"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// A Verdict is what is to happen to a call.
type Verdict int

// The verdicts.
const (
	Deny Verdict = iota
	Ask
	Allow
)

// A Policy does not change, and may be used from many goroutines. Its folders are real paths.
type Policy struct {
	Extra    []string // folders that count as the project's
	Readable []string // beside the project: read unasked
	Memory   string   // read and written unasked
	Writable []string // beside the project: written unasked when unattended
	Env      []string // in which git is asked what it tracks

	place            tool.Place
	project          string
	deny, ask, allow []rule
	roots            []string // where the paths of deny and ask start
}

// New reads the rules. An error names the one that can't be read.
func New(rules settings.Permissions, place tool.Place) (*Policy, error) {
	p := &Policy{place: place, project: fspath.Real(place.Dir)}
	for _, text := range rules.Allow {
		r, err := parseRule(text, place)
		if err != nil {
			return nil, err
		}
		p.allow = append(p.allow, r)
	}
	return p, p.Restrict(rules, place.Dir)
}

// Restrict adds the rules that deny or ask, with their paths from each of the roots. It is called before p is used.
func (p *Policy) Restrict(rules settings.Permissions, roots ...string) error {
	for _, root := range roots {
		if !slices.Contains(p.roots, root) {
			p.roots = append(p.roots, root)
		}
		for list, texts := range map[*[]rule][]string{&p.deny: rules.Deny, &p.ask: rules.Ask} {
			for _, text := range texts {
				r, err := parseRule(text, tool.Place{Dir: root, UserHome: p.place.UserHome})
				if err != nil {
					return err
				}
				*list = with(*list, r)
			}
		}
	}
	return nil
}

// with adds a rule to a list, or its paths to the same rule from another root.
func with(rules []rule, r rule) []rule {
	i := slices.IndexFunc(rules, func(other rule) bool { return other.text == r.text })
	if i < 0 {
		return append(rules, r)
	}
	rules[i].globs = slices.Compact(slices.Sorted(slices.Values(append(rules[i].globs, r.globs...))))
	return rules
}

// A request is a call of a named tool.
type request struct {
	*tool.Call
	name  string
	line  *line        // if it executes
	files func() files // of that line
}

// Decide returns the verdict on a call, and the reason if that is not Allow.
func (p *Policy) Decide(mode protocol.PermissionMode, name string, call *tool.Call) (Verdict, string) {
	r := request{Call: call, name: family(name)}
	if call.Effect == tool.Executes {
		r.line = parseLine(call.Subject)
		from := tool.Place{Dir: call.Dir, UserHome: p.place.UserHome}
		r.files = sync.OnceValue(func() files { return findFiles(r.line, from, p.roots) })
	}
	denied, denial := p.touches(p.deny, r)
	asked, asking := p.touches(p.ask, r)
	changesThings := call.Effect != tool.Harmless && call.Effect != tool.Reads && call.Effect != tool.Fetches
	onlyReads := sync.OnceValue(func() bool { return call.Effect == tool.Executes && p.onlyReads(call) })
	swept := sync.OnceValue(func() string { return p.sweptRule(r) })
	switch {
	case denied == yes:
		return Deny, fmt.Sprintf("the user's rule %s denies it", denial)
	case mode == protocol.ModePlan && changesThings && !onlyReads():
		return Deny, "this session is in plan mode, which only reads"
	case denied == maybe:
		return Ask, fmt.Sprintf("it can't be told in advance whether the user's rule %s denies it", denial)
	case asked != no:
		return Ask, fmt.Sprintf("the user's rule %s wants it approved", asking)
	case swept() != "":
		return Ask, fmt.Sprintf("it would read files that the user's rule %s covers (the tool Grep passes over those)", swept())
	case mode == protocol.ModeBypass || p.allows(r) || mode != protocol.ModeUnattended && onlyReads():
		return Allow, ""
	default:
		return p.byMode(mode, r)
	}
}

const decidesWhatRuns = "that file decides what runs on this machine"

func (p *Policy) byMode(mode protocol.PermissionMode, r request) (Verdict, string) {
	unattended := mode == protocol.ModeUnattended
	switch r.Effect {
	case tool.Harmless:
		return Allow, ""
	case tool.Reads:
		if unattended || p.mayRead(fspath.Real(r.Subject)) {
			return Allow, ""
		}
		return Ask, "it is outside the project"
	case tool.Writes:
		file := fspath.Real(r.Subject)
		switch inside := fspath.Within(file, p.workFolders()...); {
		case fspath.Within(file, p.Memory):
			return Allow, ""
		case inside && (p.protected(file) || !unattended && p.configuresOthers(file)): // unattended, a command could write the latter anyway
			return Ask, decidesWhatRuns
		case inside && (unattended || mode == protocol.ModeAcceptEdits), unattended && fspath.Within(file, p.Writable...):
			return Allow, ""
		case !inside:
			return Ask, "it is outside the project"
		}
	case tool.Executes:
		if !unattended {
			break
		}
		if slices.ContainsFunc(r.files().written, func(file string) bool { return p.protected(fspath.Real(file)) }) {
			return Ask, decidesWhatRuns
		}
		return Allow, ""
	case tool.Delegates:
		if len(p.deny)+len(p.ask) > 0 {
			return Ask, "another agent would not be bound by the user's rules"
		}
		fallthrough
	default:
		if unattended {
			return Allow, ""
		}
	}
	return Ask, "it needs the user's approval"
}

// workFolders returns the folders that the session works in.
func (p *Policy) workFolders() []string { return append([]string{p.project}, p.Extra...) }

func (p *Policy) mayRead(file string) bool {
	return fspath.Within(file, slices.Concat(p.workFolders(), p.Readable, []string{p.Memory})...)
}

// touches returns the restricting rule that most surely applies.
func (p *Policy) touches(rules []rule, r request) (most certainty, text string) {
	for _, candidate := range rules {
		if c := p.ruleTouches(candidate, r); c > most {
			most, text = c, candidate.text
		}
	}
	return most, text
}

func (p *Policy) ruleTouches(rule rule, r request) certainty {
	var applies bool
	switch {
	case rule.all && rule.names(r.name):
		applies = true
	case r.Effect == tool.Executes:
		return touchesLine(rule, r)
	case r.Effect == tool.Reads, r.Effect == tool.Writes: // an edit shows what is in the file, too
		applies = (rule.tool == "Read" || rule.tool == r.name) && rule.touchesPath(r.Subject)
	default:
		applies = rule.names(r.name) && rule.matchesName(r.Subject)
	}
	if applies {
		return yes
	}
	return no
}

func touchesLine(rule rule, r request) (most certainty) {
	var paths []string
	switch rule.tool {
	case "Bash":
		for _, words := range slices.Concat(r.line.commands, r.line.wrapped) {
			most = max(most, rule.touchesCommand(words))
		}
		return most
	case "Edit":
		paths = r.files().written
	case "Read":
		paths = r.files().redirected
		if !rule.all { // as in cat .env
			paths = slices.Concat(paths, r.files().named)
		}
	default:
		return no
	}
	switch {
	case slices.ContainsFunc(paths, rule.touchesPath):
		return yes
	case r.files().unsure:
		return maybe
	}
	return no
}

// sweptRule returns a rule on reading that covers some file which a line reads without naming it, if there is one.
func (p *Policy) sweptRule(r request) string {
	rules := slices.DeleteFunc(slices.Concat(p.deny, p.ask), func(rule rule) bool { return rule.tool != "Read" || rule.all })
	if r.Effect != tool.Executes || len(rules) == 0 {
		return ""
	}
	for _, s := range r.files().sweeps {
		if text := s.firstRule(rules, p.place, p.Env); text != "" {
			return text
		}
	}
	return ""
}

func (p *Policy) allows(r request) bool {
	if r.Effect == tool.Executes && r.line.plain && len(r.line.commands) > 0 && !slices.ContainsFunc(r.line.commands, p.uncovered) {
		return true
	}
	return slices.ContainsFunc(p.allow, func(rule rule) bool {
		switch {
		case !rule.names(r.name) && (rule.tool != "Read" || r.Effect != tool.Reads):
			return false
		case rule.all:
			return true
		case rule.globs != nil: // a link in the project must not lead the rule out of it
			file := fspath.Real(r.Subject)
			strays := fspath.Within(r.Subject, p.place.Dir) && !fspath.Within(file, p.project)
			return !strays && matchesPath(rule.globs[1], file)
		default:
			return rule.name != "" && rule.matchesName(r.Subject)
		}
	})
}

func (p *Policy) uncovered(words []string) bool {
	return !slices.ContainsFunc(p.allow, func(r rule) bool { return r.covers(words) })
}

// Hides reports whether a search of root, which has been approved, is to pass over a file.
func (p *Policy) Hides(root, file string) bool {
	isRead := func(r rule) bool { return r.tool == "Read" && r.touchesPath(file) }
	return slices.ContainsFunc(p.deny, isRead) || slices.ContainsFunc(p.ask, func(r rule) bool { return isRead(r) && !r.touchesPath(root) })
}

// NamesFile reports whether a rule picks a file out as one that is not to be read unasked.
func (p *Policy) NamesFile(file string) bool {
	return slices.ContainsFunc(slices.Concat(p.deny, p.ask), func(r rule) bool { return r.tool == "Read" && !r.all && r.touchesPath(file) })
}

// Covers reports whether one of the rules that allow matches a call.
func (p *Policy) Covers(name string, call *tool.Call) bool {
	r := request{Call: call, name: family(name)}
	if call.Effect == tool.Executes {
		r.line = parseLine(call.Subject)
	}
	return p.allows(r)
}

// Restricted reports whether a rule denies a call or wants it approved.
func (p *Policy) Restricted(name string, effect tool.Effect, subject string) bool {
	r := request{Call: &tool.Call{Effect: effect, Subject: subject}, name: name}
	denied, _ := p.touches(p.deny, r)
	asked, _ := p.touches(p.ask, r)
	return max(denied, asked) != no
}
