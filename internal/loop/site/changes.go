package site

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sourcegraph/conc/iter"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/protocol"
)

// A file's stamp is that of [land.Stamp], with a question mark before it if the file is untracked.
// A repository's is its commit after submodulePrefix, and ends in nestedSuffix if it has changes of its own.
const (
	submodulePrefix = "commit "
	nestedSuffix    = "nested"
)

func isNested(stamp string) bool { return strings.HasSuffix(stamp, nestedSuffix) }

// Now returns the tree as it is. If no snapshot can be taken, git's view will do alone.
func (t *Tree) Now(ctx context.Context) (records.Files, error) { return t.survey(ctx, t.store.Take) }

// survey starts again if the user commits or pulls meanwhile, so that the files and the commit belong together.
func (t *Tree) survey(ctx context.Context, take func(context.Context) (string, error)) (records.Files, error) {
	if t.store == nil {
		return t.askGit(ctx, git.Witness{})
	}
	for {
		snapshot := sync.OnceValue(func() string { return t.snapshot(ctx, take) })
		go snapshot() // git does not always need it first
		now, err := t.askGit(ctx, git.Witness{Mark: snapshot, Touched: t.store.Touched})
		if now.Snapshot = snapshot(); err != nil || ctx.Err() != nil || now.Commit == t.Git.Head().Commit {
			return now, err
		}
	}
}

func (t *Tree) snapshot(ctx context.Context, take func(context.Context) (string, error)) string {
	id, err := take(ctx)
	if err != nil && ctx.Err() == nil {
		t.Receipts.WarnOnce("no snapshot could be taken, so iterations can't be undone: %v", err)
	}
	return id
}

func (t *Tree) askGit(ctx context.Context, witness git.Witness) (records.Files, error) {
	if t.Git == nil {
		return records.Files{}, nil
	}
	now := records.Files{Commit: t.Git.Head().Commit, Reflog: t.Git.ReflogSize()}
	status, err := t.Git.StatusWith(ctx, witness)
	now.Ignored = paths.Without(status.Ignored, paths.Where(status.Ignored, records.IsOwn))
	dirty := slices.DeleteFunc(slices.Collect(maps.Keys(status.Dirty)), records.IsOwn)
	now.Stamps = make(map[string]string, len(dirty))
	for i, stamp := range iter.Map(dirty, func(path *string) string { return t.stampOf(*path, status.Dirty[*path]) }) {
		path, dirt := dirty[i], status.Dirty[dirty[i]]
		now.Stamps[path] = stamp
		if dirt.Staged != "" && now.Staged == nil {
			now.Staged = map[string]string{}
		}
		if dirt.Staged != "" {
			now.Staged[path] = dirt.Staged
		}
	}
	return now, err
}

func (t *Tree) stampOf(path string, dirt git.Dirt) string {
	if !dirt.Submodule && !dirt.Nested {
		if dirt.Untracked {
			return "?" + land.Stamp(t.file(path))
		}
		return land.Stamp(t.file(path))
	}
	stamp := submodulePrefix + git.At(t.file(path)).With(t.Env, 0).Head().Commit
	if dirt.Nested {
		stamp += nestedSuffix
	}
	return stamp
}

// A Change is what differs between two versions of a tree, without the loop's own records.
type Change struct {
	Paths   []string // sorted
	Added   []string // those of Paths that are new
	Outside []string // changed, and out of a commit's reach
	Why     []string // each of Outside, with the reason
}

func (c *Change) leaveOut(path, reason string) {
	c.Outside, c.Why = append(c.Outside, path), append(c.Why, path+" "+reason)
}

// diff compares the snapshots, which see through the user's uncommitted edits. It is nil if one is missing.
func (t *Tree) diff(from, to records.Files) *snapshot.Diff {
	if from.Snapshot == "" || to.Snapshot == "" {
		return nil
	}
	diff, _ := t.store.Diff(from.Snapshot, to.Snapshot)
	return diff
}

// Between returns what changed from one version of the tree to another, but for what others' commits did, and the run's own log.
func (t *Tree) Between(from, to records.Files) (c Change, err error) {
	changed, err := t.byStamps(from, to)
	isNew := func(path string) bool { return from.Stamps[path] == "" && strings.HasPrefix(to.Stamps[path], "?") }
	if diff := t.diff(from, to); diff != nil {
		changed, err = t.bySnapshots(diff, changed, from, to, &c), nil
		isNew = paths.In(newFiles(diff))
	}
	changed = paths.Union(changed)
	left := t.withoutOthersCommits(changed, to)
	if from.Snapshot == t.Record.Start.Snapshot && len(left) < len(changed) {
		t.swept = paths.Without(changed, left, t.Bookkeeping())
	}
	isLog := paths.In(paths.WhereOnDisk(left, func(path string) bool { return t.isLog(path, from.Stamps[path] != "") }))
	for _, path := range left {
		switch {
		case records.IsOwn(path) || slices.Contains(t.setByUser, path) || isLog(path):
		case isNested(to.Stamps[path]) || t.Git == nil && git.At(t.file(path)) != nil:
			c.leaveOut(path, "is a repository of its own")
		default:
			c.Paths = append(c.Paths, path)
		}
	}
	c.Added = paths.Where(c.Paths, isNew)
	return c, err
}

// byStamps returns the paths that git sees a change in, in no order and perhaps twice.
func (t *Tree) byStamps(from, to records.Files) (changed []string, err error) {
	if from.Commit != "" && t.Git != nil {
		changed, err = t.Git.Changed(from.Commit, to.Commit)
	}
	changed = slices.AppendSeq(slices.AppendSeq(changed, maps.Keys(from.Stamps)), maps.Keys(to.Stamps))
	return paths.Where(changed, func(path string) bool {
		return from.Stamps[path] != to.Stamps[path] || to.Stamps[path] == "" || t.restaged(path, from, to)
	}), err
}

// restaged reports whether the task changed a path in the index. The user's own staging, or soft reset, is not that.
func (t *Tree) restaged(path string, from, to records.Files) bool {
	staged := to.Staged[path]
	if staged == "" || staged == from.Staged[path] || slices.Contains(t.moves.Others, path) {
		return false
	}
	return from.Stamps[path] == "" || git.IsRemoval(staged)
}

// bySnapshots returns the files that differ, and those of git's paths whose change no snapshot can show.
func (t *Tree) bySnapshots(diff *snapshot.Diff, byGit []string, from, to records.Files, c *Change) (changed []string) {
	for _, file := range diff.Files {
		changed = append(changed, cmp.Or(file.Repo, file.Path))
	}
	skipped := map[string]bool{}
	for _, file := range diff.Skipped {
		skipped[file.Path] = true
		if records.IsOwn(file.Path) || t.Git != nil && isReadable(t.file(file.Path)) {
			continue
		}
		c.leaveOut(file.Path, file.Reason)
	}
	for _, name := range paths.Without(byGit, c.Outside) {
		unseen := t.restaged(name, from, to) || strings.HasPrefix(to.Stamps[name], submodulePrefix)
		for folder := name; folder != "." && !unseen && len(skipped) > 0; folder = path.Dir(folder) {
			unseen = skipped[folder]
		}
		if unseen {
			changed = append(changed, name)
		}
	}
	return changed
}

func newFiles(diff *snapshot.Diff) (list []string) {
	for _, file := range diff.Files {
		if !file.Old.Exists() {
			list = append(list, file.Path)
		}
	}
	return list
}

func isReadable(file string) bool {
	opened, err := os.Open(file)
	return err == nil && opened.Close() == nil || errors.Is(err, fs.ErrNotExist)
}

// isLog reports whether a file is where this process's output goes or, if it was there before, whether it names the run, as tee's copy does.
func (t *Tree) isLog(path string, wasThere bool) bool {
	const largest = 64 << 20
	if !t.users || !wasThere && len(ownOutputs()) == 0 {
		return false
	}
	info, err := os.Lstat(t.file(path))
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if slices.ContainsFunc(ownOutputs(), func(output os.FileInfo) bool { return os.SameFile(info, output) }) {
		return true
	}
	return wasThere && t.Job.RunID != "" && info.Size() <= largest && bytes.Contains(protocol.OrZero(ContentOf(t.file(path))), []byte(t.Job.RunID))
}

var ownOutputs = sync.OnceValue(func() (files []os.FileInfo) {
	for _, output := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := output.Stat(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	return files
})

// Origin returns the tree as it was when the task's first attempt began, so that a judge sees all its work.
func (t *Tree) Origin() records.Files {
	if len(t.Memory.Work) > 0 {
		if first := (records.Files{Snapshot: t.Memory.Work[0].From}); t.diff(first, t.Record.Start) != nil {
			return first
		}
	}
	return t.Record.Start
}

// LeaveOutOverlooked moves out of the change the files that git has been told not to look at, which usually hold the user's own edits.
func (t *Tree) LeaveOutOverlooked(c *Change, now records.Files) {
	clean := paths.Where(c.Paths, func(path string) bool { return now.Stamps[path] == "" })
	if t.Git == nil || len(clean) == 0 {
		return
	}
	for _, path := range paths.Where(clean, paths.In(t.Git.Overlooked())) {
		c.leaveOut(path, "is marked assume-unchanged or skip-worktree")
	}
	c.Paths = paths.Without(c.Paths, c.Outside)
}
