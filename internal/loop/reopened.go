package loop

import (
	"slices"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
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
