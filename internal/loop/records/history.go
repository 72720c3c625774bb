package records

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/harnessd/harness/internal/loop/tasks"
)

// entriesByPosition sorts iterations by the place that their tasks have in list now.
func entriesByPosition(lines [][]byte, list *tasks.List) map[int][]Entry {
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
	found := map[int][]Entry{}
	for position, entries := range entriesByPosition(s.wholeHistory(stateFile), list) {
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

// Attempts returns every attempt at a task, oldest first.
func (s *State) Attempts(stateFile string, list *tasks.List, position int) []Entry {
	return entriesByPosition(s.wholeHistory(stateFile), list)[position]
}

// Finishers returns every attempt that has done a task, oldest first.
func (s *State) Finishers(stateFile string, list *tasks.List, position int) []Entry {
	return slices.DeleteFunc(s.Attempts(stateFile, list, position), func(entry Entry) bool { return !entry.Done })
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
