package sessions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/internal/store/ownerlock"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

const (
	// retention is how long a closed session is kept after its last event.
	retention = 90 * 24 * time.Hour

	defaultPageEvents = 1000
	maxPageBytes      = 8 << 20
)

// List describes the stored sessions, newest first: those in the folder cwd, or all if it is empty.
func (m *Manager) List(cwd string) ([]protocol.SessionInfo, error) {
	folders, err := os.ReadDir(m.root())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	infos := []protocol.SessionInfo{}
	for _, folder := range folders {
		st, err := m.load(folder.Name())
		if err != nil || cwd != "" && !sameFolder(st.settings.Cwd, m.absolute(cwd)) {
			continue
		}
		lastSeq, _ := journal.LastSeq(st.eventsPath()) // a damaged session is still listed, so that it can be deleted
		infos = append(infos, protocol.SessionInfo{
			SessionID: st.id, Title: st.settings.Title, Agent: st.settings.Agent, Cwd: st.settings.Cwd,
			State: m.stateOf(st), UpdatedAt: st.updatedAt(), LastSeq: lastSeq, PermissionMode: st.settings.PermissionMode,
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

// Events returns a page of a session's events, as first sent, whether or not it is open.
func (m *Manager) Events(params protocol.EventsParams) (protocol.EventsResult, error) {
	page := protocol.EventsResult{Events: []json.RawMessage{}}
	if params.AfterSeq < 0 || params.Limit < 0 {
		return page, protocol.Errorf(protocol.ErrInvalidParams, "afterSeq and limit can't be negative")
	}
	var st *store
	if s, err := m.Get(params.SessionID); err == nil {
		st = s.store
	} else if st, err = m.load(params.SessionID); err != nil {
		return page, err
	}
	offset, err := journal.OffsetAfter(st.eventsPath(), params.AfterSeq)
	if err != nil {
		return page, err
	}
	size := 0
	for line, err := range journal.Lines(st.eventsPath(), offset) {
		if err != nil {
			return page, err
		}
		if page.More = len(page.Events) == cmp.Or(params.Limit, defaultPageEvents) || size >= maxPageBytes; page.More {
			break
		}
		if !json.Valid(line) {
			return page, fmt.Errorf("%s is damaged: the line at byte %d is not JSON; remove that line", st.eventsPath(), offset)
		}
		offset += int64(len(line)) + 1
		if types := protocol.OrZero(params.Types); len(types) == 0 || slices.Contains(types, gjson.GetBytes(line, "type").Str) {
			page.Events = append(page.Events, bytes.Clone(line))
			size += len(line)
		}
	}
	return page, nil
}

// Delete closes a session and removes all that is stored of it, but for its rows in the ledger.
func (m *Manager) Delete(id string) error {
	if _, err := m.Get(id); err == nil {
		if err := m.CloseSession(id); err != nil {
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
		folders, _ := os.ReadDir(m.root()) // it held a session a moment ago
		all := slices.Clone(records)
		for _, folder := range folders {
			all = append(all, filepath.Join(m.root(), folder.Name(), turnsFile))
		}
		return all
	})
	return nil
}

func (st *store) remove() error {
	if err := st.takeLock(); err != nil {
		return err
	}
	// Without its settings nobody can resume it, so the lock can go before its own file does.
	_ = os.Remove(filepath.Join(st.dir, settingsFile))
	return errors.Join(st.close(), os.RemoveAll(st.dir))
}

// pruneOnce removes the sessions that are past their retention, in the background.
func (m *Manager) pruneOnce() {
	m.pruning.Do(func() {
		m.background.Go(func() {
			folders, _ := os.ReadDir(m.root())
			for _, folder := range folders {
				st, err := m.storeOf(folder.Name())
				if err != nil {
					continue
				}
				if updated := st.updatedAt(); !updated.IsZero() && time.Since(updated) > retention {
					_ = st.remove() // one that is open is kept; any other failure is met again next time
				}
			}
		})
	})
}
