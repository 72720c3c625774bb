package sessions

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/harnessd/harness/internal/store/snapshot"
)

// A pastTurn is the record of a turn, and what has become of its changes since.
type pastTurn struct {
	turnRecord
	folders     []pastFolder // those that could be recorded, the main one first
	rewound     bool
	taskCommits []string // of its task, by this attempt or a later one
}

// A pastFolder is the part of a [pastTurn] that is about one folder.
type pastFolder struct {
	folderRecord
	iteration int
	way       string // to Root, from that of the turn's main folder
	store     *snapshot.Store
	undone    map[string]bool // by path; nil before its first undo or redo
}

// pastTurns returns every turn, oldest first.
func (s *Session) pastTurns() ([]*pastTurn, error) {
	var turns []*pastTurn
	byIteration, byTask, stores := map[int]*pastTurn{}, map[string][]*pastTurn{}, map[string]*snapshot.Store{}
	err := s.store.eachTurn(func(record turnRecord) {
		if record.Iteration > 0 {
			turn := byIteration[record.Iteration]
			if turn == nil {
				turn = &pastTurn{}
				turns, byIteration[record.Iteration] = append(turns, turn), turn
			}
			if record.Task != "" && turn.Task != record.Task {
				byTask[record.Task] = append(byTask[record.Task], turn)
			}
			*turn = s.pastTurnOf(record, stores)
		}
		for _, attempt := range byTask[record.Task] {
			attempt.taskCommits = append(attempt.taskCommits, record.Commits...)
		}
		for i := len(turns) - 1; record.Rewound != nil && i >= 0 && turns[i].Iteration >= record.Rewound.From; i-- {
			turns[i].rewound = true
		}
		if record.Restored != nil && byIteration[record.Restored.Iteration] != nil {
			byIteration[record.Restored.Iteration].note(*record.Restored)
		}
	})
	return turns, err
}

func (s *Session) pastTurnOf(record turnRecord, stores map[string]*snapshot.Store) pastTurn {
	record.Prompt, record.Text = "", "" // a long session's would fill the memory
	turn := pastTurn{turnRecord: record}
	for _, f := range append([]folderRecord{record.folderRecord}, record.More...) {
		if f.Before == "" || record.Unbegun {
			continue
		}
		if stores[f.Root] == nil {
			stores[f.Root] = snapshot.Open(s.manager.options.Home, f.Root, s.Env())
		}
		turn.folders = append(turn.folders, pastFolder{folderRecord: f, iteration: record.Iteration, way: wayTo(f.Root, record.Root), store: stores[f.Root]})
	}
	return turn
}

func (p *pastTurn) note(restored restored) {
	for i := range p.folders {
		f := &p.folders[i]
		if restored.Root != f.Root && (restored.Root != "" || f.Root != p.Root) {
			continue
		}
		if f.undone == nil {
			f.undone = map[string]bool{}
		}
		for _, path := range restored.Paths {
			f.undone[path] = restored.Undone
		}
	}
}

func (s *Session) pastTurn(iteration int) (*pastTurn, error) {
	turns, err := s.pastTurns()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(turns, func(turn *pastTurn) bool { return turn.Iteration == iteration })
	if iteration == 0 {
		i = len(turns) - 1
	}
	switch {
	case i < 0 && iteration == 0:
		return nil, invalid("iteration: the session has had no turn yet")
	case i < 0:
		return nil, invalid("iteration: the session has no iteration %d", iteration)
	default:
		return turns[i], turns[i].unrecorded()
	}
}

func (p *pastTurn) unrecorded() error {
	if p.Before == "" && !p.Unbegun {
		return unusable("no_snapshot", "the folder could not be recorded for iteration %d; a notice said why", p.Iteration)
	}
	return nil
}

// own returns what changed in the folder during the turn, or has so far, less what others wrote.
func (f pastFolder) own(ctx context.Context) (diff *snapshot.Diff, err error) {
	if f.After == "" {
		if f.After, err = f.store.Take(ctx); err != nil {
			return nil, err
		}
	}
	if diff, err = f.diff(f.Before, f.After); err != nil {
		return nil, err
	}
	others := among(f.Doubts.Others)
	return diff.Only(func(path string) bool { return !others(path) }), nil
}

func (f pastFolder) diff(from, to string) (*snapshot.Diff, error) {
	diff, err := f.store.Diff(from, to)
	if errors.Is(err, snapshot.ErrGone) {
		return nil, unusable("no_snapshot", "iteration %d: %v", f.iteration, err)
	}
	return diff, err
}

// shown returns paths of the folder as a client knows them.
func (f pastFolder) shown(paths []string) (shown []string) {
	for _, name := range paths {
		shown = append(shown, path.Join(f.way, name))
	}
	return shown
}
