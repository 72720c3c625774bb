package site

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git/gitignore"
	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
)

// No commit can hold a file that git ignores. So the gates run without those that the
// agent made, and the ones that it made or changed in a worktree outlive that in the receipts.

var (
	// generated are what tools make again by themselves.
	generated = []string{
		"node_modules", "__pycache__", ".venv", "venv", ".tox", ".nox", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo", ".cache", ".*_cache",
		".hypothesis", ".terraform", ".dart_tool", ".yarn", ".pnp.*", ".idea", ".vscode", "*.egg-info", "*.tsbuildinfo", ".eslintcache", ".coverage",
		"*.{pyc,o,obj,class,swp}", ".DS_Store", "**/.husky/_",
		"*.refused", // what the sandbox has moved aside is nobody's work, and must stay where its notice says
	}
	// outputs are where builds write, if the folder was there before the agent. A new one may be source that a pattern happens to match.
	outputs = []string{"dist", "build", "out", "bin", "obj", "target", "coverage", "vendor"}
)

// mostFiles is the size past which an ignored folder is taken for generated.
const mostFiles = 1000

// listIgnored returns the stamp of each ignored file. A folder that is not looked into is listed, with its slash, in place of its files.
func (t *Tree) listIgnored(entries []string, isOpaque func(folder string) bool) map[string]string {
	stamps := map[string]string{}
	for _, entry := range entries {
		name, isFolder := strings.CutSuffix(entry, "/")
		files := []string{name}
		if gitignore.Covers(generated, name) || isFolder && isOpaque(name) {
			files = nil
		} else if isFolder {
			files = t.filesIn(name)
		}
		if files == nil {
			stamps[entry] = ""
		}
		for _, file := range files {
			stamps[file] = land.Stamp(t.file(file))
		}
	}
	return stamps
}

// filesIn returns nil for a folder that is a cache, or too large to be anyone's writing.
func (t *Tree) filesIn(folder string) []string {
	files := []string{}
	_ = filepath.WalkDir(t.file(folder), func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // what can't be read can't be kept either
		case entry.Name() == "CACHEDIR.TAG" || entry.Name() == "pyvenv.cfg" || len(files) > mostFiles:
			files = nil
			return fs.SkipAll
		case gitignore.Covers(generated, entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir() && !gitignore.Covers(generated, entry.Name()):
			files = append(files, paths.Inside(t.Root, file))
		}
		return nil
	})
	return files
}

func (t *Tree) noteIgnored(start records.Files) {
	t.ignored = t.listIgnored(start.Ignored, func(folder string) bool { return slices.Contains(outputs, path.Base(folder)) })
}

// wasIgnored reports whether a file was there, and ignored, when the agent started.
func (t *Tree) wasIgnored(file string) bool {
	_, listed := t.ignored[file]
	for folder := file; !listed && len(t.ignored) > 0 && folder != "."; folder = path.Dir(folder) {
		_, listed = t.ignored[folder+"/"]
	}
	return listed
}

// FindIgnored notes the ignored files that the agent made or changed. One that it only stopped ignoring is not its work.
func (t *Tree) FindIgnored(result *records.Result) {
	end, earlier := result.End, t.earlierIgnored()
	result.Changed = paths.Where(result.Changed, func(file string) bool {
		return !t.wasIgnored(file) || end.Staged[file] != "" || slices.Contains(earlier, file)
	})
	// A file that it both changed and stopped ignoring also holds what someone else wrote.
	visible := paths.Where(slices.Sorted(maps.Keys(t.ignored)), func(file string) bool { return end.Stamps[file] != "" })
	shared := paths.Where(paths.Without(visible, result.Changed, earlier), func(file string) bool {
		return t.ignored[file] != "" && t.ignored[file] != land.Stamp(t.file(file)) && !t.isLog(file, true)
	})
	result.Changed, t.Record.Others = paths.Union(result.Changed, shared), paths.Union(t.Record.Others, shared)
	now := t.listIgnored(end.Ignored, t.wasIgnored)
	for _, file := range slices.Sorted(maps.Keys(now)) {
		was, existed := t.ignored[file]
		isOthers := t.Record.Start.Stamps[file] != "" && !slices.Contains(t.Record.Earlier, file) || end.Staged[file] != "" || slices.Contains(t.moves.Others, file)
		switch {
		case now[file] == "" || t.ignored == nil && t.users: // after a crash, the agent's can't be told from the user's
		case slices.Contains(earlier, file) || !existed && !isOthers:
			result.Ignored = append(result.Ignored, file)
		case existed && was != now[file] && !t.isLog(file, true):
			result.Edited = append(result.Edited, file)
		}
	}
}

func (t *Tree) earlierIgnored() []string {
	if len(t.Memory.Work) == 0 {
		return nil
	}
	return t.Memory.Work[len(t.Memory.Work)-1].Ignored
}

func (t *Tree) asideDir() string { return filepath.Join(t.Git.GitDir, "harness-aside") }

// WithoutIgnored calls run while the task's new ignored files are out of the tree, if the loop is to commit the work.
func (t *Tree) WithoutIgnored(result *records.Result, run func()) (absent []string) {
	if t.Job.Commits {
		absent = paths.Where(result.Ignored, func(file string) bool { return move(t.file(file), filepath.Join(t.asideDir(), file)) == nil })
		defer t.bringBack()
	}
	for _, file := range absent {
		for folder := path.Dir(file); folder != "." && t.file(folder) != t.Dir && os.Remove(t.file(folder)) == nil; folder = path.Dir(folder) {
			// A clone would not have a folder that holds nothing else.
		}
	}
	run()
	return absent
}

// bringBack ends [Tree.WithoutIgnored], after a crash too. A file that was made again meanwhile stays, and the old one goes to the receipts.
func (t *Tree) bringBack() {
	if t.Git == nil {
		return
	}
	err := filepath.WalkDir(t.asideDir(), func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := paths.Inside(t.asideDir(), file)
		if _, err := os.Lstat(t.file(name)); err == nil {
			return t.rescue(file, name)
		}
		return move(file, t.file(name))
	})
	if err == nil {
		_ = os.RemoveAll(t.asideDir()) // only folders are left in it
	} else if !errors.Is(err, fs.ErrNotExist) {
		t.Receipts.WarnOnce("some ignored files are still in %s, where they were put while the gates ran: %v", t.asideDir(), err)
	}
}

func (t *Tree) rescuedDir() string { return path.Join(t.Receipts.Dir, "files") }

// rescue moves a file to a folder of the receipts that only its owner can read.
func (t *Tree) rescue(file, name string) error {
	folder := t.Project.Path(t.rescuedDir())
	if err := errors.Join(os.MkdirAll(filepath.Dir(folder), 0o755), os.MkdirAll(folder, 0o700)); err != nil {
		return err
	}
	return move(file, filepath.Join(folder, name))
}
