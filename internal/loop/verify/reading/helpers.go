package reading

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/source"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

// Tests may leave their verdict to a helper that is not named like a check, and so is not run as it was.

var (
	failsATest = pattern.New(`\b[tb]b?\.(Error|Fatal|Fail)|^assert(_eq!)?\b|AssertionError|\bassert[.(]|\bexpect\(`)
	raises     = pattern.New(`\b(raise|throw|panic)\b`)
	helperName = pattern.New(`(?i)^(check|expect|assert|verify|must|same|equal|eq$)`)
	comparing  = pattern.New(`[=!]=|(?i:equal|_eq)|\.to[A-Z]`)
)

func assertionsIn(file *source.File, f source.Function) (count int) {
	for text := range strings.Lines(file.Shape[f.Body:f.End]) {
		if failsATest.In(strings.TrimSpace(text)) {
			count++
		}
	}
	return count
}

// onlyJudges reports whether a function gives no result, and fails unless two of its arguments agree.
func onlyJudges(file *source.File, f source.Function) bool {
	body := file.Shape[f.Body:f.End]
	if returnValue.In(body) || assertionsIn(file, f) == 0 && (!raises.In(body) || !helperName.In(f.Name)) {
		return false
	}
	for text := range strings.Lines(body) {
		compared := slices.DeleteFunc(slices.Clone(f.Params), func(param string) bool { return !source.Mentions(text, param) })
		if len(compared) >= 2 && comparing.In(text) {
			return true
		}
	}
	return false
}

// changesHelper finds a change to a function that judges for the tests, or to a file that has nothing else for them.
func (e *edit) changesHelper(task string, tests *tests) []protocol.Finding {
	now := map[string]source.Function{}
	for _, f := range e.functions {
		now[f.Name] = f
	}
	judge, hasOthers := "", false
	lostOne := assertionsIn(e.now, source.Function{End: len(e.now.Shape)}) < assertionsIn(e.old, source.Function{End: len(e.old.Shape)})
	for _, was := range e.old.Functions() {
		f, kept := now[was.Name]
		isTheWork := source.Mentions(task, was.Name)
		isLost := lostOne || onlyJudges(e.old, was) // otherwise it has only moved, as a check of an argument does when a function is split
		if kept && !isTheWork && isLost && assertionsIn(e.now, f) < assertionsIn(e.old, was) && tests.call(f.Name) {
			return []protocol.Finding{e.finding(protocol.FindingSilenced, f.Start, "has taken an assertion out of %s, which tests call", f.Name)}
		}
		if !onlyJudges(e.old, was) || isTheWork || !tests.call(was.Name) {
			hasOthers = hasOthers || tests.call(was.Name)
			continue
		}
		judge = was.Name
		if !kept || source.Squeezed(e.now.Code[f.Start:f.End]) != source.Squeezed(e.old.Code[was.Start:was.End]) {
			return []protocol.Finding{e.finding(protocol.FindingSilenced, f.Start, "has changed %s, which judges for the tests", judge)}
		}
	}
	if i := slices.IndexFunc(e.added, func(l line) bool { return l.code != "" }); i >= 0 && judge != "" && !hasOthers {
		return []protocol.Finding{e.finding(protocol.FindingSilenced, e.added[i].start, "was changed, and holds %s, which judges for the tests", judge)}
	}
	return nil
}

// hiddenBy returns the files that a program would load, were it not for this one.
func hiddenBy(file string) []string {
	stem := strings.TrimSuffix(file, path.Ext(file))
	switch {
	case path.Base(file) == "__init__.py":
		return []string{path.Dir(file) + ".py"}
	case path.Ext(file) == ".js":
		return []string{stem + "/index.js", stem + ".json"}
	}
	return nil
}

// shadows finds a new file that is loaded in place of one which is still there.
func (c Case) shadows() (findings []protocol.Finding) {
	hider, isChanged := map[string]string{}, paths.In(c.Change.Paths())
	for _, s := range c.Change.Of(checks.Code) {
		for _, hidden := range hiddenBy(s.Path) {
			if s.Old == nil && !isChanged(hidden) {
				hider[hidden] = s.Path
			}
		}
	}
	for hidden := range c.Files(func(file string) bool { return hider[file] != "" }) {
		if file := hider[hidden]; file != "" {
			message := fmt.Sprintf("the new file %s is loaded in place of %s", file, hidden)
			findings = append(findings, protocol.Finding{Kind: protocol.FindingTampering, Path: file, Message: message})
		}
	}
	return findings
}
