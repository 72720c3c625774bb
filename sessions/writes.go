package sessions

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/protocol"
)

// writes tells the turn that is under way in each of the session's folders what its agents' tools do to the files.
type writes struct {
	mu    sync.Mutex
	turns []*snapshot.Turn
	edits map[openTool][]protocol.Change // of the calls that have not ended
}

func (w *writes) follow(turns ...*snapshot.Turn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turns, w.edits = turns, map[openTool][]protocol.Change{}
}

// each needs w.mu.
func (w *writes) each(tell func(*snapshot.Turn)) {
	for _, turn := range w.turns {
		tell(turn)
	}
}

// toolEdited is for a call that the user has changed, and that so may not write what it said it would.
func (w *writes) toolEdited(from origin, toolID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.edits, openTool{from, toolID})
	w.each((*snapshot.Turn).RunsCommands)
}

// agentStarted takes an agent that does not report its tools to write anywhere.
func (w *writes) agentStarted(l *link) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !l.agent.Capabilities.Tools || l.terminal() != nil {
		w.each((*snapshot.Turn).RunsCommands)
	}
}

func (w *writes) toolStarted(from origin, dir string, call protocol.ToolStarted) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.turns == nil, call.Kind == protocol.ToolRead, call.Kind == protocol.ToolSearch, call.Kind == protocol.ToolFetch:
	case call.Kind != protocol.ToolEdit || len(call.Changes) == 0:
		w.each((*snapshot.Turn).RunsCommands)
	default:
		for _, change := range call.Changes {
			if !filepath.IsAbs(change.Path) {
				change.Path = filepath.Join(dir, change.Path)
			}
			w.each(func(turn *snapshot.Turn) { turn.Editing(change.Path) })
			w.edits[openTool{from, call.ToolID}] = append(w.edits[openTool{from, call.ToolID}], change)
		}
	}
}

func (w *writes) toolFinished(from origin, call protocol.ToolFinished) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := openTool{from, call.ToolID}
	if call.OK {
		for _, change := range w.edits[key] {
			w.each(func(turn *snapshot.Turn) { turn.Edited(change) })
		}
	}
	delete(w.edits, key)
}

// watchedBuffers are an editor's, and tell the turn of each file whose unsaved text an agent has written out.
type watchedBuffers struct {
	agents.Buffers
	writes *writes
}

func (b watchedBuffers) Write(ctx context.Context, path, text string) error {
	b.writes.mu.Lock()
	b.writes.each(func(turn *snapshot.Turn) { turn.SavedForUser(path) })
	b.writes.mu.Unlock()
	return b.Buffers.Write(ctx, path, text)
}
