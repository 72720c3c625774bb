package git

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// MergeTrees merges two commits without a work tree. The files that conflict have git's markers in the tree that it returns.
func (r *Repo) MergeTrees(ctx context.Context, ours, theirs string) (tree string, conflicts []string, err error) {
	out, err := r.runRaw(ctx, "", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
	failure, exited := errors.AsType[*exitError](err)
	switch merged := fields(out); {
	case err == nil, exited && len(merged) > 1:
		return merged[0], slices.Compact(merged[1:]), nil
	case exited && strings.Contains(failure.output, "usage:"):
		return "", nil, errors.New("merging without a work tree needs git 2.38 or later")
	}
	return "", nil, err
}

// CommitTree returns a commit of a tree, on no branch yet. It runs no hook.
func (r *Repo) CommitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := commitTreeArgs(tree, parents)
	if r.settings().isSet("commit.gpgsign") {
		args = append(args, "--gpg-sign")
	}
	return r.runAsSomeone(ctx, message+"\n", args...)
}

// commitTreeArgs passes over an empty parent, which is what a repository's first commit has.
func commitTreeArgs(tree string, parents []string) []string {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	return args
}
