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
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Work is a finished task. If this clone did not do it, it has no entry and no commits.
type Work struct {
	tasks.Identity
	List, Key string
	Body      string
	Verify    []string
	Closes    string // the reference to its issue, if the forge has that
	Entry     records.Entry
	Commits   []string
	Without   []string // the paths of the loop's bookkeeping
	// Try runs its gates on a commit, and returns those that fail. It is nil if that would show nothing.
	Try func(ctx context.Context, commit string) ([]protocol.GateReport, error)
}

// Publish opens a pull request for a task, unless it has one. It returns none if the base has its work already.
func (d *Desk) Publish(ctx context.Context, w Work, dependencies []Work) (pull *records.Pull, opened bool, err error) {
	if pull = d.Known(w); pull == nil {
		pull, err = d.create(ctx, w, dependencies)
		if why := d.Astray(w.Key); err != nil && why != "" {
			err = fmt.Errorf("%s, and no other could be opened: %w", why, err)
		}
		if pull == nil || err != nil {
			return nil, false, err
		}
		opened = true
	}
	return pull, opened, errors.Join(d.closeReplaced(ctx, pull), d.Record.Save())
}

func shown(pull forge.Pull) protocol.PullRequest {
	return protocol.PullRequest{Number: pull.Number, URL: pull.URL, Branch: pull.Branch, Base: pull.Base, Draft: pull.Draft, State: pull.State}
}

func (d *Desk) create(ctx context.Context, w Work, dependencies []Work) (*records.Pull, error) {
	if len(w.Commits) == 0 || d.BaseHolds(w.Commits[len(w.Commits)-1]) {
		return nil, nil
	}
	needs, err := d.needs(ctx, dependencies)
	if err != nil {
		return nil, err
	}
	b, err := d.build(ctx, w, needs)
	if err != nil || len(b.files) == 0 {
		return nil, err
	}
	pull := d.unopened(w)
	description := records.Description{Task: w.Body, Entry: w.Entry, Notes: b.notes, Closes: w.Closes, Key: w.Key}
	if why := d.Astray(w.Key); why != "" {
		description.Notes = append(description.Notes, "This takes the place of another, and lacks any commit that was added there: "+why+".")
	}
	if caveat := w.Entry.Caveat(); caveat != "" {
		description.Notes = append(description.Notes, "The task is done, but "+caveat+".")
	}
	pull.Files, pull.Needs = b.files, nil
	for _, needed := range b.on {
		pull.Needs, description.Needs = append(append(pull.Needs, needed.Number), needed.Needs...), append(description.Needs, needed.URL)
	}
	description.On = pull.Needs
	if err := d.pushNew(ctx, pull, b.commit); err != nil {
		return nil, err
	}
	const longestTitle = 200
	made, err := d.Forge.Create(ctx, forge.Pull{
		Title: quote.Line(d.Secrets.String(w.Title), longestTitle), Body: d.Secrets.String(description.Markdown()), Branch: pull.Branch, Base: b.base,
		Draft: b.doubtful || protocol.OrZero(w.Entry.Verification.Level) == protocol.VerificationNeedsReview,
	})
	if err != nil {
		return nil, err
	}
	pull.PullRequest, d.tips[pull.Branch] = shown(made), b.commit
	return pull, nil
}

// needs returns the open pull requests that hold the work of some tasks.
func (d *Desk) needs(ctx context.Context, dependencies []Work) (needs []*records.Pull, err error) {
	for _, w := range dependencies {
		pull := d.Known(w)
		for pull != nil && pull.State == protocol.PullRequestMerged && d.under(pull) != nil {
			pull = d.under(pull)
		}
		switch {
		case pull != nil && pull.State == protocol.PullRequestOpen && !pull.Rejected:
			needs = append(needs, pull)
		case pull != nil && pull.State == protocol.PullRequestMerged, pull == nil && !d.baseLacks(ctx, w):
		case pull != nil && len(w.Commits) > 0 && !d.baseLacks(ctx, w):
		case pull != nil:
			return nil, fmt.Errorf("it depends on task %s, whose work in %s was turned down", w.ID, pull.URL)
		default:
			return nil, fmt.Errorf("it depends on task %s, which has no pull request; open that first, with `harness pr %[1]s`", w.ID)
		}
	}
	return needs, nil
}

// BaseHolds reports whether a commit has been pushed to the base.
func (d *Desk) BaseHolds(commit string) bool { return d.Repo.Holds(d.tips[d.base], commit) }

// baseLacks reports whether a task's work is surely not in the base. If that can't be told, the gates will show it.
func (d *Desk) baseLacks(ctx context.Context, w Work) bool {
	if len(w.Commits) == 0 || d.BaseHolds(w.Commits[len(w.Commits)-1]) {
		return false
	}
	b, err := d.pick(ctx, w, footing{})
	return err == nil && len(b.files) > 0
}

// pushNew notes each name before it pushes, so that a branch which a crash left is known as ours.
func (d *Desk) pushNew(ctx context.Context, pull *records.Pull, commit string) error {
	const mostNames = 20
	remote, name := d.Settings.Forge.Remote, d.prefix()+strings.ToLower(records.Slug(pull.Task.ID+" "+pull.Task.Title))
	names := []string{name}
	for n := 2; n <= mostNames; n++ {
		names = append(names, fmt.Sprint(name, "-", n))
	}
	tips, err := d.Repo.RemoteTips(ctx, remote, names...)
	if err != nil {
		return err
	}
	for _, name := range names {
		was := tips[name]
		used := slices.ContainsFunc(d.Record.All, func(other *records.Pull) bool { return other != pull && other.Branch == name })
		if used || was != "" && (name != pull.Branch || !slices.Contains(pull.Tried, was)) {
			continue
		}
		pull.Branch, pull.Pushed, pull.Tried = name, commit, append(pull.Tried, commit)
		if err := d.Record.Save(); err != nil {
			return err
		}
		if err := d.Repo.Push(ctx, remote, name, commit, was); !errors.Is(err, git.ErrMoved) {
			return err
		}
	}
	return fmt.Errorf("the remote has %d branches named like %s; delete those that are merged", mostNames, name)
}

// closeReplaced closes the task's earlier pull requests, which a later one has replaced. Their branches stay.
func (d *Desk) closeReplaced(ctx context.Context, pull *records.Pull) error {
	for _, old := range d.Record.Open() {
		if old.Key != pull.Key || old.Number >= pull.Number || old.Replaced {
			continue
		}
		if err := d.Forge.Close(ctx, old.Number); err != nil {
			return err
		}
		old.State, old.Replaced = protocol.PullRequestClosed, true
		if err := d.Forge.Say(ctx, old.Number, "This is replaced by "+pull.URL+"\n\n"+records.OurMark+" -->"); err != nil {
			return err
		}
	}
	return nil
}
