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

var (
	preparation    = pattern.New(`\b(cd|export|source) [^&]*&&`)
	withoutFigures = pattern.New(`\S*[\d/]\S*`)
	testName       = pattern.New(`^[tT]est\w{2,}$`)
)
