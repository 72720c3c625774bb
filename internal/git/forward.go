package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// FastForward moves the branch, the index and the files on to commit. It refuses if that would overwrite anything that
// is not committed. The paths in stay leave the index, and their files stay. If it is cut short, it can be run again.
func (r *Repo) FastForward(ctx context.Context, on Head, commit string, stay []string) error {
	if !r.Holds(commit, on.Commit) {
		return fmt.Errorf("%s does not follow from %s", commit, on.Commit)
	}
	unlock, err := r.lockIndex(ctx, on)
	if err != nil {
		return err
	}
	defer unlock()
	files, removals, err := r.keeping(ctx, on.Commit, commit, stay)
	if err != nil {
		return err
	}
	next, err := r.copyIndex()
	if err != nil {
		return err
	}
	defer next.Close()
	move := r.beginMove(on, "merge: Fast-forward")
	defer move.drop()
	if err := next.checkOut(ctx, on.Commit, files); err != nil {
		return err
	}
	if err = next.setEntries(ctx, removals); err == nil {
		err = r.moveBranch(move, commit, next)
	}
	if err != nil {
		return errors.Join(err, next.checkOut(ctx, files, on.Commit))
	}
	return nil
}

// keeping returns the tree of the commit to, with those of paths that it removes as they are in from, and the entries that remove them.
func (r *Repo) keeping(ctx context.Context, from, to string, paths []string) (tree string, removals []string, err error) {
	if len(paths) == 0 {
		return to, nil, nil
	}
	changes, err := r.changes("diff-tree", "--diff-filter=D", from, to)
	x, copyErr := r.copyIndex()
	if copyErr != nil {
		return "", nil, copyErr
	}
	defer x.Close()
	var kept []string
	for _, change := range changes {
		if slices.Contains(paths, change.path) {
			kept, removals = append(kept, change.oldEntry()), append(removals, change.newEntry())
		}
	}
	_, readErr := x.run(ctx, "", "read-tree", to)
	if err = errors.Join(err, readErr, x.setEntries(ctx, kept)); err != nil {
		return "", nil, err
	}
	tree, err = x.run(ctx, "", "write-tree")
	return tree, removals, err
}

// checkOut takes x and the files from one tree to another. It first stages what lies at each path that differs,
// so that git passes a file which is already new, and refuses one that is neither old nor new, even if it is ignored.
func (x *Index) checkOut(ctx context.Context, from, to string) error {
	changes, err := x.changes("diff-tree", from, to)
	staged, stagedErr := x.changes("diff-index", "--cached", from)
	if err = errors.Join(err, stagedErr, x.checkRoom(changes)); err != nil {
		return err
	}
	stagedPaths := pathsOf(staged)
	var present, unchanged []string
	for _, change := range changes {
		info, err := os.Lstat(filepath.Join(x.Root, change.path))
		_, isStaged := slices.BinarySearch(stagedPaths, change.path)
		switch {
		case err != nil || info.IsDir() || isStaged:
		case x.fileIsBlob(change.path, strings.Fields(change.old)[1]):
			unchanged = append(unchanged, change.path)
		default:
			present = append(present, change.path)
		}
	}
	if err := x.addFiles(ctx, present); err != nil {
		return err
	}
	if len(unchanged) > 0 {
		defer x.removePhantoms(ctx, unchanged...)()
	}
	_, _ = x.run(ctx, "", "update-index", "-q", "--refresh") // it fails if any file is modified
	_, err = x.run(ctx, "", "read-tree", "-m", "-u", from, to)
	return err
}

// checkRoom refuses a new file whose place, or whose folder's place, is taken by something that git ignores and would delete.
func (x *Index) checkRoom(changes []treeChange) error {
	all := pathsOf(changes)
	for _, change := range changes {
		if !change.added() || strings.HasPrefix(change.new, "160000") {
			continue
		}
		for name := change.path; name != "."; name = path.Dir(name) {
			info, err := os.Lstat(filepath.Join(x.Root, name))
			if err != nil {
				continue
			}
			_, changes := slices.BinarySearch(all, name)
			inTheWay := !info.IsDir() && !changes
			if info.IsDir() && name == change.path {
				others, _ := x.ask(append([]string{"ls-files", "--others", "--"}, literal([]string{name})...)...)
				inTheWay = others != ""
			}
			if inTheWay {
				return fmt.Errorf("%s is in the way, and no commit holds it", name)
			}
			break
		}
	}
	return nil
}
