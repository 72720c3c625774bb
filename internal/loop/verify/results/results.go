// Package results reads from a gate's output which tests ran, and how each ended.
// A gate is any shell line, so each runner is known by what it prints, whatever started it.
package results

import (
	"cmp"
	"slices"
	"strings"
)

// A Status is how a test ended.
type Status string

// The statuses. A test that is expected to fail counts as skipped.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// The exit codes by which a shell says that it could not start a program.
const (
	ExitNotExecutable = 126
	ExitNotFound      = 127
)

// A Test is one result. With no name it is that of a whole suite, such as one that did not compile.
type Test struct {
	Suite  string `json:"suite,omitempty"` // its package or file, if the runner says
	Name   string `json:"name,omitempty"`
	Status Status `json:"status"`
}

func (t Test) String() string { return cmp.Or(t.Name, t.Suite) }

// Words returns the parts of the test's name, such as its class, its function and its parameters.
func (t Test) Words() []string {
	return strings.Split(separators.Replace(t.Name), "\x00")
}

var separators = strings.NewReplacer("::", "\x00", " › ", "\x00", " > ", "\x00", " (", "\x00", "[", "\x00", "/", "\x00")

// group is what the cases of one table or set of parameters share. Their own names may differ from run to run.
func (t Test) group() Test {
	name, _, _ := strings.Cut(t.Name, "[")
	if strings.HasPrefix(name, "Test") || strings.HasPrefix(name, "Fuzz") {
		name, _, _ = strings.Cut(name, "/")
	}
	return Test{Suite: t.Suite, Name: name}
}

// A Run is what one command did on one tree.
type Run struct {
	ExitCode int     `json:"exitCode"`
	Output   string  `json:"output,omitempty"` // its tail, if it failed
	Seconds  float64 `json:"seconds,omitempty"`
	Flaky    bool    `json:"flaky,omitempty"`  // it failed before it passed
	Absent   bool    `json:"absent,omitempty"` // it failed since there is no such target, script or test
	Cached   bool    `json:"cached,omitempty"` // a build tool saw no need to run some of it
	Copy     bool    `json:"copy,omitempty"`   // it ran in a copy of the tree, which may lack what it needs

	Runner  bool   `json:"runner,omitempty"`  // a runner was seen that tells how many tests it ran
	Silent  bool   `json:"silent,omitempty"`  // a package of Go's neither named nor counted the tests that passed
	Tests   []Test `json:"tests,omitempty"`   // those that it named, which every runner does for the ones that fail
	Unnamed int    `json:"unnamed,omitempty"` // how many more passed
	Skips   int    `json:"skips,omitempty"`   // how many were skipped, with those that are named

	Testless []string `json:"testless,omitempty"` // the packages of Go's that built, and have no test files
}

// Ran returns how many tests passed or failed.
func (r Run) Ran() int {
	count := r.Unnamed
	for _, test := range r.Tests {
		if test.Name != "" && test.Status != Skipped {
			count++
		}
	}
	return count
}

// With returns the tests and suites that ended in some way.
func (r Run) With(status Status) []Test {
	return slices.DeleteFunc(slices.Clone(r.Tests), func(test Test) bool { return test.Status != status })
}

// Without returns those of tests that are not among others, however either ended.
func Without(tests, others []Test) []Test {
	known := map[Test]bool{}
	for _, test := range others {
		known[Test{Suite: test.Suite, Name: test.Name}] = true
	}
	return slices.DeleteFunc(slices.Clone(tests), func(test Test) bool { return known[Test{Suite: test.Suite, Name: test.Name}] })
}

// Among returns those of tests that are among others, however either ended.
func Among(tests, others []Test) []Test { return Without(tests, Without(tests, others)) }

// Lost returns the tests that ran in an earlier run and not in this one, each with the status that it had then.
// Where the runner does not name the tests that pass, one that failed is taken for lost if more are skipped or none ran.
func (r Run) Lost(earlier Run) (lost []Test) {
	if r.Silent && (earlier.Silent || earlier.Ran() == 0) {
		return nil
	}
	missing, suites := earlier.ranByGroup(), map[string]bool{}
	moved := map[string]bool{} // the names that are in a suite which did not have them, as when a package is renamed
	for group, count := range r.ranByGroup() {
		moved[group.Name] = moved[group.Name] || missing[group] == 0
		missing[group] -= count
		suites[group.Suite] = true
	}
	fewer, moreSkipped, none := r.Ran() < earlier.Ran(), r.Skips > earlier.Skips, r.Ran() == 0
	skipped := r.With(Skipped)
	// Two tests may have one name. If one of them was skipped before too, the other is not lost for that.
	ran := slices.DeleteFunc(slices.Clone(r.Tests), func(test Test) bool { return test.Status == Skipped })
	stillRun := Without(ran, beyond(skipped, earlier.With(Skipped)))
	for _, test := range Without(earlier.Tests, stillRun) {
		var isLost bool
		switch {
		case test.Status == Skipped:
		case test.Name == "" && slices.Contains(r.Testless, test.Suite): // to build is all that it can do
		case slices.Contains(skipped, Test{test.Suite, test.Name, Skipped}):
			isLost = true
		case test.Name == "" && r.Unnamed == 0 && !suites[""]:
			isLost = !suites[test.Suite] && test.Suite != wholeBuild || none
		case test.Name == "":
			isLost = none
		case r.Unnamed > 0 || none:
			isLost = none || fewer && moreSkipped
		default:
			isLost = missing[test.group()] > 0 && (fewer || test.Suite != "" && !moved[test.group().Name])
		}
		if isLost {
			lost = append(lost, test)
		}
	}
	return lost
}

// beyond returns the tests that are left when each of others has cancelled one that is the same.
func beyond(tests, others []Test) (left []Test) {
	counts := map[Test]int{}
	for _, test := range others {
		counts[test]++
	}
	for _, test := range tests {
		if counts[test]--; counts[test] < 0 {
			left = append(left, test)
		}
	}
	return left
}

func (r Run) ranByGroup() map[Test]int {
	counts := map[Test]int{}
	for _, test := range r.Tests {
		if test.Name != "" && test.Status != Skipped {
			counts[test.group()]++
		}
	}
	return counts
}
