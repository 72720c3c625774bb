// Package pulls gives finished tasks their pull requests, and works out what those need afterwards.
// It pushes only to branches that it has made, and only from where it last saw them.
//
// A round is one piece of later work on a pull request, for its review comments, failed checks and conflicts.
// A pull request is astray if its merge would not bring its work to the base, as when the one that it builds on was closed.
package pulls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/forge"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

// A Desk has a project's pull requests. It is for the holder of the project's lock, and for one goroutine at a time.
type Desk struct {
	records.Teller
	Repo     *git.Repo
	Forge    forge.Forge
	Settings *config.Config
	Record   *records.Pulls

	base string            // of a pull request that is not stacked
	tips map[string]string // of the remote's branches
}

// Survey finds out how the base and the pull requests stand, given the finished tasks by their keys. It comes before publishing.
func (d *Desk) Survey(ctx context.Context, tasks map[string]Work) error {
	open, err := d.Forge.OpenPulls(ctx)
	if err != nil {
		return err
	}
	listed := map[int]bool{}
	for _, found := range open {
		if err := d.adopt(ctx, found, tasks); err != nil {
			return err
		}
		if pull := d.Record.Numbered(found.Number); pull != nil {
			d.note(pull, found)
		}
		listed[found.Number] = true
	}
	for _, pull := range d.Record.Open() {
		if listed[pull.Number] {
			continue
		}
		if _, err := d.refresh(ctx, pull); err != nil {
			return err
		}
	}
	for _, pull := range d.Record.Open() {
		if err := errors.Join(d.retarget(ctx, pull), d.warnIfAstray(ctx, pull)); err != nil {
			d.Warn("%s: %v", pull.URL, err)
		}
	}
	bases, err := d.bases(ctx)
	if err != nil {
		return err
	}
	branches := slices.Clone(bases)
	for _, pull := range d.Record.Open() {
		branches = append(branches, pull.Branch)
	}
	if d.tips, err = d.Repo.Fetch(ctx, d.Settings.Forge.Remote, branches...); err != nil {
		return err
	}
	i := slices.IndexFunc(bases, func(base string) bool { return d.tips[base] != "" })
	if i < 0 {
		return fmt.Errorf("the remote %s has no branch %s; push it, or name another in forge.base", d.Settings.Forge.Remote, bases[0])
	}
	d.base = bases[i]
	return d.Record.Save()
}

// bases returns the branches that pull requests may go to. The first that the remote has is taken.
func (d *Desk) bases(ctx context.Context) ([]string, error) {
	for _, named := range []string{d.Settings.Forge.Base, d.Settings.Git.BaseBranch} {
		if named != "" {
			return []string{named}, nil
		}
	}
	usual, err := d.Forge.DefaultBranch(ctx)
	current, prefix := d.Repo.Head().Branch, d.Settings.Git.BranchPrefix
	if current == "" || prefix != "" && strings.HasPrefix(current, prefix) {
		return []string{usual}, err
	}
	return []string{current, usual}, err
}

// prefix starts the names of our branches on the remote.
func (d *Desk) prefix() string { return d.Settings.Git.BranchPrefix + "pr/" }

func (d *Desk) refresh(ctx context.Context, pull *records.Pull) (forge.Pull, error) {
	now, err := d.Forge.Pull(ctx, pull.Number)
	if forge.IsMissing(err) { // it was deleted, or the remote is another by now
		now, err = forge.Pull{State: protocol.PullRequestClosed, Base: pull.Base}, nil
	}
	if err == nil {
		d.note(pull, now)
	}
	return now, err
}

func (d *Desk) note(pull *records.Pull, now forge.Pull) {
	pull.State, pull.Base, pull.Draft, pull.MergedAt = now.State, now.Base, now.Draft, now.MergedAt
	if pull.State == protocol.PullRequestOpen {
		return
	}
	d.Notify(protocol.LevelInfo, "%s is %s", pull.URL, pull.State)
	if pull.Verified != nil {
		d.Warn("the work that was done for it since was not pushed, and is on the branch %s", pull.Memory.Branch)
	}
	pull.Round, pull.Verified, pull.Unsaid, pull.Warned = nil, nil, "", false
}

// retarget moves a pull request off a branch that has been merged, where its own merge would never reach the base.
func (d *Desk) retarget(ctx context.Context, pull *records.Pull) error {
	base := pull.Base
	for under := d.under(pull); under != nil && under.State == protocol.PullRequestMerged; under = d.under(under) {
		base = under.Base
	}
	if base == pull.Base {
		return nil
	}
	if err := d.Forge.Retarget(ctx, pull.Number, base); err != nil {
		if now, _ := d.Forge.Pull(ctx, pull.Number); now.Base != base { // the forge may just have done it by itself
			return err
		}
	}
	pull.Base = base
	d.Notify(protocol.LevelInfo, "%s now goes to %s, since what it was built on is merged", pull.URL, base)
	return nil
}
