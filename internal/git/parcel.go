package git

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"
)

// A parcel is a commit that holds one file, and whose parents are the code that travels with it.
const parcelFile = "parcel.json"

// Wrap returns a new parcel, which is on no ref.
func (r *Repo) Wrap(data []byte, parents ...string) (string, error) {
	blob, err := trimmed(runPlain(r.quiet([]string{"hash-object", "-w", "--no-filters", "--stdin"}), string(data)))
	if err != nil {
		return "", err
	}
	tree, err := trimmed(runPlain(r.quiet([]string{"mktree"}), "100644 blob "+blob+"\t"+parcelFile+"\n"))
	if err != nil {
		return "", err
	}
	return r.commitUnsigned(tree, parents...)
}

// Unwrap returns a parcel's file.
func (r *Repo) Unwrap(commit string) ([]byte, error) {
	data, err := r.ask("cat-file", "blob", "--end-of-options", commit+":"+parcelFile)
	return []byte(data), err
}

func (r *Repo) commitUnsigned(tree string, parents ...string) (string, error) {
	args := []string{"-c", "user.name=harness", "-c", "user.email=harness@localhost", "commit-tree", "--no-gpg-sign", "-m", "harness: work under way", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	return r.ask(args...)
}

// Freeze returns a commit, on top of parent and on no ref, of the work tree as it is, but for the paths in without.
// It writes nothing in the work tree's own git folder, so an agent may be at work there.
func (r *Repo) Freeze(ctx context.Context, parent string, without []string) (string, error) {
	x, err := r.copyIndexUnder(os.TempDir())
	if err != nil {
		return "", err
	}
	defer x.Close()
	_, err = x.run(ctx, "", "add", "--all")
	if err == nil && len(without) > 0 {
		_, err = x.run(ctx, joined(literal(without)), "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", parent)
	}
	if err != nil {
		return "", err
	}
	tree, err := x.ask("write-tree")
	if err != nil {
		return "", err
	}
	return r.commitUnsigned(tree, parent)
}

// RemoteRefs returns where those refs of a remote stand that match a pattern.
func (r *Repo) RemoteRefs(ctx context.Context, remote, pattern string) (map[string]string, error) {
	out, err := r.runOwned(ctx, "", "ls-remote", "--", remote, pattern)
	tips := map[string]string{}
	for line := range strings.Lines(out) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		tips[ref] = commit
	}
	return tips, err
}

// FetchRef gets the commits of a remote's ref, and moves no ref here.
func (r *Repo) FetchRef(ctx context.Context, remote, ref string) error {
	_, err := r.runOwned(ctx, "", "fetch", "-q", "--refmap=", "--no-write-fetch-head", "--no-tags", "--no-prune", "--no-recurse-submodules", "--", remote, ref)
	return err
}

var plainPush = []string{"push", "--porcelain", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"}

// SwapRef is [Repo.Push] for any ref, with no hook.
func (r *Repo) SwapRef(ctx context.Context, remote, ref, commit, was string) error {
	_, err := r.runOwned(ctx, "", slices.Concat(plainPush, []string{"--force-with-lease=" + ref + ":" + was, "--", remote, commit + ":" + ref})...)
	if err != nil && strings.Contains(err.Error(), "(stale info)") {
		return ErrMoved
	}
	return err
}

// TryPush does all of a push but the sending.
func (r *Repo) TryPush(ctx context.Context, remote, ref, commit string) error {
	_, err := r.runOwned(ctx, "", slices.Concat(plainPush, []string{"--dry-run", "--", remote, commit + ":" + ref})...)
	return err
}

// DeleteRefs removes refs from a remote.
func (r *Repo) DeleteRefs(ctx context.Context, remote string, refs []string) error {
	if len(refs) == 0 {
		return nil
	}
	_, err := r.runOwned(ctx, "", slices.Concat(plainPush, []string{"--delete", "--", remote}, refs)...)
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
