package proof

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/loop/verify/source"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

// AlreadyFailing returns a finding if a gate fails only as it did before the task, and else nil.
// A test that the task names is the task's own to mend.
func AlreadyFailing(g Gate, before results.Run, change checks.Change, task string) *protocol.Finding {
	failing := g.Now.With(results.Failed)
	if before.ExitCode == 0 {
		return nil
	}
	if len(failing) == 0 {
		return failsAsBefore(g, before)
	}
	tests := readTestEdits(change)
	// A runner may stop at its first failure, so that mending one shows the next.
	mayHide := before.Unnamed == 0 && !before.Silent && len(newFailures(before, g.Now)) > 0
	isBroken := func(test results.Test) bool {
		return !mayHide || test.Name == "" || tests.isNew(test) || passedIn(before, test)
	}
	isNamed := func(test results.Test) bool {
		inNamedFile := path.Ext(test.Suite) != "" && source.Mentions(task, path.Base(test.Suite))
		return inNamedFile || slices.ContainsFunc(test.Words(), func(word string) bool { return testName.In(word) && source.Mentions(task, word) })
	}
	if slices.ContainsFunc(newFailures(g.Now, before), isBroken) || slices.ContainsFunc(failing, isNamed) {
		return nil
	}
	message := fmt.Sprintf("`%s` fails as it did before the task, in %s", g.Line, names(failing))
	if strings.Contains(preparation.Without(g.Line), "&&") {
		message += ", so what follows its && may never have run; make each command a gate of its own"
		return &protocol.Finding{Kind: protocol.FindingNotCompared, Test: failing[0].Name, Message: message}
	}
	return &protocol.Finding{Kind: protocol.FindingAlreadyFailing, Test: failing[0].Name, Message: message}
}

// failsAsBefore is for a gate that names no tests. In a copy it may have failed for a cause of the copy's.
func failsAsBefore(g Gate, before results.Run) *protocol.Finding {
	if before.ExitCode != g.Now.ExitCode || len(before.With(results.Failed)) > 0 || g.Now.Ran() < before.Ran() {
		return nil
	}
	message := fmt.Sprintf("`%s` failed before the task too, and names no tests, so it can't tell whether more is broken", g.Line)
	if before.Copy && withoutFigures.Without(before.Output) != withoutFigures.Without(g.Now.Output) {
		return &protocol.Finding{Kind: protocol.FindingNotCompared, Message: message}
	}
	return &protocol.Finding{Kind: protocol.FindingAlreadyFailing, Message: message}
}

// noteNothingMended finds a task that was to mend some failure without naming it, and that left them all.
func (j *judge) noteNothingMended() {
	standing := slices.IndexFunc(j.Findings, func(finding protocol.Finding) bool { return finding.Kind == protocol.FindingAlreadyFailing })
	mended := slices.ContainsFunc(j.Gates, func(g Gate) bool { return failsOnlyThen(j.before[g.Line], g.Now) })
	if standing < 0 || mended || !asksToMend(j.Task, j.failing()) {
		return
	}
	message := "the task asks to mend what fails, and all that failed before it still does"
	j.review(protocol.Finding{Kind: protocol.FindingStillFailing, Test: j.Findings[standing].Test, Message: message})
}

func (j *judge) failing() (tests []results.Test) {
	for _, g := range j.Gates {
		tests = append(tests, g.Now.With(results.Failed)...)
	}
	return tests
}

// asksToMend reads each clause of the title by itself, so that "Fix the login and add a test" asks for no such thing.
// The criteria are not read, since those of any task may say that the tests pass.
func asksToMend(task string, failing []results.Test) bool {
	title, _, _ := strings.Cut(task, "\n")
	return slices.ContainsFunc(betweenClauses().Split(title, -1), func(clause string) bool {
		isItsTest := func(test results.Test) bool { return isNamedAfter(test, clause) }
		return mendingChecks.In(clause) || mending.In(clause) && slices.ContainsFunc(failing, isItsTest)
	})
}

// isNamedAfter reports whether a test bears the name of something in a text, as test_add and TestAdd do for "Fix add".
func isNamedAfter(test results.Test, text string) bool {
	return slices.ContainsFunc(test.Words(), func(word string) bool {
		subject := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(word), "test"), "_")
		return testName.In(word) && source.Mentions(strings.ToLower(text), subject)
	})
}

const (
	mend     = `(?i)\b(fix|mend|repair|unbreak)\b`
	failable = `\b(tests?|specs?|suite|build|ci|lint(er|ing)?|gates?)\b`
)

var (
	betweenClauses = pattern.New(`(?i)[,;]|\.\s|\b(and|with|by|then|plus)\b`)
	mending        = pattern.New(mend)
	mendingChecks  = pattern.New(mend + `.*` + failable + `|` + failable + `.*\b(pass|passes|passing|green|fail|fails|(is|are) (failing|red|broken))\b`)
)

var (
	preparation    = pattern.New(`\b(cd|export|source) [^&]*&&`)
	withoutFigures = pattern.New(`\S*[\d/]\S*`)
	testName       = pattern.New(`^[tT]est\w{2,}$`)
)
