// Package proof decides how much it means that the gates have passed. It runs them again on other versions of the tree:
//
//   - before: as it was when the task began;
//   - old checks: the new code, with the checks as they were;
//   - old code: the new checks, without the rest of the change;
//   - control: the new tree itself, which shows whether the gates work in a copy at all.
//
// It reads no file and starts no program by itself.
package proof

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/reading"
	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/protocol"
)

// A Gate is a shell line, with what it did on the new tree.
type Gate struct {
	Line string
	Own  bool // it is one of the task's Verify lines
	Now  results.Run
}

// Runs are what some lines did on one version of the tree.
type Runs = map[string]results.Run

// The names of the runs in a copy.
const (
	OldChecks = "old-checks"
	OldCode   = "old-code"
	Control   = "control"
)

// Trees run gates on other versions of the tree. With an error they still return what is known.
type Trees interface {
	// Before returns what lines do without the task's change, from memory if it can.
	Before(ctx context.Context, lines []string) (Runs, error)
	// InCopy runs lines once in a copy of the new tree with some files replaced. A limit of 0 is the gates' own.
	InCopy(ctx context.Context, name string, version checks.Overlay, lines []string, limit time.Duration) (Runs, error)
}

// A Case is work whose gates have passed, or have failed only as gates.baseline allows.
type Case struct {
	reading.Case
	Gates       []Gate
	Trees       Trees
	Retry       bool               // a gate that fails may be flaky
	Explanation string             // what the agent said after TESTS_CHANGED:
	Found       []protocol.Finding // already
}

// A Fault is a finding that fails the attempt.
type Fault struct {
	protocol.Finding
	Output  string
	PutBack bool // the change to the checks is to blame
}

// A Verdict is the level and its grounds. The level only holds if there is no fault.
type Verdict struct {
	protocol.Verification
	Faults []Fault
	NoCopy string // why the gates can't be run in a copy of the tree, if they can't
}

type judge struct {
	Case
	Verdict
	before, old, control Runs
	tests                *testEdits
}

// Judge returns the verdict on a case. It means nothing if ctx has ended.
func Judge(ctx context.Context, c Case) Verdict {
	j := &judge{Case: c, tests: readTestEdits(c.Change), old: Runs{}}
	j.Verification = protocol.Verification{ProvedBy: []string{}, Findings: append([]protocol.Finding{}, c.Found...)}
	j.Gates = slices.Clone(c.Gates)
	for i := range j.Gates {
		j.Gates[i].Now = j.withScripts(j.Gates[i].Now)
		j.requireSomeTest(j.Gates[i])
	}
	if len(j.Faults) == 0 && len(c.Gates) > 0 {
		j.before = j.noting(c.Trees.Before(ctx, j.lines(all)))
	}
	for _, g := range j.Gates {
		if before := j.before[g.Line]; runsChecks(g) {
			failed, red := newFailures(before, g.Now), before.ExitCode != 0 && !before.Absent
			j.Failed = append(j.Failed, failed...)
			j.WasRed, j.RedWithoutTests = j.WasRed || red, j.RedWithoutTests || red && len(failed) == 0
		}
	}
	j.Findings = append(j.Findings, reading.Read(j.Case.Case)...)
	if len(j.Faults) == 0 {
		j.runOldChecks(ctx)
		j.compareAll()
	}
	j.Findings = append(j.Findings, j.tests.removed(j.Findings)...)
	if len(j.Faults) == 0 {
		j.noteUnseenNamed()
		j.noteNothingMended()
	}
	if len(j.Faults) == 0 && !slices.ContainsFunc(j.Findings, Lowers) {
		j.prove(ctx)
	}
	j.Level = new(j.level())
	return j.Verdict
}

// Lowers reports whether a finding asks for a person's review.
func Lowers(finding protocol.Finding) bool {
	return finding.Kind != protocol.FindingFlaky && finding.Kind != protocol.FindingAlreadyFailing
}

func (j *judge) level() protocol.VerificationLevel {
	switch {
	case slices.ContainsFunc(j.Findings, Lowers):
		j.ProvedBy = []string{}
		return protocol.VerificationNeedsReview
	case len(j.ProvedBy) > 0:
		return protocol.VerificationProven
	case slices.ContainsFunc(j.Gates, func(g Gate) bool { return g.Now.ExitCode == 0 || g.Now.Ran() > len(g.Now.With(results.Failed)) }):
		return protocol.VerificationChecked
	}
	return protocol.VerificationUnchecked
}

func all(Gate) bool { return true }

func (j *judge) lines(wanted func(Gate) bool) (lines []string) {
	for _, g := range j.Gates {
		if wanted(g) {
			lines = append(lines, g.Line)
		}
	}
	return lines
}

// noting takes in some runs, and keeps the reason that others are missing.
func (j *judge) noting(runs Runs, err error) Runs {
	if err != nil && j.NoCopy == "" {
		j.NoCopy = err.Error()
	}
	taken := Runs{}
	for line, run := range runs {
		taken[line] = j.withScripts(run)
	}
	return taken
}

func (j *judge) checksChanged() bool {
	return slices.ContainsFunc(j.Change, func(s checks.Sorted) bool { return s.Kind != checks.Code })
}

func (j *judge) codeChanged() bool {
	return j.Unreadable || slices.ContainsFunc(j.Change, checks.Sorted.CodeChanged)
}

func (j *judge) has(kind protocol.FindingKind) bool {
	return slices.ContainsFunc(j.Findings, func(finding protocol.Finding) bool { return finding.Kind == kind })
}

// mostOfAKind keeps a task that removes a thousand tests from burying the report.
const mostOfAKind = 20

func (j *judge) review(finding protocol.Finding) {
	count := 0
	for _, other := range j.Findings {
		if other.Kind == finding.Kind {
			count++
		}
	}
	if count < mostOfAKind && !slices.Contains(j.Findings, finding) {
		j.Findings = append(j.Findings, finding)
	}
}

// reject fails the attempt, unless the agent has explained itself: the check may really have been wrong.
func (j *judge) reject(fault Fault) {
	if j.Explanation == "" {
		j.Faults = append(j.Faults, fault)
		return
	}
	fault.Message += fmt.Sprintf("; the agent says: %s", j.Explanation)
	j.review(fault.Finding)
}
