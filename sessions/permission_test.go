package sessions_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

func TestAlwaysCoversWhatItSaysAndNoMore(t *testing.T) {
	type approval = agents.Approval
	run := func(command string) protocol.ToolStarted { return protocol.ToolStarted{Name: "sh", Command: &command} }
	edit := func(path, text string) protocol.ToolStarted {
		return protocol.ToolStarted{Kind: protocol.ToolEdit, Changes: []protocol.Change{{Path: path, NewText: &text}}}
	}
	call := func(name, input string) protocol.ToolStarted {
		return protocol.ToolStarted{Name: name, Input: []byte(input)}
	}
	for always, test := range map[string]struct {
		first, covered approval
		others         []approval
	}{
		"this exact command": {approval{Call: run("make")}, approval{Call: run("make"), Reason: "again"},
			[]approval{{Call: run("make clean")}, {Call: run("make"), Unsandboxed: true}, {Call: run("make"), Dir: "/"}}},
		"any change to this file": {approval{Call: edit("a", "1")}, approval{Call: edit("a", "2")}, []approval{{Call: edit("b", "1")}}},
		"this exact call":         {approval{Call: call("f", "1")}, approval{Call: call("f", "1")}, []approval{{Call: call("f", "2")}}},
		"any edit here": {approval{Call: edit("a", "1"), Always: "any edit here"}, approval{Call: edit("b", "1"), Always: "any edit here"},
			[]approval{{Call: edit("a", "1"), Always: "any edit there"}, {Call: edit("a", "1")}}},
		"any call of f": {approval{Call: call("f", "1"), WholeTool: true}, approval{Call: call("f", "2"), WholeTool: true},
			[]approval{{Call: call("g", "1"), WholeTool: true}}},
	} {
		request := test.first
		s := newStage(t, protocol.OpenParams{}, asking(&request))
		result := s.say("x")
		assert.Equal(t, always, s.decide(protocol.AllowAlways).Always)
		assert.Equal(t, "allow", (<-result).Text, "the agent is not told to remember it")
		request = test.covered
		assert.Equal(t, "allow", (<-s.say("x")).Text)
		for _, request = range test.others {
			result = s.say("x")
			assert.Equal(t, request.Unsandboxed, s.decide(protocol.Deny).Unsandboxed)
			<-result
		}
		request = test.covered
		s.setMode(protocol.ModePlan)
		result = s.say("x")
		s.decide(protocol.Deny)
		assert.Equal(t, "deny", (<-result).Text)
	}
}

func TestOnlyAModeStricterThanTheTurnsStopsIt(t *testing.T) {
	s := newStage(t, protocol.OpenParams{PermissionMode: protocol.ModeAsk}, untilStopped)
	result := s.say("x")
	next[protocol.AgentStarted](s)
	s.setMode(protocol.ModeBypass)
	s.setMode(protocol.ModeAsk)
	require.NotNil(t, s.Activity())
	s.setMode(protocol.ModePlan)
	assert.Nil(t, s.Activity())
	assert.Equal(t, protocol.StatusCancelled, (<-result).Status)
	assert.Contains(t, s.events().Notices(), "allows more than plan")
}

func TestWhatNobodyCouldAllowIsInTheResult(t *testing.T) {
	request := agents.Approval{Call: protocol.ToolStarted{Name: "search", Title: "search cats"}, Cure: "Allow it."}
	s := newStage(t, protocol.OpenParams{}, func(ctx context.Context, host agents.Host, _ string) agents.Outcome {
		asking(&request)(ctx, host, "")
		return asking(&request)(ctx, host.Under("sub-agent"), "")
	})
	nobody, err := s.manager.Get("")
	require.NoError(t, err)
	s.Session = nobody
	want := &protocol.Denials{Count: 2, Calls: []protocol.Denial{{Name: "search", Title: "search cats", Cure: "Allow it."}}}
	assert.Equal(t, want, (<-s.say("x")).Denials)
	assert.Equal(t, want, contract.All[protocol.IterationFinished](s.events())[0].Denials)
	assert.Equal(t, "Denied: search cats. Allow it.\n", s.events().Notices())
	assert.True(t, s.puppet.Config().Unattended)
}

func TestARequestIsListedWhileItWaitsWithoutItsSecrets(t *testing.T) {
	request := agents.Approval{Call: protocol.ToolStarted{Name: "sh", Command: new("deploy hunter2hunter2")}}
	s := newStage(t, protocol.OpenParams{Env: map[string]string{"DEPLOY_TOKEN": "hunter2hunter2"}}, asking(&request))
	result := s.say("x")
	require.Eventually(t, func() bool { return len(s.Requests()) == 1 }, time.Minute, time.Millisecond)
	listed := s.Requests()[0]
	assert.Equal(t, s.decide(protocol.Deny), *listed.Permission)
	assert.NotContains(t, *listed.Permission.Command, "hunter2")
	<-result
	assert.Empty(t, s.Requests())
}

func TestOfSeveralAnswersAtOnceTheOneThatCountsIsToldSo(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, func(ctx context.Context, host agents.Host, _ string) agents.Outcome {
		_, message := host.(agents.Approver).Approve(ctx, agents.Approval{})
		return agents.Outcome{Text: message}
	})
	for range 30 {
		result := s.say("x")
		require.Eventually(t, func() bool { return len(s.Waiting()) == 1 }, time.Minute, time.Millisecond)
		id, accepted := s.Waiting()[0], make(chan string, 8)
		var clients sync.WaitGroup
		for i := range cap(accepted) {
			clients.Go(func() {
				message := fmt.Sprint("client ", i)
				if s.RespondToPermission(protocol.PermissionParams{PermissionID: id, Decision: protocol.Deny, Message: message}) == nil {
					accepted <- message
				}
			})
		}
		clients.Wait()
		require.Len(t, accepted, 1)
		require.Equal(t, (<-result).Text, <-accepted)
	}
}
