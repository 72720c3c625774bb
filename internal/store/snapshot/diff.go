package snapshot

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/harnessd/harness/protocol"
)

// The most text that is shown of one file, and of one diff.
const (
	maxShownFile = 2 << 20
	maxShownDiff = 16 << 20
)

// A Diff is what changed from one snapshot to another. Its paths have slashes, start at the root, and are sorted. It is never changed.
type Diff struct {
	Files   []File
	Skipped []Skipped // changed, or may have, but can be neither shown nor put back

	store       *Store
	from, to    string
	folders     []folderChange // outermost first
	ignoredGone []record       // the ignored files that are no longer there
}

// A File is a file or a link whose content or mode changed.
type File struct {
	Path     string
	Old, New Version
	Repo     string // the submodule or nested repository that it is in, if any

	inPlace stamp // the new one, if it is the same file and no other has taken its name
}

// A Version is a file as one snapshot has it.
type Version struct {
	kind   kind
	perm   fs.FileMode
	object object
}

// Exists is false before a file was made, and after it was deleted.
func (v Version) Exists() bool { return v.kind != absent }

func (v Version) equal(other Version) bool {
	return v.kind == other.kind && v.perm == other.perm && v.object.sum == other.object.sum
}

// Skipped is a path of which one of the snapshots has no content.
type Skipped struct {
	Path   string
	Reason string // follows the path in a sentence
}

func (s Skipped) String() string { return s.Path + " " + s.Reason }

type folderChange struct {
	path string
	made bool // or else removed
	perm fs.FileMode
}

// Diff compares two snapshots. To undo what happened between them, swap them and [Diff.Apply] that.
func (s *Store) Diff(from, to string) (*Diff, error) {
	turn := s.turn.Load()
	if last := turn.lastDiff(); last != nil && last.from == from && last.to == to {
		return last, nil
	}
	d := &Diff{store: s, from: from, to: to}
	err := d.withPacks(func(p packs) error { return d.compareFolders(p, "", "", p.oldRoot, p.newRoot) })
	if err != nil {
		return nil, err
	}
	slices.SortFunc(d.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(d.Skipped, func(a, b Skipped) int { return strings.Compare(a.Path, b.Path) })
	if turn != nil {
		turn.compared.Store(d)
	}
	return d, nil
}

// packs are the two sides of a diff.
type packs struct {
	old, new         *packReader
	oldRoot, newRoot *entry
}

func (d *Diff) withPacks(use func(packs) error) (err error) {
	var p packs
	if p.old, p.oldRoot, err = d.store.open(d.from); err != nil {
		return err
	}
	defer p.old.close()
	if p.new, p.newRoot, err = d.store.open(d.to); err != nil {
		return err
	}
	defer p.new.close()
	return use(p)
}

// contents returns nil for a side on which the file does not exist.
func (p packs) contents(f File) (before, after []byte, err error) {
	if f.Old.Exists() {
		before, err = p.old.read(f.Old.object)
	}
	if f.New.Exists() && err == nil {
		after, err = p.new.read(f.New.object)
	}
	return before, after, err
}

// compareFolders takes a dir that is empty or ends in a slash.
func (d *Diff) compareFolders(p packs, dir, repo string, before, after *entry) error {
	return p.pairs(before, after, func(name string, old, now *entry) error { return d.compare(p, dir+name, repo, old, now) })
}

// pairs visits each name whose record differs between two folders.
func (p packs) pairs(before, after *entry, visit func(name string, old, now *entry) error) error {
	if before.kind.isFolder() && after.kind.isFolder() && before.object.sum == after.object.sum {
		return nil
	}
	if err := p.old.load(before); err != nil {
		return err
	}
	if err := p.new.load(after); err != nil {
		return err
	}
	var none entry
	for olds, news := before.children, after.children; len(olds)+len(news) > 0; {
		a, b, name := &none, &none, ""
		inOld := len(news) == 0 || len(olds) > 0 && olds[0].name <= news[0].name
		inNew := len(olds) == 0 || len(news) > 0 && news[0].name <= olds[0].name
		if inOld {
			a, name, olds = &olds[0], olds[0].name, olds[1:]
		}
		if inNew {
			b, name, news = &news[0], news[0].name, news[1:]
		}
		if a.record == b.record {
			continue
		}
		if err := visit(name, a, b); err != nil {
			return err
		}
	}
	return nil
}

func (d *Diff) compare(p packs, path, repo string, before, after *entry) error {
	if worst := max(before.kind, after.kind); worst.unrecorded() {
		other := min(before.kind, after.kind)
		neverOfInterest := worst == ignored && (other == absent || other == ignored)
		untouched := other == worst && before.stamp == after.stamp && before.object.size == after.object.size
		if before.kind == ignored && after.kind == absent && before.object.size > 0 {
			d.ignoredGone = append(d.ignoredGone, before.record)
		}
		if !neverOfInterest && !untouched {
			d.Skipped = append(d.Skipped, Skipped{path, worst.reason()})
		}
		return nil
	}
	if f := (File{Path: path, Old: versionOf(before), New: versionOf(after), Repo: repo}); !f.Old.equal(f.New) {
		if before.stamp.inode == after.stamp.inode {
			f.inPlace = after.stamp
		}
		d.Files = append(d.Files, f)
	}
	if before.kind.isFolder() != after.kind.isFolder() {
		d.folders = append(d.folders, folderChange{path, after.kind.isFolder(), after.perm})
	}
	if repo == "" && max(before.kind, after.kind) == repository {
		repo = path
	}
	if !before.kind.isFolder() && !after.kind.isFolder() {
		return nil
	}
	return d.compareFolders(p, path+"/", repo, before, after)
}

func versionOf(e *entry) Version {
	if !e.kind.hasContent() {
		return Version{}
	}
	return Version{e.kind, e.perm, e.object}
}

// Paths returns the paths of d.Files.
func (d *Diff) Paths() []string {
	paths := make([]string, len(d.Files))
	for i, f := range d.Files {
		paths[i] = f.Path
	}
	return paths
}

// A Content is a file's bytes, or a link's target, with its mode.
type Content struct {
	Data []byte
	Mode fs.FileMode
}

// EachOld calls use with each of d.Files that existed before, as it was.
func (d *Diff) EachOld(use func(path string, old Content)) error {
	return d.each(use, func(p packs, f *File) (*packReader, Version) { return p.old, f.Old })
}

// EachNew calls use with each of d.Files that exists after, as it is then.
func (d *Diff) EachNew(use func(path string, now Content)) error {
	return d.each(use, func(p packs, f *File) (*packReader, Version) { return p.new, f.New })
}

func (d *Diff) each(use func(string, Content), side func(packs, *File) (*packReader, Version)) error {
	return d.withPacks(func(p packs) error {
		for i := range d.Files {
			pack, version := side(p, &d.Files[i])
			if !version.Exists() {
				continue
			}
			data, err := pack.read(version.object)
			if err != nil {
				return err
			}
			mode := version.perm
			if version.kind == link {
				mode = fs.ModeSymlink
			}
			use(d.Files[i].Path, Content{data, mode})
		}
		return nil
	})
}

// Only returns the part of d whose paths keep accepts.
func (d *Diff) Only(keep func(path string) bool) *Diff {
	part := *d
	part.Files = slices.DeleteFunc(slices.Clone(d.Files), func(f File) bool { return !keep(f.Path) })
	part.Skipped = slices.DeleteFunc(slices.Clone(d.Skipped), func(s Skipped) bool { return !keep(s.Path) })
	parents := map[string]bool{}
	for _, f := range part.Files {
		for dir := f.Path; dir != "." && !parents[dir]; dir = path.Dir(dir) {
			parents[dir] = true
		}
	}
	part.folders = slices.DeleteFunc(slices.Clone(d.folders), func(f folderChange) bool { return !parents[f.path] })
	return &part
}

// Changes returns d for a client: the files, and then what was skipped. Texts
// that are binary or too large to show are left out, with the reason.
func (d *Diff) Changes() ([]protocol.Change, error) {
	changes := make([]protocol.Change, 0, len(d.Files)+len(d.Skipped))
	err := d.eachShown(func(f File, before, after []byte, omitted string) {
		change := protocol.Change{Path: f.Path, Omitted: omitted}
		if omitted == "" && f.Old.Exists() {
			change.OldText = new(string(before))
		}
		if omitted == "" && f.New.Exists() {
			change.NewText = new(string(after))
		}
		changes = append(changes, change)
	})
	for _, skipped := range d.Skipped {
		changes = append(changes, protocol.Change{Path: skipped.Path, Omitted: "not recorded: it " + skipped.Reason})
	}
	return changes, err
}

// eachShown gives show each file with its texts, or the reason that there are none.
func (d *Diff) eachShown(show func(f File, before, after []byte, omitted string)) error {
	return d.withPacks(func(p packs) error {
		budget := int64(maxShownDiff)
		for _, f := range d.Files {
			size := f.Old.object.size + f.New.object.size
			if max(f.Old.object.size, f.New.object.size) > maxShownFile || size > budget {
				show(f, nil, nil, fmt.Sprintf("too large to show: the limits are %d MiB a file and %d MiB in all", maxShownFile>>20, maxShownDiff>>20))
				continue
			}
			before, after, err := p.contents(f)
			if err != nil {
				return err
			}
			if !isText(before) || !isText(after) {
				show(f, nil, nil, "binary, or not UTF-8")
				continue
			}
			budget -= size
			show(f, before, after, "")
		}
		return nil
	})
}

func isText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 && utf8.Valid(data) }
