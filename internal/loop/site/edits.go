package site

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/sourcegraph/conc/iter"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site/replica"
	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/store/snapshot"
)

const (
	largestEdit  = 32 << 20
	largestEdits = 512 << 20
)

// Edits returns what all the task's attempts have done to each file, and apart the paths for which that can't be told.
// With fresh, no gate has run since result.End, so its snapshot spares opening each file again.
func (t *Tree) Edits(ctx context.Context, result *records.Result, fresh bool) (edits []checks.Edit, unknown []string) {
	list := paths.Without(paths.Union(t.Record.Earlier, result.Changed, result.Outside), t.Bookkeeping())
	old := map[string]*checks.Content{}
	for from, group := range t.origins(list) {
		maps.Copy(old, t.contentsAt(ctx, from, result, group))
	}
	if !t.Job.Commits { // the gates see these, which otherwise they don't
		for _, path := range result.Ignored {
			list, old[path] = append(list, path), nil
		}
	}
	var size atomic.Int64
	var recorded map[string]*checks.Content
	if fresh {
		recorded = t.recordedContents(result, &size)
	}
	list = paths.Union(list)
	read := iter.Map(list, func(path *string) *checks.Edit {
		was, known := old[*path]
		now := recorded[*path]
		if now == nil {
			var err error
			if now, err = readContent(t.file(*path)); err != nil || size.Add(int64(len(now.Bytes()))) > largestEdits {
				return nil
			}
		}
		if !known {
			return nil
		}
		return &checks.Edit{Path: *path, Old: was, New: now}
	})
	for i, edit := range read {
		if edit == nil {
			unknown = append(unknown, list[i])
		} else if !edit.Old.Equal(edit.New) {
			edits = append(edits, *edit)
		}
	}
	return edits, paths.Union(unknown, result.Edited)
}

// recordedContents returns the files that the attempt changed, as it left them, and counts their bytes in size.
func (t *Tree) recordedContents(result *records.Result, size *atomic.Int64) map[string]*checks.Content {
	diff := t.diff(t.Record.Start, result.End)
	if diff == nil {
		return nil
	}
	contents := make(map[string]*checks.Content, len(diff.Files))
	_ = diff.EachNew(func(path string, now snapshot.Content) { // the rest are read from the tree
		if size.Add(int64(len(now.Data))) <= largestEdits {
			contents[path] = (*checks.Content)(&now)
		}
	})
	return contents
}

// origins groups paths by the snapshot that has them as they were before the task, but after anything that others have done to them.
func (t *Tree) origins(list []string) map[string][]string {
	origin, next := map[string]string{}, t.Record.Start
	ours := paths.Where(list, paths.In(t.Record.Earlier))
	for _, work := range slices.Backward(t.Memory.Work) {
		ours = t.untouched(ours, records.Files{Snapshot: work.To, Stamps: work.Stamps}, next)
		for _, path := range paths.Where(work.Paths, paths.In(ours)) {
			origin[path] = work.From
		}
		next = records.Files{Snapshot: work.From, Stamps: work.Stamps}
	}
	groups := map[string][]string{}
	for _, path := range list {
		from, earlier := origin[path]
		if !earlier {
			from = t.Record.Start.Snapshot
		}
		groups[from] = append(groups[from], path)
	}
	return groups
}

// contentsAt returns paths as a snapshot has them or, without one, as git has. It leaves out those that neither knows.
func (t *Tree) contentsAt(ctx context.Context, id string, result *records.Result, list []string) map[string]*checks.Content {
	diff := t.diff(records.Files{Snapshot: id}, result.End)
	if diff == nil {
		return t.committedContents(ctx, result, list)
	}
	contents := map[string]*checks.Content{}
	diff = diff.Only(paths.In(list))
	err := diff.EachOld(func(path string, old snapshot.Content) { contents[path] = (*checks.Content)(&old) })
	if err != nil {
		return nil
	}
	for _, path := range newFiles(diff) {
		contents[path] = nil
	}
	unchanged := paths.Without(list, diff.Paths())
	for _, skipped := range diff.Skipped {
		unchanged = paths.Without(unchanged, []string{skipped.Path})
	}
	for _, path := range unchanged {
		if content, err := readContent(t.file(path)); err == nil {
			contents[path] = content
		}
	}
	return contents
}

func (t *Tree) committedContents(ctx context.Context, result *records.Result, list []string) map[string]*checks.Content {
	commit := t.Record.Head.Commit
	if result.SentBack { // the work has been committed on top of the project's branch
		commit = t.Record.Base
	}
	return t.contentsIn(ctx, commit, paths.Without(list, t.Record.Others))
}

// contentsIn returns files as a commit has them. It leaves out those that it can't read.
func (t *Tree) contentsIn(ctx context.Context, commit string, list []string) map[string]*checks.Content {
	if t.Git == nil || len(list) == 0 {
		return nil
	}
	folder, remove, err := t.Git.Export(ctx, commit, list)
	defer remove()
	if err != nil {
		return nil
	}
	contents := map[string]*checks.Content{}
	for _, path := range list {
		if content, err := readContent(filepath.Join(folder, path)); err == nil {
			contents[path] = content
		}
	}
	return contents
}

var errNoFile = errors.New("it is a folder, a device or too large")

// readContent returns nil for a file that doesn't exist.
func readContent(file string) (*checks.Content, error) {
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return nil, nil //nolint:nilerr // it is gone, or so is its folder
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(file)
		return &checks.Content{Data: []byte(target), Mode: fs.ModeSymlink}, err
	case !info.Mode().IsRegular() || info.Size() > largestEdit:
		return nil, errNoFile
	}
	data, err := os.ReadFile(file)
	return &checks.Content{Data: data, Mode: info.Mode().Perm()}, err
}

// PutBackChecks saves the task's change to its checks as a patch, takes it out of the tree, and returns where the patch is.
func (t *Tree) PutBackChecks(ctx context.Context, change checks.Change, result *records.Result) (saved string, err error) {
	const name = "checks.patch"
	for from, group := range t.origins(change.Paths()) {
		if saved, err = t.SavePatch(ctx, name, records.Files{Snapshot: from, Commit: t.Record.Head.Commit}, result.End, group); err != nil {
			return saved, err
		}
	}
	for _, s := range change {
		err = errors.Join(err, t.putBackCheck(s, result))
	}
	result.Restored = paths.Union(result.Restored, change.Paths())
	end, nowErr := t.Now(ctx)
	if nowErr == nil {
		result.End = end
	}
	return saved, errors.Join(err, nowErr)
}

func (t *Tree) putBackCheck(s checks.Sorted, result *records.Result) error {
	file := t.file(s.Path)
	if now, _ := readContent(file); !now.Equal(s.New) || slices.Contains(result.Ignored, s.Path) { // the patch does not hold what is there
		if _, err := t.Reject(file, nil, result); err != nil {
			return err
		}
	}
	return replica.Write(file, s.Restored())
}
