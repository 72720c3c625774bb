package service

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/protocol"
)

// Projects describes the client's folder, and each other one that has had a session and has tasks, a run or a request that waits.
func (s *Service) Projects(ctx context.Context, _ struct{}) (protocol.ProjectListResult, error) {
	own, ownErr := s.sessions.Get("")
	stored, listErr := s.sessions.List("")
	runs, runsErr := s.Runs(ctx, struct{}{})
	pending, pendingErr := s.Pending(ctx, struct{}{})
	if err := errors.Join(ownErr, listErr, runsErr, pendingErr); err != nil {
		return protocol.ProjectListResult{}, err
	}
	requests := append(pending.Requests, remote.Requests(ctx, s.scope.Home)...)
	slices.SortStableFunc(requests, func(a, b protocol.PendingRequest) int { return a.Since.Compare(b.Since) })

	folders := []string{own.Dir()}
	for _, session := range stored {
		folders = append(folders, session.Cwd)
	}
	result, seen := protocol.ProjectListResult{Problems: runs.Problems}, map[string]bool{}
	for _, dir := range folders {
		if seen[dir] {
			continue
		}
		seen[dir] = true
		info := protocol.ProjectInfo{Cwd: dir, Tasks: []protocol.TaskInfo{}}
		if _, err := os.Stat(dir); err == nil {
			info = s.projectIn(dir).Overview(ctx, s.scope.Env)
		}
		info.Requests = slices.DeleteFunc(append([]protocol.PendingRequest{}, requests...), func(r protocol.PendingRequest) bool { return r.Cwd != dir })
		if i := slices.IndexFunc(runs.Runs, func(run protocol.RunInfo) bool { return run.Cwd == dir }); i >= 0 {
			info.Run = &runs.Runs[i]
		}
		if dir == own.Dir() || info.Total > 0 || info.Run != nil || info.LastRun != nil || len(info.Requests) > 0 {
			result.Projects = append(result.Projects, info)
		}
	}
	return result, nil
}
