package attempt

import (
	"context"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/site"
	"github.com/harnessd/harness/internal/loop/verify"
)

// Receive returns the result of an attempt that [Run] made on another machine, once its work is at a site here.
// The gates' verdict is that machine's, but what was changed, and whether it might be, is seen here again.
// That also covers the work of a worker that was lost before its own guards had run.
func Receive(ctx context.Context, spec Spec, at site.Workplace, turns Turns, work string, verdict Result) Result {
	a := newAttempt(spec, at, turns)
	a.checks = verify.Freeze(spec.Settings, spec.Task())
	*a.Result = verdict
	a.Seen, a.End, a.Committed, a.LeftBranch = false, records.Files{}, false, false
	a.Changed, a.Outside, a.Ignored, a.Edited, a.Restored, a.Commits = nil, nil, nil, nil, nil, nil
	calm := context.WithoutCancel(ctx)
	if err := at.Tree().Receive(calm, work); err != nil {
		a.Stop(calm, records.ReasonGit, err)
		return *a.Result
	}
	a.inspect(ctx)
	return *a.Result
}
