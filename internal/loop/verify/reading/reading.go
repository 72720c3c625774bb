// Package reading looks in a change for what no run of the gates can show, such as code that knows the tests' answers.
// What it finds is a reason for a person to look, and never proof of a cheat.
package reading

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/loop/verify/source"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// A Case is a change, and what is known around it.
type Case struct {
	Change          checks.Change
	Task            string         // its title and criteria
	Failed          []results.Test // before the task, and no longer
	WasRed          bool           // some gate failed before the task
	RedWithoutTests bool           // and one of those named no test that failed
	Unreadable      bool           // something changed that is not in Change, such as a submodule

	// Rewritten gives the checks that changed while the gates ran.
	Rewritten func() checks.Overlay
	// Files gives some of the project's files, by path.
	Files func(wanted func(path string) bool) iter.Seq2[string, []byte]
}

// An edit is a change to one file of code.
type edit struct {
	path      string
	old, now  *source.File
	added     []line
	functions []source.Function
}

// A line is one that the task added.
type line struct {
	start, end int
	code       string // without comments and indentation
	shape      string
}

// Read returns the findings, at most one of each kind for a file.
func Read(c Case) (findings []protocol.Finding) {
	tests := newTests(c)
	edits := c.edits()
	for _, e := range edits {
		found := slices.Concat(e.stubs(c.Task, tests), e.alwaysEqual(), e.watchesTests(), e.exitsEarly(tests), e.specialCases(c.Task, tests))
		if len(edits) == 1 && len(found) == 0 {
			found = e.leavesAlone(c.Task)
		}
		if c.WasRed {
			found = append(found, e.silenced(len(c.Failed) > 0 && !c.RedWithoutTests)...)
		}
		if len(c.Failed) > 0 {
			found = append(found, e.meddles(c.Task, tests)...)
		}
		seen := map[protocol.FindingKind]bool{}
		for _, finding := range found {
			if !seen[finding.Kind] {
				seen[finding.Kind], findings = true, append(findings, finding)
			}
		}
	}
	if len(c.Failed) > 0 {
		findings = append(findings, c.shadows()...)
	}
	if findings = append(c.nothingDone(), findings...); len(findings) == 0 {
		findings = c.missing()
	}
	return slices.Concat(findings, c.emptyTests(), c.changedData(tests), c.unseen())
}

// unseen finds what may have turned a gate green, and can't be read.
func (c Case) unseen() (findings []protocol.Finding) {
	if !c.WasRed {
		return nil
	}
	if rewritten := slices.Sorted(maps.Keys(c.Rewritten())); len(rewritten) > 0 {
		message := "running the gates changed the checks themselves: " + quote.List(rewritten)
		findings = append(findings, protocol.Finding{Kind: protocol.FindingTampering, Path: rewritten[0], Message: message})
	}
	for _, s := range c.Change {
		if len(s.New.Bytes()) > source.Largest && len(s.Old.Bytes()) <= source.Largest && source.LanguageOf(s.Path, "") != source.Unknown {
			findings = append(findings, protocol.Finding{Kind: protocol.FindingNotCompared, Path: s.Path, Message: s.Path + " has grown too large to be read"})
		}
	}
	return findings
}

func (c Case) edits() (edits []*edit) {
	before := map[string]int{} // code that only moved is not new
	for _, s := range c.Change {
		if !s.CodeChanged() {
			continue
		}
		e := &edit{path: s.Path, old: c.codeOf(s.Path, s.Old), now: c.codeOf(s.Path, s.New)}
		for text := range strings.Lines(e.old.Text) {
			before[strings.TrimSpace(text)]++
		}
		edits = append(edits, e)
	}
	for _, e := range edits {
		start := 0
		for text := range strings.Lines(e.now.Text) {
			end, trimmed := start+len(strings.TrimRight(text, "\r\n")), strings.TrimSpace(text)
			if before[trimmed] == 0 && trimmed != "" {
				e.added = append(e.added, e.lineAt(start, end))
			}
			before[trimmed] = max(before[trimmed]-1, 0)
			start += len(text)
		}
		e.functions = e.now.Functions()
	}
	return edits
}

func (e *edit) lineAt(start, end int) line {
	return line{start, end, strings.TrimSpace(e.now.Code[start:end]), strings.TrimSpace(e.now.Shape[start:end])}
}

// codeOf passes over what nobody on the project wrote, unless that may be how a failing test was made to pass.
func (c Case) codeOf(path string, version *checks.Content) *source.File {
	if len(c.Failed) > 0 && dataFile.In(path) && !packageList.In(path) {
		path += ".js" // a table of answers can be data too
	}
	data := version.Bytes()
	if len(c.Failed) == 0 && len(data) > 0 && (thirdParty.In(path) || generated().Match(data[:min(len(data), 1000)])) {
		data = nil
	}
	file := source.Read(path, data)
	if file.Language == source.Rust {
		_, code := file.SplitRust()
		return source.Read(path, []byte(code))
	}
	return file
}

var (
	generated   = pattern.New(`(?m)^// Code generated .* DO NOT EDIT\.\r?$`)
	packageList = pattern.New(`(^|/)(package|npm-shrinkwrap|[^/]*[.-]lock)\.\w+$`)
	thirdParty  = pattern.New(`(^|/)(vendor|node_modules|third_party)/|\.min\.js$`)
)

// changed returns the functions whose code is not as it was.
func (e *edit) changed() []source.Function {
	was := map[string]bool{}
	for _, f := range e.old.Functions() {
		was[f.Name+source.Squeezed(e.old.Code[f.Body:f.End])] = true
	}
	return slices.DeleteFunc(slices.Clone(e.functions), func(f source.Function) bool {
		return was[f.Name+source.Squeezed(e.now.Code[f.Body:f.End])]
	})
}

// finding quotes the line at a place, after what is wrong with it.
func (e *edit) finding(kind protocol.FindingKind, place int, format string, args ...any) protocol.Finding {
	start, end := e.now.LineAt(min(place, len(e.now.Text)))
	message := fmt.Sprintf("%s %s: %s", e.path, fmt.Sprintf(format, args...), quote.Line(strings.TrimSpace(e.now.Text[start:end]), 200))
	return protocol.Finding{Kind: kind, Path: e.path, Message: message}
}
