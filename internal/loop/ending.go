package loop

import (
	"fmt"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// qualify adds to a run's end what the user would be sorry not to have been told.
func (c *coordinator) qualify(end records.Ending, b schedule.Board) *records.Ending {
	if c.record.Params.Follow {
		return &end
	}
	complete := end.Reason == protocol.ReasonComplete
	if complete {
		c.qualifyComplete(&end, b)
	}
	if len(c.leftOut) > 0 {
		end.Message += "; no commit holds the tasks' changes to " + quote.List(c.leftOut)
	}
	if lacking := c.unpublished(); len(lacking) > 0 {
		end.Message += "; these tasks have no pull request yet, which `harness pr` tries again: " + quote.List(lacking)
		if complete {
			end.Detail = "unpublished"
		}
	}
	return c.namePassedOver(&end)
}

func (c *coordinator) qualifyComplete(end *records.Ending, b schedule.Board) {
	var unmerged, gone []string
	for _, task := range b.List.Tasks {
		memory := b.Memory[task.ID]
		if branch := site.UnmergedBranch(c.repo, memory); branch != "" {
			unmerged = append(unmerged, branch)
		} else if c.lostItsBranch(b, memory) {
			gone = append(gone, fmt.Sprintf("git branch %s %.12s", memory.Branch, memory.Tip))
		}
	}
	switch {
	case len(gone) > 0:
		end.Detail, end.Message = "unmerged", "every task is ticked, but branches were deleted whose work this one lacks; bring them back with: "+quote.List(gone)
		if len(unmerged) > 0 {
			end.Message += "; these wait for you to merge them: " + quote.List(unmerged)
		}
	case len(unmerged) > 0:
		end.Detail, end.Message = "unmerged", "every task is done; these branches wait for you to merge them: "+quote.List(unmerged)
	case c.vanished:
		end.Detail, end.Message = "tasks_vanished", "every task in the list is done, but some vanished from it; the report names them"
	case len(c.leftOut) > 0:
		end.Detail = "left_out"
	}
}

// lostItsBranch reports whether a task's branch was deleted unmerged. A squash or a rebase counts as a merge: it has changed the task's files since.
func (c *coordinator) lostItsBranch(b schedule.Board, task records.Task) bool {
	if task.Tip == "" || c.repo == nil || c.repo.HasBranch(task.Branch) || c.repo.Contains(task.Tip) {
		return false
	}
	own, err := c.repo.Changed(task.Base, task.Tip)
	since, sinceErr := c.repo.Changed(task.Base, "HEAD")
	untouched := paths.Without(own, since, c.project.bookkeeping(c.repo, b))
	return err == nil && sinceErr == nil && len(untouched) > 0
}

// unpublished returns the tasks that a run which publishes has finished, and has opened nothing for.
func (c *coordinator) unpublished() (ids []string) {
	if !c.record.Params.Publish {
		return nil
	}
	b, _ := c.boardUnder(c.opening.Settings) // of a broken list, the run's end says what is wrong
	h := c.finishedTasks(b)
	for _, position := range c.dueForPublishing(h) {
		ids = append(ids, b.List.Tasks[position].ID)
	}
	return ids
}
