package scaffold

import (
	"fmt"
	"path/filepath"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/protocol"
)

// Describe names a plan, and says how far it is.
func Describe(plan protocol.FoundPlan) string {
	return fmt.Sprintf("%s (%d of %d done)", plan.Path, plan.Done, plan.Total)
}

// HowToUseAPlan ends the offer of some plans.
const HowToUseAPlan = "work on one with harness run --tasks FILE, or for good with harness config set files.prd FILE"

// Plans returns the unfinished plans in dir, except the project's own task list, whose path is own.
func Plans(dir, own string) (plans []protocol.FoundPlan) {
	for _, name := range tasks.Plans(dir) {
		path := filepath.Join(dir, filepath.FromSlash(name))
		data, _ := tasks.ReadFile(path) // one that can't be read has no tasks
		list, err := tasks.Recognise(path, tasks.FormatOf(path).At(path), data)
		if err != nil || path == own {
			continue
		}
		plan := protocol.FoundPlan{Path: name, Total: len(list.Tasks)}
		for _, task := range list.Tasks {
			if task.State == tasks.Done {
				plan.Done++
			}
		}
		if plan.Done < plan.Total {
			plans = append(plans, plan)
		}
	}
	return plans
}
