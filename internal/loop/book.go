package loop

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/loop/tasks/tracker"
	"github.com/harnessd/harness/internal/proc"
)

// book closes the sites, and enters the iteration in the tracker, the run's log and state.json.
// Removing its record is the last act, so after any error or crash the next owner of the lock books it again.
func (it *iteration) book(ctx context.Context) (records.Phase, error) {
	r := it.run
	err := it.closeSites(ctx)
	if err == nil {
		err = it.tellTracker(context.WithoutCancel(ctx))
	}
	if err == nil && !it.Lone {
		err = r.project.ReportFiles(it.Entry.RunID).Add(it.Entry)
	}
	if err != nil {
		return it.Phase, err
	}
	if err := it.remember(); err != nil {
		return it.Phase, err
	}
	if err := os.Remove(it.file.Path); err != nil {
		return it.Phase, err
	}
	return records.Over, nil
}

func (it *iteration) remember() (err error) {
	r := it.run
	if it.Round != nil {
		err = r.enterRound(&it.Iteration)
	} else {
		list, _ := r.project.readList(r.project.Path(it.ListPath), it.Format) // of a broken one, the next decision says what is wrong
		err = r.memory.Enter(&it.Iteration, list)
	}
	return errors.Join(err, r.memory.Save(r.project.StateFile()))
}

func (it *iteration) closeSites(ctx context.Context) (err error) {
	calm, cancel := proc.WithGrace(ctx, site.CleanUpTime)
	defer cancel()
	for _, e := range it.entrants {
		aftermath, closeErr := e.site.Close(calm, &it.Iteration, it.resultOf(e))
		err = errors.Join(err, closeErr)
		if e == it.decider() {
			it.aftermath = aftermath
		}
	}
	if left := it.aftermath.ByGates; left != nil {
		it.run.memory.ByGates = *left
	}
	it.reportChanges(calm)
	return err
}

func (it *iteration) tellTracker(ctx context.Context) error {
	switch remote, e := it.run.tracker(it.Settings), it.Entry; {
	case remote == nil:
	case e.Done:
		note := "Done by " + e.Agent + ", and verified."
		if len(e.Commits) > 0 {
			note += " Commit " + e.Commits[len(e.Commits)-1]
		}
		if it.Publishes {
			return remote.Set(ctx, e.TaskID, tracker.InReview, note)
		}
		return remote.Set(ctx, e.TaskID, tasks.Done, note)
	case e.Blocked:
		// The reason may quote the agent or a gate, and an issue may be public.
		return remote.Set(ctx, e.TaskID, tasks.Blocked, fmt.Sprintf("Blocked after attempt %d. The report of the run %s says why.", it.Failures, e.RunID))
	}
	return nil
}
