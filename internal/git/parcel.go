package git

import (
	"context"
	"os"
	"slices"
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
	return r.ask(slices.Concat(asHarness, commitTreeArgs(tree, parents), []string{"--no-gpg-sign", "-m", "harness: work under way"})...)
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
