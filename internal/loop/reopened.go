package loop

import (
	"slices"

	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
)

// listDuring returns the list as an attempt in the project's own folder found it, but for the tasks that have been unblocked since.
func (p *Project) listDuring(job *records.Job, settings *config.Config) (*tasks.List, error) {
	before := job.Before()
	if !slices.ContainsFunc(before.Tasks, func(task tasks.Task) bool { return task.State == tasks.Blocked }) {
		return before, nil
	}
	now, _ := p.readList(p.listFile(settings)) // the agent may be halfway through writing it
	if now == nil {
		return before, nil
	}
	reopened := map[int]tasks.Mark{}
	for i, position := range job.Match(now) {
		if position >= 0 && before.Tasks[i].State == tasks.Blocked && now.Tasks[position].State == tasks.Open {
			reopened[i] = now.Tasks[position].Mark()
		}
	}
	return before.With(reopened)
}

// warnOfUnticked is for a user who has saved an old copy of the list over the ticks, as an editor lets them.
func (r *Run) warnOfUnticked(list *tasks.List) {
	if ids := r.memory.Unticked(list); len(ids) > 0 {
		r.WarnOnce("these tasks were done and are open again, so they will be done and paid for anew; if you did not mean that, stop and tick them: %s", quote.List(ids))
	}
}

// noteUnblocking keeps an unblocking from being lost if the attempt under way has the list put back.
func (r *Run) noteUnblocking(list *tasks.List, position int) error {
	if r.project.jobIn(r.private.InPlaceFile()) == nil {
		return nil
	}
	r.memory.Unblocked = append(r.memory.Unblocked, records.Unblocked{Identity: list.Identities()[position], List: list.Key()})
	return records.Refuse(records.ReasonRecords, r.memory.Save(r.project.StateFile()))
}

// catchUpOnList makes the changes that the user asked for while an agent worked in the project's own folder, once none does.
func (r *Run) catchUpOnList(settings *config.Config) {
	r.writeAdded(settings)
	if len(r.memory.Unblocked) == 0 || r.project.jobIn(r.private.InPlaceFile()) != nil {
		return
	}
	r.memory.Unblocked = slices.DeleteFunc(r.memory.Unblocked, func(task records.Unblocked) bool {
		list, _ := r.project.readList(r.project.listFile(settings)) // one that is broken is tried again once it is mended
		if list == nil || list.Key() != task.List {
			return false
		}
		position := list.Match([]tasks.Identity{task.Identity})[0]
		return position < 0 || list.Tasks[position].State != tasks.Blocked || land.SetMark(list, position, tasks.Mark{State: tasks.Open}) == nil
	})
	if err := r.memory.Save(r.project.StateFile()); err != nil {
		r.WarnOnce("%v", err)
	}
}
