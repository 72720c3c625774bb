package site

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/git/gitignore"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site/replica"
	"github.com/harnessd/harness/internal/loop/verify/checks"
)

// A Listing is the files of a tree at one time. It gives each version of the tree a key, under which the gates' results are remembered.
type Listing struct {
	tree    *Tree
	tracked git.Entries
	dirty   map[string]string // the mode and the object of each file that is not as the index has it
	sha256  bool              // git names objects by that hash
	read    checks.Overlay
	ignored []string
	sum     [sha256.Size]byte
	passive func(path string) bool // says that a file is no part of the key
}

// List returns the tree's listing, given git's view of it and the versions of some files that have been read already.
func (t *Tree) List(now records.Files, read checks.Overlay) (*Listing, error) {
	l := &Listing{tree: t, dirty: map[string]string{}, sha256: t.Git.UsesSHA256(), read: read, ignored: now.Ignored}
	unsettled := slices.Collect(maps.Keys(now.Stamps))
	var err error
	if t.Git == nil {
		unsettled, l.ignored = t.walk()
	} else if l.tracked, err = t.Git.Entries(); err != nil {
		return nil, err
	}
	// What the loop and the gates themselves write is different every time.
	written := paths.Where(paths.Without(unsettled, slices.Collect(maps.Keys(read))), func(path string) bool {
		return gitignore.Covers(generated, path) || t.isLog(path, true) || slices.Contains(t.Record.ByGates, path)
	})
	isWritten := paths.In(written, t.Bookkeeping())
	l.passive = func(file string) bool {
		return isWritten(file) || strings.Contains(file, ".ralph/") || path.Base(file) == "ralph.toml"
	}
	for _, path := range unsettled {
		if content, known := read[path]; known {
			l.dirty[path] = l.entry(content)
		} else {
			l.dirty[path] = l.entryOnDisk(path)
		}
		l.toggle(&l.sum, path, l.dirty[path])
	}
	for _, entry := range l.tracked {
		if _, dirty := l.dirty[entry.Path]; !dirty {
			l.toggle(&l.sum, entry.Path, entry.Object)
		}
	}
	return l, nil
}

// ListNow returns the listing of the tree as it is.
func (t *Tree) ListNow(ctx context.Context) (*Listing, error) {
	now, err := t.askGit(ctx, git.Witness{})
	if err != nil {
		return nil, err
	}
	return t.List(now, nil)
}

// walk lists a folder that is in no repository. What tools generate stands for what git would ignore.
func (t *Tree) walk() (files, ignored []string) {
	const most = 50_000
	_ = filepath.WalkDir(t.Root, func(file string, entry fs.DirEntry, err error) error {
		name := paths.Inside(t.Root, file)
		switch {
		case len(files) > most:
			return fs.SkipAll
		case err != nil || name == ".":
		case entry.IsDir() && (records.IsOwn(name+"/") || entry.Name() == ".git" || file == t.Project.Home):
			return fs.SkipDir
		case entry.IsDir() && (gitignore.Covers(generated, entry.Name()) || land.Stamp(filepath.Join(file, "CACHEDIR.TAG")) != land.Gone):
			ignored = append(ignored, name+"/")
			return fs.SkipDir
		case !entry.IsDir():
			files = append(files, name)
		}
		return nil
	})
	return files, ignored
}

func (l *Listing) entryOnDisk(path string) string {
	const largest = 1 << 20 // reading a larger file at every step would cost more than it spares
	file := l.tree.file(path)
	if info, err := os.Lstat(file); err == nil && (info.IsDir() || info.Size() > largest) || l.passive(path) {
		return land.Stamp(file)
	}
	content, _ := readContent(file) // one that can't be read is as good as gone
	return l.entry(content)
}

func (l *Listing) entry(content *checks.Content) string {
	mode := "100644 "
	switch {
	case content == nil:
		return ""
	case content.Mode&fs.ModeSymlink != 0:
		mode = "120000 "
	case content.Mode&0o100 != 0:
		mode = "100755 "
	}
	return mode + git.BlobID(content.Data, l.sha256)
}

// toggle adds a file to a sum, or takes it out again.
func (l *Listing) toggle(sum *[sha256.Size]byte, path, entry string) {
	if entry != "" && !l.passive(path) {
		one := sha256.Sum256(append(append(append(make([]byte, 0, 256), entry...), '\t'), path...))
		subtle.XORBytes(sum[:], sum[:], one[:])
	}
}

// Key returns a name for the tree with some files replaced. It is the same for the same files, at any site and after any commit.
func (l *Listing) Key(overlay checks.Overlay) string {
	sum := l.sum
	for path, content := range overlay {
		was, dirty := l.dirty[path]
		if !dirty {
			was = l.tracked.Object(path)
		}
		l.toggle(&sum, path, was)
		l.toggle(&sum, path, l.entry(content))
	}
	return hex.EncodeToString(sum[:16])
}

// paths returns those of all the files, sorted. l may be nil.
func (l *Listing) paths() []string {
	if l == nil {
		return nil
	}
	list := slices.Collect(maps.Keys(l.dirty))
	for _, entry := range l.tracked {
		list = append(list, entry.Path)
	}
	return paths.Union(list)
}

// Files returns some of the files, up to a size that is quickly read. l may be nil.
func (l *Listing) Files(wanted func(path string) bool) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		room := 32 << 20
		for _, path := range paths.Where(l.paths(), wanted) {
			content, _ := readContent(l.tree.file(path)) // one that can't be read has no tests
			if room -= len(content.Bytes()); room < 0 || !yield(path, content.Bytes()) {
				return
			}
		}
	}
}

// Copy makes a copy of the tree with some files replaced, and without some that git ignores. It must be closed.
func (l *Listing) Copy(ctx context.Context, overlay checks.Overlay, without []string) (*replica.Replica, error) {
	t, all := l.tree, checks.Overlay{}
	for _, path := range without {
		all[path] = nil
	}
	maps.Copy(all, overlay)
	original := replica.Original{Root: t.Root, Dir: t.Dir, Git: t.Git, Since: t.began, Files: l.paths()}
	original.Ignored = paths.Without(l.ignored, original.Files)
	return replica.Make(ctx, original, t.Scratch(), all)
}
