package sessions

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

const maxAddDirs = 32

// A folder is one whose changes the session's turns record. It belongs to the activity.
type folder struct {
	root     string
	store    *snapshot.Store
	tooLarge bool // for a snapshot; finding that out again would slow every turn
}

// A folderRecord has a turn's snapshots of the folder Root, for diff and undo.
type folderRecord struct {
	Root   string          `json:"root,omitempty"`
	Before string          `json:"before,omitempty"`
	After  string          `json:"after,omitempty"`
	Doubts snapshot.Doubts `json:"doubts,omitzero"`
}

// resolveAddDirs returns the folders by their absolute paths.
func resolveAddDirs(cwd string, given []string) ([]string, error) {
	if len(given) > maxAddDirs {
		return nil, invalid("addDirs: there are %d, and the limit is %d: name a folder that holds several", len(given), maxAddDirs)
	}
	var dirs []string
	for _, name := range given {
		dir := fspath.Resolve(cwd, name)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || name == "" {
			return nil, invalid("addDirs: there is no folder %.200q; send addDirs without it", name)
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// roots returns the outermost of the session's folders, so that no file is recorded twice. The one that holds Cwd is first.
func (st settings) roots() []string {
	holds := func(outer, inner string) bool {
		outer, _ = filepath.EvalSymlinks(outer)
		inner, _ = filepath.EvalSymlinks(inner)
		return fspath.Within(inner, outer)
	}
	roots := []string{st.Cwd}
	for _, dir := range st.AddDirs {
		if slices.ContainsFunc(roots, func(root string) bool { return holds(root, dir) }) {
			continue
		}
		first := holds(dir, roots[0])
		roots = slices.DeleteFunc(roots, func(root string) bool { return holds(dir, root) })
		if first {
			roots = slices.Insert(roots, 0, dir)
		} else {
			roots = append(roots, dir)
		}
	}
	return roots
}

// A recording is a turn's hold on each of the session's folders.
type recording struct {
	session *Session
	turns   []*snapshot.Turn
	records []folderRecord
}

// beginRecording takes the snapshots from before a turn.
func (s *Session) beginRecording(ctx context.Context) *recording {
	r := &recording{session: s}
	for _, f := range s.folders {
		if s.manager.options.Folder != "" { // whoever reclaims snapshots looks only at the sessions of the home
			f.store.NeededBy(s.store.turnsPath())
		}
		turn := f.store.Begin()
		r.turns = append(r.turns, turn)
		r.records = append(r.records, folderRecord{Root: f.root, Before: s.snapshot(ctx, f, turn, f.store.TakeQuickly)})
	}
	s.writes.follow(r.turns...)
	return r
}

// end takes the snapshots from after the turn, and returns how many files it has changed.
func (r *recording) end(ctx context.Context) (changed int) {
	for i, f := range r.session.folders {
		record := &r.records[i]
		if record.Before == "" {
			continue
		}
		record.After = r.session.snapshot(ctx, f, r.turns[i], f.store.Take)
		record.Doubts = r.turns[i].Doubts(ctx, record.Before, record.After)
		if record.After == "" || record.After == record.Before {
			continue
		}
		if diff, err := f.store.Diff(record.Before, record.After); err == nil { // else session/diff says why
			changed += len(diff.Files) + len(diff.Skipped) - len(record.Doubts.Others)
		}
	}
	return changed
}

func (r *recording) in(record turnRecord) turnRecord {
	record.folderRecord, record.More = r.records[0], r.records[1:]
	return record
}

func (r *recording) close() {
	for _, turn := range r.turns {
		turn.Close()
	}
}

// snapshot records a folder. A failure costs the undo and not the turn: the id is then empty.
func (s *Session) snapshot(ctx context.Context, f *folder, turn *snapshot.Turn, take func(context.Context) (string, error)) string {
	if f.tooLarge {
		turn.Unrecorded()
		return ""
	}
	id, err := take(ctx)
	switch {
	case err == nil || ctx.Err() != nil:
	case f == s.folders[0]:
		s.notice(protocol.LevelWarning, "This turn will have no diff or undo: %v.", err)
	default:
		s.notice(protocol.LevelWarning, "This turn's diff and undo will leave out %s: %v.", f.root, err)
	}
	f.tooLarge = errors.Is(err, snapshot.ErrTooLarge)
	return id
}
