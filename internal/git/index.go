package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/proc"
)

const scratchPrefix = "harness-index-"

// An Index is a private copy of a work tree's index. Its Repo runs git on the copy, so that the user's stays as it is.
type Index struct {
	*Repo
	folder  string
	source  os.FileInfo // the user's index when it was copied
	dropped bool        // something that the user had staged is not in the copy
	changed []string    // the paths that were staged in it
	hooked  bool        // a hook may have staged others
}

// copyIndex puts the copy beside the index, whose place it can then take.
func (r *Repo) copyIndex() (*Index, error) { return r.copyIndexUnder(r.GitDir) }

func (r *Repo) copyIndexUnder(parent string) (*Index, error) {
	folder, err := os.MkdirTemp(parent, scratchPrefix)
	if err != nil {
		return nil, err
	}
	private := *r
	x := &Index{Repo: &private, folder: folder}
	private.env = proc.Setenv(r.env, "GIT_INDEX_FILE="+x.File())
	x.source, _ = os.Stat(r.indexFile())
	data, err := os.ReadFile(r.indexFile())
	if errors.Is(err, fs.ErrNotExist) {
		return x, nil
	}
	if err == nil && x.source != nil {
		// Git judges by the index's own time which files it must read again.
		err = errors.Join(os.WriteFile(x.File(), data, x.source.Mode()), os.Chtimes(x.File(), x.source.ModTime(), x.source.ModTime()))
	}
	if err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

func (r *Repo) indexFile() string { return filepath.Join(r.GitDir, "index") }

// File returns the value of GIT_INDEX_FILE that has a program use x.
func (x *Index) File() string { return filepath.Join(x.folder, "index") }

// Close deletes x.
func (x *Index) Close() { _ = os.RemoveAll(x.folder) } // DropLocks removes one that stays

// Stage returns an index that is the commit base with paths as they are in the work tree. Ignored ones are passed over.
func (r *Repo) Stage(ctx context.Context, base string, paths []string) (*Index, error) {
	x, err := r.copyIndex()
	if err != nil {
		return nil, err
	}
	if err := x.stage(ctx, base, paths); err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

func (x *Index) stage(ctx context.Context, base string, paths []string) error {
	var staged []treeChange
	var stagedErr error
	var beside sync.WaitGroup
	add := func(files []string) error { return x.addFiles(ctx, files) }
	if paths = slices.Sorted(slices.Values(paths)); !x.stagesNothingBut(base, paths) {
		beside.Go(func() { staged, stagedErr = x.changes("diff-index", "--cached", x.treeOf(base)) })
	} else if !x.settings().startPrograms() { // nothing must be unstaged first, so git can have the copy from now on
		finish := startEarly(x.quiet(append([]string{"update-index", "-z"}, addingFiles...)))
		defer func() { _ = finish("") }() // with no input it changes nothing
		add = func(files []string) error { return finish(joined(files)) }
	}
	status, err := x.Status(ctx, paths...)
	beside.Wait()
	if err = errors.Join(err, stagedErr); err != nil {
		return err
	}
	var unstaged, files, removed []string
	modes := map[string][]string{}
	for _, change := range staged {
		if _, wanted := slices.BinarySearch(paths, change.path); !wanted {
			unstaged, x.dropped = append(unstaged, change.oldEntry()), true
		}
	}
	for _, path := range paths {
		dirt, differs := status.Dirty[path]
		switch {
		case !differs || dirt.Nested:
			continue
		case dirt.deleted:
			removed = append(removed, x.removal(path))
		case dirt.Untracked && dirt.headObject != "" && x.fileIsBlob(path, dirt.headObject): // only git rm --cached has touched it
		case dirt.stagedMode != "":
			flag := map[string]string{"100755": "--chmod=+x", "100644": "--chmod=-x"}[dirt.stagedMode]
			modes[flag] = append(modes[flag], path)
		case dirt.unstaged || dirt.Untracked:
			files = append(files, path)
		}
		x.changed = append(x.changed, path)
	}
	err = errors.Join(x.setEntries(ctx, unstaged), add(files), x.setEntries(ctx, removed))
	for flag, files := range modes {
		err = errors.Join(err, x.updateIndex(ctx, files, flag, "--stdin"))
	}
	return err
}

// removal returns the entry that takes path out of an index.
func (r *Repo) removal(path string) string {
	digits := 40
	if r.UsesSHA256() {
		digits = 64
	}
	return "0 " + strings.Repeat("0", digits) + "\t" + path
}

func (r *Repo) setEntries(ctx context.Context, entries []string) error {
	return r.updateIndex(ctx, entries, "--index-info")
}

// addingFiles has update-index stage files by name. Unlike git add, it matches no patterns, so its time grows with the files alone.
var addingFiles = []string{"--add", "--remove", "--replace", "--stdin"}

func (r *Repo) addFiles(ctx context.Context, files []string) error {
	return r.updateIndex(ctx, files, addingFiles...)
}

func (r *Repo) updateIndex(ctx context.Context, lines []string, args ...string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := r.run(ctx, joined(lines), append([]string{"update-index", "-z"}, args...)...)
	return err
}

// Unstage makes the index agree with HEAD on paths.
func (r *Repo) Unstage(ctx context.Context, paths []string) error {
	return r.unstageFrom(ctx, r.Head().Commit, paths)
}

func (r *Repo) unstageFrom(ctx context.Context, base string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	staged, err := r.changes("diff-index", "--cached", r.treeOf(base))
	paths = slices.Sorted(slices.Values(paths))
	var entries []string
	for _, change := range staged {
		if _, wanted := slices.BinarySearch(paths, change.path); wanted {
			entries = append(entries, change.oldEntry())
		}
	}
	return errors.Join(err, r.setEntries(ctx, entries))
}

// Patch returns how paths in the work tree differ from commit: for git apply if exact, else for reading.
func (r *Repo) Patch(ctx context.Context, commit string, paths []string, exact bool) (string, error) {
	x, err := r.Stage(ctx, commit, paths)
	if err != nil {
		return "", err
	}
	defer x.Close()
	form := "--patch"
	if exact {
		form = "--binary"
	}
	patch, err := x.ask("diff-index", "--cached", form, x.treeOf(commit), "--")
	return patch + "\n", err
}

// Restore makes paths as they are in commit, in the work tree and the index, and removes those that it lacks.
func (r *Repo) Restore(ctx context.Context, commit string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	x, err := r.Stage(ctx, commit, paths)
	if err != nil {
		return err
	}
	defer x.Close()
	changes, err := x.changes("diff-index", "--cached", x.treeOf(commit))
	var entries, files []string
	for _, change := range changes {
		entries = append(entries, change.oldEntry())
		if !change.added() {
			files = append(files, change.path)
		} else if removeErr := os.Remove(filepath.Join(r.Root, change.path)); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	if err = errors.Join(err, r.setEntries(ctx, entries)); err != nil || len(files) == 0 {
		return err
	}
	_, err = r.run(ctx, joined(files), "checkout-index", "--force", "--index", "-z", "--stdin")
	return err
}
