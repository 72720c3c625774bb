package site

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// A Tree is the files of a site. Its lists of paths start at Root.
type Tree struct {
	Place
	Record   records.Site
	Root     string
	Dir      string    // the project's folder here
	ListFile string    // the task list here
	Git      *git.Repo // nil outside a repository
	Handover string    // what to tell the agent of earlier work that is not here

	store     *snapshot.Store // nil where git alone says what changed
	users     bool            // the user works in it too
	setByUser []string        // guarded files that the user has changed since the agent started
	moves     git.Moves       // of HEAD, since the agent started
	began     time.Time       // when the task's first attempt in this tree did
	swept     []string        // changed since then, and taken along by the user's commits
	gated     gated
	listed    *tasks.List       // as TaskList last read it
	ignored   map[string]string // the stamps of the ignored files when it started; nil after a crash
}

func newTree(place Place, record records.Site) *Tree {
	t := &Tree{Place: place, Record: record, Root: place.Project.Dir, Dir: place.Project.Dir, Git: place.Repo, store: place.Snapshots, users: true}
	if t.Git != nil {
		t.Root = t.Git.Root
	}
	if place.Job != nil {
		t.ListFile = place.Project.Path(place.Job.ListPath)
	}
	return t
}

func (t *Tree) file(path string) string { return filepath.Join(t.Root, path) }

// Scratch returns a folder outside the tree that is this site's own until the run ends.
func (t *Tree) Scratch() string { return filepath.Join(t.Project.Scratch(), strconv.Itoa(t.Slot)) }

// TaskList returns the list as it is now in the tree. It is shared, and so never changed.
func (t *Tree) TaskList() (*tasks.List, error) {
	data, err := tasks.ReadFile(t.ListFile)
	if err != nil {
		return nil, err
	}
	if t.listed == nil || !bytes.Equal(t.listed.Source, data) {
		t.listed, err = tasks.Parse(t.Job.ListPath, t.Job.Format, data)
	}
	return t.listed, err
}

// Script returns a small file of the tree, or nothing.
func (t *Tree) Script(path string) []byte {
	const largest = 1 << 20
	if info, err := os.Stat(t.file(path)); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return nil
	}
	return protocol.OrZero(ContentOf(t.file(path)))
}

// InProject returns paths as the project's globs and gates see them.
func (t *Tree) InProject(list []string) []string {
	relative := make([]string, len(list))
	for i, path := range list {
		from, _ := filepath.Rel(t.Dir, t.file(path)) // both are absolute
		relative[i] = filepath.ToSlash(from)
	}
	return relative
}

// Bookkeeping returns the paths of the task list and the progress file. They are the loop's to commit.
func (t *Tree) Bookkeeping() []string {
	return paths.Without([]string{t.listPath(), t.committable(t.progressFile())}, []string{""})
}

func (t *Tree) listPath() string { return t.committable(t.ListFile) }

// committable returns the path under which git has a file, which may be behind a link, or "" if it can't have it.
func (t *Tree) committable(file string) string {
	if target, err := filepath.EvalSymlinks(file); err == nil && paths.Inside(t.Root, target) != "" {
		file = target
	}
	if path := paths.Inside(t.Root, file); path != "." && !records.IsOwn(path) {
		return path
	}
	return ""
}

func (t *Tree) progressFile() string { return config.Resolve(t.Dir, t.Job.Settings.Files.Progress) }

// Work returns what all the task's attempts have changed: the files that are its alone, and those with others' edits too.
func (t *Tree) Work(result *records.Result) (own, shared []string) {
	all := paths.Union(t.Record.Earlier, result.Changed)
	// To stop tracking a file that is now ignored commits nobody's edits.
	untracked := paths.Where(all, func(path string) bool {
		return git.IsRemoval(result.End.Staged[path]) && !git.IsRemoval(t.Record.Start.Staged[path]) && slices.Contains(result.End.Ignored, path)
	})
	shared = paths.Where(all, paths.In(paths.Without(t.Record.Others, t.Record.ByGates, untracked)))
	return paths.Without(all, shared), shared
}

// Outside returns what all the task's attempts have changed that is out of a commit's reach, such as a file marked assume-unchanged.
func (t *Tree) Outside(result *records.Result) []string {
	var earlier []string
	for _, work := range t.Memory.Work {
		earlier = append(earlier, work.Outside...)
	}
	return paths.Union(paths.Without(earlier, t.Record.Earlier, result.Changed), result.Outside)
}

// Untracked returns the files that git did not know when the agent started, and that are not the task's or a gate's.
func (t *Tree) Untracked() []string {
	known, _ := t.Git.Entries() // if git can't say, the commit fails too
	return paths.Where(paths.Without(t.Record.Others, t.Record.ByGates), func(path string) bool { return known.Object(path) == "" })
}

// nameLeftOut tells the user which of the task's changes its commit lacks.
func (t *Tree) nameLeftOut(it *records.Iteration) {
	_, shared := t.Work(&it.Result)
	if len(shared) > 0 {
		t.Receipts.Warn("left out of the commit, since they also hold changes that are not this task's: %s", quote.List(shared))
	}
	if ignored := paths.Union(it.Result.Ignored, it.Result.Edited); len(ignored) > 0 {
		t.Receipts.Notify(protocol.LevelInfo, "not in the commit, since git ignores them: %s", quote.List(ignored))
	}
	it.Entry.LeftOut = paths.Union(shared, t.Outside(&it.Result))
}

// IsLater reports whether a file was changed after the crash that cut the iteration short, and so not by its agent.
func (t *Tree) IsLater(file string) bool {
	if t.Later.IsZero() || !t.users {
		return false
	}
	info, err := os.Lstat(file)
	for ; err != nil && file != filepath.Dir(file); info, err = os.Lstat(file) {
		file = filepath.Dir(file) // its removal changed the folder
	}
	return err == nil && info.ModTime().After(t.Later)
}

// ChangedLater returns those of the paths that [Tree.IsLater] holds for.
func (t *Tree) ChangedLater(list []string) []string {
	return paths.Where(list, func(path string) bool { return t.IsLater(t.file(path)) })
}

// takeStock stores how things stand. own returns those of the uncommitted changes that are the task's.
func (t *Tree) takeStock(ctx context.Context, own func(start records.Files) []string) error {
	t.bringBack()
	start, err := t.survey(ctx, t.store.TakeAgain)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	guarded, err := t.readGuarded()
	if err != nil {
		return err
	}
	t.noteIgnored(start)
	t.began = time.Now()
	if t.users && !t.Memory.Began.IsZero() {
		t.began = t.Memory.Began
	}
	t.Record.Head, t.Record.Start = git.Head{Branch: t.Git.Head().Branch, Commit: start.Commit}, start
	t.Record.Guarded, t.Record.Hooks = guarded, t.readHooks()
	if len(t.Record.Hooks) > 0 {
		t.Record.HooksAt = t.Git.HooksSetting()
	}
	t.Record.Others = paths.Without(slices.Sorted(maps.Keys(start.Stamps)), own(start))
	t.Record.Ready = true
	err = t.Save(t.Record)
	t.Record.Ready = err == nil
	return err
}

// strays returns the titles of the tasks that are gone from after, and of those that were done and are not.
func (t *Tree) strays(after *tasks.List) (vanished, unticked []string) {
	for i, position := range t.Job.Match(after) {
		was := &t.Job.Before().Tasks[i]
		if position < 0 {
			vanished = append(vanished, was.Title)
		} else if was.State == tasks.Done && after.Tasks[position].State != tasks.Done {
			unticked = append(unticked, was.Title)
		}
	}
	return vanished, unticked
}

// UncommittedInside returns the submodules and nested repositories in which the task, and nobody else, has left changes.
func (t *Tree) UncommittedInside(result *records.Result) []string {
	mine := paths.Without(paths.Union(t.Record.Earlier, result.Outside), t.Record.Others)
	return paths.Where(mine, func(path string) bool { return isNested(result.End.Stamps[path]) })
}
