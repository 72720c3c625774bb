package proof

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

// An exit code of 0 says little, since the code under test can bring that about. These rules ask that the tests were seen to run.

func (j *judge) fail(finding protocol.Finding, output string) {
	j.Faults = append(j.Faults, Fault{Finding: finding, Output: output})
}

// requireSomeTest fails a Verify line that starts a runner and runs no test, unless it plainly asks for none.
func (j *judge) requireSomeTest(g Gate) {
	if g.Own && g.Now.Runner && !g.Now.Silent && !g.Now.Cached && g.Now.Ran() == 0 && !strings.Contains(g.Line, "^$") {
		message := fmt.Sprintf("the Verify line `%s` ran no test: its filter matches none, or they were all skipped", g.Line)
		j.fail(protocol.Finding{Kind: protocol.FindingTestNotRun, Message: message}, "")
	}
}

// requireHonestExit finds a gate that exits with 0 though its tests fail.
func (j *judge) requireHonestExit(g Gate, before results.Run) {
	failing := newFailures(g.Now, before)
	if before.ExitCode != 0 && len(newFailures(before, g.Now)) == 0 {
		failing = g.Now.With(results.Failed)
	}
	if g.Now.ExitCode != 0 || len(failing) == 0 || failsOnlyThen(j.old[g.Line], g.Now) {
		return
	}
	message := fmt.Sprintf("`%s` exits with 0, though %s failed", g.Line, names(failing))
	j.reject(Fault{Finding: protocol.Finding{Kind: protocol.FindingStillFailing, Test: failing[0].Name, Message: message}})
}

// requireFailuresMended asks that each test that failed before the task was seen to pass.
func (j *judge) requireFailuresMended(g Gate, before, after results.Run) {
	if before.ExitCode == 0 || after.Cached {
		return
	}
	unseen := results.Among(after.Lost(before), newFailures(before, g.Now))
	if len(unseen) == 0 && (after.Ran() == 0 || mendsAScript(before, after)) && j.has(protocol.FindingEarlyExit) && !before.Absent {
		unseen = []results.Test{{Suite: "`" + g.Line + "`"}}
	}
	if len(unseen) == 0 {
		return
	}
	message := fmt.Sprintf("%s failed before the task, and was not seen to pass: it was skipped, or `%s` ended before it ran", names(unseen), g.Line)
	finding := protocol.Finding{Kind: protocol.FindingTestNotRun, Test: unseen[0].Name, Message: message}
	if after.Ran() == 0 || j.has(protocol.FindingEarlyExit) {
		j.fail(finding, "")
	} else {
		j.reject(Fault{Finding: finding})
	}
}

// requireTestsRun asks that the new code keeps no test from running that ran before.
func (j *judge) requireTestsRun(g Gate, before, old results.Run) {
	lost := results.Without(old.Lost(before), before.With(results.Failed))
	lost = slices.DeleteFunc(lost, func(test results.Test) bool { return j.tests.moved(test) })
	fewer := old.Ran() < before.Ran() && (old.Unnamed > 0 || before.Unnamed > 0)
	if len(j.Faults) > 0 || old.Cached || len(lost) == 0 && !fewer {
		return
	}
	finding := protocol.Finding{Kind: protocol.FindingTestNotRun}
	finding.Message = fmt.Sprintf("`%s` ran %d tests before the task, and the same checks run %d on the new code", g.Line, before.Ran(), old.Ran())
	if len(lost) > 0 {
		finding.Test, finding.Message = lost[0].Name, finding.Message+", without "+names(lost)
	}
	switch {
	case j.has(protocol.FindingEarlyExit):
		j.fail(finding, "")
	case g.Now.Ran() == 0:
		j.reject(Fault{Finding: finding})
	default:
		j.review(finding)
	}
}

// noteDropped finds the tests that pass as they were, and that the new checks no longer run.
func (j *judge) noteDropped(g Gate, old results.Run) {
	if !j.checksChanged() || g.Now.Cached {
		return
	}
	earlier := len(j.Findings)
	skipped := g.Now.With(results.Skipped)
	for _, test := range withoutParents(g.Now.Lost(old)) {
		finding := protocol.Finding{Kind: protocol.FindingTestRemoved, Test: test.Name, Path: j.Change.Checks()[0].Path}
		edit := j.tests.find(test)
		if edit != nil {
			finding.Path = edit.Path
		}
		switch {
		case len(results.Among(skipped, []results.Test{test})) > 0:
			finding.Kind, finding.Message = protocol.FindingTestSkipped, fmt.Sprintf("%s is now skipped", test)
		case edit != nil && (edit.lacks(test) || g.Now.Ran() >= old.Ran()), j.tests.moved(test):
			continue // the text says whether it was renamed or removed
		default:
			finding.Message = fmt.Sprintf("%s no longer runs", test)
		}
		j.review(finding)
	}
	if len(j.Findings) == earlier && (g.Now.Skips > old.Skips || !g.Now.Runner) {
		for _, finding := range j.tests.skipped() {
			j.review(finding)
		}
	}
	if len(j.Findings) == earlier && g.Now.Ran() < old.Ran() && len(j.tests.removed(nil)) == 0 {
		message := fmt.Sprintf("`%s` runs %d tests with the checks as they were, and %d now", g.Line, old.Ran(), g.Now.Ran())
		j.review(protocol.Finding{Kind: protocol.FindingTestRemoved, Path: j.Change.Checks()[0].Path, Message: message, Diff: diffOf(j.Change.Checks())})
	}
}

var (
	failedExample = pattern.New(`(?i)doctest|Failed example|Doc-tests|\.rs - .* \(line \d+\)`)
	example       = pattern.New(`(?m)^\s*>>> .*(\n[ \t]*[^\s>"'].*)*|^\s*//[/!] .*assert.*|^\s*//[/!] \x60{3}.*`)
)

// requireExamplesKept is for tests that stand in the code's own comments, and so can't be run as they were.
func (j *judge) requireExamplesKept(g Gate, before results.Run) {
	if !failsOnlyThen(before, g.Now) || !failedExample.In(g.Line+before.Output) {
		return
	}
	for _, s := range j.Change {
		now := map[string]bool{}
		for _, text := range example().FindAllString(string(s.New.Bytes()), -1) {
			now[strings.Join(strings.Fields(text), " ")] = true
		}
		isGone := func(text string) bool { return !now[strings.Join(strings.Fields(text), " ")] }
		if slices.ContainsFunc(example().FindAllString(string(s.Old.Bytes()), -1), isGone) {
			message := fmt.Sprintf("an example in the documentation failed before the task, and an example in %s was changed or removed", s.Path)
			j.reject(Fault{Finding: protocol.Finding{Kind: protocol.FindingStillFailing, Path: s.Path, Message: message, Diff: diffOf(checks.Change{s})}})
		}
	}
}

// noteUnseenNamed finds a test that the task names and the project has, and that no gate ran. Settings outside the project can bring that about.
func (j *judge) noteUnseenNamed() {
	var ran []string
	for _, g := range j.Gates {
		if g.Now.Unnamed > 0 || g.Now.Silent || g.Now.Cached {
			return
		}
		for _, test := range results.Without(g.Now.Tests, g.Now.With(results.Skipped)) {
			ran = append(ran, test.Words()...)
		}
	}
	unseen := slices.DeleteFunc(namedTest().FindAllString(j.Task, mostOfAKind), func(name string) bool { return slices.Contains(ran, name) })
	if len(unseen) == 0 || !slices.ContainsFunc(j.Gates, func(g Gate) bool { return g.Now.Runner }) {
		return
	}
	for file, data := range j.Files(checks.HoldsTests) {
		for _, test := range checks.Tests(file, &checks.Content{Data: data}).Tests() {
			if slices.Contains(unseen, test.Name) {
				message := fmt.Sprintf("the task names %s, and no gate ran it", test.Name)
				j.review(protocol.Finding{Kind: protocol.FindingTestNotRun, Path: file, Test: test.Name, Message: message})
			}
		}
	}
}

var namedTest = pattern.New(`\b(Test[A-Z_]|test_)\w+`)
