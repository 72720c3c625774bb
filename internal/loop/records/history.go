package records

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/harnessd/harness/internal/loop/tasks"
)

func olderHistory(stateFile string) string {
	return filepath.Join(filepath.Dir(stateFile), "logs", "history.jsonl")
}

// entriesByPosition sorts iterations by the place that their tasks have in list now.
func entriesByPosition(lines []json.RawMessage, list *tasks.List) map[int][]Entry {
	byPosition, positions := map[int][]Entry{}, map[tasks.Identity]int{}
	for _, line := range lines {
		var entry Entry
		if json.Unmarshal(line, &entry) != nil || entry.Title == "" || cmp.Or(entry.List, list.Key()) != list.Key() { // it is another tool's, or another list's
			continue
		}
		identity := tasks.Identity{ID: entry.TaskID, Title: entry.Title, Nth: entry.Nth}
		if _, known := positions[identity]; !known {
			positions[identity] = list.Match([]tasks.Identity{identity})[0]
		}
		// Where the list was not recorded, an id alone may be another list's.
		if i := positions[identity]; i >= 0 && (entry.List != "" || list.Tasks[i].Title == entry.Title) {
			byPosition[i] = append(byPosition[i], entry)
		}
	}
	return byPosition
}

// AttemptsThatFinished returns, by position in list, the last attempt that did each task, after the failed ones whose work it went on from.
func (s *State) AttemptsThatFinished(stateFile string, list *tasks.List) map[int][]Entry {
	older, _ := os.ReadFile(olderHistory(stateFile)) // there is none until the history is long
	var lines []json.RawMessage
	for line := range bytes.Lines(older) {
		lines = append(lines, line)
	}
	found := map[int][]Entry{}
	for position, entries := range entriesByPosition(slices.Concat(lines, s.history), list) {
		var soFar []Entry
		for _, entry := range entries {
			if soFar = append(soFar, entry); entry.Done {
				found[position] = soFar
			}
			if entry.Done || entry.Blocked {
				soFar = nil
			}
		}
	}
	return found
}

// FinishedAfter returns, by position in list, the attempts in the recent history that did a task later than first did.
func (s *State) FinishedAfter(first Entry, list *tasks.List) map[int]Entry {
	later := map[int]Entry{}
	for position, entries := range entriesByPosition(s.history, list) {
		for _, entry := range entries {
			if entry.Done && !entry.FinishedAt.Before(first.FinishedAt) {
				later[position] = entry
			}
		}
	}
	return later
}
