package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/loop/prompt"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/proof"
	"github.com/harnessd/harness/internal/loop/verify/reading"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// giveLevel judges claimed work whose gates have passed. Work that is only being moved to a newer commit keeps the level that it has.
func (s *trees) giveLevel(ctx context.Context, gates []proof.Gate, found []protocol.Finding) ([]records.Finding, error) {
	c, t := s.c, s.c.Site.Tree()
	s.rewritten = sync.OnceValue(func() checks.Overlay { return s.listing.Rewritten(ctx, c.End) })
	work := reading.Case{
		Change: s.change, Task: s.task, Unreadable: len(s.unknown) > 0, Files: s.listing.Files, Rewritten: s.rewritten,
	}
	verdict := proof.Judge(ctx, proof.Case{
		Case: work, Gates: gates, Trees: s, Retry: s.settings.Retries > 0, Found: found,
		Explanation: quote.Line(prompt.Said(c.Outcome.Text, prompt.TestsChanged), 500),
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if *verdict.Level == protocol.VerificationUnchecked && len(gates) == 0 && len(c.Gates) > 0 { // the hook or the syntax check has passed
		verdict.Level = new(protocol.VerificationChecked)
	}
	if verdict.NoCopy != "" {
		t.Receipts.WarnOnceOf("copy", "the gates can't be run in a copy of the project, so tasks get no level that would need that: %s", verdict.NoCopy)
	}
	c.SetVerification(verdict.Verification, t.Receipts.Secrets)
	if len(verdict.Faults) > 0 {
		return s.refuse(ctx, verdict)
	}
	return s.require(verdict)
}

// refuse fails the attempt, and puts the checks back if they are to blame.
func (s *trees) refuse(ctx context.Context, verdict proof.Verdict) (findings []records.Finding, err error) {
	c, t := s.c, s.c.Site.Tree()
	all := verdict.Verification
	for i, fault := range verdict.Faults {
		all.Findings = slices.Insert(all.Findings, i, fault.Finding)
		findings = append(findings, records.Finding{Reason: fault.Message, Output: fault.Output})
	}
	findings[0].Gate = "checks"
	for _, finding := range verdict.Findings {
		findings = append(findings, records.Finding{Reason: "Also seen: " + finding.Message})
	}
	c.SetVerification(all, t.Receipts.Secrets)
	if !slices.ContainsFunc(verdict.Faults, func(fault proof.Fault) bool { return fault.PutBack }) {
		return findings, nil
	}
	changed := s.change.Checks()
	saved, err := t.PutBackChecks(ctx, changed, c.Result)
	return append(findings, c.putBack("", "the change to the checks (%s) was put back, and saved in %s; if a check is itself wrong, "+
		"the agent may change it again and explain why after %s", quote.List(changed.Paths()), saved, prompt.TestsChanged)...), err
}

// require holds the level to gates.require.
func (s *trees) require(verdict proof.Verdict) ([]records.Finding, error) {
	wanted, level := s.settings.Require, *verdict.Level
	enough := level == protocol.VerificationProven || wanted == config.RequireChecked && level == protocol.VerificationChecked
	if enough || wanted != config.RequireChecked && wanted != config.RequireProven {
		return nil, nil
	}
	reason := fmt.Sprintf("its level is %s, and gates.require asks for %s", level, wanted)
	var seen []string
	onlyCopy := verdict.NoCopy != ""
	for _, finding := range verdict.Findings {
		seen = append(seen, finding.Message)
		onlyCopy = onlyCopy && (finding.Kind == protocol.FindingNotCompared || !proof.Lowers(finding))
	}
	uncommittable := s.uncommittable()
	excused := slices.IndexFunc(verdict.Findings, func(finding protocol.Finding) bool { return finding.Kind == protocol.FindingAlreadyFailing })
	switch {
	case level == protocol.VerificationUnchecked && excused >= 0:
		return nil, fmt.Errorf("%s, but nothing passes in the gates: %s; mend that, give the task a Verify line, or lower gates.require", reason, seen[excused])
	case level == protocol.VerificationUnchecked:
		return nil, errors.New(reason + ", but no gate checks the task; set gates.commands, give it a Verify line, or lower gates.require")
	case len(uncommittable) > 0:
		return nil, fmt.Errorf("%s, but %s; if git is told to overlook those (assume-unchanged or skip-worktree), undo that, or else lower gates.require", reason, uncommittable[0].Message)
	case slices.ContainsFunc(verdict.Findings, func(finding protocol.Finding) bool { return finding.Kind == protocol.FindingLeftOut }):
		return nil, errors.New(reason + ", which a commit that lacks your uncommitted changes can't earn; commit or stash them, or lower gates.require")
	case onlyCopy:
		return nil, errors.New(reason + ", which takes a copy of the project in which the gates work; mend that, or lower gates.require")
	case level == protocol.VerificationChecked:
		seen = append(seen, "Add a test that fails without your change and passes with it.")
	}
	return []records.Finding{{Gate: "gates.require", Reason: reason, Output: strings.Join(seen, "\n")}}, nil
}
