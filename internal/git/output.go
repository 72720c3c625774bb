package git

import (
	"slices"
	"strconv"
	"strings"
)

// A git that is killed or runs out of time leaves its output cut off anywhere. The readers in this file
// pass over a record that is not whole, and their callers return the command's error.

// fields splits the output of a command that was given -z. It leaves out a last field that lacks its end.
func fields(out string) []string {
	whole := out[:strings.LastIndexByte(out, 0)+1]
	return slices.DeleteFunc(strings.Split(whole, "\x00"), func(field string) bool { return field == "" })
}

// indexEntriesIn reads git ls-files --stage -z.
func indexEntriesIn(out string) Entries {
	entries := make(Entries, 0, strings.Count(out, "\x00"))
	for _, line := range fields(out) {
		if columns, path, found := strings.Cut(line, "\t"); found && len(columns) > len(" 0") {
			entries = append(entries, Entry{Path: path, Object: columns[:len(columns)-len(" 0")]})
		}
	}
	// A file with a conflict is there once for each side.
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Path == b.Path })
}

// treeEntriesIn reads git ls-tree -z.
func treeEntriesIn(out string) (entries Entries) {
	for _, line := range fields(out) {
		about, name, _ := strings.Cut(line, "\t")
		if columns := strings.Fields(about); len(columns) == 3 {
			entries = append(entries, Entry{Path: name, Object: columns[0] + " " + columns[2]})
		}
	}
	return entries
}

// commitsIn reads the log that [Repo.Since] asks for.
func commitsIn(out string) (commits []Logged) {
	for _, entry := range fields(out) {
		lines := append(strings.Split(entry, "\n"), "", "")
		if ids := strings.Fields(lines[0]); len(ids) > 0 {
			commits = append(commits, Logged{ID: ids[0], Subject: lines[1], Attempt: lines[2], Merge: len(ids) > 2})
		}
	}
	return commits
}

// reflogIn reads the log that [Repo.Moves] asks for. Each entry has three lines: the commit, the action and the subject.
func reflogIn(out string) []string {
	return slices.DeleteFunc(fields(out), func(entry string) bool { return strings.Count(entry, "\n") < 2 })
}

// changesIn reads a raw diff that was made with -z and --no-renames.
func changesIn(out string) (changes []treeChange) {
	for pair := range slices.Chunk(fields(out), 2) {
		if columns := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(pair) == 2 && len(columns) >= 4 {
			changes = append(changes, treeChange{path: pair[1], old: columns[0] + " " + columns[2], new: columns[1] + " " + columns[3]})
		}
	}
	return changes
}

// spansIn reads git rev-list --parents.
func spansIn(out string) (spans []Span) {
	for line := range strings.Lines(out) {
		ids := append(strings.Fields(line), "") // the first commit has no parent
		switch last := len(spans) - 1; {
		case len(ids) == 1:
		case last >= 0 && spans[last].To == ids[1]:
			spans[last].To = ids[0]
		default:
			spans = append(spans, Span{From: ids[1], To: ids[0]})
		}
	}
	return spans
}

// statsIn reads a diff that was made with --numstat -z.
func statsIn(out string) (stats []FileStat) {
	for _, entry := range fields(out) {
		if columns := strings.SplitN(entry, "\t", 3); len(columns) == 3 {
			added, _ := strconv.Atoi(columns[0]) // it is a dash for a binary file
			removed, _ := strconv.Atoi(columns[1])
			stats = append(stats, FileStat{columns[2], added, removed})
		}
	}
	return stats
}

// patchesIn splits a patch into one for each file.
func patchesIn(out string) (patches []string) {
	const start = "diff --git "
	previous := ""
	for i, rest := range strings.Split("\n"+strings.TrimSuffix(out, "\n"), "\n"+start)[1:] {
		patch := start + rest + "\n"
		if names, _, _ := strings.Cut(rest, "\n"); i > 0 && names == previous { // a file that became a link has two
			patches[len(patches)-1] += patch
		} else {
			patches, previous = append(patches, patch), names
		}
	}
	return patches
}
