package sessions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/internal/store/ownerlock"
	"github.com/harnessd/harness/protocol"
)

// formatVersion covers the files of a session's folder.
const formatVersion = 1

const (
	settingsFile = "session.json"
	eventsFile   = "events.jsonl"
	turnsFile    = "turns.jsonl"
	lockFile     = "lock"

	inheritedFile = "inherited.jsonl"
	ephemeralFile = "ephemeral" // empty, so that a sweep need not read every session's settings
)

// settings are what a later daemon needs to resume a session.
type settings struct {
	Version        int                     `json:"version"`
	Title          string                  `json:"title"`
	Agent          string                  `json:"agent"`
	Cwd            string                  `json:"cwd"`
	Transport      protocol.Transport      `json:"transport"`
	Model          string                  `json:"model,omitempty"`
	Effort         string                  `json:"effort,omitempty"`
	PermissionMode protocol.PermissionMode `json:"permissionMode"`
	Events         []protocol.Tier         `json:"events"`
	Args           []string                `json:"args,omitempty"`
	SystemPrompt   string                  `json:"systemPrompt,omitempty"`
	MaxTurns       int                     `json:"maxTurns,omitempty"`
	Sandbox        bool                    `json:"sandbox,omitempty"` // is never taken back

	AddDirs             []string `json:"addDirs,omitempty"`
	ReplaceSystemPrompt bool     `json:"replaceSystemPrompt,omitempty"`
	Ephemeral           bool     `json:"ephemeral,omitempty"`
	Parent              string   `json:"parent,omitempty"` // the session that it is a fork of

	// UsualModel is asked for while Model is empty again, since an agent that resumes a conversation would keep its last one.
	UsualModel string `json:"usualModel,omitempty"`

	State   string     `json:"state,omitempty"`   // the agent's own
	Fork    *forkPoint `json:"fork,omitempty"`    // set while State is still the parent's
	Handoff bool       `json:"handoff,omitempty"` // the agent has yet to be told the conversation so far
}

// A store is a session's folder. Nothing is made there until something is written.
type store struct {
	id, dir string
	login   bool // its session is the user logging in to an agent

	mu       sync.Mutex
	settings settings
	lock     *flock.Flock    // held from the first write until close
	events   *journal.Writer // nil until the first write
	closed   bool
}

func (m *Manager) storeOf(id string) (*store, error) {
	if id == "" || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || len(id) > 64 {
		return nil, noSession(id)
	}
	return &store{id: id, dir: filepath.Join(m.root(), id)}, nil
}

// load reads a stored session's settings, without taking it over.
func (m *Manager) load(id string) (*store, error) {
	st, err := m.storeOf(id)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(st.dir, settingsFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noSession(id)
	}
	if err == nil {
		err = json.Unmarshal(data, &st.settings)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w; mend it, or delete the session", path, err)
	}
	if st.settings.Version > formatVersion {
		return nil, fmt.Errorf("session %s was stored by a newer harnessd: upgrade to open it", id)
	}
	if st.settings.Fork == nil {
		st.settings.Args = st.settings.lastingArgs()
	}
	return st, nil
}

func noSession(id string) error {
	return protocol.Errorf(protocol.ErrNoSession, "no session %.80q: session/list names those that exist", id)
}

func (st *store) eventsPath() string    { return filepath.Join(st.dir, eventsFile) }
func (st *store) turnsPath() string     { return filepath.Join(st.dir, turnsFile) }
func (st *store) inheritedPath() string { return filepath.Join(st.dir, inheritedFile) }
func (st *store) lockPath() string      { return filepath.Join(st.dir, lockFile) }

// takeLock makes this daemon the session's one owner.
func (st *store) takeLock() (err error) {
	if st.lock == nil {
		st.lock, err = ownerlock.Take(context.Background(), st.lockPath())
	}
	if errors.Is(err, ownerlock.ErrOwned) {
		return protocol.Errorf(protocol.ErrBusy, "session %s is open in another daemon: close it there, or fork it", st.id)
	}
	return err
}

// ready makes the folder and opens the journal, if that is still to do. It needs st.mu.
func (st *store) ready() error {
	if st.closed {
		// A close, or the daemon's end, overtook the request.
		return protocol.Errorf(protocol.ErrNoSession, "session %s has been closed: resume it to go on", st.id)
	}
	if st.events != nil {
		return nil
	}
	if err := os.MkdirAll(st.dir, 0o700); err != nil {
		return err
	}
	if err := st.takeLock(); err != nil {
		return err
	}
	if st.settings.Ephemeral {
		if err := os.WriteFile(filepath.Join(st.dir, ephemeralFile), nil, 0o600); err != nil {
			return err
		}
	}
	if err := st.writeSettings(); err != nil {
		return err
	}
	var err error
	st.events, err = journal.Open(st.eventsPath())
	return err
}

func (st *store) writeSettings() error {
	st.settings.Version = formatVersion
	data, err := json.MarshalIndent(st.settings, "", "  ")
	if err != nil {
		return err
	}
	return maybe.WriteFile(filepath.Join(st.dir, settingsFile), append(data, '\n'), 0o600)
}

func (st *store) get() settings {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.settings
}

// update changes the settings and saves them. The change holds in memory even if the saving fails.
func (st *store) update(change func(*settings)) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	change(&st.settings)
	if st.events == nil {
		return st.ready()
	}
	return st.writeSettings()
}

func (st *store) appendEvents(lines []byte) (offset int64, err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if err := st.ready(); err != nil {
		return 0, err
	}
	return st.events.Append(lines)
}

func (st *store) appendTurns(lines []byte) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	if err := st.ready(); err != nil {
		return err
	}
	turns, err := journal.Open(st.turnsPath())
	if err != nil {
		return err
	}
	_, err = turns.Append(lines)
	return errors.Join(err, turns.Close())
}

func (st *store) updatedAt() time.Time {
	var latest time.Time
	for _, name := range []string{settingsFile, eventsFile} {
		if info, err := os.Stat(filepath.Join(st.dir, name)); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest.UTC()
}

func (st *store) close() (err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.events != nil {
		err = st.events.Close()
	}
	if st.lock != nil {
		err = errors.Join(err, st.lock.Close())
	}
	st.events, st.lock, st.closed = nil, nil, true
	return err
}
