package show

import (
	"fmt"
	"strings"

	"github.com/harnessd/harness/protocol"
)

// Patch returns the lines of a unified diff in colour, with nothing hidden.
func Patch(unified string) (lines []string) {
	for _, line := range Lines(Exact(strings.ReplaceAll(unified, "\r\n", "\n"))) {
		switch {
		case strings.HasPrefix(line, "+"):
			line = Good(line)
		case strings.HasPrefix(line, "-"):
			line = Bad(line)
		case !strings.HasPrefix(line, " "):
			line = Dim(line)
		}
		lines = append(lines, line)
	}
	return lines
}

// Review returns what a person needs to judge a task: the evidence, the agent's closing words, and the change.
func Review(task protocol.TaskDiff) (lines []string) {
	v := protocol.OrZero(task.Verification)
	for _, finding := range v.Findings {
		lines = append(lines, Warn("look: ")+Line(finding.Message))
	}
	for _, gate := range task.Gates {
		lines = append(lines, Mark(gate.OK)+" gate "+Line(gate.Command))
	}
	if len(v.ProvedBy) > 0 {
		lines = append(lines, Mark(true)+" fails without the change: "+Line(strings.Join(v.ProvedBy, ", ")))
	}
	for _, line := range Lines(Text(task.Summary)) {
		lines = append(lines, Accent("│ ")+line)
	}
	if len(task.Files) == 0 {
		lines = append(lines, "", "It changed no file.")
	}
	for _, file := range task.Files {
		title := Bold(Exact(file.Path)) + " " + Good(fmt.Sprint("+", file.Added)) + " " + Bad(fmt.Sprint("-", file.Removed))
		if file.Check {
			title += " " + Warn("a check")
		}
		lines = append(append(lines, "", title), Patch(withoutNames(file.Unified))...)
	}
	return lines
}

// withoutNames drops the lines of a patch's head that only name its file. Those about its mode stay.
func withoutNames(unified string) string {
	head, hunks, hasHunks := strings.Cut(unified, "\n@@")
	kept := ""
	for line := range strings.SplitSeq(strings.TrimSuffix(head, "\n"), "\n") {
		if word, _, _ := strings.Cut(line, " "); word != "diff" && word != "index" && word != "---" && word != "+++" {
			kept += line + "\n"
		}
	}
	switch {
	case unified == "":
		return "(too large to show)"
	case hasHunks:
		return kept + "@@" + hunks
	}
	return kept
}

// Rejection says what a rejection did.
func Rejection(id string, result protocol.RejectResult) []string {
	switch added := result.FollowUp; {
	case added != nil && added.TaskID != nil:
		return []string{Line(fmt.Sprintf("Task %s stays, and your comment is task %s.", id, *added.TaskID))}
	case added != nil:
		return []string{Line(fmt.Sprintf("Task %s stays, and your comment becomes a task once the attempt under way has ended.", id))}
	}
	lines := []string{Line(fmt.Sprintf("Task %s is open again. The commit %.7s takes its work back.", id, result.Commit))}
	if result.Commit == "" {
		lines[0] = Line(fmt.Sprintf("Task %s is open again. Its work was not found on this branch, so nothing was taken back. It stays on its own.", id))
	}
	if pull := result.PullRequest; pull != nil {
		lines = append(lines, Warn(Line(pull.URL+" still has that work. It is closed when the task's next pull request is opened.")))
	}
	for _, task := range result.BuiltOn {
		lines = append(lines, Warn(Line(fmt.Sprintf("Built on it, and still done: %s %s", task.ID, task.Title))))
	}
	return lines
}
