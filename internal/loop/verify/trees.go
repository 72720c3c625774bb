package verify

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/proof"
	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// trees are the versions of a candidate's tree, as they stand before its gates run. They are the [proof.Trees] of a site.
type trees struct {
	commands
	c       *Candidate
	change  checks.Change
	unknown []string      // changed, and not in change
	listing *site.Listing // nil if git can't give one
	err     error         // why not
	before  proof.Runs

	// rewritten gives the checks that the gates themselves changed, as they were. That takes a walk of the tree, which most tasks never need.
	rewritten func() checks.Overlay
}

func (g commands) survey(ctx context.Context, c *Candidate) *trees {
	t := c.Site.Tree()
	edits, unknown := t.Edits(ctx, c.Result, !c.Moved && !c.surveyed)
	c.surveyed = true
	asItWas := func(path string) []byte {
		if i := slices.IndexFunc(edits, func(e checks.Edit) bool { return e.Path == path }); i >= 0 {
			return edits[i].Old.Bytes()
		}
		return t.Script(path)
	}
	lines := slices.Concat(g.settings.Commands, g.own)
	s := &trees{commands: g, c: c, unknown: unknown, before: proof.Runs{}, rewritten: func() checks.Overlay { return nil }}
	s.change = checks.Sort(edits, checks.NewGates(lines, paths.Inside(t.Root, t.Dir), asItWas))
	if len(lines) > 0 || g.settings.Prek.Enabled {
		s.listing, s.err = t.List(c.End, s.change.Version(func(e checks.Sorted) *checks.Content { return e.New }))
	}
	return s
}

// remember keeps what gates did on the new tree, which the next task starts from. It marks those that have failed on it before.
func (s *trees) remember(ctx context.Context, gates []proof.Gate) {
	if s.listing == nil {
		return
	}
	t, key, runs := s.c.Site.Tree(), s.listing.Key(nil), proof.Runs{}
	for _, g := range gates {
		runs[g.Line] = g.Now
	}
	earlier := t.Known.Get(key, slices.Collect(maps.Keys(runs)))
	keyCoversChange := len(s.unknown) == 0 && len(t.Outside(s.c.Result)) == 0
	for i, g := range gates {
		was := earlier[g.Line]
		gates[i].Now.Flaky = g.Now.Flaky || g.Now.ExitCode == 0 && was.ExitCode != 0 && !was.Copy && !was.Absent && keyCoversChange
	}
	s.before = t.Known.Get(s.listing.Key(s.without()), slices.Collect(maps.Keys(runs))) // the two are one tree if nothing has changed
	t.Known.Put(key, runs)
	if !t.Job.Commits { // nobody keeps track of what the gates write then, so the next task takes it for part of the tree
		if after, err := t.ListNow(ctx); err == nil && after.Key(nil) != key {
			t.Known.Put(after.Key(nil), runs)
		}
	}
}

func (s *trees) without() checks.Overlay {
	return s.change.Version(func(e checks.Sorted) *checks.Content { return e.Old })
}

// remembered returns what is known of lines without the task's change, and runs nothing.
func (s *trees) remembered(lines []string) proof.Runs {
	runs := proof.Runs{}
	if s.listing != nil {
		runs = s.c.Site.Tree().Known.Get(s.listing.Key(s.without()), lines)
	}
	for _, line := range lines {
		if run, known := s.before[line]; known {
			runs[line] = run
		}
	}
	return runs
}

// Before implements [proof.Trees].
func (s *trees) Before(ctx context.Context, lines []string) (proof.Runs, error) {
	runs := s.remembered(lines)
	missing := paths.Without(lines, slices.Collect(maps.Keys(runs)))
	if len(missing) == 0 || len(s.change) == 0 { // with no change, a run could only repeat the one on the new tree
		return runs, nil
	}
	fresh, err := s.runInCopy(ctx, "before", s.without(), missing, s.settings)
	maps.Copy(runs, fresh)
	maps.Copy(s.before, fresh)
	if err == nil {
		s.c.Site.Tree().Known.Put(s.listing.Key(s.without()), fresh)
	}
	return runs, err
}

// InCopy implements [proof.Trees].
func (s *trees) InCopy(ctx context.Context, name string, version checks.Overlay, lines []string, limit time.Duration) (proof.Runs, error) {
	settings := s.settings
	settings.Retries = 0
	if limit > 0 && (settings.Timeout == 0 || limit < settings.Timeout.Duration()) {
		settings.Timeout = config.Seconds(limit.Seconds())
	}
	if name == proof.OldChecks {
		s.c.Site.Tree().Receipts.Notify(protocol.LevelInfo, "the gates are run again with these checks as they were: %s", quote.List(s.change.Checks().Paths()))
	}
	return s.runInCopy(ctx, name, version, lines, settings)
}

func (s *trees) runInCopy(ctx context.Context, name string, version checks.Overlay, lines []string, settings config.Gates) (proof.Runs, error) {
	t, runs := s.c.Site.Tree(), proof.Runs{}
	if s.listing == nil {
		return runs, s.err
	}
	var absent []string
	if t.Job.Commits {
		absent = s.c.Ignored
	}
	overlay := checks.Overlay{}
	maps.Copy(overlay, s.rewritten())
	maps.Copy(overlay, version)
	replica, err := s.listing.Copy(ctx, overlay, absent)
	if err != nil {
		return runs, err
	}
	defer replica.Close()
	suite := s.plain(t)
	suite.Settings, suite.Dir, suite.Env = settings, replica.ProjectDir(), replica.Env(suite.Env, s.change.Of(checks.Code).Paths())
	suite.Sandbox = t.PolicyIn(replica)
	var reports []protocol.GateReport
	suite.Finished = func(report protocol.GateReport) { reports = append(reports, report) }
	suite.Read = func(line string, run results.Run) bool {
		run.Copy = true
		runs[line] = run
		return true
	}
	err = suite.RunOnly(ctx, lines, replica.Redirect)
	t.Receipts.Write(name+".json", struct {
		Version int                   `json:"version"`
		Gates   []protocol.GateReport `json:"gates"`
	}{records.Version, reports})
	return runs, err
}
