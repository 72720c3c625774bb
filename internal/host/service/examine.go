package service

import (
	"context"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/protocol"
)

const examineTime = 15 * time.Second

// Examine probes again those agents that [Service.Agents] could not wait for, with time for a slow CLI.
// It goes by the settings and variables of at, and runs nothing of a project that is not trusted.
func (s *Service) Examine(ctx context.Context, at scope.Scope, infos []protocol.AgentInfo) {
	ctx, cancel := context.WithTimeout(ctx, examineTime)
	defer cancel()
	resolved := settings.Resolve(at)
	var probes sync.WaitGroup
	for i, info := range infos {
		if !info.Installed || info.LoggedIn != nil && info.Version != nil {
			continue
		}
		if agent, err := s.agent(info.Name, resolved, noConsent); err == nil {
			probes.Go(func() { infos[i] = infoOf(agent.Describe(), probe(ctx, agent, resolved.Env)) })
		}
	}
	probes.Wait()
}
