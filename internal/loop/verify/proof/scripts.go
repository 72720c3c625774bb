package proof

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	ownRunner = pattern.New(`['"](tap|tape|uvu)['"]`)
	nodeTests = pattern.New(`node:test|(^|[^.\w])(test|it|describe|suite)\(`)
)

// withScripts counts as one test each file that `node --test` ran, and that has no tests of node's own, such as
// a list of assertions. Node says the same of those as of a file whose tests never ran, so only its text can tell.
func (j *judge) withScripts(run results.Run) results.Run {
	run.Tests = slices.Clone(run.Tests)
	for i, test := range run.Tests {
		if test.Name != "" || test.Status != results.Skipped {
			continue
		}
		isIt := func(path string) bool {
			return strings.HasSuffix("/"+path, "/"+test.Suite) || strings.HasSuffix(test.Suite, "/"+path)
		}
		for _, data := range j.Files(isIt) {
			if text := string(data); ownRunner.In(text) || !nodeTests.In(text) {
				run.Tests[i] = scriptTest(test.Suite)
			}
		}
	}
	return run
}

func scriptTest(file string) results.Test {
	return results.Test{Suite: file, Name: file, Status: results.Passed}
}

// mendsAScript reports whether such a file failed before and passes now, of which its exit code is the only sign.
func mendsAScript(before, after results.Run) bool {
	return slices.ContainsFunc(before.With(results.Failed), func(test results.Test) bool { return slices.Contains(after.Tests, scriptTest(test.Suite)) })
}
