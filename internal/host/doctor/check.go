package doctor

import (
	"context"
	"slices"

	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/protocol"
)

// Check makes the checks that are asked for. It calls section for each kind, and gives what that returns each finding as it comes.
func Check(ctx context.Context, svc *service.Service, params protocol.DoctorParams, section func(title string) func(Finding)) error {
	at, err := svc.ScopeOf(params.SessionParams)
	if err != nil {
		return err
	}
	agents, err := Named(ctx, svc, params.SessionParams, params.Agents)
	if err != nil {
		return err
	}
	svc.Examine(ctx, at, agents)
	Agents(agents, len(params.Agents) > 0, section("Agents"))
	if len(params.Agents) == 0 {
		project(ctx, svc, params.SessionParams, at, section("Project"))
	}
	if params.Live {
		Live(ctx, at.Env, agents, section("Against a scripted model"))
	}
	return ctx.Err()
}

// Report is [Check] as a method of the protocol.
func Report(svc *service.Service, ctx context.Context, params protocol.DoctorParams) (protocol.DoctorResult, error) {
	result := protocol.DoctorResult{OK: true}
	note := func(finding Finding) {
		result.OK = result.OK && finding.Level != Problem
		result.Checks = append(result.Checks, protocol.DoctorCheck{Level: string(finding.Level), Subject: finding.Subject, Text: finding.Text})
	}
	err := Check(ctx, svc, params, func(string) func(Finding) { return note })
	return result, err
}

// Named returns the agents with those names, or all if there is no name.
func Named(ctx context.Context, svc *service.Service, session protocol.SessionParams, names []string) ([]protocol.AgentInfo, error) {
	result, err := svc.Agents(ctx, session)
	if err != nil || len(names) == 0 {
		return result.Agents, err
	}
	var named []protocol.AgentInfo
	for _, name := range names {
		i := slices.IndexFunc(result.Agents, func(agent protocol.AgentInfo) bool { return agent.Name == name })
		if i < 0 {
			return nil, protocol.Errorf(protocol.ErrInvalidParams, "there is no agent %q: harness agents lists them", name)
		}
		named = append(named, result.Agents[i])
	}
	return named, nil
}
