package pulls

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/forge"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

// adopt puts on record a pull request for one of these tasks that is not there, as after a crash or from another clone, and those that it builds on.
func (d *Desk) adopt(ctx context.Context, found forge.Pull, tasks map[string]Work) error {
	key, needs := records.ReadMark(found.Body)
	w, ours := tasks[key]
	if !ours || d.Record.Numbered(found.Number) != nil || found.State == protocol.PullRequestOpen && !strings.HasPrefix(found.Branch, d.prefix()) {
		return nil
	}
	pull := d.unopened(w)
	pull.Elsewhere, pull.Pushed, pull.Needs = pull.Branch != found.Branch, found.Commit, needs
	pull.PullRequest, pull.MergedAt = shown(found), found.MergedAt
	place := func(pull *records.Pull) int { return cmp.Or(pull.Number, math.MaxInt) }
	slices.SortStableFunc(d.Record.All, func(a, b *records.Pull) int { return cmp.Compare(place(a), place(b)) })
	for _, number := range needs {
		needed, err := d.Forge.Pull(ctx, number)
		if err == nil {
			err = d.adopt(ctx, needed, tasks)
		}
		if err != nil && !forge.IsMissing(err) {
			return err
		}
	}
	return nil
}

// unopened returns the record for a task's next pull request, which a try that was cut short may have left.
func (d *Desk) unopened(w Work) *records.Pull {
	pull := d.latest(w.Key)
	if pull == nil || pull.Number > 0 {
		pull = &records.Pull{}
		d.Record.All = append(d.Record.All, pull)
	}
	pull.List, pull.Task, pull.Key, pull.AttemptID = w.List, w.Identity, w.Key, w.Entry.AttemptID
	pull.Body, pull.Verify = w.Body, w.Verify
	return pull
}

func (d *Desk) latest(key string) *records.Pull {
	for _, pull := range slices.Backward(d.Record.All) {
		if pull.Key == key {
			return pull
		}
	}
	return nil
}

// lastOpened returns the latest pull request that a task has had, or nil.
func (d *Desk) lastOpened(key string) *records.Pull {
	for _, pull := range slices.Backward(d.Record.All) {
		if pull.Key == key && pull.Number > 0 {
			return pull
		}
	}
	return nil
}

// Known returns the pull request that stands for a task's work, or nil if it needs a new one.
func (d *Desk) Known(w Work) *records.Pull {
	pull := d.lastOpened(w.Key)
	if pull == nil || d.astray(pull) != "" || w.Entry.AttemptID != "" && w.Entry.AttemptID != pull.AttemptID {
		return nil
	}
	return pull
}

// Astray returns why a task's latest pull request can't bring its work to the base, or "".
func (d *Desk) Astray(key string) string {
	if pull := d.lastOpened(key); pull != nil {
		return d.astray(pull)
	}
	return ""
}

func (d *Desk) astray(pull *records.Pull) string {
	switch pull.State {
	case protocol.PullRequestOpen:
		for _, number := range pull.Needs {
			if needed := d.Record.Numbered(number); needed != nil && isTurnedDown(needed) {
				return pull.URL + " builds on " + needed.URL + ", whose work was turned down"
			}
		}
	case protocol.PullRequestMerged:
		for merged, under := pull, d.under(pull); under != nil; merged, under = under, d.under(under) {
			if isTurnedDown(under) || under.State == protocol.PullRequestMerged && !merged.MergedAt.Before(under.MergedAt) {
				return pull.URL + " was merged into the branch " + under.Branch + ", which goes nowhere any more"
			}
			if under.State == protocol.PullRequestOpen {
				break
			}
		}
	case protocol.PullRequestClosed:
	}
	return ""
}

func isTurnedDown(pull *records.Pull) bool {
	return pull.State == protocol.PullRequestClosed || pull.State == protocol.PullRequestOpen && pull.Rejected
}

// warnIfAstray says so once, also on the pull request, where someone may be about to merge it.
func (d *Desk) warnIfAstray(ctx context.Context, pull *records.Pull) error {
	why := d.astray(pull)
	if why == "" || pull.Warned {
		return nil
	}
	d.Warn("%s; `harness pr` opens another for task %s", why, pull.Task.ID)
	if pull.State == protocol.PullRequestOpen {
		if err := d.Forge.Say(ctx, pull.Number, "Don't merge this: "+why+".\n\n"+records.OurMark+" -->"); err != nil {
			return err
		}
	}
	pull.Warned = true
	return nil
}

// under returns the pull request on whose branch another is stacked, or nil.
func (d *Desk) under(pull *records.Pull) *records.Pull {
	for _, earlier := range slices.Backward(d.Record.All[:slices.Index(d.Record.All, pull)]) {
		if earlier.Branch == pull.Base {
			return earlier
		}
	}
	return nil
}
