package sessions_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

func TestWhatAnAgentBeginsByItselfIsATurnThatAPromptWaitsFor(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, answer)
	s.puppet.Wake(func(ctx context.Context, host agents.Host, _ string) agents.Outcome {
		assert.NoError(t, os.WriteFile(filepath.Join(s.Dir(), "made"), nil, 0o600))
		return asking(&agents.Approval{})(ctx, host, "")
	})
	assert.True(t, next[protocol.IterationStarted](s).Unprompted)
	result := s.say("mine")
	s.decide(protocol.Allow)
	own := next[protocol.IterationFinished](s)
	assert.Equal(t, "allow", own.Text)
	assert.Equal(t, 1, own.FilesChanged)
	assert.Equal(t, "mine", (<-result).Text)
	assert.Len(t, contract.All[protocol.UserMessage](s.events()), 1)
}

func TestAStopReturnsThePromptThatWaited(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, answer)
	s.puppet.Wake(untilStopped)
	result := s.say("mine")
	assert.True(t, s.Stop())
	assert.Equal(t, protocol.StatusCancelled, (<-result).Status)
	assert.Equal(t, "mine", next[protocol.MessageReturned](s).Text)
}

func TestAStopReturnsWhatNeverReachedTheModel(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, func(ctx context.Context, _ agents.Host, _ string) agents.Outcome {
		<-ctx.Done()
		return agents.Outcome{Unread: 1}
	})
	s.say("x")
	next[protocol.AgentStarted](s)
	selection := []protocol.Attachment{{Type: protocol.AttachText, Text: "selected"}}
	for _, steer := range []protocol.SteerParams{{Text: "read"}, {Text: "unread", Attachments: selection}, {Text: "queued", FollowUp: true}} {
		_, err := s.Steer(t.Context(), steer)
		require.NoError(t, err)
	}
	s.Stop()
	want := []protocol.MessageReturned{{Text: "unread", Attachments: selection}, {Text: "queued", Attachments: []protocol.Attachment{}}}
	assert.Equal(t, want, contract.All[protocol.MessageReturned](s.events()))
}

func TestAStartingPointIsNotInherited(t *testing.T) {
	args := []string{"--resume-session-at", "m1", "--from", "a runner's own", "--resume-drops-turn=m2"}
	s := newStage(t, protocol.OpenParams{Args: args}, answer)
	<-s.say("x")
	assert.Equal(t, args, s.puppet.Config().Args)
	_, err := s.manager.Open(t.Context(), protocol.OpenParams{Resume: s.ID(), Fork: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"--from", "a runner's own"}, s.puppet.Config().Args)
}

func TestAClosedSessionQueuesNothing(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, answer)
	require.NoError(t, s.manager.CloseSession(s.ID()))
	_, err := s.Steer(t.Context(), protocol.SteerParams{Text: "late"})
	assert.ErrorIs(t, err, protocol.ErrNoSession)
}
