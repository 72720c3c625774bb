package site

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// SettingsFiles returns the files of a project's settings, whether or not they exist.
func SettingsFiles(at scope.Scope) []string {
	return append(settings.LoopFiles(at), settings.ProjectFile(at.Dir), settings.ServersFile(at.Dir))
}

// readGuarded returns the files that decide how the agent is judged, by their paths from the project.
func (t *Tree) readGuarded() (map[string]*[]byte, error) {
	loop := t.Job.Settings
	files := SettingsFiles(t.Project.Scope(t.Env).In(t.Dir))
	if judge := loop.Gates.Judge; judge.Enabled {
		files = append(files, config.Resolve(t.Dir, cmp.Or(judge.Prompt, loop.Files.Judge)))
	}
	if review := loop.Gates.Review; review.Enabled {
		files = append(files, config.Resolve(t.Dir, cmp.Or(review.Prompt, loop.Files.Review)))
	}
	guarded := map[string]*[]byte{}
	for _, name := range t.RivalLists() {
		if _, err := os.Lstat(filepath.Join(t.Dir, name)); err != nil {
			guarded[name] = nil
		}
	}
	for _, file := range files {
		content := ContentOf(file)
		if content == nil && fspath.Exists(file) {
			return nil, fmt.Errorf("%s can't be read", file)
		}
		guarded[cmp.Or(paths.Inside(t.Dir, file), file)] = content
	}
	return guarded, nil
}

// ContentOf returns nil for a file that doesn't exist or can't be read.
func ContentOf(file string) *[]byte {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil
	}
	return &data
}

func sameContent(a, b *[]byte) bool { return a == b || a != nil && b != nil && bytes.Equal(*a, *b) }

// RivalLists returns the paths, from the project, at which a new file would be taken for the task list in place of this one.
func (t *Tree) RivalLists() []string {
	loop := t.Job.Settings
	if loop.Files.PRD != "" || loop.Tracker.IsRemote() {
		return nil
	}
	var rivals []string
	for _, file := range tasks.UsualPaths(t.Dir, tasks.FormatNamed(loop.Tracker.Kind)) {
		name := paths.Inside(t.Dir, file)
		if name == t.Job.ListPath {
			break
		}
		rivals = append(rivals, name)
	}
	return rivals
}

// ChangedSettings returns the guarded files that the agent has changed, each with what it should hold.
func (t *Tree) ChangedSettings(ctx context.Context) map[string]*[]byte {
	changed := map[string]*[]byte{}
	for name, was := range t.Record.Guarded {
		file := config.Resolve(t.Dir, name)
		now := ContentOf(file)
		if sameContent(was, now) || t.IsLater(file) {
			continue
		}
		if usersVersion := t.usersVersion(ctx, file, was); !sameContent(usersVersion, now) {
			changed[name] = usersVersion
		} else if path := paths.Inside(t.Root, file); path != "" {
			t.setByUser = paths.Union(t.setByUser, []string{path})
		}
	}
	return changed
}

// usersVersion returns a guarded file as the user's commits and their `harness config set` have left it.
func (t *Tree) usersVersion(ctx context.Context, file string, content *[]byte) *[]byte {
	if path := paths.Inside(t.Root, file); slices.Contains(t.moves.Others, path) {
		content = t.Git.Show(ctx, path)
	}
	for _, change := range t.Project.Private(t.Repo).UserSettings(t.Job.AttemptID, file) {
		if sameContent(content, change.Before) {
			content = change.After
		}
	}
	return content
}

// Reject gives a file its old content, or removes it if it had none, once what it holds now is in the receipts.
func (t *Tree) Reject(file string, old *[]byte, result *records.Result) (saved string, err error) {
	name := "rejected/" + cmp.Or(paths.Inside(t.Dir, file), filepath.Base(file))
	if saved, err = t.Receipts.Keep(name, protocol.OrZero(ContentOf(file))); err != nil {
		return saved, err
	}
	if path := paths.Inside(t.Root, file); path != "" {
		result.Restored = paths.Union(result.Restored, []string{path})
	}
	if old != nil {
		return saved, records.Replace(file, *old, records.PowerLoss)
	}
	if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
		return saved, err
	}
	return saved, nil
}
