// Package snapshot records a folder's files, byte for byte, so that what changed
// between two moments can be listed, shown and put back. It works with or
// without git, and writes nothing to the folder or its repository to do so.
package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/text/fspath"
)

var (
	// ErrTooLarge is wrapped by the error for a folder that is past the limits.
	ErrTooLarge = errors.New("the folder is too large to snapshot")
	// ErrGone is wrapped by the error for a snapshot that was pruned or is damaged.
	ErrGone = errors.New("the snapshot is no longer stored")
)

// A Store holds the snapshots of one folder. Any number of goroutines, stores and
// processes may use it at once. It keeps no file open, and is faster when used again.
type Store struct {
	home, root, dir string
	limits          func(inRepository bool) limits
	cap, slack      int64                // [Cap] and [packSlack], except in tests
	turn            atomic.Pointer[Turn] // the one under way, if any

	mu        sync.Mutex // guards the rest
	latestID  string
	latest    *entry // its whole tree, which is the stat cache
	repos     repositories
	refusal   error // so that a huge folder is not walked at every turn
	refusedAt time.Time
	checkedAt time.Time // when the last snapshot began that looked at every file
	watching  bool      // from the first quick snapshot on
	grown     bool      // by enough, since the last trim, to look at the cap again
}

// Open returns the store, under the harness home, for the folder root. Git is asked what it ignores in env.
func Open(home, root string, env []string) *Store {
	home, _ = filepath.Abs(home) // it fails only where the working folder is gone
	root, _ = filepath.Abs(root)
	home, root = fspath.Real(home), fspath.Real(root)
	key := sha256.Sum256([]byte(root))
	return &Store{
		home: home, root: root, dir: filepath.Join(home, "snapshots", hex.EncodeToString(key[:12])), limits: defaultLimits,
		cap: Cap, slack: packSlack,
		repos: repositories{env: env, byTop: map[string]*git.Repo{}},
	}
}

// Take records the folder as it is now. The id is good in any process. Two ids
// may differ though no file does: ask [Store.Diff].
func (s *Store) Take(ctx context.Context) (string, error) { return s.record(ctx, 0) }

// TakeQuickly is [Store.Take], but looks only into the folders in which the system has noticed a change, where it can tell.
// A few ways of writing escape that notice until the next Take. [Turn.Doubts] then keeps those files from the turn's undo.
func (s *Store) TakeQuickly(ctx context.Context) (string, error) { return s.record(ctx, math.MaxInt64) }

// TakeAgain is [Store.TakeQuickly] if every file was checked a moment ago, and otherwise [Store.Take].
// What it can miss was written so shortly before that it may as well have been written after.
func (s *Store) TakeAgain(ctx context.Context) (string, error) { return s.record(ctx, time.Second) }

// record goes by the system's notices if every file was checked within the time trusted.
func (s *Store) record(ctx context.Context, trusted time.Duration) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.refusedAt) < time.Minute {
		s.turn.Load().Unrecorded()
		return "", s.refusal
	}
	s.watching = s.watching || trusted > 0
	id, err := s.take(ctx, time.Since(s.checkedAt) < trusted)
	if err != nil {
		s.turn.Load().Unrecorded()
		err = fmt.Errorf("snapshot of %s: %w", s.root, err)
	} else if s.dailyTrimIsDue() || s.grown {
		s.grown = false
		s.trim(id)
	}
	if errors.Is(err, ErrTooLarge) {
		s.refusal, s.refusedAt = err, time.Now()
	}
	return id, err
}

func (s *Store) take(ctx context.Context, quickly bool) (string, error) {
	unlock, err := lock(ctx, s.dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	packName := s.loadLatest()
	tree, scanned, err := s.scan(ctx, s.latest, quickly)
	if err != nil {
		return "", err
	}
	pack, err := appendTo(s.dir, packName, len(scanned.unread))
	if err != nil {
		return "", err
	}
	if err = storeFiles(ctx, pack, scanned.unread); err == nil {
		storeTree(pack, tree, s.latest)
	}
	if err := pack.finish(err); err != nil {
		return "", err
	}
	id := formatID(pack.name, tree.object)
	if turn := s.turn.Load(); turn != nil {
		turn.first.CompareAndSwap(nil, &opening{id, scanned.began, scanned.unchecked.Load()})
	}
	if id != s.latestID {
		if err := s.saveHead(id); err != nil {
			return "", err
		}
	}
	s.latestID, s.latest = id, tree
	if !scanned.unchecked.Load() {
		s.checkedAt = scanned.began
	}
	step := s.slack / 8
	s.grown = pack.start == 0 || pack.start/step != pack.end/step
	s.turn.Load().note(note{Snapshot: id}) // under the lock, so that it can't be reclaimed first
	return id, nil
}

func lock(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(dir, "lock"), flock.SetPermissions(0o600))
	if _, err := file.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}

// loadLatest catches up with the last snapshot that anyone took, and returns its
// pack. If there is none to build on, it returns "", and every file is copied again.
func (s *Store) loadLatest() string {
	head, _ := os.ReadFile(filepath.Join(s.dir, "head"))
	pack, tree, err := s.open(string(head))
	if err == nil {
		defer pack.close()
		if string(head) == s.latestID {
			tree = s.latest
		}
		if (tree == s.latest || pack.loadAll(tree) == nil) && pack.canGrow(tree, s.slack) {
			s.latestID, s.latest = string(head), tree
			return pack.name
		}
	}
	s.latestID, s.latest = "", &entry{}
	return ""
}

// saveHead writes over the old id, since making a file costs more than all the rest of a small snapshot.
// The lock hides the write, and what a crash tears is no id, so that a new pack is begun.
func (s *Store) saveHead(id string) error {
	head, err := os.OpenFile(filepath.Join(s.dir, "head"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = head.WriteString(id)
	return errors.Join(err, head.Truncate(int64(len(id))), head.Close())
}
