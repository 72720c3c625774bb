package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/quote"
)

// A Worktree is a checkout that belongs to the loop, so nothing in it is the user's.
type Worktree struct {
	*Repo
}

// AddWorktree makes an empty worktree at path, at commit, on a new branch unless that is empty; [Worktree.Reset] fills it.
// Calls that add or remove a repository's worktrees must not overlap.
func (r *Repo) AddWorktree(path, branch, commit string) error {
	where := []string{"--no-track", "-b", branch}
	if branch == "" {
		where = []string{"--detach"}
	}
	_, err := r.ask(slices.Concat([]string{"worktree", "add", "-q", "--no-checkout"}, where, []string{"--", path, commit})...)
	return err
}

// Worktree returns the worktree that [Repo.AddWorktree] made at path, if it is still there.
func (r *Repo) Worktree(path string) (Worktree, bool) {
	repo := At(path).With(r.env, r.timeout)
	if repo != nil {
		repo.ours, repo.sandbox, repo.project = true, r.sandbox, r.project
		repo.inheritSettings(r)
	}
	return Worktree{repo}, repo != nil
}

// RemoveWorktree deletes the worktree at path, however much of it exists. Its branch stays.
// If some files can't be deleted, git still forgets the worktree.
func (r *Repo) RemoveWorktree(path string) error {
	tree := At(path)
	err := fspath.RemoveFolder(path)
	if tree != nil && tree.GitDir != tree.CommonDir {
		if err = errors.Join(err, os.RemoveAll(tree.GitDir)); err == nil {
			return nil
		}
	}
	// With its folder gone, git forgets it; it fails only for one that it never knew.
	_, _ = r.ask("worktree", "remove", "--force", "--force", "--", path)
	return err
}

// SeeAll has git look again at the files that it was told to overlook, by which a change could be hidden from the loop.
func (w Worktree) SeeAll(ctx context.Context) error {
	hidden := slices.DeleteFunc(w.Overlooked(), func(path string) bool {
		_, err := os.Lstat(filepath.Join(w.Root, path))
		return err != nil && w.settings().isSet("core.sparsecheckout")
	})
	return errors.Join(w.updateIndex(ctx, hidden, "--no-assume-unchanged", "--stdin"), w.updateIndex(ctx, hidden, "--no-skip-worktree", "--stdin"))
}

// Unlock removes the locks of any git that was killed in the worktree. Its agent must have ended.
func (w Worktree) Unlock() { w.DropLocks(time.Time{}, time.Now()) }

// Reset puts the worktree and its branch at commit, and drops uncommitted changes to tracked files.
func (w Worktree) Reset(ctx context.Context, commit string) error {
	_, err := w.run(ctx, "", "reset", "-q", "--hard", "--no-recurse-submodules", commit, "--")
	return err
}

// InitSubmodules checks out the submodules, if there are any, from the clones that main already has where it can.
func (w Worktree) InitSubmodules(ctx context.Context, main *Repo) error {
	if _, err := os.Stat(filepath.Join(w.Root, ".gitmodules")); err != nil {
		return nil //nolint:nilerr // no file, no submodules
	}
	entries, _ := w.ask("config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	if _, err := w.runOwned(ctx, "", "submodule", "-q", "init"); err != nil {
		return err
	}
	for _, entry := range fields(entries) {
		key, path, _ := strings.Cut(entry, "\n")
		clone := filepath.Join(main.Root, path)
		if !filepath.IsLocal(path) || At(clone) == nil {
			continue
		}
		// If the clone lacks the commit, the update below fetches it from the submodule's own address.
		_, _ = w.runOwned(ctx, "", "-c", "protocol.file.allow=always", "-c", strings.TrimSuffix(key, "path")+"url="+clone,
			"submodule", "-q", "update", "--", path)
	}
	_, err := w.runOwned(ctx, "", "submodule", "-q", "update", "--init", "--recursive")
	return err
}

// KeepSubmodule sees to it that the commit which the submodule at path has checked out outlives the worktree.
// Unless a remote has it, it goes on a branch of main's own clone. It reports whether that could be done.
func (w Worktree) KeepSubmodule(ctx context.Context, main *Repo, path, branch string) bool {
	sub, clone := At(filepath.Join(w.Root, path)).With(w.env, w.timeout), At(filepath.Join(main.Root, path)).With(w.env, w.timeout)
	if sub == nil {
		return true
	}
	if onRemotes, _ := sub.ask("for-each-ref", "--contains=HEAD", "refs/remotes"); onRemotes != "" || clone == nil {
		return onRemotes != ""
	}
	_, err := clone.runOwned(ctx, "", "-c", "protocol.file.allow=always", "fetch", "-q", "--no-tags", sub.Root, "+HEAD:refs/heads/"+branch)
	return err == nil
}

// Uncommit puts the branch back at commit, and leaves what its commits did as uncommitted changes.
func (w Worktree) Uncommit(commit string) error {
	_, err := w.ask("update-ref", "HEAD", commit)
	return err
}

// A ConflictError names the files that two lines of work both changed.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string { return "conflict in " + quote.List(e.Paths) }

// Bring applies what a branch has changed since the commit base, without committing it.
// With no base, that is since it left HEAD. After an error nothing has changed.
func (w Worktree) Bring(ctx context.Context, base, branch string) error {
	ref := "refs/heads/" + branch
	if base == "" || w.Contains(base) || !w.Holds(ref, base) {
		return w.tryCombine(ctx, "merge", "-q", "--ff", "--squash", ref)
	}
	// The user has dropped or rewritten commits that the branch stands on, and a merge would bring those back.
	squashed, err := w.runAsSomeone(ctx, "", "commit-tree", "-p", base, "-m", "earlier work", ref+"^{tree}")
	if err != nil {
		return err
	}
	return w.tryCombine(ctx, "cherry-pick", "--no-commit", squashed)
}

// Merge merges a branch. After an error nothing has changed.
func (w Worktree) Merge(ctx context.Context, branch string) error {
	return w.tryCombine(ctx, "merge", "-q", "--ff", "--no-edit", "refs/heads/"+branch)
}

func (w Worktree) tryCombine(ctx context.Context, args ...string) error {
	_, err := w.combine(ctx, nil, args...)
	if err != nil {
		return errors.Join(err, w.Reset(ctx, "HEAD"))
	}
	return nil
}

// Replay makes the commits from base to tip again on top of onto, and no others. It leaves out
// what they did to the paths in keep, and those that then change nothing. After an error, [Worktree.Reset] to tip.
func (w Worktree) Replay(ctx context.Context, base, tip, onto string, keep []string) error {
	commits, err := w.ask("rev-list", "--reverse", "--topo-order", "--no-merges", tip, "^"+base, "^"+onto, "--")
	if err = errors.Join(err, w.Reset(ctx, onto)); err != nil {
		return err
	}
	for commit := range strings.FieldsSeq(commits) {
		conflicted, err := w.combine(ctx, keep, "cherry-pick", "--no-commit", commit)
		if err != nil {
			return err
		}
		changes, err := w.changes("diff-index", "--cached", "HEAD")
		if err != nil {
			return err
		}
		staged := pathsOf(changes)
		isKept := func(path string) bool { return slices.Contains(keep, path) }
		if conflicted || slices.ContainsFunc(staged, isKept) {
			if err := w.Restore(ctx, "HEAD", keep); err != nil {
				return err
			}
		}
		if len(slices.DeleteFunc(staged, isKept)) == 0 {
			continue
		}
		if _, err := w.runAsSomeone(ctx, "", "commit", "-q", "--cleanup=verbatim", "--reuse-message="+commit); err != nil {
			return err
		}
	}
	return nil
}

// combine runs a command that merges. Conflicts outside the paths in harmless are a [*ConflictError], and the others are left in the files.
func (w Worktree) combine(ctx context.Context, harmless []string, args ...string) (conflicted bool, err error) {
	defer w.removePhantoms(ctx)()
	_, err = w.runAsSomeone(ctx, "", append([]string{"-c", "rerere.enabled=false"}, args...)...)
	if err == nil {
		return false, nil
	}
	unmerged, _ := w.changes("diff-index", "--cached", "--diff-filter=U", "HEAD")
	if len(unmerged) == 0 {
		return false, err
	}
	conflicts := slices.DeleteFunc(pathsOf(unmerged), func(path string) bool { return slices.Contains(harmless, path) })
	if len(conflicts) > 0 {
		return true, &ConflictError{Paths: conflicts}
	}
	return true, w.Unstage(ctx, harmless)
}
