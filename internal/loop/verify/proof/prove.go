package proof

import (
	"context"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/reading"
	"github.com/harnessd/harness/internal/loop/verify/results"
)

// prove looks for tests and lines that fail without the change.
func (j *judge) prove(ctx context.Context) {
	if !j.codeChanged() {
		return
	}
	mendsOld := func(g Gate) bool { return !j.checksChanged() || runsChecks(g) && !j.wasAbsent(g) }
	j.takeProof(ctx, j.before, mendsOld)
	if len(j.ProvedBy) > 0 || !j.checksChanged() || j.NoCopy != "" {
		return
	}
	// The old code may loop in a new test, and fill the memory, which is a failure that need not take half an hour to see.
	limit := 20 * time.Second
	for _, g := range j.Gates {
		limit = max(limit, time.Duration(5*max(j.old[g.Line].Seconds, g.Now.Seconds)*float64(time.Second)))
	}
	version := j.Change.Version(func(s checks.Sorted) *checks.Content { return s.OldCode })
	j.takeProof(ctx, j.noting(j.Trees.InCopy(ctx, OldCode, version, j.lines(all), limit)), all)
}

func (j *judge) takeProof(ctx context.Context, without Runs, counts func(Gate) bool) {
	fails := func(g Gate) bool {
		run := without[g.Line]
		couldNotStart := !g.Own && (run.Absent || run.ExitCode == results.ExitNotExecutable)
		return counts(g) && failsOnlyThen(run, g.Now) && !g.Now.Flaky && !couldNotStart
	}
	needsControl := func(g Gate) bool {
		old := j.old[g.Line]
		workedThere := old.Copy && !j.wasAbsent(g) && (old.ExitCode == 0 || old.Ran() > 0)
		return fails(g) && without[g.Line].Copy && !workedThere
	}
	if slices.ContainsFunc(j.Gates, needsControl) && j.control == nil {
		j.control = j.noting(j.Trees.InCopy(ctx, Control, nil, j.lines(needsControl), 0))
	}
	var tests, gates, own []string
	for _, g := range j.Gates {
		var unfit []results.Test
		whole := false
		if _, ran := j.control[g.Line]; fails(g) && (ran || needsControl(g)) {
			unfit, whole = j.unfit(g)
		}
		run := withoutTests(without[g.Line], unfit, g.Now)
		switch failed := newFailures(run, g.Now); {
		case !fails(g) || whole || !failsOnlyThen(run, g.Now):
		case len(failed) > 0:
			proving := j.proving(g, failed)
			tests = append(tests, proving...)
			if g.Own && len(proving) > 0 {
				own = append(own, g.Line)
			}
		case g.Own:
			own = append(own, g.Line)
		case g.Now.Ran() > 0 || !slices.ContainsFunc(j.Gates, func(other Gate) bool { return other.Now.Ran() > 0 }) || !j.checksChanged():
			gates = append(gates, g.Line) // beside a runner, a linter that can't compile the new tests proves nothing
		}
	}
	if len(tests) == 0 {
		tests = gates
	}
	const mostNamed = 20
	slices.Sort(tests)
	tests = slices.Compact(tests)
	j.ProvedBy = append(j.ProvedBy, append(tests[:min(len(tests), mostNamed)], own...)...)
}

// proving returns the names of the tests that some failures without the change stand for.
func (j *judge) proving(g Gate, failed []results.Test) (names []string) {
	toothless := reading.Toothless(j.Change)
	for _, test := range withoutParents(failed) {
		isNewAndToothless := j.tests.isNew(test) && slices.ContainsFunc(test.Words(), func(word string) bool { return slices.Contains(toothless, word) })
		switch {
		case test.Name != "" && isNewAndToothless || test.Name != "" && len(results.Among(g.Now.With(results.Skipped), []results.Test{test})) > 0:
		case test.Name != "":
			names = append(names, test.Name)
		case len(j.tests.addedNames()) > 0 && j.before[g.Line].ExitCode == 0 || j.wasAbsent(g): // the new tests do not compile or load
			names = append(names, slices.DeleteFunc(j.tests.addedNames(), func(name string) bool { return slices.Contains(toothless, name) })...)
		default:
			names = append(names, mendedIn(test, g)...)
		}
	}
	return names
}

// mendedIn returns the tests of a suite that did not load, or else the gate that ran them.
func mendedIn(suite results.Test, g Gate) []string {
	tests := slices.DeleteFunc(g.Now.With(results.Passed), func(test results.Test) bool { return test.Suite != suite.Suite })
	if len(tests) == 0 {
		return []string{g.Line}
	}
	return namesOf(tests)
}
