package records

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Markdown returns the report for a person. Titles and output in it stay text.
func Markdown(r protocol.Report) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Run %s\n\n", plain(r.RunID))
	ending := "not finished"
	if r.FinishedAt != nil {
		ending = strings.TrimSuffix(string(r.Reason)+": "+r.Detail, ": ") + ", after " + duration(r.FinishedAt.Sub(r.StartedAt).Seconds())
	}
	if r.Message != "" {
		ending += " (" + plain(r.Message) + ")"
	}
	fmt.Fprintf(&b, "%d of %d tasks are done.\n\n", r.Done, r.Total)
	opening := b.Len()
	writeReviews(&b, r.Tasks)
	writeAttention(&b, r)
	if b.Len() > opening {
		b.WriteString("## The run\n\n")
	}
	fmt.Fprintf(&b, "- Started: %s\n- Ended: %s\n- Iterations: %d\n- Tokens: %s\n- Cost: %s",
		r.StartedAt.Format(time.RFC3339), ending, r.Iterations, tokens(r.Usage), cost(r.CostUSD))
	if r.UnpricedTurns > 0 && r.CostUSD != nil {
		fmt.Fprintf(&b, ", plus %d turn(s) of unknown cost", r.UnpricedTurns)
	}
	b.WriteString("\n")
	writeTable(&b, r.Tasks)
	writeUnreached(&b, r.Unreached)
	for _, task := range r.Tasks {
		writeTask(&b, task)
	}
	return b.String()
}

// writeReviews comes first, since it is what the user must not miss.
func writeReviews(b *strings.Builder, rows []protocol.TaskReport) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(task protocol.TaskReport) bool { return levelOf(task) != protocol.VerificationNeedsReview })
	if len(rows) == 0 {
		return
	}
	b.WriteString("## Needs review\n\n")
	for _, task := range rows {
		fmt.Fprintf(b, "### %s\n\n", plain(task.ID+": "+task.Title))
		var diffs []string
		for _, finding := range task.Verification.Findings {
			fmt.Fprintf(b, "- %s\n", plain(finding.Message))
			if finding.Diff != "" && !slices.Contains(diffs, finding.Diff) {
				diffs = append(diffs, finding.Diff)
			}
		}
		for _, diff := range diffs {
			fmt.Fprintf(b, "\n%s\n", quote.Fence(quote.Printable(strings.TrimSuffix(diff, "\n"))))
		}
		b.WriteString("\n")
	}
}

func levelOf(task protocol.TaskReport) protocol.VerificationLevel {
	return protocol.OrZero(protocol.OrZero(task.Verification).Level)
}

func writeAttention(b *strings.Builder, r protocol.Report) {
	var lines []string
	for _, task := range r.Tasks {
		name := fmt.Sprintf("Task %s (%s)", task.ID, task.Title)
		if task.State != protocol.TaskDone && task.Reason != nil {
			lines = append(lines, fmt.Sprintf("%s is %s: %s", name, task.State, *task.Reason))
		}
		for _, patch := range task.RescuePatches {
			lines = append(lines, fmt.Sprintf("%s removed uncommitted changes of yours; git apply of %s brings them back", name, patch))
		}
		if task.Branch != "" {
			lines = append(lines, fmt.Sprintf("%s has work on the branch %s, which is not merged", name, task.Branch))
		}
		if len(task.SetAside) > 0 {
			patch := path.Join(task.ReceiptsDir, BlockedPatch)
			lines = append(lines, fmt.Sprintf("%s has changes that were taken out of the tree, and saved in %s: %s", name, patch, quote.List(task.SetAside)))
		}
		if len(task.LeftOut) > 0 {
			lines = append(lines, fmt.Sprintf("%s changed files that are not in its commit: %s", name, strings.Join(task.LeftOut, ", ")))
		}
		for _, finding := range protocol.OrZero(task.Verification).Findings {
			isBlind := finding.Kind == protocol.FindingAlreadyFailing && finding.Test == "" // the gate can't show what more is broken
			if (isBlind || finding.Kind == protocol.FindingFlaky) && levelOf(task) != protocol.VerificationNeedsReview {
				lines = append(lines, name+": "+finding.Message)
			}
		}
		for _, denial := range task.Denied {
			lines = append(lines, fmt.Sprintf("%s was denied: %s. %s", name, denial.Title, denial.Cure))
		}
	}
	for _, title := range r.Vanished {
		lines = append(lines, "This task vanished from the list: "+title)
	}
	for _, host := range r.RefusedHosts {
		lines = append(lines, sandbox.RefusalOf(host))
	}
	lines = append(lines, r.Warnings...)
	if len(lines) > 0 {
		b.WriteString("## Needs your attention\n\n" + bullets(lines) + "\n")
	}
}

// bullets lists the first of some lines. The JSON has them all.
func bullets(lines []string) (list string) {
	const most = 200
	for _, line := range lines[:min(len(lines), most)] {
		list += "- " + plain(line) + "\n"
	}
	if len(lines) > most {
		list += fmt.Sprintf("- and %d more\n", len(lines)-most)
	}
	return list
}

func writeUnreached(b *strings.Builder, unreached []protocol.TaskName) {
	var lines []string
	for _, task := range unreached {
		lines = append(lines, task.ID+": "+task.Title)
	}
	if len(lines) > 0 {
		b.WriteString("\n## Never reached\n\n" + bullets(lines))
	}
}

func writeWork(b *strings.Builder, task protocol.TaskReport) {
	if task.Summary != "" {
		fmt.Fprintf(b, "\nThe agent's closing message:\n\n%s\n", fenced(task.Summary))
	}
	var files []string
	for _, file := range task.Files {
		files = append(files, fmt.Sprintf("%s: +%d -%d", file.Path, file.Added, file.Removed))
	}
	if len(files) > 0 {
		b.WriteString("\nChanged:\n\n" + bullets(files))
	}
	if len(task.Failures) > 0 {
		b.WriteString("\nAttempts that did not finish it:\n\n" + bullets(task.Failures))
	}
}

// fenced keeps a program's or an agent's lines as text.
func fenced(text string) string { return quote.Fence(quote.Printable(ansi.Strip(text))) }

func writeTable(b *strings.Builder, rows []protocol.TaskReport) {
	if len(rows) == 0 {
		return
	}
	b.WriteString("\n## Tasks\n\n| task | state | level | agents | attempts | time | tokens | cost | commits |\n|---|---|---|---|---|---|---|---|---|\n")
	for _, task := range rows {
		commits := make([]string, len(task.Commits))
		for i, id := range task.Commits {
			commits[i] = id[:min(len(id), 10)]
		}
		used := "| | |"
		if task.Agent != "" {
			used = fmt.Sprintf("%s | %s | %s |", duration(task.DurationSeconds), tokens(task.Usage), cost(task.CostUSD))
		}
		agents := strings.Join(task.Agents, ", ")
		if task.Machine != "" {
			agents += " on " + task.Machine
		}
		fmt.Fprintf(b, "| %s | %s | %s | %s | %d | %s %s |\n", plain(task.ID+": "+task.Title), task.State, levelOf(task),
			plain(agents), task.Attempts, used, strings.Join(commits, " "))
	}
}

func writeTask(b *strings.Builder, task protocol.TaskReport) {
	if task.Agent == "" {
		return
	}
	fmt.Fprintf(b, "\n### %s\n\nReceipts: %s\n", plain(task.ID+": "+task.Title), plain(task.ReceiptsDir))
	if task.PullRequest != nil {
		fmt.Fprintf(b, "\nPull request: %s\n", plain(task.PullRequest.URL))
	}
	writeWork(b, task)
	if provedBy := protocol.OrZero(task.Verification).ProvedBy; len(provedBy) > 0 {
		fmt.Fprintf(b, "\nThese fail without the change: %s.\n", plain(strings.Join(provedBy, ", ")))
	}
	if len(task.Gates) == 0 {
		b.WriteString("\nNo gate ran.\n")
	}
	for _, gate := range task.Gates {
		verdict := "passed"
		if !gate.OK {
			verdict = fmt.Sprintf("failed with exit code %d", gate.ExitCode)
		}
		if gate.Tries > 1 {
			verdict += fmt.Sprintf(" on try %d", gate.Tries)
		}
		fmt.Fprintf(b, "\nGate %s: %s, in %s.\n", plain(gate.Command), verdict, duration(gate.DurationSeconds))
		const shownOutput = 1000
		if output := strings.TrimSpace(quote.Tail(ansi.Strip(gate.Output), shownOutput)); output != "" {
			fmt.Fprintf(b, "\n%s\n", fenced(output))
		}
	}
}

// plain makes one line of text in which Markdown and HTML find nothing to act on.
func plain(text string) string {
	var b strings.Builder
	for _, r := range quote.Flat(ansi.Strip(text)) {
		if strings.ContainsRune("\\`*[]<>|&~", r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

func duration(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
}

func tokens(usage *protocol.Usage) string {
	if usage == nil || usage.TotalTokens == nil {
		return "unknown"
	}
	return strconv.FormatInt(*usage.TotalTokens, 10)
}

func cost(usd *float64) string {
	if usd == nil {
		return "unknown"
	}
	return fmt.Sprintf("$%.4f", *usd)
}
