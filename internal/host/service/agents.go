package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/agents/text"
	"github.com/harnessd/harness/internal/host/roster"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

const (
	// probeTime leaves agents/list well inside a second, however slow a CLI is.
	probeTime  = 600 * time.Millisecond
	probeGrace = 150 * time.Millisecond

	// queryTimeout is for a question that an agent answers without its model.
	queryTimeout = 30 * time.Second
)

func (s *Service) builtIn() []agents.Agent {
	s.rostering.Do(func() {
		s.roster = slices.Concat(roster.Builtin(), []agents.Agent{builtin.New(builtin.Options{Home: s.scope.Home})}, s.extra)
	})
	return s.roster
}

// Agents says which agents there are, and whether each is ready.
func (s *Service) Agents(ctx context.Context, params protocol.SessionParams) (protocol.AgentsResult, error) {
	session, err := s.sessions.Get(params.SessionID)
	if err != nil {
		return protocol.AgentsResult{}, err
	}
	r, _ := s.registry(s.settingsOf(session)) // broken settings add no agents, and status names their fault
	return protocol.AgentsResult{Agents: probeAll(ctx, r)}, nil
}

func probeAll(ctx context.Context, r registry) []protocol.AgentInfo {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	late, stop := context.WithTimeout(context.Background(), probeTime+probeGrace)
	defer stop()

	r.broken = nil
	var answers []func() protocol.AgentInfo
	for _, name := range r.names() {
		agent, err := r.find(name, consentToNamed)
		if err != nil {
			answers = append(answers, func() protocol.AgentInfo {
				return infoOf(agents.Description{Name: name}, agents.Readiness{Hint: err.Error()})
			})
			continue
		}
		probed := make(chan agents.Readiness, 1)
		if r.onlyInProject(name) {
			probed <- lookFor(r.project[name].Argv[0], r.env)
		} else {
			go func() { probed <- probe(ctx, agent, r.env) }()
		}
		answers = append(answers, func() protocol.AgentInfo {
			select {
			case readiness := <-probed:
				return infoOf(agent.Describe(), readiness)
			case <-late.Done():
				if len(probed) > 0 {
					return infoOf(agent.Describe(), <-probed)
				}
				return infoOf(agent.Describe(), agents.Readiness{Installed: true}) // only a program that is there can be slow
			}
		})
	}
	infos := make([]protocol.AgentInfo, len(answers))
	for i, answer := range answers {
		infos[i] = answer()
	}
	return infos
}

// probe makes a panic in an adapter cost that agent's entry in the list.
func probe(ctx context.Context, agent agents.Agent, env []string) (readiness agents.Readiness) {
	defer func() {
		if cause := recover(); cause != nil {
			readiness = agents.Readiness{Hint: fmt.Sprintf("its adapter has a bug, please report it: %v", cause)}
		}
	}()
	return agent.Probe(ctx, env)
}

// lookFor stands in for the probe of an untrusted runner, whose program must not be run.
func lookFor(program string, env []string) agents.Readiness {
	if _, err := proc.LookPath(program, env); err != nil {
		return agents.Readiness{Hint: fmt.Sprintf("%s was not found: install it, or mend the runner's argv", program)}
	}
	return agents.Readiness{Installed: true}
}

// isInstalled probes with no time to spend, which finds a program and doesn't run it.
func isInstalled(agent agents.Agent, env []string) bool {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return probe(ctx, agent, env).Installed
}

func infoOf(agent agents.Description, readiness agents.Readiness) protocol.AgentInfo {
	agent.Capabilities.PermissionModes = append([]protocol.PermissionMode{}, agent.Capabilities.PermissionModes...)
	return protocol.AgentInfo{
		Name: agent.Name, Transports: append([]protocol.Transport{}, agent.Transports...), Capabilities: agent.Capabilities,
		Installed: readiness.Installed, LoggedIn: readiness.LoggedIn,
		Version: protocol.NonZero(readiness.Version), Hint: protocol.NonZero(readiness.Hint),
	}
}

// Capabilities returns what the agent that a session in the service's folder would get can do.
func (s *Service) Capabilities(name string) (protocol.Capabilities, error) {
	agent, err := s.agent(name, settings.Resolve(s.scope), consentToNamed)
	if err != nil {
		return protocol.Capabilities{}, err
	}
	return agent.Describe().Capabilities, nil
}

// Conversations lists those that an agent keeps in its own store for a folder.
func (s *Service) Conversations(ctx context.Context, params protocol.ConversationsParams) (protocol.ConversationsResult, error) {
	result := protocol.ConversationsResult{Conversations: []protocol.AgentConversation{}}
	resolved := s.resolve(config.Resolve(s.scope.Dir, params.Cwd), proc.MergeEnv(s.scope.Env, params.Env))
	agent, err := s.agent(params.Agent, resolved, consentToNamed)
	if err != nil {
		return result, err
	}
	importer, imports := agent.(agents.Importer)
	if !imports || !agent.Describe().Capabilities.Import {
		return result, protocol.Errorf(protocol.ErrInvalidParams, "agent: %s has no conversations to import", agent.Describe().Name)
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	found, err := importer.Conversations(ctx, resolved.Dir, resolved.Env)
	result.Conversations = append(result.Conversations, found...)
	slices.SortFunc(result.Conversations, func(a, b protocol.AgentConversation) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return result, s.Masked(err, params.Env)
}

// LoginCommand returns the command of an agent's own interactive login.
func (s *Service) LoginCommand(params protocol.AgentParams) ([]string, error) {
	resolved := s.resolve(s.scope.Dir, proc.MergeEnv(s.scope.Env, params.Env))
	agent, err := s.agent(params.Agent, resolved, consentToNamed)
	if err != nil {
		return nil, err
	}
	runner, ok := agent.(agents.LoginCommander)
	if !ok {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "agent: %s has no login to run; agents/list says what it needs", agent.Describe().Name)
	}
	return runner.LoginCommand(resolved.Env)
}

// Login runs an agent's own login in a PTY session, so that its credentials never pass through us.
func (s *Service) Login(ctx context.Context, params protocol.AgentParams) (protocol.OpenResult, error) {
	argv, err := s.LoginCommand(params)
	if err != nil {
		return protocol.OpenResult{}, err
	}
	login := text.New(agents.Runner{Name: params.Agent + "-login", Argv: argv, Transport: protocol.TransportPTY})
	session, err := s.sessions.OpenPrivate(ctx, login, protocol.OpenParams{
		Env: params.Env, Events: []protocol.Tier{protocol.TierNeutral, protocol.TierLines},
	})
	if err != nil {
		return protocol.OpenResult{}, err
	}
	return s.followNew(session, protocol.OpenParams{})
}
