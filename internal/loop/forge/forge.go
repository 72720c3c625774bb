// Package forge speaks to GitHub, GitLab and Gitea with the user's own login. It can't merge.
package forge

import (
	"context"
	"time"

	"github.com/harnessd/harness/protocol"
)

// A Forge has one repository's pull requests. An error that will pass by itself is an [*Unavailable].
type Forge interface {
	DefaultBranch(ctx context.Context) (string, error)
	// OpenPulls leaves out those from forks, which anybody can open.
	OpenPulls(ctx context.Context) ([]Pull, error)
	Pull(ctx context.Context, number int) (Pull, error)
	// Create uses the title, the body, the branches and Draft.
	Create(ctx context.Context, pull Pull) (Pull, error)
	Retarget(ctx context.Context, number int, base string) error
	Close(ctx context.Context, number int) error
	Say(ctx context.Context, number int, text string) error
	// Comments leaves out those that are known to be resolved, dismissed or not yet sent.
	Comments(ctx context.Context, number int) ([]Comment, error)
	// CanWrite reports whether a comment's author has write access to the repository.
	CanWrite(ctx context.Context, comment Comment) (bool, error)
	FailedChecks(ctx context.Context, pull Pull) ([]Check, error)
	// Log returns what a check printed, or "" if the forge does not have that.
	Log(ctx context.Context, check Check) string
}

// A Pull is a pull request, or GitLab's merge request.
type Pull struct {
	Number       int
	URL          string
	Title, Body  string
	Branch, Base string
	Commit       string // the last of Branch, as far as the forge has noticed
	State        protocol.PullRequestState
	Draft        bool
	MergedAt     time.Time

	checked string // the commit that GitLab's pipeline ran on, which may be a merge of its own
}

// A Comment is something that a person has said on a pull request.
type Comment struct {
	Key    string // tells it from all others
	Author string
	Text   string
	Path   string // of the file that it is on, if any
	Line   int
	Asks   bool // it asks for a change, as a comment on a line or a review that requests changes does

	authorID int64
	official bool // Gitea counts its author's reviews
}

// A Check is a job or a status that has failed.
type Check struct {
	Key           string // tells it from all others, and from the same check's next run
	Name, Summary string

	job    int64 // 0 if it is not known to have a log
	commit string
}
