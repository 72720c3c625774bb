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

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/fspath"
)

// protectedNames returns the paths in the repository that a sandbox protects, and the root's own settings.
func (r *Repo) protectedNames(p sandbox.Policy) (names []string) {
	root := fspath.Real(r.Root)
	paths := slices.Clone(p.Protected)
	for _, folder := range append([]string{root, p.Dir}, p.Projects...) {
		paths = append(paths, sandbox.SettingsIn(fspath.Real(folder))...)
	}
	for _, file := range paths {
		file = filepath.Clean(file)
		for _, spelling := range []string{file, fspath.Real(file)} {
			if name, err := filepath.Rel(root, spelling); err == nil && filepath.IsLocal(name) {
				names = append(names, filepath.ToSlash(name))
			}
		}
	}
	return names
}

// deciding returns the paths of the entries that decide what is at name: itself, those below it, and a link in place of a folder above.
func (entries Entries) deciding(name string) (paths []string) {
	for i, _ := entries.search(name + "/"); i < len(entries) && strings.HasPrefix(entries[i].Path, name+"/"); i++ {
		paths = append(paths, entries[i].Path)
	}
	for ; name != "."; name = path.Dir(name) {
		if entries.Object(name) != "" {
			paths = append(paths, name)
		}
	}
	return paths
}

// A protectedError names a protected file that a sandboxed program has changed in an index alone.
type protectedError string

func (name protectedError) Error() string {
	return fmt.Sprintf("the sandbox protects %s, and it was staged as it is neither in the folder nor in the last commit; make that change yourself", string(name))
}

// checkProtected refuses what a sandbox has staged if it changes a protected file, which the next checkout would write.
// Such a file may still be staged as the user has it, and be unstaged.
func (r *Repo) checkProtected(ctx context.Context, names []string, before, after Entries) error {
	var changed []string
	for _, name := range names {
		changed = slices.Concat(changed, before.deciding(name), after.deciding(name))
	}
	changed = slices.DeleteFunc(changed, func(name string) bool { return before.Object(name) == after.Object(name) })
	if len(changed) == 0 {
		return nil
	}
	committed, committedErr := r.listTree(r.treeOf(r.Head().Commit))
	present, err := r.listFiles(ctx, changed)
	if err = errors.Join(err, committedErr); err != nil {
		return err
	}
	for _, name := range changed {
		staged := after.Object(name)
		isAnnounced := committed.Object(name) == "" && present.Object(name) != "" && strings.HasSuffix(staged, BlobID(nil, r.UsesSHA256())) // by git add -N
		if staged != committed.Object(name) && staged != present.Object(name) && !isAnnounced {
			return protectedError(name)
		}
	}
	return nil
}

// listTree returns the files of a commit or a tree.
func (r *Repo) listTree(tree string) (Entries, error) {
	out, err := r.ask("ls-tree", "-r", "-z", tree)
	return treeEntriesIn(out), err
}

// listFiles returns the entries that the index would have with names staged as they are in the work tree.
func (r *Repo) listFiles(ctx context.Context, names []string) (Entries, error) {
	x, err := r.copyIndex()
	if err != nil {
		return nil, err
	}
	defer x.Close()
	var files, removed []string
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(r.Root, name)); err != nil || info.IsDir() {
			removed = append(removed, r.removal(name))
		} else {
			files = append(files, name)
		}
	}
	if err := errors.Join(x.setEntries(ctx, removed), x.addFiles(ctx, files)); err != nil {
		return nil, err
	}
	return x.listEntries()
}

// putBack checks out those files at file, or below it, that the sandbox has moved to kept though the last commit has them so.
// It deletes their copies, and reports whether there were any. The text comes from git, since kept was within the sandbox's reach.
func (r *Repo) putBack(file, kept string) (found bool) {
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return false
	}
	defer root.Close()
	name, nameErr := filepath.Rel(fspath.Real(r.Root), file)
	kept, keptErr := filepath.Rel(fspath.Real(r.Root), kept)
	committed, committedErr := r.listTree("HEAD")
	staged, err := r.listEntries()
	if errors.Join(nameErr, keptErr, committedErr, err) != nil || !filepath.IsLocal(name) {
		return false
	}
	for _, tracked := range committed.deciding(name) {
		below, isBelow := strings.CutPrefix(tracked, name)
		object := committed.Object(tracked)
		if !isBelow || staged.Object(tracked) != object || !r.isCopyOf(root, kept+below, Entry{Path: tracked, Object: object}) {
			continue
		}
		if _, err := r.run(context.Background(), "", "checkout-index", "--", tracked); err != nil {
			continue // Something else is there now, so the copy stays.
		}
		found = true
		for spare := kept + below; fspath.Within(spare, kept) && root.Remove(spare) == nil; {
			spare = filepath.Dir(spare)
		}
	}
	return found
}

// isCopyOf reports whether git would store the regular file at name as it has stored entry.
func (r *Repo) isCopyOf(root *os.Root, name string, entry Entry) bool {
	const largest = 32 << 20
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return false
	}
	text, readErr := root.ReadFile(name)
	id, err := r.run(context.Background(), string(text), "hash-object", "--stdin", "--path", entry.Path)
	return errors.Join(readErr, err) == nil && strings.HasSuffix(entry.Object, " "+id)
}
