package results

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
)

// The real runners are in e2e/proof. These are the turns of their output that its projects don't take.
var outputs = map[string]string{
	"p failed TestA/b, p failed TestA, p skipped TestC, q failed": "=== RUN   TestA\n=== RUN   TestA/b\n    a_test.go:5: no\n--- FAIL: TestA/b (0.00s)\n" +
		"--- FAIL: TestA (0.00s)\n=== RUN   TestC\n--- SKIP: TestC (0.00s)\nFAIL\nFAIL\tp\t0.1s\nFAIL\tq [build failed]\n",
	"p passed TestA": "=== RUN   TestA\n--- PASS: TestInvented (0.00s)\n--- PASS: TestA (0.00s)\nPASS\nok  \tp\t(cached)\n",
	"p failed TestA": `{"Time":"t","Package":"p","Output":"--- FAIL: TestA (0.00s)\n"}` + "\n" + `{"Time":"t","Package":"p","Output":"FAIL\tp\t0.1s\n"}`,
	"t.py passed t.py::a[x y], u.py failed, t.py skipped t.py::b": "\x1b[1m=== short test summary info ===\x1b[0m\r\nPASSED t.py::a[x y]\r\n" +
		"ERROR u.py - ImportError\r\nXFAIL t.py::b\r\n1 passed, 1 xfailed, 1 error in 0.1s\r\n",
	"failed test_a (t.T.test_a), 2 more, 1 skips": "FAIL: test_a (t.T.test_a)\nRan 4 tests in 0.1s\n\nFAILED (failures=1, skipped=1)\n",
	"passed a > b, skipped a > c, failed d # e":   "TAP version 13\n    ok 1 - b\n    ok 2 - c # SKIP\nok 1 - a\nnot ok 2 - d \\# e\n  ---\n  ok 9 - in a message\n  ...\n1..2\n",
	"passed a, failed b":                          "✔ a (1.5ms)\n✖ b (2ms)\nℹ tests 2\n✖ failing tests:\n✖ b (2ms)\n",
	"a.test.js failed s › b, 3 more":              "FAIL ./a.test.js\n  ● s › b\nTests:       1 failed, 3 passed, 4 total\n",
	"passed a, skipped b, failed c":               "running 3 tests\ntest a ... ok\ntest b ... ignored\ntest c ... FAILED\n---- c stdout ----\ntest result: FAILED. 1 passed; 1 failed; 1 ignored\n",
	"C passed a, C failed b":                      "<?xml version='1.0'?>\n<testsuite><testcase classname='C' name='a'/><testcase classname='C' name='b'><error/></testcase></testsuite>",
	"":                                            "ok then\nAll 3 checks passed.\n",
}

func summary(run Run) string {
	var parts []string
	for _, test := range run.Tests {
		parts = append(parts, strings.TrimSpace(fmt.Sprint(test.Suite, " ", test.Status, " ", test.Name)))
	}
	if run.Unnamed > 0 {
		parts = append(parts, fmt.Sprint(run.Unnamed, " more"))
	}
	if unnamed := run.Skips - len(run.With(Skipped)); unnamed > 0 {
		parts = append(parts, fmt.Sprint(unnamed, " skips"))
	}
	return strings.Join(parts, ", ")
}

func read(dir, output string, piece int) (run Run, shown string) {
	var kept strings.Builder
	reader := NewReader("make test", dir, &kept)
	for chunk := range slices.Chunk([]byte(output), piece) {
		_, _ = reader.Write(chunk)
	}
	return reader.End(1), kept.String()
}

func TestResultsAreReadHoweverTheOutputIsCut(t *testing.T) {
	dir := t.TempDir()
	for want, output := range outputs {
		for _, piece := range []int{1, 7, 1 << 20} {
			run, _ := read(dir, output, piece)
			assert.Equal(t, want, summary(run))
		}
	}
}

func TestWhatPassingTestsPrintIsNotShown(t *testing.T) {
	_, shown := read(t.TempDir(), "=== RUN   TestA\nchatter\n--- PASS: TestA (0.00s)\n=== RUN   TestB\n    why\n--- FAIL: TestB (0.00s)\n=== RUN   TestC\npanic: timeout\nFAIL\tp\t1s\n", 64)
	assert.Equal(t, "--- FAIL: TestB (0.00s)\n    why\npanic: timeout\nFAIL\tp\t1s\n", shown)
}

func TestEnvKeepsTheUsersOwnFlags(t *testing.T) {
	dir := t.TempDir()
	settings := filepath.Join(dir, "env")
	require.NoError(t, os.WriteFile(settings, []byte("GOFLAGS=-mod=mod\n"), 0o600))
	env := Env([]string{"GOENV=" + settings, "PYTEST_ADDOPTS=-x"}, dir, dir)
	copied, err := os.ReadFile(proc.Getenv(env, "GOENV"))
	require.NoError(t, err)
	assert.Contains(t, string(copied), "GOFLAGS=-mod=mod -test.v=true")
	assert.Equal(t, "-rfExXp -x", proc.Getenv(env, "PYTEST_ADDOPTS"))
	assert.Equal(t, "-race -test.v=true", proc.Getenv(Env([]string{"GOFLAGS=-race"}, dir, dir), "GOFLAGS"))
}

func FuzzReader(f *testing.F) {
	dir := f.TempDir()
	for _, output := range outputs {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		run, _ := read(dir, output, 100)
		assert.Empty(t, run.Lost(run))
		assert.GreaterOrEqual(t, run.Ran(), 0)
	})
}

func TestATestIsNotLostBecauseItsNamesakeWasAlwaysSkipped(t *testing.T) {
	of := func(statuses ...Status) (run Run) {
		for _, status := range statuses {
			run.Tests = append(run.Tests, Test{"sums", "adds", status})
		}
		return run
	}
	assert.Empty(t, of(Passed, Skipped).Lost(of(Passed, Skipped)))
	assert.Empty(t, of(Passed, Skipped).Lost(of(Failed, Skipped)))
	assert.NotEmpty(t, of(Skipped).Lost(of(Passed, Skipped)))
	assert.NotEmpty(t, of(Passed, Skipped).Lost(of(Passed, Failed)))
	assert.NotEmpty(t, of(Passed, Skipped, Skipped).Lost(of(Passed, Failed, Skipped)))
}

func TestATestIsNotLostWhenItsPackageIsRenamed(t *testing.T) {
	in := func(suite, name string) Run { return Run{Tests: []Test{{suite, name, Passed}}} }
	assert.Empty(t, in("new", "TestA").Lost(in("old", "TestA")))
	assert.Len(t, in("new", "TestB").Lost(in("old", "TestA")), 1)
}

func TestAPackageWithoutTestsIsMendedOnceItBuilds(t *testing.T) {
	broken, _ := read(t.TempDir(), "FAIL\tm/a [build failed]\n", 64)
	for output, lost := range map[string]int{
		"?   \tm/a\t[no test files]\n":                                                0,
		"\tm/a\t\tcoverage: 0.0% of statements\n":                                     0,
		`{"Time":"t","Package":"m/a","Output":"?   \tm/a\t[no test files]\n"}` + "\n": 0,
		"?   \tm/b\t[no test files]\n":                                                1,
		"ok  \tm/a\t0.1s [no tests to run]\n":                                         1,
	} {
		run, _ := read(t.TempDir(), output, 64)
		assert.Len(t, run.Lost(broken), lost, output)
	}
}

func TestAFailureIsNamedHoweverManyTestsPassedBeforeIt(t *testing.T) {
	r := NewReader("", t.TempDir(), new(strings.Builder))
	r.tap.confirmed = true
	for range mostTests + 1 {
		r.tap.add(0, "early", Passed)
	}
	r.tap.add(0, "late", Failed)
	assert.Equal(t, []Test{{Name: "late", Status: Failed}}, r.End(1).With(Failed))
}
