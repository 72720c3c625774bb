package loop

import (
	"context"
	"errors"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

// Overview says where the project's tasks stand, and which of them wait for a person. It starts no program.
func (p *Project) Overview(ctx context.Context, env []string) protocol.ProjectInfo {
	info := protocol.ProjectInfo{Cwd: p.Dir, Tasks: []protocol.TaskInfo{}}
	if last := new(protocol.RunSummary); records.ReadJSON(p.ReportFiles(p.latestReport()).JSON, last) == nil {
		info.LastRun = last
	}
	b, err := p.readBoard(ctx, env, false)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && protocol.OrZero(refusal.Data).Reason == records.ReasonNoTaskList {
		return info
	}
	if err != nil {
		info.Problem = err.Error()
		return info
	}
	for _, task := range b.Infos() {
		info.Total++
		if task.State == protocol.TaskDone {
			info.Done++
		}
		toReview := task.State == protocol.TaskDone && !task.Accepted && protocol.OrZero(task.Verification).Level != nil
		if toReview || task.State == protocol.TaskBlocked || task.State == protocol.TaskWaiting {
			info.Tasks = append(info.Tasks, task)
		}
	}
	return info
}
