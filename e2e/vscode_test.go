//go:build e2e && linux

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
)

// builtExtension returns the path of the .vsix. The tests may have no network, so they can't build it.
func builtExtension(t *testing.T) string {
	t.Helper()
	path := inRepository(t, "dist/harness.vsix")
	if _, err := os.Stat(path); err != nil {
		rig.Missing(t, "the extension is not built: run make vscode")
	}
	return path
}

// sitInVSCode installs the extension in code-server, and has one of the programs in editors/vscode/e2e use it through Chromium.
// Set SCREENSHOTS to a folder to keep the pictures.
func sitInVSCode(t *testing.T, r *rig.Rig, sitting string) {
	t.Helper()
	env := proc.MergeEnv(r.Env, map[string]string{
		"CODE_SERVER": rig.Tool(t, "code-server"),
		"CHROMIUM":    rig.Tool(t, "chromium", "chromium-browser", "google-chrome"),
		"VSIX":        builtExtension(t),
		"HARNESSD":    rig.Binary(t, "harnessd"),
		"HARNESS":     rig.Binary(t, "harness"),
		"PROJECT":     r.Dir,
		"SCREENSHOTS": cmp.Or(os.Getenv("SCREENSHOTS"), t.TempDir()),
	})
	var output strings.Builder
	driver := proc.Command{Argv: []string{"node", inRepository(t, "editors/vscode/dist/e2e/"+sitting+".js")}, Dir: r.Home, Env: env}
	code, err := proc.Run(t.Context(), driver, nil, &output, &output)
	t.Log(output.String())
	require.NoError(t, err)
	require.Zero(t, code)
}

func TestVSCode(t *testing.T) {
	r := editorRig(t, "gemini")
	// Gemini is the agent that is not logged in.
	require.NoError(t, os.WriteFile(filepath.Join(r.Home, ".gemini", "settings.json"),
		[]byte(`{"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`), 0o600))
	r.Env = slices.DeleteFunc(r.Env, func(variable string) bool {
		return strings.HasPrefix(variable, "GEMINI_API_KEY=") || strings.HasPrefix(variable, "GOOGLE_GEMINI_BASE_URL=")
	})
	sitInVSCode(t, r, "main")

	require.FileExists(t, filepath.Join(r.Dir, "farewell.js"))
	require.True(t, modelWasTold(r, "a visitor is welcomed"), "the selection")
	require.True(t, modelWasTold(r, `"Welsh"`), "the answer")
	require.True(t, modelWasTold(r, "It is the only one."), "the reason for a refusal")
}

func TestVSCodeFromAFirstStart(t *testing.T) {
	r := editorRig(t)
	require.NoError(t, os.RemoveAll(filepath.Join(r.Dir, ".ralph")))
	r.Write(t, "Makefile", "test:\n\tnode check.js\n")
	r.Write(t, "broken.json", `{"greeting": }`)
	r.Git(t, "add", ".")
	r.Git(t, "commit", "-m", "Start again")
	writeUserSettings(t, r, "agent = 'claude'\nrunners.shell.argv = ['sh', '-c', '{prompt}']\n"+lastLineRunner)
	storeLongConversation(t, r)
	beginInClaudeCode(t, r, "Of old")
	later := *r
	later.Dir = t.TempDir()
	twoWorkers(t, &later)
	r.Env = append(r.Env, "TWO_WORKERS="+later.Dir)
	sitInVSCode(t, r, "first")

	require.True(t, modelWasTold(r, `{"greeting": }`), "the file that was mentioned")
	require.True(t, modelWasTold(r, "broken.json:1:14: error: Value expected"), "its problem")
}

func TestVSCodeGivesTheAgentItsSettingsAndTools(t *testing.T) {
	r := editorRig(t)
	r.Write(t, "broken.json", `{"greeting": }`)
	r.Write(t, "languages.schema.json", "\ufeff"+`{"type": "object", "required": ["languages"]}`)
	r.Write(t, ".vscode/settings.json", `{"harness.systemPrompt": "You keep wasps.", "harness.replaceSystemPrompt": true}`)
	r.Write(t, ".ralph/PRD.md", "- [ ] Wait\n")
	r.Write(t, ".ralph/ralph.toml", "gates = { commands = ['true'], prd_update = { allow_auto_mark = true } }")
	r.Git(t, "add", ".")
	r.Git(t, "commit", "-m", "Start again")
	writeUserSettings(t, r, `agent = 'harness'
runners.shell.argv = ['sh', '-c', '{prompt}']
runners.patient.argv = ['sh', '-c', 'touch waited; until test -e ~/go; do sleep 0.1; done', '-']`)
	r.Env = append(r.Env, "OTHER_RELEASE="+daemonOfAnotherRelease(t))
	sitInVSCode(t, r, "extras")

	requests := r.Model.Requests()
	require.Regexp(t, "(?s).{100}You keep bees", requests[0].System, "the user's own, while the folder is not trusted")
	require.NotContains(t, requests[0].System, "wasps")
	require.True(t, slices.ContainsFunc(requests, func(request modelserver.Request) bool { return request.System == "You keep wasps." }), "the workspace's, once it is")
	require.True(t, modelWasTold(r, "broken.json:1:14: error: Value expected"), "the diagnostics")
	require.False(t, modelWasTold(r, "private.json"), "a file outside the folder")
}
