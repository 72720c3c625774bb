package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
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
