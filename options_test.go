package harness_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness"
	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/protocol"
)

// A mirror is an agent that asks a question, and then says how it was configured.
type mirror struct {
	config agents.Config
	host   agents.Host
}

func (mirror) Describe() agents.Description {
	return agents.Description{Name: "mirror", Transports: []protocol.Transport{protocol.TransportPipe}, Capabilities: protocol.Capabilities{
		Effort: true, MaxTurns: true, MCP: true, PermissionModes: []protocol.PermissionMode{protocol.ModePlan},
	}}
}

func (mirror) Probe(context.Context, []string) agents.Readiness { return agents.Readiness{} }
func (mirror) Close() error                                     { return nil }

func (mirror) Open(_ context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	return mirror{config, host}, nil
}

func (m mirror) Turn(ctx context.Context, _ agents.Prompt) (agents.Outcome, error) {
	answers := m.host.AskQuestions(ctx, []protocol.Question{{Text: "Which?", Options: []string{"a", "b"}}})
	m.host.Under("call").Emit(protocol.TextDelta{Text: "aside"})
	c := m.config
	return agents.Outcome{Text: fmt.Sprintln(answers, c.Effort, c.MaxTurns, c.MCPServers[0].Name, c.PermissionMode)}, nil
}

func TestOptionsReachAnAgentOfTheProgramsOwn(t *testing.T) {
	var events []harness.Event
	for event, err := range harness.Run(t.Context(), "hello",
		harness.WithCustomAgent(mirror{}), harness.WithEffort("high"), harness.WithMaxTurns(3), harness.WithPermissionMode(protocol.ModePlan),
		harness.WithMCPServers(protocol.MCPServer{Name: "files", Command: "serve"}),
		harness.WithAnswers(func(_ context.Context, questions []protocol.Question) []protocol.Answer {
			return []protocol.Answer{{questions[0].Options[1]}}
		}),
	) {
		require.NoError(t, err)
		events = append(events, event)
	}
	require.Contains(t, events, harness.SubAgentEvent{ParentToolID: "call", Event: protocol.TextDelta{Text: "aside"}})
	require.Equal(t, "[[b]] high 3 files plan\n", events[len(events)-1].(harness.Result).Text)
}

func TestAToolGetsTheCallersContext(t *testing.T) {
	type key struct{}
	var got any
	tool := builtin.NewTool("whoami", "Says who.", func(ctx context.Context, _ struct{}) (string, error) {
		got = ctx.Value(key{})
		return "you", nil
	})
	client, err := harness.NewClient(t.Context(), harness.WithTools(tool))
	require.NoError(t, err)
	defer client.Close()
	for _, user := range []string{"first", "second"} {
		_, err = harness.Wait(client.Send(context.WithValue(t.Context(), key{}, user), "MOCK:call whoami {}"))
		require.NoError(t, err)
		require.Equal(t, user, got)
	}
}
