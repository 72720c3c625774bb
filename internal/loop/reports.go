package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/pulls"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Report tells what a run did, or has done so far. An empty id asks for the latest.
func (p *Project) Report(ctx context.Context, env []string, runID string) (protocol.ReportResult, error) {
	if runID != "" && records.Slug(runID) != runID {
		return protocol.ReportResult{}, protocol.Errorf(protocol.ErrInvalidParams, "runId: %.80q is not the id of a run", runID)
	}
	var record records.Run
	var r protocol.Report
	if records.ReadJSON(p.Private(git.Find(p.Dir)).RunFile(), &record) == nil && cmp.Or(runID, record.RunID) == record.RunID && !record.Reported {
		b, _ := p.look(ctx, env) // with a broken list, the run's own iterations are still worth telling
		r = p.report(record, b, git.Find(p.Dir).With(env, 0))
	} else if err := records.ReadJSON(p.ReportFiles(cmp.Or(runID, p.latestReport())).JSON, &r); errors.Is(err, fs.ErrNotExist) {
		return protocol.ReportResult{}, records.Refuse(records.ReasonNoReport, fmt.Errorf("no report of %s in .ralph/reports; each run writes one", cmp.Or(runID, "any run")))
	} else if err != nil {
		return protocol.ReportResult{}, records.Refuse(records.ReasonNoReport, err)
	}
	return protocol.ReportResult{Report: r, Markdown: records.Markdown(r)}, nil
}

// latestReport relies on run ids, which sort by time.
func (p *Project) latestReport() string {
	latest := "latest"
	entries, _ := os.ReadDir(p.Path(".ralph/reports"))
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			latest = id
		}
	}
	return latest
}

func (p *Project) report(record records.Run, b schedule.Board, repo *git.Repo) protocol.Report {
	r := protocol.Report{RunID: record.RunID, Agent: record.Params.Agent, StartedAt: record.StartedAt, Reason: protocol.ReasonUnknown, SessionID: record.Session}
	r.RefusedHosts, r.Warnings = record.RefusedHosts, record.Warnings
	known, _ := p.Private(repo).Pulls() // publishing says what is wrong with it
	if record.Params.Follow {
		b, _ = pulls.Board(known, cmp.Or(b.Settings, config.Default())) // the run's own iterations are still worth telling
	}
	if b.List == nil {
		b.List = &tasks.List{}
	}
	records.FillReport(&r, p.ReportFiles(record.RunID).Entries(), b.List, infosOf(b, known))
	state, err := p.readState()
	if repo == nil || b.Settings == nil || err != nil {
		return r
	}
	bookkeeping := p.bookkeeping(repo, b)
	done := sync.OnceValue(func() doneWork { return p.doneWorkOf(b, state) })
	iter.ForEach(r.Tasks, func(task *protocol.TaskReport) {
		if record.Params.Follow && task.Branch != "" && !repo.HasBranch(task.Branch) { // it has been pushed
			task.Branch = ""
		}
		if task.State != protocol.TaskDone {
			return
		}
		if task.Branch != "" && len(task.Commits) == 0 {
			f, _ := done().find(repo, task.ID) // its branch may be gone
			task.Commits = append(task.Commits, f.commits...)
		}
		task.Files, _ = statsOf(repo, task.Commits, bookkeeping) // the rest is still worth telling
	})
	return r
}

func (r *Run) writeReport(end records.Ending) string {
	b, _ := r.boardUnder(r.opening.Settings) // with a broken list, the run's own iterations are still worth telling
	r.mu.Lock()
	record := r.record
	r.mu.Unlock()
	summary := r.project.report(record, b, r.repo)
	summary.FinishedAt = new(time.Now().UTC().Truncate(time.Millisecond))
	summary.Reason, summary.Detail, summary.Message = end.Reason, end.Detail, end.Message
	budget, _ := r.budget.Limits()
	summary.BudgetUSD = protocol.NonZero(budget)
	files := r.project.ReportFiles(r.ID())
	err := r.project.CheckThere()
	if err == nil {
		err = files.Write(summary)
	}
	r.writeJobSummary(summary)
	if err != nil {
		r.Warn("the run's report could not be written: %v", err)
		return ""
	}
	return files.Markdown
}

// writeJobSummary adds the report to the page of a job of GitHub Actions, or of a forge that follows it.
func (r *Run) writeJobSummary(report protocol.Report) {
	const longest = 1000 << 10 // GitHub drops a summary of more than a mebibyte
	file := proc.Getenv(r.env, "GITHUB_STEP_SUMMARY")
	if file == "" {
		return
	}
	if err := records.Append(file, []byte(quote.CutEnd(records.Markdown(report), longest)+"\n")); err != nil {
		r.Warn("the job's summary could not be written: %v", err)
	}
}
