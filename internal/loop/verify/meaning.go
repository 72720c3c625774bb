package verify

import (
	"context"
	"fmt"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// guardMeaning keeps each task's dependencies and criteria. It runs before [guardList], to which
// a number that an insertion has shifted may look like a cycle, and leaves a broken list to that.
func guardMeaning(ctx context.Context, c *Candidate) ([]records.Finding, error) {
	t := c.Site.Tree()
	job := t.Baseline(ctx)
	if job == nil || c.untrusted || t.IsLater(t.ListFile) {
		return nil, nil
	}
	edited, err := t.TaskList()
	if faultOf(job, edited, err) != "" {
		return nil, nil
	}
	if job != t.Job && lostMeaning(t.Job.Before(), edited) == "" && faultOf(t.Job, edited, nil) == "" {
		return nil, nil // a reset may have left the file as it was
	}
	renumbered := job.Before().Renumber(edited)
	if loss := lostMeaning(job.Before(), renumbered); loss != "" {
		saved, err := t.Reject(t.ListFile, &job.List, c.Result)
		return c.putBack("task list", "%s; the list was put back, and the change is in %s", loss, saved), err
	}
	if renumbered == edited {
		return nil, nil
	}
	t.Receipts.Notify(protocol.LevelInfo, "tasks moved in %s, so its dependencies were renumbered to name the same tasks as before", job.ListPath)
	return nil, records.Replace(t.ListFile, renumbered.Source, records.PowerLoss)
}

// lostMeaning says what a later version of the list no longer asks for, or is empty.
func lostMeaning(before, after *tasks.List) string {
	if task, needed := before.LostDependency(after); task != nil {
		return fmt.Sprintf("task %s (%s) lost its dependency on %q during the iteration, and a dependency must stay on the same task",
			task.ID, quote.Line(task.Title, 200), quote.Line(needed.Title, 200))
	}
	if task, criterion := before.LostCriterion(after); task != nil {
		return fmt.Sprintf("the criterion %q of task %s was changed or removed during the iteration, and criteria may only be ticked or added to",
			quote.Line(criterion, 200), task.ID)
	}
	return ""
}
