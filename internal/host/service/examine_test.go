package service_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/protocol"
)

type faultyProbe struct{ agents.Agent }

func (faultyProbe) Describe() agents.Description { return agents.Description{Name: "faulty"} }

func (faultyProbe) Probe(context.Context, []string) agents.Readiness { panic("out of range") }

func TestAPanicInAProbeCostsThatAgentsEntry(t *testing.T) {
	at := scope.Scope{Home: t.TempDir(), Dir: t.TempDir()}
	s := service.New(service.Options{Scope: at, Agents: []agents.Agent{faultyProbe{}}})
	defer s.Close()

	infos := []protocol.AgentInfo{{Name: "faulty", Installed: true}}
	s.Examine(t.Context(), at, infos)
	require.Contains(t, protocol.OrZero(infos[0].Hint), "out of range")
}

// An envProbe gives its variables as its hint.
type envProbe struct{ agents.Agent }

func (envProbe) Describe() agents.Description { return agents.Description{Name: "env"} }

func (envProbe) Probe(_ context.Context, env []string) agents.Readiness {
	return agents.Readiness{Installed: true, Hint: strings.Join(env, " ")}
}

func TestAnAgentIsExaminedWhereItWasAskedAbout(t *testing.T) {
	own := scope.Scope{Home: t.TempDir(), Dir: t.TempDir(), Env: []string{"PLACE=default"}}
	s := service.New(service.Options{Scope: own, Agents: []agents.Agent{envProbe{}}})
	defer s.Close()

	infos := []protocol.AgentInfo{{Name: "env", Installed: true}}
	s.Examine(t.Context(), scope.Scope{Home: own.Home, Dir: t.TempDir(), Env: []string{"PLACE=asked"}}, infos)
	require.Contains(t, protocol.OrZero(infos[0].Hint), "PLACE=asked")
}
