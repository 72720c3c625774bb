package loop

import (
	"context"
	"errors"
	"slices"

	"github.com/harnessd/harness/internal/loop/pulls"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/protocol"
)

// checkForge refuses a run that could not publish or follow, before it has cost anything.
func (r *Run) checkForge(ctx context.Context, b schedule.Board) error {
	params := r.record.Params
	if !params.Publish && !params.Follow {
		return nil
	}
	if params.Publish && !b.Settings.Git.AutoCommit && !r.isolated {
		return records.Refuse(records.ReasonBadConfig, errors.New("a pull request needs its task's commit; set git.auto_commit = true in ralph.toml"))
	}
	p, err := r.newPublisher(ctx, b)
	if err == nil {
		err = p.survey(ctx)
	}
	if err == nil && params.Follow && len(pulls.Followed(p.Record)) == 0 {
		return records.Refuse(records.ReasonNothingToDo, errors.New("no pull request of this clone's is open; open some with `harness pr`"))
	}
	return err
}

// publishFinished opens the pull requests that the run's tasks still lack, and notes those for which that fails.
func (c *coordinator) publishFinished(ctx context.Context) {
	if !c.record.Params.Publish || ctx.Err() != nil {
		return
	}
	b, err := c.boardUnder(c.opening.Settings)
	var p *publisher
	if err == nil {
		p, err = c.newPublisher(ctx, b)
	}
	if err != nil {
		c.WarnOnce("no pull request could be opened: %v", err)
		return
	}
	due := c.dueForPublishing(p.doneWork)
	if len(due) == 0 {
		return
	}
	done, err := p.publish(ctx, due, true)
	if err != nil {
		c.WarnOnce("no pull request could be opened yet: %v", err)
	}
	for _, one := range done {
		c.published[p.finished[p.keys[one.position]].Entry.AttemptID] = one.Problem == ""
		switch {
		case one.Problem != "":
			c.WarnOnce("task %s has no pull request yet: %s", one.ID, one.Problem)
		case one.Opened:
			c.Notify(protocol.LevelInfo, "task %s is in %s", one.ID, one.PullRequest.URL)
		}
	}
}

func (c *coordinator) dueForPublishing(h doneWork) []int {
	return slices.DeleteFunc(h.doneIn(c.ID()), func(position int) bool { return c.published[h.finisher(position).AttemptID] })
}
