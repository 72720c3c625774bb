package site

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/pattern"
)

// hookFolders returns where the tree's hooks are. Husky's, in a folder named _, only call the scripts beside that folder.
func (t *Tree) hookFolders() []string {
	folder := t.Git.HooksDir()
	if filepath.Base(folder) == "_" {
		return []string{folder, filepath.Dir(folder)}
	}
	return []string{folder}
}

// copyHooks gives the worktree the hooks that the project keeps in a folder of its own which git doesn't track.
func (w *worktree) copyHooks(context.Context) error {
	folders := w.project.hookFolders()
	from := folders[len(folders)-1]
	name := paths.Inside(w.project.Root, from)
	if name == "" || name == "." || w.t.Git.HooksDir() == w.project.Git.HooksDir() {
		return nil
	}
	return copyFolder(from, w.t.file(name))
}

// hookName matches the names of git's hooks, and of Husky's script that runs them.
var hookName = pattern.New(`^(h|husky\.sh|(pre|post|prepare|commit|applypatch|reference)-[a-z-]+)$`)

func (t *Tree) readHooks() map[string]records.Hook {
	if t.Git == nil {
		return nil
	}
	hooks := map[string]records.Hook{}
	for _, folder := range t.hookFolders() {
		entries, _ := os.ReadDir(folder) // there need be no such folder
		for _, entry := range entries {
			file := filepath.Join(folder, entry.Name())
			if !hookName.In(entry.Name()) {
				continue
			}
			if hook, ok := readHook(file); ok {
				hooks[cmp.Or(paths.Inside(t.Dir, file), file)] = hook
			}
		}
	}
	return hooks
}

// readHook leaves out the content of a large program, which is then only guarded as a link.
func readHook(file string) (hook records.Hook, ok bool) {
	const largest = 1 << 20
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return hook, false
	}
	hook.Link, _ = os.Readlink(file) // most are no link
	if info.Size() > largest {
		return hook, hook.Link != ""
	}
	hook.Mode = info.Mode().Perm()
	hook.Content, err = os.ReadFile(file)
	return hook, err == nil
}

// RestoreHooks puts back the hooks that were changed or removed since the agent started, and git's setting for their folder.
// It returns them, and apart those that are files of the project, whose change was part of the work.
func (t *Tree) RestoreHooks(ctx context.Context, result *records.Result) (restored, inWork []string, err error) {
	if len(t.Record.Hooks) == 0 {
		return nil, nil, nil
	}
	if t.Git.HooksSetting() != t.Record.HooksAt {
		restored, err = []string{"core.hooksPath"}, t.Git.SetHooksSetting(t.Record.HooksAt)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Record.Hooks)) {
		was, file := t.Record.Hooks[name], config.Resolve(t.Dir, name)
		path := paths.Inside(t.Root, file)
		now, _ := readHook(file)
		same := now.Link == was.Link && now.Mode == was.Mode && bytes.Equal(now.Content, was.Content)
		if same || t.IsLater(file) || slices.Contains(t.moves.Others, path) && !t.isDirty(ctx, path) {
			continue
		}
		restored = append(restored, name)
		if path != "" && t.isDirty(ctx, path) {
			inWork = append(inWork, name)
		}
		err = errors.Join(err, t.restoreHook(file, was, result))
	}
	return restored, inWork, err
}

func (t *Tree) restoreHook(file string, was records.Hook, result *records.Result) error {
	if _, err := t.Reject(file, nil, result); err != nil {
		return err
	}
	if was.Link != "" {
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.Symlink(was.Link, file)); err != nil || was.Mode == 0 {
			return err
		}
	}
	return errors.Join(records.Replace(file, was.Content, records.PowerLoss), os.Chmod(file, was.Mode))
}

// Staged returns a private index that has the task's work staged, for a hook that is run as a gate.
func (t *Tree) Staged(ctx context.Context, result *records.Result) (*git.Index, error) {
	own, _ := t.Work(result)
	return t.Git.Stage(ctx, t.Git.Head().Commit, own)
}
