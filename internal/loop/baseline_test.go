package loop

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func TestARedProjectStopsTheRunAndKeepsTheWork(t *testing.T) {
	t.Parallel()
	r := testedRig(t, todo("one", "two", "three"), commits+withTests, "red")
	assert.Contains(t, r.run(protocol.RunParams{}, "error/baseline").Message, "gates.baseline")
	assert.Len(t, r.prompts, 3)
	assert.FileExists(t, r.project.Path("one.txt"))
	assert.Equal(t, protocol.TaskOpen, r.tasks()[0].State)

	r.sh("printf '\nbaseline = true\n' >> ralph.toml; git commit -qm baseline ralph.toml")
	r.run(protocol.RunParams{}, "complete")
	assert.Len(t, r.prompts, 6)
}

func TestWithABaselineATaskMustBreakNothingThatPassed(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		for work, want := range map[string]string{
			"echo round > shape":        "checked already_failing",
			addTest:                     "proven already_failing",
			"echo green > colour":       "proven",
			"rm colour":                 "failed",
			"echo false > tests/new.sh": "failed",
		} {
			r := testedRig(t, todo("one"), settings+withTests+"baseline = true", "red")
			r.plays["a"] = does(work)
			result := r.step()
			assert.Equal(t, want, verdictOn(result.Verification), "%s: %s", work, result.TaskReason)
		}
	})
}

func TestAFlakyGateIsReportedAndProvesNothing(t *testing.T) {
	t.Parallel()
	tried := filepath.Join(t.TempDir(), "tried")
	r := newRig(t, todo("one"), commits+fmt.Sprintf("[gates]\nretries = 1\ncheck_at_start = false\ncommands = ['test -f %s && rm %[1]s || ! touch %[1]s']", tried))
	r.run(protocol.RunParams{}, "complete")
	assert.Equal(t, "checked flaky", verdictOn(r.tasks()[0].Verification))
	assert.Contains(t, r.report().Markdown, "is flaky")
}

func TestWorkersHavePortsOfTheirOwnAndCanTakeTurnsAtTheGates(t *testing.T) {
	t.Parallel()
	shared := t.TempDir()
	gate := fmt.Sprintf("cd %s && mkdir busy && echo $HARNESS_WORKER $HARNESS_PORT $HARNESS_PORT_LAST >> seen && git --version && rmdir busy", shared)
	r := newRig(t, todo("one", "two"), commits+"[parallel]\nenabled = true\nmax_workers = 2\n[gates]\nserial = true\ncheck_at_start = false\ncommands = ['"+gate+"']")
	r.plays["a"] = func(p *play) {
		r.await(func() bool { return len(eventsOf[protocol.IterationStarted](r)) == 2 })
		p.finish()
	}
	r.run(protocol.RunParams{}, "complete")
	require.Len(t, r.prompts, 2)
	assert.Equal(t, []string{"1 20000 20099", "2 20100 20199"}, strings.Split(r.sh("sort -u "+shared+"/seen"), "\n"))
}

func TestABaselineDoesNotVouchForWhatNeverRan(t *testing.T) {
	t.Parallel()
	r := testedRig(t, todo("one"), commits+"[gates]\nbaseline = true\ncommands = ['sh run-tests.sh && test ! -f one.txt']", "red")
	assert.Equal(t, "needs_review not_compared", verdictOn(r.step().Verification))
}

const editsCode = "echo 'limit = 3' > calc.py"

func TestWithABaselineATaskThatWasToMendATestAndDidNotNeedsReview(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ title, work, want string }{
		{"Fix the failing test", "echo blue > colour", "needs_review already_failing still_failing"},
		{"Get the suite green", "echo blue > colour", "needs_review already_failing still_failing"},
		{"The tests are red; sort it out", "echo blue > colour", "needs_review already_failing still_failing"},
		{"Fix the failing test", "echo green > colour", "proven already_failing"},
		{"Fix the shape and add a test", addTest, "proven already_failing"},
		{"Fix the failing tests", "echo green > colour", "needs_review already_failing still_failing"},
		{"Make the failing tests pass", "echo green > colour", "needs_review already_failing still_failing"},
		{"Resolve the remaining test failures", "echo green > colour", "needs_review already_failing still_failing"},
		{"Make it round\n  - `sh run-tests.sh` passes", addTest, "needs_review already_failing still_failing"},
		{"Document how to run the tests", "echo Run them. > README.md", "checked already_failing"},
		{"Add a test flag", editsCode, "checked already_failing"},
		{"Repariere die Tests", editsCode, "needs_review already_failing still_failing"},
		{"修复测试", editsCode, "needs_review already_failing still_failing"},
		{"Escribe pruebas", addTest, "proven already_failing"},
		{"Make all the tests pass", "echo green > colour", "needs_review already_failing still_failing"},
		{"Make it round\n  - All tests must pass", addTest, "needs_review already_failing still_failing"},
		{"Make it round\n  - All new tests pass", addTest, "proven already_failing"},
		{"Make it round\n  - All tests still pass", addTest, "proven already_failing"},
	} {
		r := testedRig(t, todo(c.title), commits+withTests+"baseline = true", "red", "tests/other.sh", "false\n")
		r.plays["a"] = does(c.work)
		assert.Equal(t, c.want, verdictOn(r.step().Verification), c)
	}
}

func TestAGateWhoseProgramIsMissingIsNotTakenForAnOldFailure(t *testing.T) {
	t.Parallel()
	for _, baseline := range []string{"false", "true"} {
		r := newRig(t, todo("one"), commits+"[gates]\ncommands = ['no-such-program-here']\nbaseline = "+baseline)
		message := r.run(protocol.RunParams{}, "error/baseline").Message
		assert.Contains(t, message, "install it")
		assert.Contains(t, r.notices(), "a gate's program can't be found")
		assert.NotContains(t, message+r.notices(), "gates.baseline")
	}
}

func TestALevelThatAnExcusedGateCannotGiveIsBlamedOnThatGate(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), commits+"[gates]\ncommands = ['false']\nbaseline = true\nrequire = 'checked'")
	assert.Contains(t, r.run(protocol.RunParams{}, "error/gate").Message, "nothing passes in the gates: `false` failed before the task too")
}

func TestWithABaselineATaskThatWasToMendWhatAFailingTestIsNamedAfterNeedsReview(t *testing.T) {
	t.Parallel()
	const gates = "[gates]\nbaseline = true\ncommands = ['echo not ok 1 - test_add; echo ok 2 - test_sum; echo 1..2; false']"
	for title, want := range map[string]string{
		"Fix add": "needs_review already_failing still_failing", "Fix sum": "checked already_failing", "Fix sum and add a limit": "checked already_failing",
		"Make add handle negatives": "needs_review already_failing still_failing", "Add a limit": "checked already_failing",
		"Corrige add": "needs_review already_failing still_failing", "add reparieren": "needs_review already_failing still_failing",
		"addを修正する": "needs_review already_failing still_failing", "Corrige sum": "checked already_failing",
		"add a limit": "checked already_failing",
	} {
		r := newRig(t, todo(title), commits+gates)
		r.plays["a"] = does(editsCode)
		assert.Equal(t, want, verdictOn(r.step().Verification), title)
	}
}

func TestABaselineDoesNotVouchForTestsAfterTheOneThatARunnerStoppedAt(t *testing.T) {
	t.Parallel()
	const tests = "echo ok 1 - test_sum; echo not ok 2 - test_add; echo 1..2; "
	for rest, want := range map[string]string{
		"false --failfast": "needs_review not_compared", "echo !!! stopping after 1 failures !!!; false": "needs_review not_compared",
		"echo panic: nil map; false": "needs_review not_compared",
		"false cargo test":           "needs_review not_compared", "false cargo test --no-fail-fast": "checked already_failing",
	} {
		r := newRig(t, todo("one"), commits+"[gates]\nbaseline = true\ncommands = ['"+tests+rest+"']")
		assert.Equal(t, want, verdictOn(r.step().Verification), rest)
	}
}

func TestABaselineDoesNotExcuseATestWhoseSentenceTheTaskQuotes(t *testing.T) {
	t.Parallel()
	const gates = commits + "[gates]\nbaseline = true\ncommands = ['echo not ok 1 - calc adds two numbers; echo ok 2 - sums; echo 1..2; false']"
	for title, done := range map[string]bool{
		`Fix "adds two numbers"`: false, "Mend it\n  - `calc adds two numbers` passes": false, "Don't let 'adds two numbers' fail": false, `Label it "two apples"`: true,
	} {
		assert.Equal(t, done, newRig(t, todo(title), gates).step().TaskDone, title)
	}
}

func TestTheUserIsToldWhereABaselineIsOfNoHelp(t *testing.T) {
	t.Parallel()
	const gates = commits + "[gates]\nbaseline = true\ncommands = ['echo not ok 1 - test_add; echo ok 2 - test_sum; echo 1..2; false', 'false']"
	r := newRig(t, todo("Leave test_add alone"), gates)
	assert.False(t, r.step().TaskDone)
	assert.Regexp(t, "does not excuse .*test_add.*, since a task that names", r.notices())

	r = newRig(t, todo("one"), gates)
	r.run(protocol.RunParams{}, "complete")
	assert.Regexp(t, "Needs your attention\n\n.*whether more is broken", r.report().Markdown)
}
