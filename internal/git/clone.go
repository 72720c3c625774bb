package git

import (
	"context"
	"os"
	"strings"
	"time"
)

// Lend makes dir a clone with no files yet, which borrows r's objects and stands at its commit. Nothing done there reaches r.
func (r *Repo) Lend(ctx context.Context, dir string) error {
	_, err := r.run(ctx, "", "-c", "protocol.file.allow=always", "clone", "-q", "--shared", "--no-checkout", "--template=", "--", r.Root, dir)
	if err != nil || r.Head().Commit == "" {
		return err
	}
	_, err = At(dir).With(r.env, r.timeout).run(ctx, "", "read-tree", "HEAD")
	return err
}

// Init returns the repository at dir, which it makes if there is none.
func Init(dir string, env []string) (*Repo, error) {
	if At(dir) == nil {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		if _, err := (&Repo{Root: dir}).With(env, 0).ask("init", "-q"); err != nil {
			return nil, err
		}
	}
	return At(dir).With(env, 0), nil
}

// Vacate puts a clone that is ours alone at commit, and deletes its other branches.
func (r *Repo) Vacate(ctx context.Context, commit string) error {
	const branch = "slot"
	r.DropLocks(time.Time{}, time.Now())
	if _, err := r.run(ctx, "", "switch", "-q", "--force", "-C", branch, "--", commit); err != nil {
		return err
	}
	others, err := r.ask("for-each-ref", "--format=%(refname:strip=2)", "refs/heads")
	for other := range strings.FieldsSeq(others) {
		if other != branch {
			_ = r.DeleteBranch(other) // git keeps that of a worktree which was kept
		}
	}
	return err
}
