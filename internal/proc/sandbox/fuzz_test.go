//go:build linux

package sandbox

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc/sandbox/standin"
)

// FuzzInside takes a text for all that the sandbox reads of a program in it: the address that it asks the proxy for,
// its output, the name of a variable, its settings, and what it has left in a stand-in. Nothing is dialled.
func FuzzInside(f *testing.F) {
	for _, seed := range []string{
		"http://allowed.test/a", "//ALLOWED.test.:443", "http://allowed.test@other.test/", "https://a.wild.test", "//[::1%25.wild.test]:80", "//allowed.test:0443",
		"rm: cannot remove ‘.claude’: Device or resource busy\n", "touch: a: Read-only file system", "KEY\xff",
		`{"env": {"ANTHROPIC_BASE_URL": "https://gateway.test:8443/v1"}}`, "{}\n", "",
	} {
		f.Add(seed)
	}
	home := f.TempDir()
	file := filepath.Join(home, ".claude", "settings.json")
	require.NoError(f, os.Mkdir(filepath.Dir(file), 0o700))
	require.NoError(f, os.WriteFile(file, nil, os.ModeSticky|0o600))
	f.Fuzz(func(t *testing.T, text string) {
		policy := Policy{Home: filepath.Join(home, ".harness"), Dir: home, Agent: "claude", Env: []string{"HOME=" + home}}
		policy.AllowHosts = []string{"allowed.test", "*.wild.test"}
		if address, err := url.Parse(text); err == nil {
			if target, err := (&Box{policy: policy}).admit(hostPort(address)); err == nil {
				require.Regexp(t, `^(allowed|[\w.-]+\.wild)\.test:(80|443)$`, target.address())
			}
		}

		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		require.Equal(t, text == "" || text == "{}\n", standin.IsVacant(file), "only a file that sets nothing may be removed")
		require.LessOrEqual(t, len(policy.ownNeeds().hosts), 4+strings.Count(text, "//"), "each host beside Claude Code's own has an address in the file")

		name, _, _ := strings.Cut(text, "=")
		policy.Keys, policy.Env = []string{name}, append(policy.Env, name+"=a-secret-value")
		require.NotContains(t, policy.Cause(text, nil), "=a-secret-value")
	})
}
