package snapshot

import (
	"path"

	"github.com/harnessd/harness/internal/text/fspath"
)

// Touched returns the paths that may have been written, made, removed or newly ignored between two snapshots,
// even if their bytes are the same. A folder stands for all that is in it. It is not ok if the snapshots can't tell.
func (s *Store) Touched(from, to string) (paths []string, ok bool) {
	if fspath.Within(s.home, s.root) { // no snapshot looks into that
		return nil, false
	}
	d := &Diff{store: s, from: from, to: to}
	var visit func(p packs, dir string, before, after *entry) error
	visit = func(p packs, dir string, before, after *entry) error {
		return p.pairs(before, after, func(name string, old, now *entry) error {
			switch name = path.Join(dir, name); {
			case old.kind == folder && now.kind == folder && old.perm == now.perm:
				return visit(p, name, old, now)
			case old.kind != ignored || now.kind != ignored || old.perm != now.perm:
				paths = append(paths, name)
			}
			return nil
		})
	}
	err := d.withPacks(func(p packs) error { return visit(p, "", p.oldRoot, p.newRoot) })
	return paths, err == nil
}
