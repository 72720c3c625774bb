//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func checkModel(b bridge, agent, model string) protocol.Compatibility {
	b.t.Helper()
	return callBridge[protocol.Compatibility](b, "agents/compatibility", fields{"agent": agent, "model": model})
}

func TestAModelThatClaudeCannotHaveStopsARunAtItsStart(t *testing.T) {
	t.Parallel()
	rig.NeedIsolation(t)
	r := rig.New(t, nil, "claude")
	b := startBridge(t, r)
	assert.Equal(t, protocol.SupportUnknown, checkModel(b, "claude", "gpt-5.5").Status, "a gateway may have any model")
	assert.Equal(t, protocol.Compatibility{Status: protocol.Supported, Reason: "Claude Code lists sonnet for this login.", AuthModes: []string{"api_key"}}, checkModel(b, "claude", "sonnet"))
	assert.Contains(t, *callBridge[protocol.ModelsResult](b, "agents/models", fields{"agent": "claude"}).Models[0].Efforts, "high")
	addToHome(t, r, ".claude/settings.json", `{"model": "haiku"}`)
	for _, model := range callBridge[protocol.ModelsResult](b, "agents/models", fields{"agent": "claude"}).Models {
		assert.Equal(t, model.ID == "haiku", model.Default, model.ID)
	}

	r.Env = proc.Unsetenv(r.Env, "ANTHROPIC_BASE_URL")
	r.Write(t, ".ralph/PRD.md", "- [ ] Greet\n")
	b = startBridge(t, r)
	require.ErrorContains(t, b.Call("run", fields{"agent": "claude", "model": "gpt-5.5"}, nil), "model: Claude Code calls Anthropic, which has no model gpt-5.5")
	assert.NoFileExists(t, filepath.Join(r.Dir, ".ralph", "state.json"))

	require.NoError(t, os.MkdirAll(filepath.Join(r.Home, ".harness"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(r.Home, ".harness", "config.toml"), []byte("agent = \"claude\"\nmodel = \"gpt-5.5\"\n"), 0o600))
	assert.Regexp(t, `problem settings model: Claude Code calls Anthropic`, fmt.Sprint(callBridge[protocol.DoctorResult](b, "project/doctor", nil).Checks))
}

func TestCodexKnowsWhichModelsNeedAChatGPTLogin(t *testing.T) {
	t.Parallel()
	rig.NeedIsolation(t)
	r := rig.New(t, nil, "codex")
	b := startBridge(t, r)
	assert.Equal(t, protocol.SupportUnknown, checkModel(b, "codex", "gpt-5.5").Status, "only a provider of the user's own knows its models")
	listed := callBridge[protocol.ModelsResult](b, "agents/models", fields{"agent": "codex"}).Models[0]
	assert.Contains(t, *listed.Efforts, listed.DefaultEffort)
	assert.Contains(t, *listed.Inputs, "image")

	// The catalogue is the CLI's own, but for its first model, which a key can't have.
	catalog, err := r.Command(rig.Program(t, "codex"), "debug", "models").Output()
	require.NoError(t, err)
	slugs := gjson.GetBytes(catalog, "models.#.slug").Array()
	at := gjson.GetBytes(catalog, "models.0.supported_in_api")
	r.Write(t, "catalog.json", string(catalog[:at.Index])+"false"+string(catalog[at.Index+len(at.Raw):]))
	for name, text := range map[string]string{
		"config.toml": fmt.Sprintf("model_catalog_json = %q\n", filepath.Join(r.Dir, "catalog.json")), "auth.json": `{"auth_mode":"apikey","OPENAI_API_KEY":"sk-made-up"}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(r.Home, ".codex", name), []byte(text), 0o600))
	}
	found := checkModel(b, "codex", slugs[0].Str)
	assert.Equal(t, protocol.Unsupported, found.Status, found.Reason)
	assert.Equal(t, []string{"subscription"}, found.AuthModes)
	assert.Equal(t, &slugs[1].Str, found.FallbackModel)
	assert.Equal(t, protocol.Supported, checkModel(b, "codex", slugs[1].Str).Status)
	assert.Equal(t, protocol.SupportUnknown, checkModel(b, "codex", "gpt-4.1").Status)
}
