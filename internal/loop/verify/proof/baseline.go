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
	if slices.ContainsFunc(newFailures(g.Now, before), isBroken) || NamedFailures(g.Now, task) != "" {
		return nil
	}
	message := fmt.Sprintf("`%s` fails as it did before the task, in %s", g.Line, names(failing))
	if strings.Contains(preparation.Without(g.Line), "&&") {
		message += ", so what follows its && may never have run; make each command a gate of its own"
		return &protocol.Finding{Kind: protocol.FindingNotCompared, Test: failing[0].Name, Message: message}
	}
	if stopsEarly(g) {
		message += ", and stops at a failure, so later tests never ran; have it run them all (for cargo test, add --no-fail-fast)"
		return &protocol.Finding{Kind: protocol.FindingNotCompared, Test: failing[0].Name, Message: message}
	}
	return &protocol.Finding{Kind: protocol.FindingAlreadyFailing, Test: failing[0].Name, Message: message}
}

// NamedFailures lists the tests that fail in a run and that the task names, by themselves or by their file. It is empty if there are none.
func NamedFailures(run results.Run, task string) string {
	named := slices.DeleteFunc(run.With(results.Failed), func(test results.Test) bool {
		inNamedFile := path.Ext(test.Suite) != "" && source.Mentions(task, path.Base(test.Suite))
		return !inNamedFile && !quotesSentence(task, test) && !slices.ContainsFunc(test.Words(), func(word string) bool { return testName.In(word) && source.Mentions(task, word) })
	})
	if len(named) == 0 {
		return ""
	}
	return names(named)
}

// quotesSentence reports whether a task quotes a test whose name is a sentence, as in JavaScript, with or without the groups that it is in.
func quotesSentence(task string, test results.Test) bool {
	return slices.ContainsFunc(quotation().FindAllString(task, -1), func(quoted string) bool {
		name := strings.Trim(quoted, "`\"'“”")
		return strings.Contains(name, " ") && (test.Name == name || strings.HasSuffix(test.Name, " "+name))
	})
}

// stopsEarly reports whether a gate's runner gives up at a failure. Cargo does so by default, after the first program of tests that has one.
func stopsEarly(g Gate) bool {
	return failFast.In(g.Line) || gaveUp.In(g.Now.Output) || cargoTest.In(g.Line) && !strings.Contains(g.Line, "--no-fail-fast")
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
	failFast       = pattern.New(`\s(--?(test\.)?failfast|--fail-fast|--bail|--exitfirst|--maxfail)\b|\bunittest\b.*\s-f\b`)
	gaveUp         = pattern.New(`!+ (xdist\.dsession\.Interrupted: )?stopping after \d+ failures|Interrupted: \d+ errors? during collection|(?m:^panic: )`)
	quotation      = pattern.New("`[^`\\n]+`|\"[^\"\\n]+\"|\\B'[^'\\n]+'|“[^”\\n]+”")
	cargoTest      = pattern.New(`\bcargo( \+\S+)? test\b`)
	withoutFigures = pattern.New(`\S*[\d/]\S*`)
	testName       = pattern.New(`^[tT]est\w{2,}$`)
)
