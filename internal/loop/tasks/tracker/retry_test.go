package tracker

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
)

// A mishap is the answer that a request gets in place of its own.
type mishap struct {
	request string
	status  int
	done    bool // it is carried out all the same
	lasting bool
}

// A flakyGitea has one issue.
type flakyGitea struct {
	mu               sync.Mutex
	mishap           mishap
	state            string
	labels, comments []map[string]string
}

func (g *flakyGitea) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	request := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/api/v1/repos/me/app")
	if m := g.mishap; m.request == request {
		w.WriteHeader(m.status)
		if !m.lasting {
			g.mishap = mishap{}
		}
		if !m.done {
			return
		}
	}
	var sent struct {
		State, Body string
		Labels      []string
	}
	_ = json.NewDecoder(r.Body).Decode(&sent) // a GET has none
	var answer any = map[string]any{"number": 1, "state": g.state, "labels": g.labels}
	switch request {
	case "GET /labels":
		answer = []map[string]string{{"name": "completed"}, {"name": "blocked"}, {"name": reviewLabel}}
	case "GET /issues/1/comments":
		answer = g.comments
	case "PATCH /issues/1":
		g.state = sent.State
	case "POST /issues/1/labels":
		g.labels = append(g.labels, map[string]string{"name": sent.Labels[0]})
	case "POST /issues/1/comments":
		g.comments = append(g.comments, map[string]string{"body": sent.Body})
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func trackerOn(t *testing.T, gitea http.Handler) Tracker {
	server, dir, settings := httptest.NewServer(gitea), t.TempDir(), config.Default()
	t.Cleanup(server.Close)
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GITEA_TOKEN=made-up", "GITEA_INSTANCE_URL=" + server.URL}
	setUp := exec.CommandContext(t.Context(), "sh", "-c", `git init -q && git remote add origin "$GITEA_INSTANCE_URL/me/app.git"`)
	setUp.Dir, setUp.Env = dir, env
	require.NoError(t, setUp.Run())
	settings.Tracker.Kind = config.TrackerGitea
	return New(settings, dir, env)
}

func TestARepeatedSetDoesWhatTheFirstLeftUndone(t *testing.T) {
	for name, m := range map[string]mishap{
		"the comment fails":  {request: "POST /issues/1/comments", status: http.StatusBadGateway},
		"its answer is lost": {request: "POST /issues/1/comments", status: http.StatusBadGateway, done: true},
		"the label fails":    {request: "POST /issues/1/labels", status: http.StatusBadGateway},
	} {
		for to, label := range map[tasks.State]string{tasks.Done: "completed", tasks.Blocked: "blocked", InReview: reviewLabel} {
			t.Run(name+"/"+string(to), func(t *testing.T) {
				gitea := &flakyGitea{state: "open", mishap: m}
				remote := trackerOn(t, gitea)
				require.Error(t, remote.Set(t.Context(), "1", to, "Why."))
				require.NoError(t, remote.Set(t.Context(), "1", to, "Why."))
				require.NoError(t, remote.Set(t.Context(), "1", to, "Why."))
				assert.Equal(t, []map[string]string{{"body": "Why."}}, gitea.comments)
				assert.Equal(t, []map[string]string{{"name": label}}, gitea.labels)
			})
		}
	}
}

func TestACommentThatIsRefusedForGoodFailsOnce(t *testing.T) {
	remote := trackerOn(t, &flakyGitea{state: "open", mishap: mishap{request: "POST /issues/1/comments", status: http.StatusForbidden, lasting: true}})
	require.Error(t, remote.Set(t.Context(), "1", tasks.Done, "Why."))
	require.NoError(t, remote.Set(t.Context(), "1", tasks.Done, "Why."))
}
