package sessions

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/internal/store/ownerlock"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// retention is how long a closed session is kept after its last event.
const retention = 90 * 24 * time.Hour

// List describes the stored sessions, newest first: those in the folder cwd, or all if it is empty.
func (m *Manager) List(cwd string) ([]protocol.SessionInfo, error) {
	folders, err := os.ReadDir(m.root())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	infos := []protocol.SessionInfo{}
	for _, folder := range folders {
		st, err := m.load(folder.Name())
		if err != nil || st.settings.Ephemeral || cwd != "" && !sameFolder(st.settings.Cwd, m.absolute(cwd)) {
			continue
		}
		lastSeq, _ := journal.LastSeq(st.eventsPath()) // a damaged session is still listed, so that it can be deleted
		infos = append(infos, protocol.SessionInfo{
			SessionID: st.id, Title: st.settings.Title, Agent: st.settings.Agent, Cwd: st.settings.Cwd,
			State: m.stateOf(st), UpdatedAt: st.updatedAt(), LastSeq: lastSeq, PermissionMode: st.settings.PermissionMode,
			ParentID: st.settings.Parent,
		})
	}
	slices.SortFunc(infos, func(a, b protocol.SessionInfo) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return infos, nil
}

func (m *Manager) stateOf(st *store) protocol.SessionState {
	if s, err := m.Get(st.id); err == nil {
		return s.state()
	}
	if ownerlock.Owned(st.lockPath()) {
		return protocol.SessionElsewhere
	}
	return protocol.SessionClosed
}

func (m *Manager) absolute(dir string) string { return fspath.Resolve(m.options.Dir, dir) }

func sameFolder(a, b string) bool { return a == b || fspath.Same(a, b) }

// Journal returns the path of the file with a session's events, which need not exist yet, and whether another daemon is writing it.
func (m *Manager) Journal(id string) (path string, elsewhere bool, err error) {
	if s, err := m.Get(id); err == nil {
		return s.store.eventsPath(), false, nil
	}
	st, err := m.load(id)
	if err != nil {
		return "", false, err
	}
	return st.eventsPath(), m.stateOf(st) == protocol.SessionElsewhere, nil
}

// Delete closes a session and removes all that is stored of it, but for its rows in the ledger.
func (m *Manager) Delete(id string) error {
	if s, err := m.Get(id); err == nil {
		if err := m.CloseSession(id); err != nil || s.store.get().Ephemeral {
			return err
		}
	}
	st, err := m.storeOf(id)
	if err != nil {
		return err
	}
	if _, err := os.Stat(st.dir); err != nil {
		return noSession(id)
	}
	return m.remove(st)
}

// remove deletes a stored session, and the snapshots that nothing else needs.
func (m *Manager) remove(st *store) error {
	packs := snapshot.PacksNamedIn(st.turnsPath())
	var records []string
	if stored, err := m.load(st.id); err == nil {
		// The loop tells the store of its state itself, but an earlier version's did not.
		records = append(records, filepath.Join(stored.settings.Cwd, ".ralph", "state.json"))
	}
	if err := st.remove(); err != nil {
		return err
	}
	snapshot.Release(m.options.Home, packs, func() []string {
		folders, _ := os.ReadDir(m.homeRoot()) // if there are none, none needs a snapshot
		all := slices.Clone(records)
		for _, folder := range folders {
			all = append(all, filepath.Join(m.homeRoot(), folder.Name(), turnsFile))
		}
		return all
	})
	return nil
}

func (st *store) remove() error {
	st.mu.Lock()
	err := st.takeLock()
	st.mu.Unlock()
	if err != nil {
		return err
	}
	// Without its settings nobody can resume it, so the lock can go before its own file does.
	_ = os.Remove(filepath.Join(st.dir, settingsFile))
	return errors.Join(st.close(), os.RemoveAll(st.dir))
}

// pruneOnce removes the sessions that are past their retention, and the ephemeral ones that a crash has left, in the background.
func (m *Manager) pruneOnce() {
	m.pruning.Do(func() {
		m.background.Go(func() {
			folders, _ := os.ReadDir(m.root())
			for _, folder := range folders {
				st, err := m.storeOf(folder.Name())
				if err != nil || !strings.HasPrefix(st.id, "s-") && m.options.Folder != "" { // the user's folder may hold more than sessions
					continue
				}
				_, err = os.Stat(filepath.Join(st.dir, ephemeralFile))
				if updated := st.updatedAt(); err == nil || !updated.IsZero() && time.Since(updated) > retention {
					_ = st.remove() // one that is open is kept; any other failure is met again next time
				}
			}
		})
	})
}
