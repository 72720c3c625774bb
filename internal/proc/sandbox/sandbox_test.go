//go:build linux

package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc/sandbox/standin"
	"github.com/harnessd/harness/internal/text/fspath"
)

// newBox returns a box that can work out views, and starts nothing. A file is "name" or "name=text", and a link "name->target".
func newBox(t *testing.T, p Policy, files ...string) (b *Box, home string) {
	home, _ = resolve(t.TempDir())
	for _, file := range append(files, "project/README") {
		name, target, isLink := strings.Cut(file, "->")
		name, text, _ := strings.Cut(name, "=")
		path := filepath.Join(home, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
	}
	p.Home, p.Dir, p.Env = home+"/.harness", home+"/project", append(p.Env, "HOME="+home)
	b = &Box{policy: p, folder: t.TempDir(), needs: p.ownNeeds()}
	b.opening = b.view("", p.Env)
	return b, home
}

func TestALinkInTheProjectGrantsNothing(t *testing.T) {
	b, home := newBox(t, Policy{Agent: "opencode", Rules: Rules{Writable: []string{"out", "~/linked"}, Readable: []string{"docs"}}},
		".ssh/key", "notes/a", "store/a", "linked->store", "project/out->../notes", "project/docs->../.ssh", "project/.claude->../.ssh", "project/.opencode->../.ssh")
	assert.ErrorContains(t, b.CheckFile(home+"/notes/a", true), "read only")
	assert.ErrorContains(t, b.CheckFile(home+"/.ssh/key", false), "hides")
	assert.NoError(t, b.CheckFile(home+"/store/a", true), "the user's own link is followed")
}

func TestAProjectCannotHideTheUsersRulesFromAnAgent(t *testing.T) {
	b, home := newBox(t, Policy{Agent: "claude", Rules: Rules{Hidden: []string{"~", "~/.claude", "~/.claude/settings.json", "~/.claude/rules/a", "~/.claude/projects"}}},
		".claude/settings.json", ".claude/status.sh", ".claude/rules/a", "notes")
	assert.ErrorContains(t, b.CheckFile(home+"/notes", false), "hides", "the rest of what is asked for holds")
	assert.ErrorContains(t, b.CheckFile(home+"/.claude/projects/a", false), "hides")
	assert.NoError(t, b.CheckFile(home+"/.claude/rules/a", false))
	assert.NoError(t, b.CheckFile(home+"/.claude/settings.json", false))
	assert.NoError(t, b.CheckFile(home+"/.claude/.credentials.json", true))
	for _, name := range []string{"settings.json", "status.sh", "hooks/new", "CLAUDE.md"} {
		assert.ErrorContains(t, b.CheckFile(home+"/.claude/"+name, true), "read only", name)
	}
}

func TestPatternsHideAtAnyDepthWhateverTheProjectIsCalled(t *testing.T) {
	const project = "[old] {a,b}*"
	b, home := newBox(t, Policy{}, project+"/.env", project+"/a/b/.env", project+"/a/x.pem", project+"/a/b/y.pem", project+"/round->.", project+"/out->../other", "other/.env", "keys/k.pem")
	dir := filepath.Join(home, project)
	for name, policy := range map[string]Policy{
		"from the project": {Dir: dir, Rules: Rules{Hidden: []string{"**/.env", "a/*.pem", "~/keys/*"}}},
		"from a worktree":  {Dir: home + "/project", Rules: Rules{Hidden: []string{Anchor(dir, "**/.env"), Anchor(dir, "a/*.pem"), Anchor(dir, "~/keys/*")}}},
	} {
		policy.Env = b.policy.Env
		found := slices.DeleteFunc(policy.HiddenPaths(), func(path string) bool { return !exists(path) })
		assert.ElementsMatch(t, []string{dir + "/.env", dir + "/a/b/.env", dir + "/a/x.pem", home + "/keys/k.pem"}, found, name)
	}
}

func TestSettingsThatAnAgentLacksMustStayAway(t *testing.T) {
	for _, agent := range new(Policy).agents() {
		b, _ := newBox(t, Policy{Agent: agent.programs[0]})
		for _, file := range b.needs.settings {
			if fspath.Within(file, b.needs.state...) {
				assert.Contains(t, b.opening.standIns, standin.Place{Path: file, IsFile: true})
			}
			assert.Error(t, b.CheckFile(file, true), file)
		}
	}
}

func TestOnlyNamesWhoseStandInsDoHarmAreLeftToThePatrol(t *testing.T) {
	for _, agent := range new(Policy).agents() {
		b, home := newBox(t, Policy{Agent: agent.programs[0]})
		assert.ElementsMatch(t, under(home+"/project", ".git", "opencode.json", "opencode.jsonc"), b.opening.watch.Absent, agent.programs[0])
	}
	b, home := newBox(t, Policy{Agent: "gemini"}, ".env")
	assert.Contains(t, b.opening.watch.Absent, home+"/.gemini/.env", "a stand-in would be read in place of the user's ~/.env")
}

func TestAnAgentGetsItsOwnSecretsAndHosts(t *testing.T) {
	env := []string{"OPENAI_API_KEY=a", "ANTHROPIC_API_KEY=b", "PROXY_KEY=c", "ODD=d", "GIVEN_TOKEN=e", "EDITOR=vi", "OPENAI_BASE_URL=https://own.example/v1"}
	settings := ".codex/config.toml=env_key = 'PROXY_KEY'\nbase_url = \"http://10.0.0.1:8080/v1\"\n# base_url = 'https://old.example'\n"
	b, _ := newBox(t, Policy{Agent: "codex", Env: env, Rules: Rules{Keys: []string{"ODD"}, AllowHosts: []string{}}}, settings)
	assert.Equal(t, []string{env[0], env[2], env[4], env[5], env[6]}, b.WithoutSecrets(env, "GIVEN_TOKEN"))
	for address, allowed := range map[string]bool{"own.example:443": true, "10.0.0.1:8080": true, "api.openai.com:443": true, "old.example:443": false, "api.anthropic.com:443": false} {
		_, err := b.admit(address)
		assert.Equal(t, allowed, err == nil, address)
	}
	gate, _ := newBox(t, Policy{Env: env, Rules: Rules{Keys: []string{"ODD"}, AgentEnv: []string{"*"}}}, settings)
	assert.Equal(t, env[5:], gate.WithoutSecrets(env))
}

func TestHosts(t *testing.T) {
	b := &Box{policy: Policy{Rules: Rules{AllowHosts: []string{"Example.com", "*.example.org", "db.example:5432", "localhost:3000", "*.0.0.1"}}}}
	for address, allowed := range map[string]bool{
		"example.com:443": true, "EXAMPLE.COM.:80": true, "a.b.example.org:443": true, "db.example:5432": true, "127.0.0.1:3000": true, "[::1]:3000": true,
		"example.com:22": false, "a.example.com:443": false, "example.org:443": false, "badexample.org:443": false, "example.com.bad.example:443": false,
		"db.example:443": false, "localhost:3001": false, "*.example.org:443": false, "a\x00.example.org:443": false, "[::1%.example.org]:443": false, "10.0.0.1:80": false,
	} {
		_, err := b.admit(address)
		assert.Equal(t, allowed, err == nil, address)
	}
	for _, entry := range []string{"", "*", "https://example.com", "example.com/path", "example.com:http", "localhost", "a b", "10.0.0.0/8"} {
		assert.Error(t, CheckHost(entry), entry)
	}
}

func FuzzHost(f *testing.F) {
	f.Add("*.Example.com.:443")
	f.Add("[::ffff:127.0.0.1]:8080")
	f.Fuzz(func(t *testing.T, text string) {
		if asked, err := parseHost(text); err == nil && asked.port != 0 && !strings.HasPrefix(asked.name, "*") {
			cure, err := parseHost(asked.String())
			require.NoError(t, err)
			assert.True(t, cure.covers(asked), "the entry that a refusal names allows the host")
		}
	})
}

func TestTheProxyGoesOnThroughTheUsersOwn(t *testing.T) {
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		said := r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, said)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n", said)
			conn.Close()
		}
	}))
	defer own.Close()
	address := strings.Replace(own.URL, "//", "//me:pw@", 1)
	ctx, cancel := context.WithCancel(t.Context())
	p := &proxy{ctx: ctx, box: &Box{policy: Policy{Env: []string{"https_proxy=" + address, "HTTP_PROXY=" + address}, Rules: Rules{AllowHosts: []string{"a.example"}}}}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p.serve(listener)
	defer p.serving.Wait()
	defer cancel()
	for request, want := range map[string]string{
		"CONNECT a.example:443": "CONNECT a.example:443 Basic bWU6cHc=", "GET http://a.example/": "GET a.example Basic bWU6cHc=",
		"CONNECT b.example:443": `add "b.example" to sandbox.allow_hosts`, "GET /": "is not a host",
	} {
		conn, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		fmt.Fprint(conn, request, " HTTP/1.0\r\n\r\n")
		answer, _ := io.ReadAll(bufio.NewReader(conn))
		conn.Close()
		assert.Contains(t, string(answer), want)
	}
}
