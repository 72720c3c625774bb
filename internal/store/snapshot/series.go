package snapshot

import (
	"maps"
	"path"
	"slices"
)

// A Series is diffs of one folder, in the order in which they happened or are to be applied.
type Series []*Diff

// Net returns what the series changes in all, as diffs that have no path in common.
// A file goes from its first old version to its last new one, and is left out if those are the same.
func (s Series) Net() (net []*Diff) {
	type course struct {
		first, last int
		file        File
	}
	courses, skipped := map[string]course{}, map[string]Skipped{}
	for i, d := range s {
		for _, f := range d.Files {
			c, seen := courses[f.Path]
			if !seen {
				c = course{first: i, file: f}
			}
			c.last, c.file.New = i, f.New
			courses[f.Path] = c
		}
		for _, file := range d.Skipped {
			skipped[file.Path] = file
		}
	}
	bySpan := map[[2]int]*Diff{}
	part := func(first, last int) *Diff {
		span := [2]int{first, last}
		if bySpan[span] == nil {
			bySpan[span] = &Diff{store: s[first].store, from: s[first].from, to: s[last].to}
			net = append(net, bySpan[span])
		}
		return bySpan[span]
	}
	for _, path := range slices.Sorted(maps.Keys(courses)) {
		c := courses[path]
		if _, lost := skipped[path]; !lost && !c.file.Old.equal(c.file.New) {
			d := part(c.first, c.last)
			d.Files = append(d.Files, c.file)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(skipped)) {
		d := part(0, 0)
		d.Skipped = append(d.Skipped, skipped[path])
	}
	return net
}

// Conflicts returns the files that [Diff.Apply] would find edited at some point, if each diff were applied in turn.
func (s Series) Conflicts() (paths []string) {
	versions := map[string]Version{}
	for _, d := range s {
		for _, f := range d.Files {
			now, seen := versions[f.Path]
			if !seen {
				now = d.current(f.Path)
			}
			if !now.equal(f.Old) && !now.equal(f.New) {
				paths = append(paths, f.Path)
			}
			versions[f.Path] = f.New
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Under returns d with dir before each path, to be shown beside another folder's. It can't be applied.
func (d *Diff) Under(dir string) *Diff {
	moved := &Diff{store: d.store, from: d.from, to: d.to, Files: slices.Clone(d.Files), Skipped: slices.Clone(d.Skipped)}
	for i := range moved.Files {
		moved.Files[i].Path = path.Join(dir, moved.Files[i].Path)
	}
	for i := range moved.Skipped {
		moved.Skipped[i].Path = path.Join(dir, moved.Skipped[i].Path)
	}
	return moved
}
