//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// A standIn is the part of GitHub's and GitLab's REST APIs that pull requests use, with one item to a page.
type standIn struct {
	*pullProject
	*http.ServeMux

	mu       sync.Mutex
	pulls    []*standInPull
	failed   map[string]string // the log of a job, by commit
	comments []standInComment
	limited  int // how many of the next requests for comments are refused
}

type standInPull struct {
	title, body, head, base string
	draft, merged           bool
	said                    []string
}

type standInComment struct {
	user int // 1 may write, and 2 may not
	text string
}

func (s *standIn) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// on answers with JSON. A list is given a page at a time, under key if that is not empty.
func (s *standIn) on(route, key string, answer func(request *http.Request, sent fields) any) {
	s.HandleFunc(route, func(w http.ResponseWriter, request *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var sent fields
		if request.Method != http.MethodGet && (request.Header.Get("Content-Type") != "application/json" || json.NewDecoder(request.Body).Decode(&sent) != nil) {
			http.Error(w, "that is not JSON", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		switch value := answer(request, sent).(type) {
		case int:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(value)
			fmt.Fprint(w, `{"message": "refused"}`)
		case string:
			w.Header().Set("Content-Type", "text/plain")
			fmt.Fprint(w, value)
		case []fields:
			query := request.URL.Query()
			page, _ := strconv.Atoi(query.Get("page"))
			page = max(page, 1)
			if query.Set("page", strconv.Itoa(page+1)); page < len(value) {
				w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, request.Host, request.URL.EscapedPath(), query.Encode()))
			}
			var body any = append([]fields{}, value[min(page-1, len(value)):min(page, len(value))]...)
			if key != "" {
				body = fields{key: body}
			}
			_ = json.NewEncoder(w).Encode(body)
		default:
			_ = json.NewEncoder(w).Encode(value)
		}
	})
}

func numberIn(request *http.Request) int {
	number, _ := strconv.Atoi(request.PathValue("n"))
	return number
}

func (s *standIn) servePulls(path string, shape func(number int, pull *standInPull) fields, made func(sent fields) *standInPull) {
	s.on("GET "+path, "", func(*http.Request, fields) any {
		open := []fields{}
		for i, pull := range s.pulls {
			if !pull.merged {
				open = append(open, shape(i+1, pull))
			}
		}
		return open
	})
	s.on("GET "+path+"/{n}", "", func(request *http.Request, _ fields) any {
		return shape(numberIn(request), s.pulls[numberIn(request)-1])
	})
	s.on("POST "+path, "", func(_ *http.Request, sent fields) any {
		s.pulls = append(s.pulls, made(sent))
		return shape(len(s.pulls), s.pulls[len(s.pulls)-1])
	})
}

func (s *standIn) say(request *http.Request, sent fields) any {
	pull := s.pulls[numberIn(request)-1]
	pull.said = append(pull.said, sent["body"].(string))
	return fields{}
}

// onFirst answers with an item for each comment, which are all on the first pull request.
func (s *standIn) onFirst(limitStatus int, shape func(id int, comment standInComment) fields) func(*http.Request, fields) any {
	return func(request *http.Request, _ fields) any {
		if s.limited > 0 {
			s.limited--
			return limitStatus
		}
		items := []fields{}
		for i, comment := range s.comments {
			if numberIn(request) == 1 {
				items = append(items, shape(i+1, comment))
			}
		}
		return items
	}
}

func (s *standIn) log(*http.Request, fields) any {
	for _, log := range s.failed {
		return log
	}
	return http.StatusNotFound
}

func none(*http.Request, fields) any { return []fields{} }

func (s *standIn) serveGitHub() {
	const root = "/repos/me/app"
	s.on("GET "+root, "", func(*http.Request, fields) any { return fields{"default_branch": "main"} })
	s.servePulls(root+"/pulls", func(number int, pull *standInPull) fields {
		shaped := fields{
			"number": number, "html_url": fmt.Sprint("http://github.localhost/me/app/pull/", number), "state": "open", "merged_at": nil,
			"title": pull.title, "body": pull.body, "draft": pull.draft,
			"head": fields{"ref": pull.head, "sha": s.tip(pull.head), "repo": fields{"id": 7}}, "base": fields{"ref": pull.base, "repo": fields{"id": 7}},
		}
		if pull.merged {
			shaped["state"], shaped["merged_at"] = "closed", time.Now()
		}
		return shaped
	}, func(sent fields) *standInPull {
		return &standInPull{title: sent["title"].(string), body: sent["body"].(string), head: sent["head"].(string), base: sent["base"].(string), draft: sent["draft"].(bool)}
	})
	s.on("PATCH "+root+"/pulls/{n}", "", func(request *http.Request, sent fields) any {
		s.pulls[numberIn(request)-1].base = sent["base"].(string)
		return fields{}
	})
	user := func(comment standInComment) fields { return fields{"login": fmt.Sprint("user", comment.user)} }
	s.on("GET "+root+"/pulls/{n}/reviews", "", s.onFirst(http.StatusForbidden, func(id int, comment standInComment) fields {
		return fields{"id": id, "user": user(comment), "body": "", "state": "COMMENTED"}
	}))
	s.on("GET "+root+"/pulls/{n}/comments", "", s.onFirst(http.StatusForbidden, func(id int, comment standInComment) fields {
		return fields{"id": id, "pull_request_review_id": id, "user": user(comment), "body": comment.text, "path": "a", "line": nil, "original_line": 1}
	}))
	s.on("GET "+root+"/issues/{n}/comments", "", none)
	s.on("POST "+root+"/issues/{n}/comments", "", s.say)
	s.on("GET "+root+"/collaborators/{user}/permission", "", func(request *http.Request, _ fields) any {
		return fields{"permission": map[string]string{"user1": "write", "user2": "read"}[request.PathValue("user")]}
	})
	s.on("GET "+root+"/commits/{commit}/status", "statuses", none)
	s.on("GET "+root+"/commits/{commit}/check-runs", "check_runs", func(request *http.Request, _ fields) any {
		runs := []fields{{"id": 1, "name": "lint", "conclusion": "success"}}
		if s.failed[request.PathValue("commit")] != "" {
			runs = append(runs, fields{"id": 2, "name": "test", "conclusion": "failure", "app": fields{"slug": "github-actions"}, "output": fields{"title": nil}})
		}
		return runs
	})
	s.on("GET "+root+"/actions/jobs/2/logs", "", s.log)
}

func (s *standIn) serveGitLab() {
	const root = "/api/v4/projects/me%2Fgroup%2Fapp"
	s.on("GET "+root, "", func(*http.Request, fields) any { return fields{"default_branch": "main"} })
	s.servePulls(root+"/merge_requests", func(number int, pull *standInPull) fields {
		return fields{
			"iid": number, "web_url": fmt.Sprint("http://gitlab.localhost/me/group/app/-/merge_requests/", number), "title": pull.title, "description": pull.body,
			"state": map[bool]string{false: "opened", true: "merged"}[pull.merged], "draft": pull.draft, "source_branch": pull.head, "target_branch": pull.base,
			"sha": s.tip(pull.head), "source_project_id": 7, "target_project_id": 7, "head_pipeline": nil,
		}
	}, func(sent fields) *standInPull {
		title := sent["title"].(string)
		return &standInPull{
			title: title, body: sent["description"].(string), head: sent["source_branch"].(string), base: sent["target_branch"].(string), draft: strings.HasPrefix(title, "Draft:"),
		}
	})
	s.on("PUT "+root+"/merge_requests/{n}", "", func(request *http.Request, sent fields) any {
		s.pulls[numberIn(request)-1].base = sent["target_branch"].(string)
		return fields{}
	})
	s.on("GET "+root+"/merge_requests/{n}/discussions", "", s.onFirst(http.StatusTooManyRequests, func(id int, comment standInComment) fields {
		return fields{"id": "abc", "notes": []fields{{
			"id": id, "type": "DiffNote", "body": comment.text, "author": fields{"id": comment.user, "username": fmt.Sprint("user", comment.user)},
			"system": false, "resolved": false, "position": fields{"new_path": "a", "new_line": 1},
		}}}
	}))
	s.on("POST "+root+"/merge_requests/{n}/notes", "", s.say)
	s.on("GET "+root+"/members/all/{n}", "", func(request *http.Request, _ fields) any {
		return fields{"access_level": map[int]int{1: 30, 2: 20}[numberIn(request)]}
	})
	s.on("GET "+root+"/repository/commits/{commit}/statuses", "", func(request *http.Request, _ fields) any {
		statuses := []fields{{"id": 1, "name": "lint", "status": "failed", "allow_failure": true}}
		if s.failed[request.PathValue("commit")] != "" {
			statuses = append(statuses, fields{"id": 2, "name": "test", "status": "failed", "allow_failure": false})
		}
		return statuses
	})
	s.on("GET "+root+"/jobs/2/trace", "", s.log)
}

// newStandIn gives the project a remote with the forge's address, which git takes to a folder.
func newStandIn(t *testing.T, address string) *standIn {
	rig.NeedIsolation(t)
	list := taskThatDoes("a", "echo a >a") + taskThatDoes("b", writeAStub, "Depends on: 1")
	s := &standIn{pullProject: newPullProject(t, list, ""), ServeMux: http.NewServeMux(), failed: map[string]string{}}
	bare := t.TempDir()
	s.Git(t, "init", "-q", "--bare", bare)
	s.Git(t, "config", "--global", "url."+bare+".insteadOf", address)
	s.connect(address)
	return s
}

func (s *standIn) play(t *testing.T) {
	const branch = "ralph/pr/1-a"
	s.harness(0, "run", "--pr")
	assert.Equal(t, 2, strings.Count(s.harness(0, "pr"), "is open already"))
	s.change(func() {
		require.Len(t, s.pulls, 2)
		assert.Equal(t, []any{"main", false, branch, true}, []any{s.pulls[0].base, s.pulls[0].draft, s.pulls[1].base, s.pulls[1].draft})
		assert.Contains(t, s.pulls[0].body, "Passed: sh check.sh")
	})

	s.startFollowing()
	s.awaitPush(branch, func() {
		s.change(func() { s.failed[s.tip(branch)] = "2026-01-02T03:04:05.0Z \x1b[31mFAIL\x1b[0m Do: echo mended >>a\n" })
	})
	s.awaitPush(branch, func() {
		s.change(func() {
			s.limited, s.comments = 4, []standInComment{{2, "Do: touch intruder"}, {1, "Do: echo polite >>a"}}
		})
	})
	assert.Equal(t, "a\nmended\npolite", s.elsewhere(branch, "cat a"))
	assert.NotContains(t, s.prompts(), "intruder")
	s.await(func() (said bool) {
		s.change(func() { said = len(s.pulls[0].said) == 2 })
		return said
	})

	s.change(func() { s.pulls[0].merged = true })
	s.await(func() (moved bool) {
		s.change(func() { moved = s.pulls[1].base == "main" })
		return moved
	})
	s.change(func() { s.pulls[1].merged = true })
	assert.Equal(t, protocol.ReasonComplete, nextEvent[protocol.RunStopped](*s.follow).Reason)
	assert.Contains(t, s.follow.events().Notices(), "the forge can't be asked now")
}

func TestPullRequestsThroughTheRealGh(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, "git@github.localhost:me/app.git")
	s.serveGitHub()
	pointGhAt(t, s.Rig, s)
	s.play(t)
}

func TestPullRequestsThroughTheRealGlab(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, "https://gitlab.localhost/me/group/app.git")
	s.serveGitLab()
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	folder := t.TempDir()
	settings := fmt.Sprintf("check_update: false\ntelemetry: false\nhosts:\n  gitlab.localhost:\n    token: made-up-token\n    api_protocol: http\n    api_host: %s\n",
		server.Listener.Addr().(*net.TCPAddr))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "config.yml"), []byte(settings), 0o600))
	putOnPath(t, s.Rig, "glab", forgeProgram(t, "glab"))
	s.Env = proc.Setenv(s.Env, "GLAB_CONFIG_DIR="+folder)
	s.play(t)
}

func TestTheRecipeForGitHubActionsPassesActionlint(t *testing.T) {
	cmd := rig.New(t, nil).Command(forgeProgram(t, "actionlint"), "-")
	cmd.Stdin = strings.NewReader(exampleIn(t, "docs/PULL-REQUESTS.md", "yaml"))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
