package settings

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/scope"
)

// heldProject returns a trusted project whose config.toml is held, and a function that saves that file.
func heldProject(t *testing.T) (at scope.Scope, save func(text string), release func()) {
	at = scope.Scope{Home: t.TempDir(), Dir: t.TempDir()}
	require.NoError(t, SetTrusted(at.Home, at.Dir, true))
	_, file := FilesOf(at.Home, at.Dir)
	require.NoError(t, os.Mkdir(filepath.Dir(file.Path), 0o700))
	save = func(text string) { require.NoError(t, os.WriteFile(file.Path, []byte(text), 0o600)) }
	save(`permissions.allow = ["Bash(make)"]`)
	release, err := file.Hold()
	require.NoError(t, err)
	t.Cleanup(release)
	return at, save, release
}

func permissionsAt(t *testing.T, at scope.Scope) Permissions {
	s, err := Resolve(at).User()
	require.NoError(t, err)
	return s.Permissions
}

// Nothing has to happen at the turn's end, so this is also what a crash leaves.
func TestWhileAnAgentWorksAChangeOnlyRestricts(t *testing.T) {
	at, save, _ := heldProject(t)
	permissionsAt(t, at) // a reader must not drop the copy that is still needed
	save("permissions.allow = ['Bash']\npermissions.deny = ['WebFetch']")
	assert.Equal(t, Permissions{Allow: []string{"Bash(make)"}, Deny: []string{"WebFetch"}}, permissionsAt(t, at))
}

func TestAChangeThatIsAcceptedDuringATurnStaysSoAndALaterOneIsHeld(t *testing.T) {
	at, save, release := heldProject(t)
	save("permissions.allow = ['WebFetch']")
	require.NoError(t, AcceptChanges(at))
	save("permissions.allow = ['Bash']")
	release()
	assert.Equal(t, []string{"WebFetch"}, permissionsAt(t, at).Allow)
}

func TestAChangeAfterAnAgentsWorkIsTheUsers(t *testing.T) {
	at, save, release := heldProject(t)
	release()
	save("permissions.allow = ['Bash']")
	assert.Equal(t, []string{"Bash"}, permissionsAt(t, at).Allow)
}

func TestAHeldChangeIsHeldInAWorktreeThatACommitBringsItTo(t *testing.T) {
	at, save, _ := heldProject(t)
	save("permissions.allow = ['Bash']")
	worktree := filepath.Join(t.TempDir(), "linked")
	git := exec.Command("sh", "-c", `git init -q && git add -A && git -c user.name=u -c user.email=u@example.com commit -qm all && git worktree add -q "$0"`, worktree)
	git.Dir, git.Env = at.Dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + at.Home}
	require.NoError(t, git.Run())
	assert.Equal(t, []string{"Bash(make)"}, permissionsAt(t, at.In(worktree)).Allow)
	require.NoError(t, AcceptChanges(at.In(worktree)))
	assert.Equal(t, []string{"Bash"}, permissionsAt(t, at.In(worktree)).Allow)
}

// A later release must find what this one has held.
func TestWhereAVersionIsHeld(t *testing.T) {
	servers, config := FilesOf("/home", "/no/such/project")
	assert.Equal(t, []string{"/home/held/73147882ee9da0b9/.mcp.json", "/home/held/73147882ee9da0b9/config.toml"}, []string{servers.copy, config.copy})
}
