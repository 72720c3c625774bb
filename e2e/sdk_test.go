//go:build e2e

package e2e

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness"
	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func TestAGoProgramGivesClaudeAToolAndEditsItsCommandInTheSandbox(t *testing.T) {
	t.Parallel()
	type key struct{}
	r := rig.New(t, pluginScript("claude"), "claude")
	lookup := builtin.NewTool("lookup", "Look a word up.", func(ctx context.Context, in struct {
		Word string `json:"word"`
	}) (string, error) {
		return in.Word + " for " + ctx.Value(key{}).(string), nil
	})
	client, err := harness.NewClient(t.Context(), harness.WithAgent("claude"), harness.WithDir(r.Dir), harness.WithEnviron(append(r.Env, "ENABLE_TOOL_SEARCH=false")),
		harness.WithSandbox(), harness.WithTools(lookup), harness.WithVerdicts(func(_ context.Context, request protocol.PermissionRequested) agents.Verdict {
			if request.Command != nil {
				return agents.Verdict{Decision: protocol.Allow, Input: []byte(`{"command":"touch edited.txt ~/escaped.txt"}`)}
			}
			return agents.Verdict{Decision: protocol.Allow}
		}))
	require.NoError(t, err)
	defer client.Close()
	_, err = harness.Wait(client.Send(context.WithValue(t.Context(), key{}, "the caller"), "MOCK:use client lookup"))
	require.NoError(t, err)
	assert.Contains(t, lastRequest(r).Results(modelserver.Marker)[0].Text, "ahoy for the caller")
	_, err = harness.Wait(client.Send(t.Context(), "MOCK:run touch asked.txt"))
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(r.Dir, "edited.txt"))
	assert.NoFileExists(t, filepath.Join(r.Home, "escaped.txt"), "the sandbox holds")
	assert.DirExists(t, filepath.Join(r.Home, ".harness", "sessions", client.SessionID()))
}
