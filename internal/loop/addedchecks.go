package loop

import (
	"fmt"

	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
)

// checkStillEnough sends a worker's work back, at no cost to its task, if the user has added a gate or a Verify line since it began.
// A task is then done by the checks that the user sees beside it. What a crash on this machine left is concluded as it began.
func (it *iteration) checkStillEnough() {
	local := it.Sites[0].Worktree != "" && it.crash.IsZero()
	if it.Fleet == nil && !local || !it.Result.Stands() {
		return
	}
	r := it.run
	settings, err := r.project.settings(r.env)
	if err != nil {
		settings = it.Settings // the next decision says what is wrong
	}
	added := paths.Without(settings.Gates.Commands, it.Settings.Gates.Commands)
	if list, err := r.project.readList(r.project.Path(it.ListPath), it.Format); err == nil {
		if job := it.Under(list); job != nil {
			added = append(added, paths.Without(job.Task().Verify, it.Task().Verify)...)
		}
	}
	if len(added) > 0 && land.Find(r.repo, it.AttemptID, it.Delivery) == "" {
		it.Result.Excuse(r.Secrets.String(fmt.Sprintf("the check `%s` has been added since it began, so another attempt goes on from its work", added[0])))
		it.Result.SentBack = true
		it.describe()
	}
}
