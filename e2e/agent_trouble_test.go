//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func TestTextComesOnceAfterACutStream(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		var tried atomic.Bool
		r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
			reply := modelserver.Say("Hello", " from", " the", " model.")
			switch {
			case tried.Swap(true):
			case request.API == modelserver.Gemini: // it tries again only after a stream that ends early, not one that is dropped
				reply.Status, reply.Body = http.StatusOK, `data: {"candidates":[{"content":{"role":"model","parts":[{"text":"Hello"}]}}]}`+"\n\n"
			default:
				reply.CutAfter = 2
			}
			return reply
		}, name)
		turn := talkTo(t, r, name, agents.Config{PermissionMode: protocol.ModeAsk}).Say("Hi.")
		assert.Len(t, r.Model.Requests(), 2)
		assert.Equal(t, modelserver.Hello, turn.Events.Text())
		assert.Equal(t, modelserver.Hello, turn.Text)
	})
}

func TestAUsageLimitSaysWhenItEnds(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		reset := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
		r := rig.New(t, func(modelserver.Request) modelserver.Reply {
			if name == "claude" {
				return modelserver.Reply{Status: http.StatusTooManyRequests, Header: map[string]string{"Retry-After": "3600"}}
			}
			return modelserver.Reply{
				Status: http.StatusTooManyRequests, Body: `{"error":{"type":"usage_limit_reached","resets_at":` + reset + `}}`,
				Header: map[string]string{"x-codex-primary-used-percent": "100", "x-codex-primary-window-minutes": "300", "x-codex-primary-reset-at": reset},
			}
		}, name)
		talk := talkTo(t, r, name, agents.Config{PermissionMode: protocol.ModeUnattended})
		failure := talk.Fail("hi").Failure
		assert.Equal(t, protocol.CodeRateLimited, failure.Code, failure.Message)
		if name == "codex" {
			assert.InDelta(t, 3600, protocol.OrZero(failure.RetryAfterSeconds), 300)
			assert.NotEmpty(t, talk.Quotas())
		}
	}, "claude", "codex")
}

func TestLoggedOut(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		r := rig.New(t, nil, name)
		r.Env = []string{"PATH=" + proc.Getenv(r.Env, "PATH"), "HOME=" + t.TempDir(), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "GEMINI_CLI_TRUST_WORKSPACE=true"}
		rig.NeedIsolation(t)
		ready := builtinAgent(t, name).Probe(t.Context(), r.Env)
		assert.False(t, protocol.OrZero(ready.LoggedIn))
		for _, mode := range []protocol.PermissionMode{protocol.ModeAsk, protocol.ModeUnattended} {
			failure := talkTo(t, r, name, agents.Config{PermissionMode: mode}).Fail("hi").Failure
			assert.Equal(t, protocol.CategoryAuthentication, failure.Category, failure.Message)
			assert.Contains(t, failure.Message, "Log in")
		}
	}, "claude", "codex", "gemini", "copilot")
}

func TestAConversationThatTheAgentLost(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		talk := talkTo(t, rig.New(t, nil, name), name, agents.Config{PermissionMode: protocol.ModeUnattended, State: "11111111-1111-4111-8111-111111111111"})
		assert.Contains(t, talk.Fail("MOCK:text").Failure.Message, "can't resume")
		assert.Equal(t, "turns=1", talk.Say("MOCK:recall").Text)
	})
}

func TestAStopBeforeAnyAnswerCostsNoLaterTurn(t *testing.T) {
	onRealAgents(t, func(t *testing.T, name string) {
		talk := talkTo(t, rig.New(t, nil, name), name, agents.Config{PermissionMode: protocol.ModeAsk})
		assert.Equal(t, protocol.CodeCancelled, contract.CancelAt[protocol.AgentStarted](talk, "MOCK:slow").Failure.Code)
		assert.Equal(t, modelserver.Hello, talk.Reopen().Say("MOCK:text").Text)
	}, "claude", "codex", "gemini", "copilot")
}

func TestGeminiGoesOnAfterItsFirstTurnIsStoppedDuringAModelCall(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, config agents.Config) {
		stops, standard := make(chan context.CancelFunc, 1), modelserver.Default()
		r := rig.New(t, func(request modelserver.Request) modelserver.Reply {
			if len(request.Results(modelserver.Marker)) > 0 {
				(<-stops)()
				<-t.Context().Done()
			}
			return standard(request)
		}, "gemini")
		talk := talkTo(t, r, "gemini", config)
		for _, text := range []string{"MOCK:text one", "MOCK:text two"} {
			ctx, cancel := context.WithCancel(t.Context())
			stops <- cancel
			assert.Equal(t, protocol.CodeCancelled, protocol.OrZero(talk.Try(ctx, agents.Prompt{Text: "MOCK:run echo hi"}).Failure).Code)
			talk.Say(text)
		}
		assert.NotEmpty(t, lastRequest(r).UserTurns("MOCK:text one"), "a later stop keeps the turns before it")
	})
}
