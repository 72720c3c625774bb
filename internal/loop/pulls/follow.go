package pulls

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

// Followed returns the pull requests that may still need work.
func Followed(record *records.Pulls) []*records.Pull {
	return slices.DeleteFunc(record.Open(), func(pull *records.Pull) bool { return pull.Rejected || pull.Elsewhere })
}

// Leftovers says what the user still has to see to, once no pull request is followed.
func (d *Desk) Leftovers() (lines []string) {
	for _, pull := range d.Record.All {
		if why := d.astray(pull); why != "" && d.lastOpened(pull.Key) == pull {
			lines = append(lines, why)
		} else if pull.Rejected && pull.State == protocol.PullRequestOpen {
			lines = append(lines, pull.URL+" is still open, with work that you have rejected")
		}
	}
	return lines
}

// Attend pushes and posts what is ready for a pull request, and finds out what it needs next. Whatever fails is done again the next time.
func (d *Desk) Attend(ctx context.Context, pull *records.Pull) (err error) {
	defer func() { err = errors.Join(err, d.Record.Save()) }()
	now, err := d.refresh(ctx, pull)
	if err == nil {
		err = d.warnIfAstray(ctx, pull)
	}
	if err != nil || pull.State != protocol.PullRequestOpen {
		return err
	}
	for _, step := range []func(context.Context, *records.Pull) error{d.retarget, d.push, d.post} {
		if err := step(ctx, pull); err != nil {
			return err
		}
	}
	if pull.Round, err = d.roundFor(ctx, pull, now); pull.Round == nil || err != nil {
		return err
	}
	if most := d.Settings.Loop.MaxAttemptsPerTask; pull.Round.ByChecks && !pull.Round.ByPeople && most > 0 && pull.Fixes >= most {
		pull.GiveUp(fmt.Sprintf("the checks still fail after %d attempt(s) to mend them", pull.Fixes))
	}
	return d.post(ctx, pull)
}

// push sends a round's verified work. If someone has pushed meanwhile, the next attempt starts from that work, on top of theirs.
func (d *Desk) push(ctx context.Context, pull *records.Pull) error {
	if pull.Verified == nil {
		return nil
	}
	if err := d.commitMerge(ctx, pull); err != nil {
		return err
	}
	round, done := pull.Round, *pull.Verified
	commit := ""
	if done.Tip != round.Tip {
		commit = done.Tip
		tips, err := d.Repo.Fetch(ctx, d.Settings.Forge.Remote, pull.Branch)
		if err == nil && !d.Repo.Holds(tips[pull.Branch], commit) { // it is there if only the answer to the push was lost
			err = d.Repo.Push(ctx, d.Settings.Forge.Remote, pull.Branch, commit, round.Tip)
		}
		if errors.Is(err, git.ErrMoved) {
			d.Notify(protocol.LevelInfo, "someone else has pushed to %s, so the work is taken up again on top of that", pull.URL)
			pull.Verified = nil
			return nil
		}
		if err != nil {
			return err
		}
		pull.Pushed = commit
		d.Notify(protocol.LevelInfo, "pushed %.10s to %s", commit, pull.URL)
	}
	switch {
	case round.ByPeople:
		pull.Fixes = 0
	case round.ByChecks:
		pull.Fixes++
	}
	pull.EndRound()
	pull.Unsaid = records.Reply(done, commit)
	if err := d.Record.Save(); err != nil {
		return err
	}
	_ = d.Repo.DeleteBranch(done.Branch) // git keeps one that the user has checked out
	return nil
}

// commitMerge makes one merge of a round that began with conflicts, so that no commit with their marks is pushed.
func (d *Desk) commitMerge(ctx context.Context, pull *records.Pull) error {
	round, done := pull.Round, pull.Verified
	if round.Merges == "" || !d.Repo.Holds(done.Tip, round.Start) {
		return nil
	}
	message := fmt.Sprintf("Merge branch '%s' into %s\n\n%s: %s", pull.Base, pull.Branch, git.AttemptTrailer, done.AttemptID)
	merge, err := d.Repo.CommitTree(ctx, done.Tip+"^{tree}", message, round.Tip, round.Merges)
	if err != nil {
		return err
	}
	done.Tip = merge
	return d.Record.Save()
}

func (d *Desk) post(ctx context.Context, pull *records.Pull) error {
	if pull.Unsaid == "" {
		return nil
	}
	if err := d.Forge.Say(ctx, pull.Number, d.Secrets.String(pull.Unsaid)); err != nil {
		return err
	}
	pull.Unsaid = ""
	return nil
}
