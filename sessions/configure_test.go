package sessions_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// A slowOpener is a puppet with a name of its own, which lets something happen while it is next opened.
type slowOpener struct {
	contract.Puppet
	name      string
	meanwhile func()
	refuses   protocol.PermissionMode
}

func (a *slowOpener) Describe() agents.Description {
	description := a.Puppet.Describe()
	description.Name = a.name
	return description
}

func (a *slowOpener) Open(ctx context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	if happen := a.meanwhile; happen != nil {
		a.meanwhile = nil
		happen()
	}
	if config.PermissionMode == a.refuses {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "%s refuses that mode", a.name)
	}
	return a.Puppet.Open(ctx, config, host)
}

// stageTwoAgents opens a session with the first.
func stageTwoAgents(t *testing.T) (s *stage, first, second *slowOpener) {
	first, second = &slowOpener{name: "first"}, &slowOpener{name: "second"}
	first.Play, second.Play = answer, answer
	s = &stage{t: t, home: t.TempDir()}
	s.manager = sessions.NewManager(sessions.Options{
		Home: s.home, Dir: t.TempDir(), Env: os.Environ(),
		Agent: func(name, _ string) (agents.Agent, error) {
			return map[string]agents.Agent{"first": first, "second": second}[name], nil
		},
	})
	t.Cleanup(func() { assert.NoError(t, s.manager.Close()) })
	var err error
	s.Session, err = s.manager.Open(t.Context(), protocol.OpenParams{Agent: "first", PermissionMode: protocol.ModeBypass})
	require.NoError(t, err)
	return s, first, second
}

func (s *stage) changeAgent(name string) {
	take, err := s.Prompt(protocol.StepParams{Prompt: new("hello"), WorkParams: protocol.WorkParams{Agent: name}})
	require.NoError(s.t, err)
	require.Equal(s.t, protocol.StatusSucceeded, take().Status)
}

func TestAChangeOfAgentKeepsWhatWasSetMeanwhile(t *testing.T) {
	s, _, second := stageTwoAgents(t)
	second.meanwhile = func() {
		require.NoError(t, s.manager.Rename(s.ID(), "Mine"))
		s.setMode(protocol.ModePlan)
	}
	s.changeAgent("second")
	assert.Equal(t, protocol.ModePlan, second.Config().PermissionMode)
	listed, err := s.manager.List("")
	require.NoError(t, err)
	assert.Equal(t, "Mine", listed[0].Title)
}

func TestASettingIsTriedOnTheAgentThatGetsIt(t *testing.T) {
	s, first, second := stageTwoAgents(t)
	first.meanwhile, second.refuses = func() { s.changeAgent("second") }, protocol.ModePlan
	_, err := s.Configure(t.Context(), protocol.ConfigureParams{PermissionMode: new(protocol.ModePlan)})
	assert.ErrorContains(t, err, "second refuses that mode")
}
