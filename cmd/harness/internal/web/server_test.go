//go:build unix

package web

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/chroma/v2/lexers"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/host/guests"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/internal/host/socket"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/rpc"
)

type object = map[string]any

// A site is a server on loopback, with a home and a project of its own.
type site struct {
	*Server
	t         *testing.T
	origin    string
	transport *http.Transport
}

func serve(t *testing.T, options Options) *site {
	t.Setenv("HARNESS_HOME", t.TempDir())
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	options.Address = "127.0.0.1:0"
	options.Visit.Scope, err = scope.FromProcess(dir)
	require.NoError(t, err)
	server, err := Listen(options)
	require.NoError(t, err)
	background(t, server.Serve)
	return &site{server, t, strings.Split(server.Address(), "/?")[0], &http.Transport{DisableKeepAlives: true}}
}

// background does work until the test ends.
func background(t *testing.T, work func(context.Context) error) {
	ended := make(chan error)
	go func() { ended <- work(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
}

func (s *site) withEnv(env ...string) *site {
	s.visit.Scope.Env = env
	return s
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (s *site) get(path string, header http.Header) reply {
	request, err := http.NewRequest(http.MethodGet, s.origin+path, nil)
	require.NoError(s.t, err)
	if header != nil {
		request.Header, request.Host = header, header.Get("Host")
	}
	response, err := s.transport.RoundTrip(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	var body []byte
	if response.StatusCode != http.StatusSwitchingProtocols {
		body, err = io.ReadAll(response.Body)
		require.NoError(s.t, err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

func (s *site) signIn() (cookie string) {
	cookie, _, _ = strings.Cut(s.get("/?token="+s.guard.token, nil).header.Get("Set-Cookie"), ";")
	return cookie
}

func (s *site) upgrade(header http.Header) (status int) {
	header = header.Clone()
	for name, value := range map[string]string{
		"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
	} {
		header.Set(name, value)
	}
	return s.get("/rpc?attach=false", header).status
}

// startHost runs the project's lasting host in this process.
func (s *site) startHost() {
	at := s.visit.Scope
	background(s.t, func(ctx context.Context) error {
		return guests.Last(ctx, service.Options{Scope: at}, time.Hour, func(ctx context.Context, guest *guests.Guest) {
			_ = rpc.Serve(ctx, guest, guest, rpc.Options{})
		})
	})
	require.Eventually(s.t, func() bool { return len(socket.All(at.Home)) == 1 }, time.Minute, time.Millisecond)
}

func (s *site) write(name, text string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.visit.Scope.Dir, name), []byte(text), 0o600))
}

type client struct {
	*websocket.Conn
	t *testing.T
}

func (s *site) dial(query string) client {
	conn, _, err := websocket.Dial(s.t.Context(), s.origin+"/rpc?token="+s.guard.token+"&"+query, nil) //nolint:bodyclose // the library closes it
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.CloseNow() })
	return client{conn, s.t}
}

// await returns the next message in which path has value.
func (c client) await(path, value string) gjson.Result {
	for {
		_, message, err := c.Read(c.t.Context())
		require.NoError(c.t, err)
		if parsed := gjson.ParseBytes(message); parsed.Get(path).String() == value {
			return parsed
		}
	}
}

func (c client) send(method string, params object) {
	require.NoError(c.t, wsjson.Write(c.t.Context(), c.Conn, object{"jsonrpc": "2.0", "id": method, "method": method, "params": params}))
}

func (c client) call(method string, params object) gjson.Result {
	c.send(method, params)
	answer := c.await("id", method)
	require.Empty(c.t, answer.Get("error").Raw)
	return answer.Get("result")
}

func TestWorkOutlivesItsSocketAndIsFoundByItsSession(t *testing.T) {
	s := serve(t, Options{})
	s.write("TODO.md", "- [ ] First\n  - it is slow\n- [ ] Second\n  Depends on: 1\n")
	s.write("ralph.toml", "loop.max_attempts_per_task = 1\ngates.commands = ['echo no good; test ! -e made']\nrunners.sh.argv = ['sh', 'agent.sh', '-']\n")
	s.write("agent.sh", `until test -e go; do sleep 0.02; done; touch made; printf -- '- [x] First\n  - it is slow\n- [ ] Second\n  Depends on: 1\n' >TODO.md`)
	s.startHost()
	starter := s.dial("")
	runID := starter.call("run", object{"agent": "sh", "budgetUsd": 2}).Get("runId").Str
	require.NoError(t, starter.Close(websocket.StatusNormalClosure, ""))

	reader := s.dial("attach=false")
	run := reader.call("project/list", nil).Get("projects.0.run")
	require.Equal(t, runID, run.Get("runId").Str)
	session := run.Get("sessionId").Str
	follower := s.dial("session=" + session)
	follower.call("session/subscribe", object{"sessionId": session})
	s.write("go", "")
	follower.await("params.type", "run_stopped")

	project := reader.call("project/list", nil).Get("projects.0")
	assert.JSONEq(t, `[2, ["1"], ["blocked"], 2]`, project.Get("[total,tasks.#.id,tasks.#.state,lastRun.budgetUsd]").Raw, project.Raw)
	assert.Equal(t, `["1"]`, reader.call("tasks/list", nil).Get("tasks.1.dependsOn").Raw)
	assert.Equal(t, session, reader.call("run/report", nil).Get("report.sessionId").Str)
	history := reader.call("tasks/history", object{"taskId": "1"})
	assert.Contains(t, history.Get("body").Str, "it is slow")
	assert.Contains(t, history.Get("attempts.0.gates.0.output").Str, "no good")
	page := reader.call("session/events", object{"sessionId": session, "types": []string{"run_stopped", "iteration_started"}})
	assert.Equal(t, `["iteration_started","run_stopped"]`, page.Get("events.#.type").Raw)
}

func TestEveryWayInBringsTheRequestForTheSandbox(t *testing.T) {
	s := serve(t, Options{})
	s.write("ralph.toml", "runners.sh.argv = ['sh', '-c', 'touch ran', '-']\n")
	s.startHost()
	held := s.dial("").call("session/open", object{"agent": "sh"}).Get("sessionId").Str
	s.withEnv("HARNESS_SANDBOX=1", "HOME="+s.visit.Scope.Dir, "PATH="+os.Getenv("PATH")) // no sandbox can be had in a home folder

	for _, query := range []string{"", "session=" + held} {
		c := s.dial(query)
		c.send("session/open", object{"agent": "sh"})
		assert.Equal(t, "no_sandbox", c.await("id", "session/open").Get("error.data.reason").Str, query)
		c.send("step", object{"sessionId": held, "prompt": "Go."})
		assert.Contains(t, c.await("id", "step").Raw, "the sandbox was asked for", query)
	}
	assert.NoFileExists(t, filepath.Join(s.visit.Scope.Dir, "ran"))
}

func TestReadingStartsNoHost(t *testing.T) {
	s := serve(t, Options{})
	for _, query := range []string{"attach=false", "session=none"} {
		c := s.dial(query)
		require.NoError(t, c.Write(t.Context(), websocket.MessageText, []byte("{\n\"jsonrpc\": \"2.0\",\n\"id\": 1, \"method\": \"ping\"}")))
		assert.Equal(t, s.visit.Scope.Dir, c.await("id", "1").Get("result.cwd").Str)
	}
	assert.Empty(t, socket.All(s.visit.Scope.Home))
}

func TestAFolderThatIsNotThereIsExplained(t *testing.T) {
	c := serve(t, Options{}).dial("cwd=/no/such/folder")
	assert.Contains(t, c.await("params.type", "error").Get("params.message").Str, `there is no folder "/no/such/folder"`)
	_, _, err := c.Read(t.Context())
	assert.Equal(t, refused, websocket.CloseStatus(err))
}

func TestHighlight(t *testing.T) {
	later := time.Now().Add(time.Hour)
	assert.Equal(t, []piece{{"keyword", "return"}, {"", " "}, {"string", `"<b>"`}, {"", "\n"}}, highlight(lexers.Get("go"), "return \"<b>\"\n", later))
	assert.Empty(t, highlight(lexers.Get("go"), "return", time.Time{}))
}
