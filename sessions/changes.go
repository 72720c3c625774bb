package sessions

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/protocol"
)

// Diff returns what an iteration changed or, if it has not ended, has changed so far. 0 means the last.
func (s *Session) Diff(ctx context.Context, iteration int) (protocol.ChangesResult, error) {
	turn, err := s.pastTurn(iteration)
	if err != nil {
		return protocol.ChangesResult{}, err
	}
	shown := changeSet{ChangesResult: protocol.ChangesResult{Iteration: turn.Iteration, Root: turn.Root}}
	for _, f := range turn.folders {
		diff, err := f.own(ctx)
		if err != nil {
			return shown.ChangesResult, err
		}
		shown.add(f, diff)
		unsure := slices.DeleteFunc(f.Doubts.Unsure, func(path string) bool { return f.undone[path] })
		shown.Unsure = append(shown.Unsure, f.shown(unsure)...)
		shown.LeftOut = append(shown.LeftOut, f.shown(f.Doubts.Others)...)
		shown.Kept = append(shown.Kept, f.shown(f.Doubts.Kept())...)
	}
	return shown.result(true)
}

// DiffAll returns what the session's turns have changed together, less what is undone.
// A file goes from how the first of them found it to how the last left it.
func (s *Session) DiffAll(ctx context.Context) (protocol.ChangesResult, error) {
	turns, err := s.pastTurns()
	shown := changeSet{ChangesResult: protocol.ChangesResult{Root: s.folders[0].root}}
	if err != nil {
		return shown.ChangesResult, err
	}
	for i, turn := range turns {
		shown.Iteration = turn.Iteration
		// What is on disk now is the work of a turn with no ending only if no turn has come since.
		if !turn.Unbegun && (turn.Before == "" || turn.After == "" && i < len(turns)-1) {
			shown.Message = "Some turns were not recorded to their end, and their changes are left out."
			continue
		}
		for _, f := range turn.folders {
			diff, err := f.own(ctx)
			if err != nil {
				return shown.ChangesResult, err
			}
			shown.add(f, diff.Only(func(path string) bool { return !f.undone[snapshot.AsStored(path)] }))
		}
	}
	return shown.result(true)
}

// A changeSet gathers diffs of one or more folders into one reply.
type changeSet struct {
	protocol.ChangesResult
	roots  []string
	series map[string]snapshot.Series
}

func (c *changeSet) add(f pastFolder, diff *snapshot.Diff) {
	if c.series == nil {
		c.series = map[string]snapshot.Series{}
	}
	if c.series[f.Root] == nil {
		c.roots = append(c.roots, f.Root)
	}
	c.series[f.Root] = append(c.series[f.Root], diff)
}

func (c *changeSet) result(withUnified bool) (protocol.ChangesResult, error) {
	c.Changes = []protocol.Change{}
	var unified strings.Builder
	for _, root := range c.roots {
		for _, diff := range c.series[root].Net() {
			diff = diff.Under(wayTo(root, c.Root))
			changes, err := diff.Changes()
			if err != nil {
				return c.ChangesResult, err
			}
			if c.Changes = append(c.Changes, changes...); !withUnified {
				continue
			}
			text, err := diff.Unified()
			if err != nil {
				return c.ChangesResult, err
			}
			unified.WriteString(text)
		}
	}
	if withUnified {
		c.Unified = new(unified.String())
	}
	return c.ChangesResult, nil
}

// wayTo returns the path of a folder from root, such as ../lib, or its whole path if there is none.
func wayTo(dir, root string) string {
	if relative, err := filepath.Rel(root, dir); err == nil {
		dir = relative
	}
	return filepath.ToSlash(dir)
}

// among returns the test for the paths of a stored list.
func among(paths []string) func(string) bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[snapshot.AsStored(path)] = true
	}
	return func(path string) bool { return set[snapshot.AsStored(path)] }
}
