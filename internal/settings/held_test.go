package settings

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/scope"
)

func TestAChangeThatIsAcceptedDuringATurnStaysSoAndALaterOneIsHeld(t *testing.T) {
	at := scope.Scope{Home: t.TempDir(), Dir: t.TempDir()}
	file, _ := FilesOf(at.Home, at.Dir)
	check := file.Watch()
	isHeldAfter := func(text string) bool {
		require.NoError(t, os.WriteFile(file.Path, []byte(text), 0o600))
		_, err := check()
		require.NoError(t, err)
		return file.InForce() != file.Path
	}
	assert.True(t, isHeldAfter("{}"))
	require.NoError(t, AcceptChanges(at))
	assert.False(t, isHeldAfter("{}"))
	assert.True(t, isHeldAfter("{ }"))
}

// A later release must find what this one has held.
func TestWhereAVersionIsHeld(t *testing.T) {
	servers, config := FilesOf("/home", "/no/such/project")
	assert.Equal(t, []string{"/home/held/73147882ee9da0b9/.mcp.json", "/home/held/73147882ee9da0b9/config.toml"}, []string{servers.copy, config.copy})
}
