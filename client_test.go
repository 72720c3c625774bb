package harness_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness"
	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

func TestATurnThatTheAgentBeganIsNotTakenForTheAnswer(t *testing.T) {
	say := func(text string) contract.Play {
		return func(_ context.Context, host agents.Host, _ string) agents.Outcome {
			host.Emit(protocol.TextDelta{MessageID: text, Text: text})
			return agents.Outcome{Text: text, CostUSD: new(1.0)}
		}
	}
	puppet := &contract.Puppet{Play: say("Answer.")}
	client, err := harness.NewClient(t.Context(), harness.WithCustomAgent(puppet), harness.WithDir(t.TempDir()))
	require.NoError(t, err)
	defer client.Close()
	puppet.Wake(say("News. "))

	var events contract.Events
	for event, err := range client.Send(t.Context(), "Well?") {
		require.NoError(t, err)
		events = append(events, event)
	}
	require.Equal(t, "News. Answer.", events.Text())
	results := contract.All[harness.Result](events)
	require.Len(t, results, 1)
	require.Equal(t, "Answer.", results[0].Text)
	require.Equal(t, new(2.0), results[0].CostUSD)
}

func TestAFollowUpGetsItsTurnAfterOneThatFailed(t *testing.T) {
	var client *harness.Client
	puppet := &contract.Puppet{Play: func(ctx context.Context, _ agents.Host, prompt string) agents.Outcome {
		if prompt != "one" {
			return agents.Outcome{Text: prompt}
		}
		assert.NoError(t, client.FollowUp(ctx, "two"))
		return agents.Outcome{Failure: protocol.NewFailure(protocol.CodeUnclassified, "broken")}
	}}
	client, err := harness.NewClient(t.Context(), harness.WithCustomAgent(puppet), harness.WithDir(t.TempDir()))
	require.NoError(t, err)
	defer client.Close()

	var endings []string
	for event, err := range client.Send(t.Context(), "one") {
		if result, ok := event.(harness.Result); ok {
			endings = append(endings, fmt.Sprint(result.Status, " ", result.Text, " ", err != nil))
		}
	}
	require.Equal(t, []string{"failed  true", "succeeded two false"}, endings)
}

func TestAClientCanGoBackOverItsTurns(t *testing.T) {
	dir, stored := t.TempDir(), t.TempDir()
	puppet := &contract.Puppet{Play: func(_ context.Context, _ agents.Host, prompt string) agents.Outcome {
		require.NoError(t, os.WriteFile(filepath.Join(dir, prompt[:1]), nil, 0o600))
		return agents.Outcome{Text: "[1]"}
	}}
	options := []harness.Option{harness.WithCustomAgent(puppet), harness.WithDir(dir), harness.WithSessionDir(stored), harness.WithEnviron([]string{"ONLY=this"})}
	client, err := harness.NewClient(t.Context(), options...)
	require.NoError(t, err)
	defer client.Close()
	first, err := harness.Wait(client.Send(t.Context(), "a"))
	require.NoError(t, err)
	second, err := harness.Wait(client.SendWithSchema(t.Context(), "b", []byte(`{"type":"array"}`)))
	require.NoError(t, err)
	require.JSONEq(t, "[1]", string(*second.Output))
	require.Equal(t, []string{"ONLY=this"}, puppet.Config().Env)

	undone, err := client.Undo(t.Context(), first.Iteration)
	require.NoError(t, err)
	require.Equal(t, "a", undone.Changes[0].Path)
	left, err := client.DiffAll(t.Context())
	require.NoError(t, err)
	require.Len(t, left.Changes, 1)
	rewound, err := client.Rewind(t.Context(), protocol.RewindParams{})
	require.NoError(t, err)
	require.Equal(t, "b", rewound.Prompt)
	require.NoFileExists(t, filepath.Join(dir, "b"))
	_, err = client.Configure(t.Context(), protocol.ConfigureParams{PermissionMode: new(protocol.ModePlan)})
	require.NoError(t, err)
	require.NoError(t, client.Rename(t.Context(), "Letters"))

	fork, err := harness.NewClient(t.Context(), append(options, harness.WithFork(client.SessionID()), harness.WithEphemeral())...)
	require.NoError(t, err)
	require.Equal(t, protocol.ModePlan, puppet.Config().PermissionMode)
	history, err := fork.History(t.Context())
	require.NoError(t, err)
	require.Len(t, contract.All[protocol.UserMessage](history), 2)
	require.NoError(t, fork.Close())
	folders, _ := os.ReadDir(stored)
	require.Len(t, folders, 1)
	found, err := harness.Sessions(t.Context(), "letters", options...)
	require.NoError(t, err)
	require.Equal(t, client.SessionID(), found[0].SessionID)
	found, err = harness.Sessions(t.Context(), "", harness.WithDir(dir))
	require.NoError(t, err)
	require.Empty(t, found, "the home has none of them")
}

func TestARunOfTasksHasNoErrorOnlyIfTheListIsDone(t *testing.T) {
	for gate, want := range map[string]error{"true": nil, "false": harness.ErrUnfinished} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, fstest.MapFS{
			".ralph/PRD.md":     {Data: []byte("- [ ] Greet\n")},
			".ralph/ralph.toml": {Data: []byte("gates.commands = [\"" + gate + "\"]\ngates.check_at_start = false\n")},
		}))
		client, err := harness.NewClient(t.Context(), harness.WithDir(dir), harness.WithCustomAgent(&contract.Puppet{Play: func(context.Context, agents.Host, string) agents.Outcome {
			require.NoError(t, os.WriteFile(filepath.Join(dir, "hello.txt"), nil, 0o600))
			require.NoError(t, os.WriteFile(filepath.Join(dir, ".ralph/PRD.md"), []byte("- [x] Greet\n"), 0o600))
			return agents.Outcome{Text: "Done."}
		}}))
		require.NoError(t, err)
		var events contract.Events
		for event, last := range client.RunTasks(t.Context(), protocol.RunParams{MaxIterations: new(1)}) {
			events, err = append(events, event), last
		}
		require.ErrorIs(t, err, want)
		require.Equal(t, want == nil, contract.All[protocol.IterationFinished](events)[0].TaskDone)
		require.Equal(t, 1, events[len(events)-1].(harness.TasksResult).Report.Report.Total)
		require.NoError(t, client.Close())
	}
}
