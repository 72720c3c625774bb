package git

import (
	"context"
	"crypto/sha256"
	"os"
	"sort"
	"strings"
	"sync"
)

// An Entry is a file in the index.
type Entry struct {
	Path   string
	Object string // its mode and the name of its content
}

// Entries are sorted by path. They are shared, and so never changed.
type Entries []Entry

func (entries Entries) search(path string) (int, bool) {
	return sort.Find(len(entries), func(i int) int { return strings.Compare(path, entries[i].Path) })
}

// Object returns that of a path, or "" if the index lacks it.
func (entries Entries) Object(path string) string {
	if i, found := entries.search(path); found {
		return entries[i].Object
	}
	return ""
}

// Track reports whether they have path, or anything below it.
func (entries Entries) Track(path string) bool {
	i, _ := entries.search(path + "/")
	return entries.Object(path) != "" || i < len(entries) && strings.HasPrefix(entries[i].Path, path+"/")
}

// An indexCache holds an index's entries until its file changes.
type indexCache struct {
	mu       sync.Mutex
	file     os.FileInfo
	checksum [sha256.Size]byte
	entries  Entries
}

// ShareMemory has r use what other, which has the same environment, remembers of the settings, the index and the status.
func (r *Repo) ShareMemory(other *Repo) {
	r.config, r.index, r.status = other.config, other.index, other.status
}

// Entries returns the files in the index.
func (r *Repo) Entries() (Entries, error) {
	c := r.index
	c.mu.Lock()
	defer c.mu.Unlock()
	file, checksum := indexVersion(r.indexFile())
	if file != nil && sameVersion(c.file, file) && c.checksum == checksum {
		return c.entries, nil
	}
	entries, err := r.listEntries()
	if err == nil {
		c.file, c.checksum, c.entries = file, checksum, entries
	}
	return entries, err
}

func isSubmodule(entry Entry) bool { return strings.HasPrefix(entry.Object, "160000") }

func (r *Repo) submodulePaths() (paths []string) {
	entries, _ := r.Entries() // an index that can't be read leads git nowhere
	for _, entry := range entries {
		if isSubmodule(entry) {
			paths = append(paths, entry.Path)
		}
	}
	return paths
}

// writeTreeAndList stores x as a tree, and lists it meanwhile. If x then becomes the user's index, [Repo.Entries] has the answer.
func (x *Index) writeTreeAndList(ctx context.Context) (tree string, err error) {
	var entries Entries
	var listErr error
	var listing sync.WaitGroup
	listing.Go(func() { entries, listErr = x.listEntries() })
	tree, err = x.run(ctx, "", "write-tree")
	listing.Wait()
	c := x.index
	c.mu.Lock()
	defer c.mu.Unlock()
	if listErr == nil {
		c.file, c.checksum = indexVersion(x.File())
		c.entries = entries
	}
	return tree, err
}

// indexVersion also returns the last bytes of the index, which are its checksum, since a file's time can be too coarse to show a change.
func indexVersion(path string) (info os.FileInfo, checksum [sha256.Size]byte) {
	file, err := os.Open(path)
	if err != nil {
		return nil, checksum
	}
	defer file.Close()
	if info, err = file.Stat(); err == nil {
		_, _ = file.ReadAt(checksum[:], info.Size()-sha256.Size) // git says what is wrong with one that is too short
	}
	return info, checksum
}

func (r *Repo) listEntries() (Entries, error) {
	out, err := r.ask("ls-files", "--stage", "-z")
	return indexEntriesIn(out), err
}
