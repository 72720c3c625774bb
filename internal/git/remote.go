package git

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
)

// RemoteAddresses returns a remote's address as it was written, and then as git's insteadOf settings rewrite it.
func (r *Repo) RemoteAddresses(remote string) []string {
	rewritten, _ := r.ask("remote", "get-url", "--", remote) // there may be no such remote
	return []string{r.settings()["remote."+remote+".url"], rewritten}
}

// RemoteRefs returns where those refs of a remote stand that match a pattern.
func (r *Repo) RemoteRefs(ctx context.Context, remote string, pattern string) (map[string]string, error) {
	out, err := r.runOwned(ctx, "", "ls-remote", "--", remote, pattern)
	return tipsIn(out), err
}

// tipsIn reads what git ls-remote prints: the commit of each ref.
func tipsIn(listing string) map[string]string {
	tips := map[string]string{}
	for line := range strings.Lines(listing) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		tips[ref] = commit
	}
	return tips
}

// RemoteTips returns where those of some branches stand that a remote has.
func (r *Repo) RemoteTips(ctx context.Context, remote string, branches ...string) (map[string]string, error) {
	args := []string{"ls-remote", "--heads", "--", remote}
	for _, branch := range branches {
		args = append(args, "refs/heads/"+branch)
	}
	out, err := r.runOwned(ctx, "", args...)
	if err != nil {
		return nil, err
	}
	tips, refs := map[string]string{}, tipsIn(out)
	for _, branch := range branches {
		if commit, found := refs["refs/heads/"+branch]; found {
			tips[branch] = commit
		}
	}
	return tips, nil
}

// Fetch is [Repo.RemoteTips], and also gets those commits.
// It moves no ref, since the user's own `push --force-with-lease` relies on those of the remote.
func (r *Repo) Fetch(ctx context.Context, remote string, branches ...string) (map[string]string, error) {
	tips, err := r.RemoteTips(ctx, remote, branches...)
	var lacking []string
	for branch, commit := range tips {
		if _, missing := r.ask("cat-file", "-e", commit); missing != nil {
			lacking = append(lacking, "refs/heads/"+branch)
		}
	}
	if len(lacking) > 0 {
		err = r.FetchRef(ctx, remote, lacking...)
	}
	return tips, err
}

// FetchRef gets the commits of some of a remote's refs, and moves no ref here.
func (r *Repo) FetchRef(ctx context.Context, remote string, refs ...string) error {
	args := []string{"fetch", "-q", "--refmap=", "--no-write-fetch-head", "--no-tags", "--no-prune", "--no-recurse-submodules", "--", remote}
	_, err := r.runOwned(ctx, "", append(args, refs...)...)
	return err
}

// Push puts a remote's branch at commit if it is at was, or, with was empty, if it doesn't exist. Otherwise the error is [ErrMoved].
// The user's pre-push hook runs, which is also how LFS sends its files.
func (r *Repo) Push(ctx context.Context, remote, branch, commit, was string) error {
	ref, output := "refs/heads/"+branch, proc.NewTail(64<<10)
	verify := "--verify"
	if r.sandbox != nil {
		if err := r.askPushHook(ctx, remote, ref, commit, was); err != nil {
			return err
		}
		verify = "--no-verify"
	}
	command := r.command([]string{"push", verify, "--porcelain", "--no-follow-tags", "--recurse-submodules=no", "--force-with-lease=" + ref + ":" + was, "--", remote, commit + ":" + ref})
	code, err := r.inTime(ctx, fmt.Errorf("the push %w", ErrHookTimeout), func(ctx context.Context) (int, error) { return proc.Run(ctx, command, nil, output, output) })
	switch {
	case err != nil || code == 0:
		return err
	case strings.Contains(output.String(), "(stale info)"):
		return ErrMoved
	}
	return &exitError{"push", quote.Tail(output.String(), 2000)}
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
