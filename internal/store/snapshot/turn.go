package snapshot

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/internal/store/ownerlock"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// A Turn is a time in which one session may write to a store's folder. It keeps a log under the harness home, from
// which turns in any process learn what the others wrote, and which keeps its snapshots from being reclaimed.
// A turn whose log can't be written works all the same, unseen. A nil or closed one ignores every call.
type Turn struct {
	store *Store
	log   string
	began time.Time // by the file system's clock

	first    atomic.Pointer[opening]
	compared atomic.Pointer[Diff] // the latest diff, since the next is most often of the same two snapshots
	unsaved  sync.Map             // the paths that were given to [Turn.SavedForUser]

	mu    sync.Mutex
	lock  *flock.Flock // nil once it is closed
	edits map[string]edit
}

// An opening is a turn's first snapshot.
type opening struct {
	id      string
	began   time.Time
	trusted bool // it passed over some folder, since the system had noticed no change there
}

// Type makes a Turn an event. The loop reports one to its session, which then tells it of the agent's tool calls.
func (*Turn) Type() string { return "snapshot_turn" }

const (
	logVersion = 1
	logSuffix  = ".jsonl"
)

// A note is a line of a turn's log. Its paths are absolute.
type note struct {
	Version  int    `json:"version,omitempty"`
	Root     string `json:"root,omitempty"`
	Overlaps string `json:"overlaps,omitempty"` // the name of another turn's log
	Snapshot string `json:"snapshot,omitempty"`
	Ended    bool   `json:"ended,omitempty"`    // it wrote nothing after Snapshot
	Blind    bool   `json:"blind,omitempty"`    // a snapshot failed
	Commands bool   `json:"commands,omitempty"` // it may write files that it does not name
	Alone    bool   `json:"alone,omitempty"`    // it is so short that all which changes in it is its own
	Editing  string `json:"editing,omitempty"`
	Edited   string `json:"edited,omitempty"`
	Owns     string `json:"owns,omitempty"`
}

// An edit is what a turn's tools say that they made of a file.
type edit struct {
	from, to [sha256.Size]byte // zero where there is no file
	untold   bool              // a tool did not give the texts
	broken   bool              // the file changed between two of the edits
}

func turnsDir(home string) string { return filepath.Join(home, "snapshots", "turns") }
func lockOf(log string) string    { return strings.TrimSuffix(log, logSuffix) + ".lock" }

func logsIn(home string) []string { return fspath.List(turnsDir(home), logSuffix) }

// Begin starts a turn, before its first snapshot. Until [Turn.Close], the snapshots that s takes are the turn's.
func (s *Store) Begin() *Turn {
	t := &Turn{store: s, log: filepath.Join(turnsDir(s.home), rand.Text()+logSuffix), began: time.Now(), edits: map[string]edit{}}
	t.lock = flock.New(lockOf(t.log), flock.SetPermissions(0o600))
	_ = os.MkdirAll(turnsDir(s.home), 0o700)
	if locked, _ := t.lock.TryLock(); locked {
		_ = os.WriteFile(t.log, lineOf(note{Version: logVersion, Root: s.root}), 0o600)
	}
	if info, err := os.Stat(t.log); err == nil {
		t.began = info.ModTime()
	}
	for _, log := range logsIn(s.home) {
		if log == t.log || !ownerlock.Owned(lockOf(log)) {
			continue
		}
		if root := rootOf(log); fspath.Within(root, s.root) || fspath.Within(s.root, root) {
			appendNote(log, note{Overlaps: filepath.Base(t.log)})
			appendNote(t.log, note{Overlaps: filepath.Base(log)})
		}
	}
	s.turn.Store(t)
	return t
}

func lineOf(n note) []byte {
	line, _ := json.Marshal(n) // plain values can't fail
	return append(line, '\n')
}

// appendNote makes one write, since other processes append to the same log.
func appendNote(log string, n note) {
	if file, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = file.Write(lineOf(n))
		_ = file.Close()
	}
}

func (t *Turn) note(n note) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lock != nil {
		appendNote(t.log, n)
	}
}

func (t *Turn) lastDiff() *Diff {
	if t == nil {
		return nil
	}
	return t.compared.Load()
}

// RunsCommands says that the turn may write files that it does not name.
func (t *Turn) RunsCommands() { t.note(note{Commands: true}) }

// WritesAlone says that whatever changes between the turn's snapshots is its doing, as when a commit is checked out.
func (t *Turn) WritesAlone() { t.note(note{Commands: true, Alone: true}) }

// Unrecorded says that the turn takes no snapshots, so that any file may have changed in it.
func (t *Turn) Unrecorded() { t.note(note{Blind: true}) }

// Owns says that a change to the file at path is the turn's, whenever it is made.
func (t *Turn) Owns(path string) { t.note(note{Owns: fspath.Real(path)}) }

// Editing says that a tool may be about to change the file at path.
func (t *Turn) Editing(path string) { t.note(note{Editing: fspath.Real(path)}) }

// SavedForUser says that a tool has written the file at path with changes that the user had not saved.
func (t *Turn) SavedForUser(path string) {
	if t != nil {
		t.unsaved.Store(fspath.Real(path), true)
	}
}

// Edited says that a tool has made a change, whose path is absolute.
func (t *Turn) Edited(change protocol.Change) {
	if t == nil {
		return
	}
	path := fspath.Real(change.Path)
	t.note(note{Edited: path})
	t.mu.Lock()
	defer t.mu.Unlock()
	e, again := t.edits[path]
	if !again {
		e.from = sumOf(change.OldText)
	}
	e.broken = e.broken || again && e.to != sumOf(change.OldText)
	e.untold = e.untold || change.OldText == nil && change.NewText == nil
	e.to = sumOf(change.NewText)
	t.edits[path] = e
}

func sumOf(text *string) (sum [sha256.Size]byte) {
	if text == nil {
		return sum
	}
	return sha256.Sum256([]byte(*text))
}

// Close ends the turn. By then its snapshots must be in a record of their owner's, if they are to be kept.
func (t *Turn) Close() {
	if t == nil {
		return
	}
	t.store.turn.CompareAndSwap(t, nil)
	t.note(note{Ended: true})
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lock != nil {
		_ = t.lock.Close() // the system frees it in any case when we exit
		t.lock = nil
		sweepLogs(t.store.home)
	}
}

// sweepLogs removes the logs that no turn under way has yet to read.
func sweepLogs(home string) {
	ended := slices.DeleteFunc(logsIn(home), func(log string) bool { return ownerlock.Owned(lockOf(log)) })
	unneeded := slices.Clone(ended)
	// A turn may have begun while those were looked at, so the logs are listed again.
	for _, reader := range logsIn(home) {
		if len(unneeded) == 0 {
			return
		}
		if !slices.Contains(ended, reader) {
			text, _ := os.ReadFile(reader) // a log that has gone names nothing
			unneeded = slices.DeleteFunc(unneeded, func(log string) bool { return bytes.Contains(text, []byte(filepath.Base(log))) })
		}
	}
	for _, log := range unneeded {
		_, _ = os.Remove(log), os.Remove(lockOf(log))
	}
}

// rootOf reads only a log's first note, since every turn that begins asks this of every other.
func rootOf(log string) string {
	file, err := os.Open(log)
	if err != nil {
		return ""
	}
	defer file.Close()
	var first note
	_ = json.NewDecoder(file).Decode(&first) // a log that is still being made has no root, and its turn will find ours
	return first.Root
}

// An account is what a turn's log says.
type account struct {
	root, first, last             string
	overlaps                      []string
	ended, blind, commands, alone bool
	editing, edited, owns         map[string]bool
}

// readLog passes over the edits from before the turn met the one whose log is named reader.
func readLog(log, reader string) account {
	a := account{editing: map[string]bool{}, edited: map[string]bool{}, owns: map[string]bool{}}
	for line, err := range journal.Lines(log, 0) {
		var n note
		if err != nil || json.Unmarshal(line, &n) != nil || n.Version > logVersion {
			a.blind, a.commands = true, true
			break
		}
		if n.Overlaps != "" && !slices.Contains(a.overlaps, n.Overlaps) {
			a.overlaps = append(a.overlaps, n.Overlaps)
			if n.Overlaps == reader {
				clear(a.edited)
			}
		}
		a.root, a.first, a.last = cmp.Or(a.root, n.Root), cmp.Or(a.first, n.Snapshot), cmp.Or(n.Snapshot, a.last)
		a.ended, a.blind, a.commands, a.alone = a.ended || n.Ended, a.blind || n.Blind, a.commands || n.Commands, a.alone || n.Alone
		a.editing[n.Editing], a.edited[n.Edited], a.owns[n.Owns] = true, true, true
	}
	return a
}
