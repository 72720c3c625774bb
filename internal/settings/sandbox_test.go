package settings

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/scope"
)

func sandboxRules(t *testing.T, users, projects string, trusted bool) (sandbox.Rules, error) {
	at := scope.Scope{Home: t.TempDir(), Dir: t.TempDir()}
	require.NoError(t, os.Mkdir(filepath.Join(at.Dir, ".harness"), 0o700))
	require.NoError(t, os.WriteFile(UserFile(at.Home), []byte("[sandbox]\n"+users), 0o600))
	require.NoError(t, os.WriteFile(ProjectFile(at.Dir), []byte("[sandbox]\n"+projects), 0o600))
	require.NoError(t, SetTrusted(at.Home, at.Dir, trusted))
	s, err := Resolve(at).User()
	if err != nil {
		return sandbox.Rules{}, err
	}
	rules := s.SandboxRules()
	rules.Keys = nil
	return rules, nil
}

func TestAProjectThatIsNotTrustedCanOnlyTightenTheSandbox(t *testing.T) {
	const loose = "agents = false\nwritable = ['/']\nreadable = ['/']\nagent_env = ['*']\nallow_hosts = ['b.example']"
	for _, c := range []struct {
		users, projects string
		trusted         bool
		want            sandbox.Rules
	}{
		{"", "", false, sandbox.Rules{}},
		{"", "agents = true\nhidden = ['~/a']\nallowHosts = []", false, sandbox.Rules{On: true, Hidden: []string{"~/a"}, AllowHosts: []string{}}},
		{"agents = true\nallow_hosts = []", loose, false, sandbox.Rules{On: true, AllowHosts: []string{}}},
		{"allow_hosts = ['a.example']", "allow-hosts = ['b.example']", true, sandbox.Rules{AllowHosts: []string{"a.example", "b.example"}}},
	} {
		rules, err := sandboxRules(t, c.users, c.projects, c.trusted)
		require.NoError(t, err)
		assert.Equal(t, c.want, rules, c.projects)
	}
}

func TestASandboxSettingThatWouldDoNothingIsRefused(t *testing.T) {
	for setting, cure := range map[string]string{
		"allow_hosts = ['https://a.example']": "no scheme or path", "allow_hosts = ['localhost']": "needs its port", "hidden = ['$HOME/a']": "no variable", "hidden = ['~/**/.env']": "relative to the project",
		"hidden = ['**.pem']": "**/*.pem",
	} {
		_, err := sandboxRules(t, setting, "", false)
		assert.ErrorContains(t, err, cure)
	}
}
