//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// trackerAgent claims a task in the loop's copy of the list. On the task "bad" it breaks the
// gate instead, and closes the issue through the tracker's own CLI, with the command $CLOSE.
const trackerAgent = `line=$(grep '^Task '); id=${line#Task }; id=${id%%:*}; title=${line#*: }
touch "$title.txt"
if [ "$title" = bad ]; then eval "$CLOSE"; exit; fi
list=$(sed "/\"id\": \"$id\"/,/\"status\"/s/\"open\"/\"done\"/" .ralph/tracker.json); printf '%s\n' "$list" > .ralph/tracker.json
`

// workThroughTracker runs the tasks "second" (which needs "first"), "first" and "bad", and returns the client.
func workThroughTracker(t *testing.T, r *rig.Rig, settings string) bridge {
	r.Write(t, "agent.sh", trackerAgent)
	r.Write(t, "ralph.toml", settings+`
[loop]
max_attempts_per_task = 1
[git]
auto_commit = true
[gates]
commands = ["! test -f bad.txt"]
[runners.script]
argv = ["sh", "agent.sh", "-"]`)
	commitProject(t, r)
	b := startBridge(t, r)
	assert.Equal(t, protocol.TaskHeld, callBridge[protocol.TasksResult](b, "tasks/list", nil).Tasks[0].State)
	callBridge[protocol.RunResult](b, "run", fields{"agent": "script"})
	stopped := nextEvent[protocol.RunStopped](b)
	require.Equal(t, "blocked", stopped.Detail, "%s\n%s", stopped.Message, b.events().Notices())
	assert.Regexp(t, `^ralph: \S+ second\nralph: \S+ first\nBegin$`, r.Git(t, "log", "--format=%s"))
	status := callBridge[protocol.StatusResult](b, "status", nil)
	assert.Equal(t, []int{2, 3}, []int{status.Done, status.Total})
	return b
}

func putOnPath(t *testing.T, r *rig.Rig, name, program string) {
	bin := t.TempDir()
	require.NoError(t, os.Symlink(program, filepath.Join(bin, name)))
	r.Env = proc.Setenv(r.Env, "PATH="+bin+string(os.PathListSeparator)+proc.Getenv(r.Env, "PATH"))
}

// standInBD answers the commands that the test and the tracker use, as bd does.
const standInBD = `#!/bin/sh
db=$HOME/beads; mkdir -p "$db"; for id; do :; done
issues() {
	for id; do
		echo "{\"id\": \"$id\", \"title\": \"$(cat "$db/$id.title")\", \"status\": \"$(cat "$db/$id.status")\", \"priority\": 2}"
	done | paste -s -d, - | sed 's/.*/[&]/'
}
case $1 in
create) echo "$2" > "$db/$id.title"; echo open > "$db/$id.status" ;;
close) echo closed > "$db/$id.status" ;;
update) echo "${2#--status=}" > "$db/$id.status" ;;
blocked) grep -q closed "$db/t-2.status" && echo '[]' || echo '[{"id": "t-1", "blocked_by": ["t-2"]}]' ;;
ready) grep -q closed "$db/t-2.status" && issues t-1 t-3 || issues t-2 t-3 ;;
list) issues t-1 t-2 t-3 ;;
show) issues "$id" ;;
esac
`

// Set HARNESS_E2E_BD to the path of a real bd to run this on it.
func TestTheBeadsTracker(t *testing.T) {
	r, program := rig.New(t, nil), os.Getenv("HARNESS_E2E_BD")
	if program == "" {
		program = filepath.Join(t.TempDir(), "bd")
		require.NoError(t, os.WriteFile(program, []byte(standInBD), 0o755))
	}
	putOnPath(t, r, "bd", program)
	r.Env = append(r.Env, `CLOSE=bd close t-3`, "BEADS_AUTO_START_DAEMON=false")
	bd := func(args ...string) []byte {
		out, err := r.Command(program, args...).Output()
		require.NoError(t, err, "bd %v", args)
		return out
	}
	states := func() map[string]string {
		var issues []struct{ Title, Status string }
		require.NoError(t, json.Unmarshal(bd("list", "--json"), &issues))
		byTitle := map[string]string{}
		for _, issue := range issues {
			byTitle[issue.Title] = issue.Status
		}
		return byTitle
	}
	bd("init", "--quiet", "--prefix", "t")
	for i, title := range []string{"second", "first", "bad"} {
		bd("create", title, "--id", fmt.Sprint("t-", i+1))
	}
	bd("dep", "add", "t-1", "t-2")

	b := workThroughTracker(t, r, "[tracker]\nkind = 'beads'")
	assert.Equal(t, map[string]string{"first": "closed", "second": "closed", "bad": "blocked"}, states())
	callBridge[protocol.OKResult](b, "tasks/unblock", fields{"taskId": "t-3"})
	assert.Equal(t, "open", states()["bad"])
}

type hubLabel struct {
	Name string `json:"name"`
}

type hubIssue struct {
	Number      int        `json:"number"`
	Title       string     `json:"title"`
	Body        string     `json:"body"`
	State       string     `json:"state"`
	Labels      []hubLabel `json:"labels"`
	PullRequest *struct{}  `json:"pull_request,omitempty"`
	comments    []string
}

// A hub is the part of GitHub's REST API that the tracker uses, with one issue to a page.
type hub struct {
	mu     sync.Mutex
	issues []*hubIssue
}

func (h *hub) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_, path, ours := strings.Cut(request.URL.Path, "/repos/me/app/issues")
	parts, query := strings.Split(path, "/"), request.URL.Query()
	if !ours || path == "" && query.Get("labels") != "ready" {
		http.NotFound(w, request)
		return
	}
	if path == "" {
		page, _ := strconv.Atoi(query.Get("page"))
		if query.Set("page", strconv.Itoa(page+1)); page+1 < len(h.issues) {
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, request.Host, request.URL.Path, query.Encode()))
		}
		_ = json.NewEncoder(w).Encode(h.issues[page : page+1])
		return
	}
	var sent struct {
		State, Body string
		Labels      []string
	}
	_ = json.NewDecoder(request.Body).Decode(&sent) // a GET has none
	number, _ := strconv.Atoi(parts[1])
	issue := h.issues[number-1]
	switch request.Method {
	case http.MethodPatch:
		issue.State = sent.State
	case http.MethodDelete:
		issue.Labels = slices.DeleteFunc(issue.Labels, func(label hubLabel) bool { return label.Name == parts[3] })
	case http.MethodPost:
		for _, name := range sent.Labels {
			issue.Labels = append(issue.Labels, hubLabel{name})
		}
		if sent.Body != "" {
			issue.comments = append(issue.comments, sent.Body)
		}
	}
	_ = json.NewEncoder(w).Encode(issue)
}

func (h *hub) summary() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var parts []string
	for _, issue := range h.issues[:3] {
		parts = append(parts, fmt.Sprint(issue.State, issue.Labels, len(issue.comments)))
	}
	return strings.Join(parts, ", ")
}

// pointGhAt puts the real gh on the rig's PATH. With http_unix_socket, it sends every request to the handler and nowhere else.
func pointGhAt(t *testing.T, r *rig.Rig, github http.Handler) {
	program, err := exec.LookPath(filepath.Join(rig.Cache(), "gh", "bin", "gh"))
	if err != nil {
		program, err = exec.LookPath("gh")
	}
	if err != nil {
		rig.Missing(t, "gh is not installed: run e2e/install-gh.sh")
	}
	folder, err := os.MkdirTemp("", "gh") // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	server := &httptest.Server{Config: &http.Server{Handler: github}}
	server.Listener, err = net.Listen("unix", filepath.Join(folder, "socket"))
	require.NoError(t, err)
	server.Start()
	t.Cleanup(server.Close)

	require.NoError(t, os.WriteFile(filepath.Join(folder, "config.yml"), []byte("version: 1\nhttp_unix_socket: "+filepath.Join(folder, "socket")), 0o600))
	putOnPath(t, r, "gh", program)
	r.Env = proc.Setenv(r.Env, "GH_CONFIG_DIR="+folder, "GH_HOST=github.localhost", "GH_TOKEN=made-up-token", "GH_NO_UPDATE_NOTIFIER=1",
		"GH_TELEMETRY=false", "DO_NOT_TRACK=1")
}

func TestTheGitHubTrackerOnTheRealCLI(t *testing.T) {
	github := &hub{issues: []*hubIssue{
		{Number: 1, Title: "second", Body: "Depends on: #2, #99\r\nVerify: false", State: "open"},
		{Number: 2, Title: "first", State: "open"},
		{Number: 3, Title: "bad", State: "open"},
		{Number: 4, Title: "a pull request", State: "open", PullRequest: &struct{}{}},
	}}
	r := rig.New(t, nil)
	pointGhAt(t, r, github)
	r.Env = append(r.Env, "CLOSE=gh api -X PATCH repos/me/app/issues/3 -f state=closed")

	b := workThroughTracker(t, r, "[tracker]\nkind = 'github_issues'\n[tracker.github]\nrepo = 'me/app'")
	assert.Equal(t, "closed[{completed}] 1, closed[{completed}] 1, open[{blocked}] 1", github.summary())
	callBridge[protocol.OKResult](b, "tasks/unblock", fields{"taskId": "3"})
	assert.Equal(t, "closed[{completed}] 1, closed[{completed}] 1, open[] 1", github.summary())
}
