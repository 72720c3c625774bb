package git

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// A Commit is a request to commit some paths as they are in the work tree, and nothing else.
type Commit struct {
	On      Head // where the work tree was seen to stand
	Message string
	Attempt string   // for the trailer; optional
	Level   string   // of its verification, likewise
	Paths   []string // those that are ignored or unchanged are passed over
	Expect  []string // those of Paths that must differ; if one doesn't, someone has reset it, and that is [ErrMoved]
	Never   []string // what a hook may not add
	NoHooks bool     // for the loop's own bookkeeping, which must not be refused

	Approve func() error // if it is not nil, it can refuse the commit once the hooks have run
}

// Commit builds the commit in a private index, runs the hooks on exactly that, and moves the branch to it.
// It returns "" if no path differs. Whatever else the user has staged stays staged.
// After a [*HookError] or [ErrMoved], the branch and the user's index are as they were.
func (r *Repo) Commit(ctx context.Context, c Commit) (string, error) {
	if len(c.Paths) == 0 {
		return "", nil
	}
	unlock, err := r.lockIndex(ctx, c.On) // so that no reset or pull rewrites the files while they are read
	if err != nil {
		return "", err
	}
	x, err := r.Stage(ctx, c.On.Commit, c.Paths)
	unlock()
	if err != nil {
		return "", err
	}
	defer x.Close()
	for _, path := range c.Expect {
		if _, differs := slices.BinarySearch(x.changed, path); !differs {
			return "", ErrMoved
		}
	}
	if len(x.changed) == 0 {
		return "", nil
	}
	message, err := x.runHooks(ctx, c)
	if err == nil && c.Approve != nil {
		err = c.Approve()
	}
	if err != nil {
		return "", err
	}
	tree, err := x.writeTreeAndList(ctx)
	if err != nil {
		return "", err
	}
	move := r.beginMove(c.On, "commit: "+c.Message)
	defer move.drop()
	id, err := x.CommitTree(ctx, tree, c.withTrailers(message), c.On.Commit)
	if err == nil {
		err = r.advance(ctx, move, id, x)
	}
	if err != nil {
		return "", err
	}
	if !c.NoHooks {
		_ = r.runHook(ctx, "post-commit") // as for git, it can't undo the commit
	}
	return id, nil
}

// runHooks lets the user's hooks judge x and the message, and returns the message as they leave it.
func (x *Index) runHooks(ctx context.Context, c Commit) (string, error) {
	if c.NoHooks {
		return c.Message, nil
	}
	x.hooked = slices.ContainsFunc([]string{"pre-commit", "prepare-commit-msg", "commit-msg"}, x.HasHook)
	if !x.hooked {
		return c.Message, nil
	}
	if x.HasHook("pre-commit") {
		if err := x.runHook(ctx, "pre-commit"); err != nil {
			return "", err
		}
		if err := x.unstageFrom(ctx, c.On.Commit, c.Never); err != nil {
			return "", err
		}
	}
	return x.message(ctx, c.withTrailers(c.Message))
}

// TryMessage asks the hooks whether they would take a commit's message. A refusal is a [*HookError].
func (r *Repo) TryMessage(ctx context.Context, c Commit) error {
	if !r.HasHook("commit-msg") {
		return nil
	}
	x, err := r.copyIndex()
	if err != nil {
		return err
	}
	defer x.Close()
	_, err = x.message(ctx, c.withTrailers(c.Message))
	return err
}

// withTrailers names the attempt and its level at the end of message, unless the attempt is there already.
func (c Commit) withTrailers(message string) string {
	trailers := AttemptTrailer + ": " + c.Attempt
	if c.Attempt == "" || strings.Contains(message[max(strings.LastIndex(message, "\n\n"), 0):], "\n"+trailers) {
		return message
	}
	if c.Level != "" {
		trailers = "Harness-Verification: " + c.Level + "\n" + trailers
	}
	return message + "\n\n" + trailers
}

// commit stores x as a commit that no branch has yet.
func (x *Index) commit(ctx context.Context, message, parent string) (string, error) {
	tree, err := x.run(ctx, "", "write-tree")
	if err != nil {
		return "", err
	}
	return x.CommitTree(ctx, tree, message, parent)
}

// asHarness are the options that make harness itself a commit's author.
var asHarness = []string{"-c", "user.name=harness", "-c", "user.email=harness@localhost"}

// runAsSomeone is run for a command that needs a name, on a machine where nobody may have told git one.
func (r *Repo) runAsSomeone(ctx context.Context, stdin string, args ...string) (string, error) {
	out, err := r.run(ctx, stdin, args...)
	if failure, ok := errors.AsType[*exitError](err); ok && strings.Contains(failure.output, "user.email") {
		return r.run(ctx, stdin, slices.Concat(asHarness, args)...)
	}
	return out, err
}

// Extend returns a commit, on no branch yet, that is tip with the changes that this work tree has at c.Paths.
// With replace it takes tip's place and message. Otherwise it follows tip.
func (r *Repo) Extend(ctx context.Context, tip string, replace bool, c Commit) (string, error) {
	if len(c.Paths) == 0 {
		return tip, nil
	}
	x, err := r.Stage(ctx, c.On.Commit, c.Paths)
	if err != nil {
		return "", err
	}
	defer x.Close()
	changes, err := x.changes("diff-index", "--cached", c.On.Commit)
	if err != nil || len(changes) == 0 {
		return tip, err
	}
	parent, message := tip, c.Message
	if replace {
		parent = tip + "^"
		message, err = r.Message(tip)
	}
	_, readErr := x.run(ctx, "", "read-tree", tip)
	if err := errors.Join(err, readErr, x.setEntries(ctx, newEntries(changes))); err != nil {
		return "", err
	}
	return x.commit(ctx, c.withTrailers(strings.TrimSpace(message)), parent)
}

func newEntries(changes []treeChange) []string {
	entries := make([]string, len(changes))
	for i, change := range changes {
		entries[i] = change.newEntry()
	}
	return entries
}
