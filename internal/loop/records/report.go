package records

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/protocol"
)

// ReportFiles are the paths of one run's records.
type ReportFiles struct{ Log, JSON, Markdown string }

// ReportFiles returns where the project keeps the records of a run.
func (p Project) ReportFiles(runID string) ReportFiles {
	base := filepath.Join(p.Dir, ".ralph", "reports", runID)
	return ReportFiles{Log: base + ".jsonl", JSON: base + ".json", Markdown: base + ".md"}
}

type logLine struct {
	Version int `json:"version"`
	Entry
}

// Add logs an iteration. The line ending goes first, which parts it from a line that a crash tore.
func (f ReportFiles) Add(entry Entry) error {
	data, err := json.Marshal(logLine{Version, entry})
	if err != nil {
		return err
	}
	return Append(f.Log, append([]byte("\n"), data...))
}

// Entries returns the iterations logged so far. Of one that was logged again after a crash, the later line counts.
func (f ReportFiles) Entries() []Entry {
	data, _ := os.ReadFile(f.Log) // there is none before the first iteration
	var entries []Entry
	position := map[int]int{}
	for text := range bytes.Lines(data) {
		var line logLine
		if json.Unmarshal(text, &line) != nil {
			continue
		}
		if i, again := position[line.Iteration]; again {
			entries[i] = line.Entry
		} else {
			position[line.Iteration], entries = len(entries), append(entries, line.Entry)
		}
	}
	return entries
}

// Write stores the report in both forms.
func (f ReportFiles) Write(r protocol.Report) error {
	if err := WriteJSON(f.JSON, r, Crash); err != nil {
		return err
	}
	return Replace(f.Markdown, []byte(Markdown(r)), Crash)
}

// FillReport completes r from a run's iterations and the list as it stands: infos, which are in list's order.
func FillReport(r *protocol.Report, entries []Entry, list *tasks.List, infos []protocol.TaskInfo) {
	r.Version, r.Iterations, r.Total = Version, len(entries), len(infos)
	r.Tasks, r.Vanished = []protocol.TaskReport{}, []string{}
	var total Spend
	var worked []tasks.Identity
	row := map[tasks.Identity]int{}
	for _, entry := range entries {
		key := tasks.Identity{Title: entry.Title, Nth: entry.Nth}
		if _, seen := row[key]; !seen {
			row[key], r.Tasks = len(r.Tasks), append(r.Tasks, newRow(entry.TaskID, entry.Title))
			worked = append(worked, tasks.Identity{ID: entry.TaskID, Title: entry.Title, Nth: entry.Nth})
		}
		addAttempt(&r.Tasks[row[key]], entry)
		total, r.Vanished = total.Plus(entry.Spend), append(r.Vanished, entry.Vanished...)
	}
	r.Usage, r.CostUSD, r.UnpricedTurns = total.Usage, total.CostUSD, total.Unpriced

	listed := map[int]bool{}
	for i, position := range list.Match(worked) {
		if position >= 0 {
			info := infos[position]
			r.Tasks[i].ID, r.Tasks[i].State, r.Tasks[i].Reason, listed[position] = info.ID, info.State, info.Reason, true
			r.Tasks[i].PullRequest = info.PullRequest
			r.Tasks[i].Verification = Shown(*r.Tasks[i].Verification, info.State == protocol.TaskDone)
		}
	}
	for i, info := range infos {
		if info.State == protocol.TaskDone {
			r.Done++
		}
		if !listed[i] && info.State == protocol.TaskOpen {
			r.Unreached = append(r.Unreached, protocol.TaskName{ID: info.ID, Title: info.Title})
		}
		if !listed[i] && info.State != protocol.TaskDone && info.State != protocol.TaskOpen {
			task := newRow(info.ID, info.Title)
			task.State, task.Reason = info.State, info.Reason
			r.Tasks = append(r.Tasks, task)
		}
	}
}

func newRow(id, title string) protocol.TaskReport {
	return protocol.TaskReport{
		ID: id, Title: title, State: protocol.TaskOpen, Verification: Shown(protocol.Verification{}, false),
		Agents: []string{}, Gates: []protocol.GateReport{}, Commits: []string{}, LeftOut: []string{},
	}
}

func addAttempt(task *protocol.TaskReport, entry Entry) {
	if !entry.Uncharged {
		task.Attempts++
	}
	if entry.Done {
		task.State = protocol.TaskDone
	} else {
		task.Failures = append(task.Failures, entry.Reason)
	}
	task.Summary = cmp.Or(entry.Summary, task.Summary)
	for _, agent := range entry.Agents {
		if !slices.Contains(task.Agents, agent) {
			task.Agents = append(task.Agents, agent)
		}
	}
	for _, denial := range entry.Denied {
		if !slices.Contains(task.Denied, denial) {
			task.Denied = append(task.Denied, denial)
		}
	}
	if entry.RescuePatch != "" {
		task.RescuePatches = append(task.RescuePatches, entry.RescuePatch)
	}
	if len(entry.Gates) > 0 {
		task.Gates = entry.Gates
	}
	task.Agent, task.Machine, task.Branch, task.ReceiptsDir = entry.Agent, entry.Machine, entry.Branch, entry.ReceiptsDir
	task.Verification, task.SetAside = Shown(entry.Verification, entry.Done), entry.SetAside
	task.DurationSeconds += entry.Seconds
	task.Usage, task.CostUSD = task.Usage.Plus(entry.Usage), protocol.Sum(task.CostUSD, entry.CostUSD)
	task.Commits, task.LeftOut = append(task.Commits, entry.Commits...), append(task.LeftOut, entry.LeftOut...)
}
