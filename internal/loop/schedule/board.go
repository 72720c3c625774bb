// Package schedule decides what a run does next. It is pure: it reads no file and starts no program.
package schedule

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

// A Board is the task list together with what is remembered of its tasks.
type Board struct {
	Settings *config.Config
	List     *tasks.List
	Memory   map[string]records.Task
}

func (b Board) blocked(task *tasks.Task) bool {
	return task.State == tasks.Blocked || task.State == tasks.Open && b.Settings.Loop.SkipBlockedTasks && b.Memory[task.ID].Blocked != nil
}

func (b Board) asks(task *tasks.Task) bool {
	return task.State == tasks.Open && b.Memory[task.ID].Question != ""
}

// waitsFor returns the id of a task that task depends on and that is not done, or "".
func (b Board) waitsFor(task *tasks.Task) string {
	for _, id := range task.DependsOn {
		if i := b.List.Index(id); i < 0 || b.List.Tasks[i].State != tasks.Done {
			return id
		}
	}
	return ""
}

func (b Board) ready(task *tasks.Task) bool {
	return task.State == tasks.Open && !b.blocked(task) && !b.asks(task) && b.waitsFor(task) == ""
}

// Next returns the position of the task to take while those at the positions busy are being worked on, or -1.
func (b Board) Next(busy []int) int {
	grouped := b.Settings.Parallel.Strategy == config.StrategyGroup
	best, stage := -1, b.stage(busy)
	for i := range b.List.Tasks {
		task := &b.List.Tasks[i]
		if best >= 0 && task.Priority >= b.List.Tasks[best].Priority || !b.ready(task) || task.Stage > stage {
			continue
		}
		if task.Alone && len(busy) > 0 {
			break
		}
		clashes := func(j int) bool {
			if j < 0 || j == i || b.worksAlone(i) {
				return j == i || b.worksAlone(i)
			}
			// A task that is ticked may still be on its way to the branch.
			other := &b.List.Tasks[j]
			return other.Alone || b.worksAlone(j) || slices.Contains(task.DependsOn, other.ID) || grouped && task.Stage == 0 && other.Group == task.Group
		}
		if !slices.ContainsFunc(busy, clashes) {
			best = i
		}
	}
	return best
}

// stage returns the first that is not over. A task that waits for another leaves that to the other, which may be in a later one.
func (b Board) stage(busy []int) int {
	first := math.MaxInt
	for i := range b.List.Tasks {
		task := &b.List.Tasks[i]
		if task.Stage > 0 && (task.State != tasks.Done && b.waitsFor(task) == "" || slices.Contains(busy, i)) {
			first = min(first, task.Stage)
		}
	}
	return first
}

// worksAlone reports whether a task was sent back by a merge. Beside others, it could lose every attempt that way.
func (b Board) worksAlone(position int) bool { return b.Memory[b.List.Tasks[position].ID].SentBack }

// Count returns how many tasks are done, and how many are blocked.
func (b Board) Count() (done, blocked int) {
	for i := range b.List.Tasks {
		if task := &b.List.Tasks[i]; task.State == tasks.Done {
			done++
		} else if b.blocked(task) {
			blocked++
		}
	}
	return done, blocked
}

func (b Board) info(task *tasks.Task) protocol.TaskInfo {
	memory := b.Memory[task.ID]
	info := protocol.TaskInfo{ID: task.ID, Title: task.Title, State: protocol.TaskOpen, Tries: memory.Failures, Gates: memory.Gates}
	info.Verification = records.Shown(memory.Verification, task.State == tasks.Done && memory.Closed)
	reason := memory.Reason
	switch needed := b.waitsFor(task); {
	case task.State == tasks.Done:
		info.State, info.Gates, info.Accepted, reason = protocol.TaskDone, nil, memory.Accepted, ""
	case b.blocked(task):
		info.State, reason = protocol.TaskBlocked, cmp.Or(memory.BlockReason(), "it is marked blocked in the task list")
	case b.asks(task):
		info.State, reason = protocol.TaskWaiting, memory.Question
	case needed != "":
		info.State, reason = protocol.TaskHeld, fmt.Sprintf("it depends on task %s, which is not done", needed)
	}
	info.Reason = protocol.NonZero(reason)
	return info
}

// Infos describes every task.
func (b Board) Infos() []protocol.TaskInfo {
	infos := make([]protocol.TaskInfo, len(b.List.Tasks))
	stage := b.stage(nil)
	for i := range infos {
		task := &b.List.Tasks[i]
		infos[i] = b.info(task)
		infos[i].DependsOn = task.DependsOn
		if infos[i].State == protocol.TaskOpen && task.Stage > stage {
			infos[i].State, infos[i].Reason = protocol.TaskHeld, new("an earlier stage of the plan is not done")
		}
	}
	return infos
}

// Find returns the position of the task that a request names.
func (b Board) Find(id string) (int, error) {
	i := b.List.Index(id)
	if i < 0 {
		return -1, protocol.Errorf(protocol.ErrInvalidParams, "taskId: %s has no task %.80q; tasks/list gives the ids", b.List.Path, id)
	}
	return i, nil
}

// Pick returns the position of the task for a step: the one with the given id, or else the next.
func (b Board) Pick(id string) (int, error) {
	if id == "" {
		if i := b.Next(nil); i >= 0 {
			return i, nil
		}
		return -1, records.Refuse(records.ReasonNothingToDo, fmt.Errorf("nothing left to do in %s: %s", b.List.Path, b.Standstill().Message))
	}
	i, err := b.Find(id)
	if err == nil && !b.ready(&b.List.Tasks[i]) {
		info := b.info(&b.List.Tasks[i])
		cure := map[protocol.TaskState]string{
			protocol.TaskDone: "reopen it in the list", protocol.TaskBlocked: "unblock it", protocol.TaskHeld: "finish what it depends on",
			protocol.TaskWaiting: "answer its question by unblocking it",
		}[info.State]
		err = records.Refuse(records.ReasonNothingToDo, fmt.Errorf("%s:%d: task %s is %s; %s first", b.List.Path, b.List.Tasks[i].Line, id, info.State, cure))
	}
	return i, err
}

// Standstill says why no task can be taken.
func (b Board) Standstill() *records.Ending {
	done, blocked := b.Count()
	if done == len(b.List.Tasks) {
		return &records.Ending{Reason: protocol.ReasonComplete, Message: "every task is done"}
	}
	waiting := 0
	for i := range b.List.Tasks {
		if task := &b.List.Tasks[i]; b.asks(task) && !b.blocked(task) {
			waiting++
		}
	}
	end, held := &records.Ending{Reason: protocol.ReasonNoProgress, Detail: "blocked"}, len(b.List.Tasks)-done-blocked-waiting
	end.Message = fmt.Sprintf("the tasks that remain are blocked (%d) or depend on one that is (%d); mend the cause and unblock them", blocked, held)
	if waiting > 0 {
		end.Message = fmt.Sprintf("the tasks that remain wait for an answer (%d), are blocked (%d) or depend on those (%d); "+
			"answer with `harness unblock TASK -m TEXT`", waiting, blocked, held)
	}
	if blocked == 0 && waiting > 0 {
		end.Detail = "waiting"
	}
	return end
}
