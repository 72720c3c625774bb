// Package loop coordinates the work on a project's task list: it has the lock, starts iterations, and enters their verdicts.
//
// A [Project] answers questions without the lock. All that writes is done by a [Run], whose one goroutine owns
// the list, the state and the user's branch. Deciding, attempting, verifying and landing are in the packages below.
package loop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// ListVariable names a task list in place of the one in the settings.
const ListVariable = "HARNESS_TASKS"

// A Host is what the loop needs of the program around it.
type Host struct {
	Session *sessions.Session
	// Agent finds an agent by name. The empty name asks for the default.
	Agent func(name string) (agents.Agent, error)
	// Unusable returns why a model is sure not to work with an agent, or nil. It may take seconds.
	Unusable func(ctx context.Context, agent agents.Agent, model string) error
	// Priced reports whether the price of a model is known.
	Priced func(model string) bool
	// Quotas returns what the agents last said of their usage limits.
	Quotas func() []protocol.Quota
	// Settle enters in the ledger what the session of a crashed run had spent.
	Settle func(sessionID string)
	// Record enters in the ledger what another machine has spent. It takes no id twice.
	Record func(protocol.Attempt) error
}

// A Project is a folder with a task list. Keep it: it remembers what it has parsed. Many goroutines may use it.
type Project struct {
	records.Project

	lists    memo[*tasks.List]
	states   memo[*records.State] // shared, so never changed
	underWay memo[*records.Job]
	fetched  atomic.Pointer[fetchedList]
	stores   memo[*snapshot.Store]
}

// NewProject returns the project in dir. Snapshots and worktrees go under home.
func NewProject(dir, home string) *Project {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	return &Project{Project: records.Project{Dir: dir, Home: home}}
}

// A memo keeps what was made of a file's bytes. Reading a file again costs little next to
// parsing it, and unlike its size and time, its bytes can't hide a change.
type memo[T any] struct {
	mu    sync.Mutex
	key   string
	data  []byte
	value T
	err   error
}

func (m *memo[T]) get(key string, data []byte, parse func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.key != key || !bytes.Equal(m.data, data) {
		m.key, m.data = key, data
		m.value, m.err = parse()
	}
	return m.value, m.err
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.key, m.data, m.value, m.err = "", nil, *new(T), nil
}

// snapshots returns the store for a work tree, which is faster when it is used again.
func (p *Project) snapshots(root string, env []string) *snapshot.Store {
	store, _ := p.stores.get(root, []byte(strings.Join(env, "\x00")), func() (*snapshot.Store, error) { return snapshot.Open(p.Home, root, env), nil })
	return store
}

func (p *Project) trusted() bool { return settings.Trusted(p.Scope(nil)) }

func (p *Project) settings(env []string) (*config.Config, error) {
	resolved, err := settings.Resolve(p.Scope(env)).Loop()
	if named := proc.Getenv(env, ListVariable); named != "" && err == nil {
		resolved.Files.PRD, resolved.Tracker = named, config.Default().Tracker
	}
	return resolved, records.Refuse(records.ReasonBadConfig, err)
}

// listFile returns where the task list is, or where it should be put. A tracker's tasks have a copy that stands for them.
func (p *Project) listFile(settings *config.Config) (string, tasks.Format) {
	if settings.Tracker.IsRemote() {
		return p.Path(".ralph/tracker.json"), tasks.JSON
	}
	format, path := tasks.FormatNamed(settings.Tracker.Kind), settings.Files.PRD
	if path == "" {
		usual := map[tasks.Format]string{tasks.JSON: ".ralph/prd.json", tasks.YAML: ".ralph/tasks.yaml"}[format]
		path = cmp.Or(tasks.Locate(p.Dir, format), usual, ".ralph/PRD.md")
	}
	return p.Path(path), cmp.Or(format, tasks.FormatOf(path)).At(p.Path(path))
}

// readList returns the list at path. One that parses but can't be worked through comes with its error.
func (p *Project) readList(path string, format tasks.Format) (*tasks.List, error) {
	data, err := tasks.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		cure := "or point files.prd in ralph.toml at your list"
		if plans := tasks.Plans(p.Dir); len(plans) > 0 {
			cure += ", or name one with --tasks, such as " + plans[len(plans)-1]
		}
		return nil, records.Refuse(records.ReasonNoTaskList, fmt.Errorf("no task list: write tasks such as `- [ ] Add a login page` in %s, %s", path, cure))
	}
	if err != nil {
		return nil, records.Refuse(records.ReasonBadTaskList, err)
	}
	return p.lists.get(string(format)+path, data, func() (*tasks.List, error) { return p.parseList(path, format, data) })
}

func (p *Project) parseList(path string, format tasks.Format, data []byte) (*tasks.List, error) {
	list, err := tasks.Recognise(path, format, data)
	if err == nil {
		list.Name, err = cmp.Or(paths.Inside(p.Dir, path), path), list.Check()
	}
	return list, records.Refuse(records.ReasonBadTaskList, err)
}

func (p *Project) stateBytes() ([]byte, error) {
	data, err := os.ReadFile(p.StateFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, records.Refuse(records.ReasonBadState, err)
}

// readState returns the state for reading only.
func (p *Project) readState() (*records.State, error) {
	data, err := p.stateBytes()
	if err != nil {
		return nil, err
	}
	s, err := p.states.get(p.StateFile(), data, func() (*records.State, error) { return records.Parse(p.StateFile(), data) })
	return s, records.Refuse(records.ReasonBadState, err)
}
