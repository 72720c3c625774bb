package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/harnessd/harness/internal/loop/forge"
	"github.com/harnessd/harness/internal/loop/pulls"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// A following is the state of a run whose tasks are the open pull requests.
type following struct {
	desk    *pulls.Desk
	due     time.Time // for the next look at the forge
	outages int       // looks in a row that it has not answered
}

// pullsBoard looks at the forge if that is due, and returns the pull requests as tasks.
func (c *coordinator) pullsBoard(ctx context.Context) (b schedule.Board, err error) {
	f := &c.following
	if f.desk == nil {
		if f.desk, _, err = c.desk(ctx, c.opening.Settings); err != nil {
			return b, err
		}
	}
	if !time.Now().Before(f.due) {
		c.lookAtForge(ctx)
	}
	return pulls.Board(f.desk.Record, c.opening.Settings)
}

func (c *coordinator) lookAtForge(ctx context.Context) {
	const perInterval, slowest = 5, 15 * time.Minute // more pull requests are asked about less often, to stay inside the forge's limits
	f, followed := &c.following, pulls.Followed(c.following.desk.Record)
	interval := c.opening.Settings.Forge.Poll.Duration() * time.Duration(1+max(len(followed)-1, 0)/perInterval)
	for _, pull := range followed {
		if ctx.Err() != nil || slices.ContainsFunc(c.busy(), func(task tasks.Identity) bool { return task.ID == pulls.TaskID(pull) }) {
			continue
		}
		wasStuck := pull.Stuck
		err := f.desk.Attend(ctx, pull)
		if pull.Stuck != "" && pull.Stuck != wasStuck {
			c.Warn("%s is left to you: %s", pull.URL, pull.Stuck)
			c.announce(ctx, News{Kind: NewsBlocked, Message: pull.Stuck, TaskID: pulls.TaskID(pull), Title: pull.Task.Title})
		}
		if away, passes := errors.AsType[*forge.Unavailable](err); passes {
			f.due = time.Now().Add(max(time.Until(away.Until), min(interval<<min(f.outages, 10), slowest)))
			f.outages++
			c.noteWait(ctx, protocol.RunWait{Until: f.due.UTC().Truncate(time.Second), Reason: "the forge can't be asked now (" + away.Error() + ")"})
			return
		}
		if err != nil && ctx.Err() == nil {
			c.WarnOnce("%s: %v", pull.URL, err)
		}
	}
	f.due, f.outages = time.Now().Add(interval), 0
}

// awaitNews is the decision of a run that follows, and has nothing to do just now.
func (c *coordinator) awaitNews() schedule.Decision {
	f := &c.following
	open := len(pulls.Followed(f.desk.Record))
	if left := f.desk.Leftovers(); open == 0 && len(left) > 0 {
		return schedule.Decision{End: &records.Ending{Reason: protocol.ReasonNoProgress, Message: "no pull request is left to follow, but " + quote.List(left)}}
	}
	if open == 0 {
		return schedule.Decision{End: &records.Ending{Reason: protocol.ReasonComplete, Message: "every pull request is merged or closed"}}
	}
	if f.outages == 0 && len(c.busy()) == 0 {
		c.mu.Lock()
		c.now.wait = protocol.RunWait{Until: f.due.UTC(), Reason: fmt.Sprintf("it follows %d pull request(s), which need nothing now", open)}
		c.mu.Unlock()
	}
	return schedule.Decision{Until: f.due}
}

// roundOf returns what a task of a run that follows is for, and nil in any other run.
func (r *Run) roundOf(task tasks.Identity) *records.Round {
	if !r.record.Params.Follow {
		return nil
	}
	i := slices.IndexFunc(r.pullRecord.All, func(pull *records.Pull) bool { return pulls.TaskID(pull) == task.ID })
	return r.pullRecord.All[i].Round
}

// enterRound books an iteration with its pull request, and leaves what is remembered of the project's own tasks as it is.
func (r *Run) enterRound(it *records.Iteration) error {
	record, err := r.pulls()
	if err != nil {
		return err
	}
	record.Enter(it)
	entry := it.Entry
	entry.List = it.ListPath
	return cmp.Or(record.Save(), r.memory.Add(entry))
}
