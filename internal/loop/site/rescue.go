package site

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/text/quote"
)

// RescueOthers looks for the user's uncommitted changes that are gone, or uncommitted no longer. Agents do run `git add -A` and
// `git checkout .`, and write whole files anew. What is gone is saved and not put back, since the user may have dropped it.
func (t *Tree) RescueOthers(ctx context.Context, result *records.Result) error {
	diff := t.diff(t.Record.Start, result.End)
	if diff == nil {
		return nil
	}
	others := paths.Without(t.Record.Others, t.Bookkeeping(), t.moves.Others, t.setByUser)
	settled := paths.Where(others, func(path string) bool { return result.End.Stamps[path] == "" })
	// A file that is as it was, and no longer differs from HEAD, can only have been committed.
	swept := paths.Without(settled, result.Changed)
	if len(swept) > 0 && result.Committed {
		t.Receipts.Warn("the commits made during the iteration include changes that were there before it: %s", quote.List(swept))
	}
	// Git reports no change in a file that it is told to overlook, so any of those may have held the user's.
	shared := paths.Union(paths.Where(paths.Without(others, settled), paths.In(result.Changed)), result.Outside)
	lost := paths.Union(paths.Without(settled, swept), t.overwritten(ctx, diff.Only(paths.In(shared))))
	if len(lost) == 0 {
		return nil
	}
	saved, err := t.SavePatch(ctx, "uncommitted.patch", result.End, t.Record.Start, lost)
	if err != nil {
		return fmt.Errorf("the uncommitted changes to %s could not be saved: %w", quote.List(lost), err)
	}
	result.RescuePatch = saved
	t.Receipts.Warn("uncommitted changes to %s were discarded, overwritten, or changed and committed during the iteration; `git apply` of %s brings them back",
		quote.List(lost), saved)
	return nil
}

// overwritten returns the files that lose a line which no commit held when the iteration began. In doubt, it names a file.
func (t *Tree) overwritten(ctx context.Context, diff *snapshot.Diff) []string {
	if len(diff.Files) == 0 || t.Git == nil {
		return nil
	}
	gone := map[string]lineCounts{}
	if err := diff.EachOld(func(path string, old snapshot.Content) { gone[path] = countLines(old.Data) }); err != nil {
		return diff.Paths()
	}
	_ = diff.EachNew(func(path string, now snapshot.Content) { gone[path].dropThoseIn(now.Data) })
	maps.DeleteFunc(gone, func(_ string, lines lineCounts) bool { return len(lines) == 0 })
	shortened := slices.Sorted(maps.Keys(gone))
	committed := t.contentsIn(ctx, t.Record.Start.Commit, shortened)
	return paths.Where(shortened, func(path string) bool {
		gone[path].dropThoseIn(committed[path].Bytes())
		return len(gone[path]) > 0
	})
}

// lineCounts say how often a text has each line. Blank lines and indentation don't count, since a formatter changes those.
type lineCounts map[string]int

func countLines(text []byte) lineCounts {
	counts := lineCounts{}
	for line := range strings.Lines(string(text)) {
		counts[strings.TrimSpace(line)]++
	}
	delete(counts, "")
	return counts
}

// dropThoseIn forgets the lines that another text has at least as often.
func (c lineCounts) dropThoseIn(text []byte) {
	other := countLines(text)
	maps.DeleteFunc(c, func(line string, count int) bool { return other[line] >= count })
}
