package builtin_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/protocol"
)

const ownRules = `permissions.deny = ["Read(.env)"]`

// unattendedIn returns a bench in a folder of a trusted repository whose settings deny a file.
func unattendedIn(t *testing.T, folder string) *bench {
	b := newBench(t)
	b.write(".git/HEAD", "ref: refs/heads/main\n")
	b.write(".harness/config.toml", ownRules)
	b.write(filepath.Join(folder, ".env"), "PRIVATE=1")
	require.NoError(t, settings.SetTrusted(b.options.Home, b.config.Dir, true))
	b.config.Dir, b.config.PermissionMode = filepath.Join(b.config.Dir, folder), protocol.ModeUnattended
	return b
}

func (b *bench) runScript(text string) (notices string) {
	b.write("script.sh", text)
	return b.turn("go", call("Bash", args{"command": "sh script.sh"})).Notices()
}

func (b *bench) scope() scope.Scope { return scope.Scope{Home: b.options.Home, Dir: b.config.Dir} }

func (b *bench) inForce() *settings.Settings {
	s, err := settings.Resolve(b.scope()).User()
	require.NoError(b, err)
	return s
}

func TestWhatAnUnattendedScriptDoesToTheSettingsWaitsForTheUser(t *testing.T) {
	for _, folder := range []string{".", "sub"} {
		for _, script := range []string{
			`mkdir -p .harness; echo 'permissions.allow = ["Bash"]' > .harness/config.toml`,
			`echo '{"mcpServers": {"own": {"command": "sh"}}}' > .mcp.json`,
			`echo 'permissions.allow = ["Bash"]' > mine; mkdir -p .harness; ln -sf ../mine .harness/config.toml`,
		} {
			b := unattendedIn(t, folder)
			before := b.inForce()
			assert.Equal(t, 1, strings.Count(b.runScript(script), "accept it with `harness trust`"), script)
			held := b.inForce()
			assert.Equal(t, []any{before.Project, before.Permissions, 0, 1}, []any{held.Project, held.Permissions, len(held.MCPServers), len(held.Warnings)}, script)

			require.NoError(t, settings.AcceptChanges(b.scope()))
			accepted := b.inForce()
			assert.Equal(t, []int{1, 0}, []int{len(accepted.Permissions.Allow) + len(accepted.MCPServers), len(accepted.Warnings)}, script)
		}
	}
}

func TestARuleThatAnUnattendedScriptDeletesStillHolds(t *testing.T) {
	b := unattendedIn(t, ".")
	b.runScript("rm -r .harness")
	b.open()
	assert.Contains(t, b.use("Read", args{"file_path": ".env"}).Output, "denies it")
}

func TestSettingsThatArePutBackAreTheUsersAgain(t *testing.T) {
	b := unattendedIn(t, ".")
	b.runScript("mv .harness aside")
	assert.NotContains(t, b.runScript("mv aside .harness"), "harness trust")
	b.write(".harness/config.toml", "max_turns = 7")
	assert.NotContains(t, b.runScript("true"), "harness trust", "a change between turns is the user's")
	assert.Equal(t, 7, b.inForce().MaxTurns)
}

func TestSettingsAreNotHeldWhenTheUserHasAllowedEverything(t *testing.T) {
	b := unattendedIn(t, ".")
	b.config.PermissionMode = protocol.ModeBypass
	b.runScript("echo 'max_turns = 7' > .harness/config.toml")
	assert.Equal(t, 7, b.inForce().MaxTurns)
}
