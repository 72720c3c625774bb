package git

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"path/filepath"
	"slices"
)

// BlobID returns the name that git gives to some bytes. sha256Names says which hash the repository uses.
func BlobID(data []byte, sha256Names bool) string {
	digest := newDigest(sha256Names)
	fmt.Fprintf(digest, "blob %d\x00", len(data))
	digest.Write(data)
	return hex.EncodeToString(digest.Sum(nil))
}

func newDigest(sha256Names bool) hash.Hash {
	if sha256Names {
		return sha256.New()
	}
	return sha1.New()
}

// UsesSHA256 reports whether objects are named by that hash. r may be nil.
func (r *Repo) UsesSHA256() bool {
	return r != nil && r.settings()["extensions.objectformat"] == "sha256"
}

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

// Lend makes dir a clone with no files yet, which borrows r's objects and stands at its commit. Nothing done there reaches r.
func (r *Repo) Lend(ctx context.Context, dir string) error {
	_, err := r.run(ctx, "", "-c", "protocol.file.allow=always", "clone", "-q", "--shared", "--no-checkout", "--template=", "--", r.Root, dir)
	if err != nil || r.Head().Commit == "" {
		return err
	}
	_, err = At(dir).With(r.env, r.timeout).run(ctx, "", "read-tree", "HEAD")
	return err
}
