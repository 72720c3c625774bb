package service

import (
	"context"
	"slices"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/protocol"
)

// Models lists an agent's models. The list is empty if the agent can't name them.
func (s *Service) Models(ctx context.Context, params protocol.AgentParams) (protocol.ModelsResult, error) {
	resolved := s.resolve(s.scope.Dir, proc.MergeEnv(s.scope.Env, params.Env))
	agent, err := s.agent(params.Agent, resolved, consentToNamed)
	if err != nil {
		return protocol.ModelsResult{Models: []protocol.Model{}}, err
	}
	models, err := modelsOf(ctx, agent, proc.Setenv(resolved.Env, "PWD="+resolved.Dir))
	return protocol.ModelsResult{Models: append([]protocol.Model{}, models...)}, s.Masked(err, params.Env)
}

func modelsOf(ctx context.Context, agent agents.Agent, env []string) ([]protocol.Model, error) {
	lister, lists := agent.(agents.ModelLister)
	if !lists {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return lister.Models(ctx, env)
}

// Compatibility says whether a model works with an agent as it is installed and logged in.
func (s *Service) Compatibility(ctx context.Context, params protocol.CompatibilityParams) (protocol.Compatibility, error) {
	if params.Model == "" {
		return protocol.Compatibility{}, protocol.Errorf(protocol.ErrInvalidParams, "model: name the one to check; agents/models lists some")
	}
	resolved := s.resolve(s.scope.Dir, proc.MergeEnv(s.scope.Env, params.Env))
	agent, err := s.agent(params.Agent, resolved, consentToNamed)
	if err != nil {
		return protocol.Compatibility{}, err
	}
	found := checkModel(ctx, agent, resolved.Scope, params.Model)
	if found.Status == "" {
		listed, _ := modelsOf(ctx, agent, resolved.Env) // agents/models says why there are none
		found = judgeByList(agent.Describe().Name, params.Model, listed)
	}
	found.AuthModes = append([]string{}, found.AuthModes...)
	return found, nil
}

// Unusable returns why a model is sure not to work with an agent, or nil. It runs nothing of a project that is not trusted.
func (s *Service) Unusable(ctx context.Context, resolved *settings.Resolved, agentName, model string) error {
	agent, err := s.agent(agentName, resolved, noConsent)
	if err != nil {
		return nil //nolint:nilerr // an agent that is missing is no fault of the model's
	}
	return unusable(ctx, agent, resolved.Scope, model)
}

func unusable(ctx context.Context, agent agents.Agent, at scope.Scope, model string) error {
	if model == "" {
		return nil
	}
	found := checkModel(ctx, agent, at, model)
	if found.Status != protocol.Unsupported {
		return nil
	}
	if found.FallbackModel != nil {
		found.Reason += " The model " + *found.FallbackModel + " would work."
	}
	return protocol.Errorf(protocol.ErrInvalidParams, "model: %s", found.Reason)
}

// checkModel gives no status for an agent that knows no more than its list.
func checkModel(ctx context.Context, agent agents.Agent, at scope.Scope, model string) protocol.Compatibility {
	if about := agent.Describe(); !about.Capabilities.Model {
		return protocol.Compatibility{Status: protocol.Unsupported, Reason: about.Name + " has no choice of model: leave it out."}
	}
	checker, checks := agent.(agents.ModelChecker)
	if !checks {
		return protocol.Compatibility{}
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return checker.CheckModel(ctx, proc.Setenv(at.Env, "PWD="+at.Dir), model)
}

func judgeByList(agent, model string, listed []protocol.Model) protocol.Compatibility {
	if slices.ContainsFunc(listed, func(m protocol.Model) bool { return m.ID == model }) {
		return protocol.Compatibility{Status: protocol.Supported, Reason: agent + " lists " + model + "."}
	}
	found := protocol.Compatibility{Status: protocol.SupportUnknown, Reason: agent + " does not list " + model + ", though its service may have it."}
	if i := slices.IndexFunc(listed, func(m protocol.Model) bool { return m.Default }); i >= 0 {
		found.FallbackModel = &listed[i].ID
	}
	return found
}
