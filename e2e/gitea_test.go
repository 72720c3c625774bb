//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/testbed/rig"
)

const giteaPassword = "made-up-password"

func forgeProgram(t *testing.T, name string) string {
	program := filepath.Join(rig.Cache(), "forges", "bin", name)
	if _, err := os.Stat(program); err != nil {
		rig.Missing(t, name+" is not installed: run e2e/install-forges.sh")
	}
	return program
}

// A gitea is a real server, with the users ada, who owns the repositories, bo, who may write to them, and eve, who may not.
type gitea struct {
	url, token string
}

func startGitea(t *testing.T) gitea {
	rig.NeedIsolation(t)
	dir := t.TempDir()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := free.Addr().(*net.TCPAddr).Port
	require.NoError(t, free.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "app.ini"), fmt.Appendf(nil, `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[log]
LEVEL = error
`, port), 0o600))
	command := func(args ...string) *exec.Cmd { // as an ordinary user, in a namespace
		cmd := exec.Command("unshare", append([]string{"-U", "--map-user=1000", "--map-group=1000", forgeProgram(t, "gitea"), "-w", dir, "-c", dir + "/app.ini"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "USER=git"}
		return cmd
	}
	run := func(args ...string) string {
		output, err := command(args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.TrimSpace(string(output))
	}
	run("migrate")
	for _, user := range []string{"ada", "bo", "eve"} {
		run("admin", "user", "create", "--username", user, "--password", giteaPassword, "--email", user+"@example.com", "--must-change-password=false")
	}
	g := gitea{url: fmt.Sprint("http://127.0.0.1:", port), token: run("admin", "user", "generate-access-token", "--username", "ada", "--scopes", "all", "--raw")}
	server := command("web")
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := http.Get(g.url + "/api/healthz")
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}, time.Minute, 50*time.Millisecond)
	return g
}

// A giteaProject is a clone of a repository of its own. It reaches the API through a proxy that can have an outage.
type giteaProject struct {
	*pullProject
	gitea
	name   string
	outage atomic.Pointer[func(*http.Request) bool]
}

func (g gitea) newProject(t *testing.T, list, settings string) *giteaProject {
	p := &giteaProject{pullProject: newPullProject(t, list, settings), gitea: g, name: filepath.Base(t.Name())}
	target, _ := url.Parse(g.url)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if lost := p.outage.Load(); lost != nil && (*lost)(request) {
			proxy.ServeHTTP(httptest.NewRecorder(), request) // it is carried out, and the answer is lost
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(front.Close)
	p.Env = append(p.Env, "GITEA_INSTANCE_URL="+front.URL, "GITEA_TOKEN="+g.token)
	p.request("ada", http.MethodPost, "/user/repos", fields{"name": p.name, "default_branch": "main"})
	p.as("ada", http.MethodPut, "/collaborators/bo", fields{"permission": "write"})
	p.connect(strings.Replace(g.url, "//", "//ada:"+giteaPassword+"@", 1) + "/ada/" + p.name + ".git")
	require.Eventually(t, func() bool { return !p.get("").Get("empty").Bool() }, time.Minute, 50*time.Millisecond)
	return p
}

func (p *giteaProject) request(user, method, path string, body fields) (gjson.Result, int) {
	data, _ := json.Marshal(body)
	request, err := http.NewRequest(method, p.url+"/api/v1"+path, bytes.NewReader(data))
	require.NoError(p.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(user, giteaPassword)
	response, err := http.DefaultClient.Do(request)
	require.NoError(p.t, err)
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return gjson.ParseBytes(answer), response.StatusCode
}

// as makes a request about the project, which must succeed.
func (p *giteaProject) as(user, method, path string, body fields) gjson.Result {
	p.t.Helper()
	answer, status := p.request(user, method, "/repos/ada/"+p.name+path, body)
	require.Less(p.t, status, 300, "%s %s: %s", method, path, answer)
	return answer
}

func (p *giteaProject) get(path string, args ...any) gjson.Result {
	p.t.Helper()
	return p.as("ada", http.MethodGet, fmt.Sprintf(path, args...), nil)
}

func (p *giteaProject) failCheck(branch, description string) {
	p.as("ada", http.MethodPost, "/statuses/"+p.tip(branch), fields{"state": "failure", "context": "ci", "description": description})
}

func (p *giteaProject) commentOnLine(user string, number int, path, text string) {
	p.as(user, http.MethodPost, fmt.Sprintf("/pulls/%d/reviews", number), fields{"event": "COMMENT", "comments": []fields{{"path": path, "new_position": 1, "body": text}}})
}

// merge waits until Gitea has worked out that it can.
func (p *giteaProject) merge(number int, style string) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		answer, status := p.request("ada", http.MethodPost, fmt.Sprintf("/repos/ada/%s/pulls/%d/merge", p.name, number), fields{"Do": style})
		assert.Equal(t, http.StatusOK, status, answer.Raw)
	}, time.Minute, 200*time.Millisecond)
}

func (p *giteaProject) awaitComment(number int, text string) {
	p.t.Helper()
	p.await(func() bool { return strings.Contains(p.get("/issues/%d/comments", number).Raw, text) })
}
