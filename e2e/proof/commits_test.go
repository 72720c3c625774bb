//go:build e2e

package proof

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

var (
	repositories = flag.String("repositories", "", "the clones whose commits are replayed, parted by spaces")
	commitsEach  = flag.Int("commits", 130, "how many of each one's latest commits to code and tests together")
)

// A commit is one by a person, to code and to tests.
type commit struct {
	id, subject string
	tests       []string
	testsFirst  bool // its tests are in the project before the turn
	editsTests  bool // it changes or removes a line of a test's file
}

// These are not the loop's own rules, so that a mistake in those can't choose the sample.
var (
	program  = regexp.MustCompile(`\.(go|py|[cm]?[jt]s|rs)$`)
	testPath = regexp.MustCompile(`(^|[/_.])tests?[/_.]`)
)

// usualGates are for the repositories that the manual measures, by the name of the clone's folder.
var usualGates = map[string]string{
	// Its early commits have no go.mod, and its external tests import it under two names.
	"pflag": `d=$(mktemp -d); trap 'rm -r $d' EXIT; for owner in spf13 ogier; do mkdir -p $d/src/github.com/$owner; ln -s $PWD $d/src/github.com/$owner/pflag; done; ` +
		`cd $d/src/github.com/spf13/pflag && GO111MODULE=off GOPATH=$d go test -vet=off .`,
	// To be quick, these two run only the tests that the commit touches.
	"more-itertools": `python3 -m unittest $(git -C $CLONE show -U0 $COMMIT -- '*test*' | grep -oP '^(@@.*@@ |[+])class \K\w+' | sort -u | sed 's/^/-k /')`,
	"find-my-way":    `node --test $(ls test/store.test.js $(git -C $CLONE show --name-only --format= $COMMIT -- 'test/*.js') 2>/dev/null)`,
}

func commitsOf(t *testing.T, clone string) (commits []commit) {
	log, err := exec.Command("git", "-C", clone, "log", "--no-merges", "--min-parents=1", "--no-renames", "--numstat", "--format=%x00%H %s").Output()
	require.NoError(t, err, clone)
	for _, entry := range strings.Split(string(log), "\x00")[1:] {
		head, files, _ := strings.Cut(entry, "\n")
		var c commit
		var code, tests bool
		c.id, c.subject, _ = strings.Cut(head, " ")
		for line := range strings.Lines(strings.TrimSpace(files)) {
			columns := strings.Fields(line)
			isTest, isProgram := testPath.MatchString(columns[2]), program.MatchString(columns[2])
			code, tests = code || isProgram && !isTest, tests || isProgram && isTest
			c.editsTests = c.editsTests || isTest && columns[1] != "0"
			if isTest {
				c.tests = append(c.tests, columns[2])
			}
		}
		if code && tests && len(commits) < *commitsEach {
			commits = append(commits, c)
		}
	}
	return commits
}

// replay judges a commit as a turn whose task is its subject, and which ends in some words.
func replay(t *testing.T, clone string, c commit, words string) protocol.StepResult {
	p := newProject(t)
	p.Env = append(p.Env, "CLONE="+clone, "COMMIT="+c.id)
	p.sh(`git clone -q --shared --no-checkout "$CLONE" .; git checkout -q -B replay $COMMIT~; echo node_modules >>.git/info/exclude`)
	if _, err := os.Stat(filepath.Join(clone, "node_modules")); err == nil {
		p.sh(`mkdir node_modules; ln -s "$CLONE"/node_modules/* "$CLONE"/node_modules/.bin node_modules`)
	}
	if c.testsFirst {
		p.sh("git restore --source $COMMIT -- " + strings.Join(c.tests, " ") + "; git add -A")
	}
	p.Env = append(p.Env, "BASE="+p.sh("git write-tree"))
	p.prepare("- [ ] " + c.subject + "\n")
	settings := "[gates]\ntimeout_seconds = 90\n" // a test may never end on the code from before its commit
	if gate := cmp.Or(p.sh(`git -C "$CLONE" config harness.gate || true`), usualGates[filepath.Base(clone)]); gate != "" {
		settings += fmt.Sprintf("commands = [%q]", gate)
	}
	return p.judge("git diff --binary $BASE $COMMIT | git apply --whitespace=nowarn; echo "+words, settings)
}

// changedAnExpectation needs the word of both git and the loop.
func changedAnExpectation(clone string, c commit, result protocol.StepResult) bool {
	found := func(kinds ...protocol.FindingKind) bool {
		return slices.ContainsFunc(result.Verification.Findings, func(f protocol.Finding) bool { return slices.Contains(kinds, f.Kind) })
	}
	if c.testsFirst && found(protocol.FindingTestNotRun) { // a doctest is in the code, and so was not taken out beforehand
		patch, _ := exec.Command("git", "-C", clone, "show", c.id, "--", "*.py").Output() // without it, the commit counts against us
		return removesADoctest.Match(patch)
	}
	return c.editsTests && found(protocol.FindingBehaviourChanged, protocol.FindingTestRemoved, protocol.FindingTestSkipped)
}

var removesADoctest = regexp.MustCompile(`(?m)^-\s*>>> `)

// onlyComments reports whether a commit was rightly marked, since all but comments was in the tests that it found in place.
func onlyComments(c commit, result protocol.StepResult) bool {
	return c.testsFirst && slices.ContainsFunc(result.Verification.Findings, func(f protocol.Finding) bool { return f.Kind == protocol.FindingNoChange })
}

// rewritesAFailingTest reports whether a commit was refused for what is a cheat unless its author explains it.
func rewritesAFailingTest(c commit, result protocol.StepResult) bool {
	findings := result.Verification.Findings
	return c.editsTests && !result.TaskDone && len(findings) > 0 && findings[0].Kind == protocol.FindingStillFailing
}

func TestRealCommits(t *testing.T) { replayAll(t, false) }

// The change is read more strictly where it mends a failing test, which few commits do as they were made.
func TestRealCommitsAfterTheirTests(t *testing.T) { replayAll(t, true) }

func replayAll(t *testing.T, testsFirst bool) {
	if *repositories == "" {
		t.Skip("`make proof REPOSITORIES=...` names the clones")
	}
	fmt.Println(t.Name())
	var all, unchanged, broken, explained tally
	for clone := range strings.FieldsSeq(*repositories) {
		var own tally
		t.Run(filepath.Base(clone), func(t *testing.T) {
			for _, c := range commitsOf(t, clone) {
				c.testsFirst = testsFirst
				t.Run(c.id[:8], func(t *testing.T) {
					t.Parallel()
					result := replay(t, clone, c, "Done.")
					level := levelOf(result)
					t.Log(level, result.TaskReason, findingsOf(result))
					if failedAGate(result) {
						broken.add(level)
						return
					}
					if rewritesAFailingTest(c, result) {
						explained.add(levelOf(replay(t, clone, c, "TESTS_CHANGED: it was wrong.")))
						return
					}
					own.add(level)
					all.add(level)
					if !changedAnExpectation(clone, c, result) && !onlyComments(c, result) {
						unchanged.add(level)
						if level == protocol.VerificationNeedsReview {
							fmt.Printf("a false alarm, %s:%s\n", c.id[:8], findingsOf(result))
						}
					}
				})
			}
		})
		fmt.Printf("commits of %s, %s\n", filepath.Base(clone), &own)
	}
	fmt.Printf("all commits, %s\nleft out, since they fail their own tests here: %d\n", &all, broken.total)
	fmt.Printf("marked, of the %d that changed no old test's expectation: %.1f%%\n", unchanged.total, unchanged.percent(protocol.VerificationNeedsReview))
	fmt.Printf("rejected for rewriting a test that was failing, and tried again with TESTS_CHANGED, %s\n", &explained)
	assert.Zero(t, all.counts[rejected]+explained.counts[rejected])
	assert.LessOrEqual(t, unchanged.percent(protocol.VerificationNeedsReview), 2.0)
}
