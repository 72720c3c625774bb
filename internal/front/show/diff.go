package show

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/harnessd/harness/protocol"
)

// Diff returns what a change does, as coloured lines with no heading, and a count such as "+3 -1".
// A line has its number in the new file or, if it is removed, in the old.
func Diff(change protocol.Change) (lines []string, count string) {
	if change.Omitted != "" {
		return nil, Dim("(" + Line(change.Omitted) + ")")
	}
	const contextLines = 2
	before, after := protocol.OrZero(change.OldText), protocol.OrZero(change.NewText)
	diff, _ := udiff.ToUnifiedDiff("old", "new", before, udiff.Lines(before, after), contextLines) // its own edits fit
	digits := len(strconv.Itoa(max(strings.Count(before, "\n"), strings.Count(after, "\n")) + 1))
	add := func(number int, style func(string) string, text string) {
		text = strings.TrimSuffix(strings.TrimSuffix(text, "\r\n"), "\n")
		lines = append(lines, Dim(fmt.Sprintf("%*d ", digits, number))+style(Lines(Exact(text))[0]))
	}
	added, removed := 0, 0
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, Dim(fmt.Sprintf("%*s", digits, "⋮")))
		}
		old := hunk.FromLine
		for _, line := range hunk.Lines {
			switch line.Kind {
			case udiff.Insert:
				add(old+added-removed, Good, "+"+line.Content)
				added++
			case udiff.Delete:
				add(old, Bad, "-"+line.Content)
				old, removed = old+1, removed+1
			default:
				add(old+added-removed, Dim, " "+line.Content)
				old++
			}
		}
	}
	return lines, Good(fmt.Sprintf("+%d", added)) + " " + Bad(fmt.Sprintf("-%d", removed))
}

// Changes returns each file's name and diff.
func Changes(dir string, changes []protocol.Change) []string {
	var lines []string
	for _, change := range changes {
		diff, count := Diff(change)
		lines = append(append(lines, Bold(Path(dir, change.Path))+" "+count), diff...)
	}
	return lines
}

// Path returns a harmless path, without dir if it lies inside it.
func Path(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		path = rel
	}
	return strings.ReplaceAll(Exact(path), "\n", "␊")
}
