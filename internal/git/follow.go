package git

import (
	"context"
	"crypto/sha256"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Witness knows which of a work tree's files have changed, so that git need not look at the others. The zero Witness knows nothing.
type Witness struct {
	// Mark names the files as they are now, or is empty if it can't.
	Mark func() string
	// Touched returns the paths that may have changed between two marks. A folder stands for all that is in it.
	Touched func(from, to string) (paths []string, ok bool)
}

// A statusCache holds the last status that was asked for with a witness.
type statusCache struct {
	mu        sync.Mutex
	mark      string // empty if there is none
	basis     basis
	status    Status
	committed []string // by us since then
}

// A basis is all that a status depends on, but for the files of the work tree.
type basis struct {
	head     Head
	index    os.FileInfo
	checksum [sha256.Size]byte
	settings settings
	rules    []string // the texts of the files, outside the work tree, that ignore paths or give them attributes
}

func (r *Repo) basis() basis {
	b := basis{head: r.Head(), settings: r.settings()}
	b.index, b.checksum = indexVersion(r.indexFile())
	for _, file := range slices.Concat(r.ignoreFiles(b.settings), r.attributeFiles(b.settings)) {
		b.rules = append(b.rules, readLine(file))
	}
	return b
}

func (b basis) equal(other basis) bool {
	return b.head == other.head && sameVersion(b.index, other.index) && b.checksum == other.checksum &&
		maps.Equal(b.settings, other.settings) && slices.Equal(b.rules, other.rules)
}

// StatusWith is [Repo.Status] of the whole work tree. Where it can, it asks git only about what may have changed since its last call.
// The result is shared, and so never changed.
func (r *Repo) StatusWith(ctx context.Context, witness Witness) (Status, error) {
	if witness.Mark == nil || r.IgnoresCase() { // where case is ignored, a file's name may differ from git's for it
		return r.Status(ctx)
	}
	// The mark comes first, so that what changes while git looks is asked about again.
	mark, c := witness.Mark(), r.status
	c.mu.Lock()
	defer c.mu.Unlock()
	basis := r.basis()
	status := Status{Dirty: map[string]Dirt{}}
	var err error
	switch paths, known := r.inDoubt(basis, mark, witness); {
	case !known:
		status, err = r.Status(ctx)
	case !slices.ContainsFunc(paths, func(name string) bool { return !r.asCommitted(name) }):
		status.Ignored = ignoredBut(c.status, paths)
	default:
		status, err = r.Status(ctx, paths...)
		status.Ignored = slices.Compact(slices.Sorted(slices.Values(append(ignoredBut(c.status, paths), status.Ignored...))))
	}
	if err == nil {
		c.mark, c.basis, c.status, c.committed = mark, basis, status, nil
	}
	return status, err
}

// inDoubt returns the paths, sorted, whose status may not be the remembered one. That includes all that were not clean.
func (r *Repo) inDoubt(now basis, mark string, witness Witness) (paths []string, known bool) {
	c := r.status
	if c.mark == "" || mark == "" || len(c.status.Dirty) > mostPathspecs || !c.basis.equal(now) {
		return nil, false
	}
	touched, ok := witness.Touched(c.mark, mark)
	if !ok || slices.ContainsFunc(touched, holdsRules) {
		return nil, false
	}
	paths = slices.Concat(touched, c.committed, r.submodulePaths())
	paths = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(paths, maps.Keys(c.status.Dirty)))))
	return paths, len(paths) <= mostPathspecs
}

// asCommitted reports whether a path is one of our last commit's, and plainly has not changed since.
func (r *Repo) asCommitted(name string) bool {
	if !slices.Contains(r.status.committed, name) {
		return false
	}
	entries, err := r.Entries()
	info, statErr := os.Lstat(filepath.Join(r.Root, name))
	if err != nil || statErr != nil {
		return false
	}
	mode, object, _ := strings.Cut(entries.Object(name), " ")
	const smallFile = 1 << 20 // git need not read a large one to know
	isProgram := info.Mode()&0o100 != 0
	return info.Size() < smallFile && mode == map[bool]string{false: "100644", true: "100755"}[isProgram] && r.fileIsBlob(name, object)
}

func holdsRules(name string) bool {
	return slices.Contains([]string{".gitignore", ".gitattributes", ".gitmodules"}, path.Base(name))
}

// ignoredBut returns what a status has as ignored, without the sorted paths and all that is below them.
func ignoredBut(status Status, paths []string) []string {
	return slices.DeleteFunc(slices.Clone(status.Ignored), func(name string) bool {
		for name = strings.TrimSuffix(name, "/"); name != "."; name = path.Dir(name) {
			if _, found := slices.BinarySearch(paths, name); found {
				return true
			}
		}
		return false
	})
}

// noteCommit keeps the remembered status good across a commit that has made x the index, if only x.changed are new in that. It needs the index's lock.
func (r *Repo) noteCommit(on Head, commit string, x *Index) {
	c := r.status
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.basis.head == on && sameVersion(c.basis.index, x.source) && !x.hooked {
		c.basis.head.Commit, c.committed = commit, append(c.committed, x.changed...)
		c.basis.index, c.basis.checksum = indexVersion(r.indexFile())
	}
}

// stagesNothingBut reports whether the remembered status shows that x, while it is an unchanged copy, differs from base at most in the sorted paths.
func (x *Index) stagesNothingBut(base string, paths []string) bool {
	c := x.status
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mark == "" || c.basis.head.Commit != base || !sameVersion(c.basis.index, x.source) {
		return false
	}
	for name := range c.status.Dirty {
		if _, wanted := slices.BinarySearch(paths, name); !wanted {
			return false
		}
	}
	return true
}

func (r *Repo) attributeFiles(s settings) []string {
	return []string{r.pathSetting(s, "core.attributesfile", r.usersFile("attributes")), filepath.Join(r.CommonDir, "info", "attributes")}
}
