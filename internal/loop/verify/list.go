package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/quote"
)

// guardList reads the agent's claim from the list at its site, and undoes what else it did there that it may not.
func guardList(ctx context.Context, c *Candidate) ([]records.Finding, error) {
	t := c.Site.Tree()
	job := t.Baseline(ctx)
	if job == nil {
		c.Overtaken = true
		c.Excuse("someone else's commit finished or removed the task meanwhile")
		return nil, nil
	}
	c.baseline = job
	after, err := readList(t)
	fault := faultOf(job, after, err)
	if job != t.Job && faultOf(t.Job, after, err) == "" { // a reset may have left the file as it was
		fault = ""
	}
	switch {
	case c.untrusted && err != nil:
		return nil, nil // the run stops in any case, and the next says what is wrong with the list
	case c.untrusted:
		return nil, reopenOthers(c, after)
	case t.IsLater(t.ListFile): // the user has been at it since a crash, so it is not put back whole
		if err != nil {
			return nil, err
		}
	case fault != "":
		saved, err := t.Reject(t.ListFile, &job.List, c.Result)
		return c.putBack("task list", "%s; the list was put back, and the change is in %s", fault, saved), err
	}
	if job == t.Job {
		c.Site.ListEdited(after, c.Result)
	}
	var findings []records.Finding
	if own := job.Match(after)[job.Position]; own >= 0 {
		ticked := after.Tasks[own].State == tasks.Done
		c.Claimed, c.ticked, c.unticked = c.Claimed || ticked, c.ticked || ticked, c.ticked && !ticked
		if after.Tasks[own].State == tasks.Blocked && c.Stands() {
			findings = []records.Finding{{Final: true, Reason: "the agent marked the task blocked: " + quote.Line(c.Outcome.Text, 400)}}
		}
	}
	return findings, reopenOthers(c, after)
}

// Baseline returns the job under the list that the agent's is compared with: its own, or one that others have committed since.
func (c *Candidate) Baseline() *records.Job { return cmp.Or(c.baseline, c.Site.Tree().Job) }

func readList(t *site.Tree) (*tasks.List, error) {
	list, err := t.TaskList()
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s is gone", t.Job.ListPath)
	}
	if err != nil {
		return nil, err
	}
	return list, list.Check()
}

// faultOf says why the list as the agent left it can't be kept, or is empty.
func faultOf(job *records.Job, after *tasks.List, readErr error) string {
	if readErr != nil {
		return fmt.Sprintf("the task list was broken during the iteration (%v)", readErr)
	}
	for i, position := range job.Match(after) {
		was := &job.Before().Tasks[i]
		lostItsTick := position < 0 && was.Title == job.Task().Title || position >= 0 && after.Tasks[position].State != tasks.Done
		switch {
		case was.State == tasks.Done && lostItsTick && job.Before().SharesTitle(i):
			// Only their order tells such tasks apart, so an old tick would pass for a new one.
			return fmt.Sprintf("the tasks that share the title %q were rearranged during the iteration", quote.Line(was.Title, 200))
		case position < 0 && (i == job.Position || len(was.Verify) > 0 && was.State != tasks.Done):
			return fmt.Sprintf("task %s (%s) vanished from the list during the iteration", was.ID, quote.Line(was.Title, 200))
		case position >= 0 && !slices.Equal(was.Verify, after.Tasks[position].Verify):
			return fmt.Sprintf("the Verify line of task %s was changed during the iteration", was.ID)
		}
	}
	return ""
}

// reopenOthers takes back every tick of this iteration but that of its own task.
func reopenOthers(c *Candidate, after *tasks.List) error {
	t := c.Site.Tree()
	positions := t.Job.Match(after)
	earlier := make([]tasks.Mark, len(after.Tasks))
	for _, job := range []*records.Job{t.Job, c.Baseline()} {
		for i, position := range job.Match(after) {
			if position >= 0 && earlier[position].State != tasks.Done {
				earlier[position] = job.Before().Tasks[i].Mark()
			}
		}
	}
	marks := map[int]tasks.Mark{}
	var titles []string
	for i, task := range after.Tasks {
		if task.State == tasks.Done && earlier[i].State != tasks.Done && i != positions[t.Job.Position] {
			marks[i], titles = cmp.Or(earlier[i], tasks.Mark{State: tasks.Open}), append(titles, task.Title)
		}
	}
	if len(marks) == 0 {
		return nil
	}
	t.Receipts.Warn("these tasks were ticked during another's iteration, and were reopened: %s", quote.List(titles))
	next, err := after.With(marks)
	if err != nil {
		_, err = t.Reject(t.ListFile, &c.Baseline().List, c.Result)
		return err
	}
	return records.Replace(t.ListFile, next.Source, records.PowerLoss)
}
