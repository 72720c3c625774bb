package git

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
)

// Export writes those of paths that a commit has to a folder, as a checkout would. remove deletes that, and must be called even after an error.
func (r *Repo) Export(ctx context.Context, commit string, paths []string) (folder string, remove func(), err error) {
	x, err := r.copyIndex()
	if err != nil {
		return "", func() {}, err
	}
	folder = filepath.Join(x.folder, "files")
	_, readErr := x.run(ctx, "", "read-tree", x.treeOf(commit))
	tracked, err := x.listEntries()
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return tracked.Object(path) == "" })
	if err = errors.Join(readErr, err); err == nil && len(paths) > 0 {
		_, err = x.run(ctx, joined(paths), "checkout-index", "--prefix="+filepath.ToSlash(folder)+"/", "-z", "--stdin")
	}
	return folder, x.Close, err
}
