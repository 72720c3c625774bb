package forge

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzAnswers has each kind of forge answer every request with one body and one value for its headers.
func FuzzAnswers(f *testing.F) {
	f.Add(`[{"id":1,"number":1,"iid":1,"state":"CHANGES_REQUESTED","body":"Mend it","user":{"login":"a/../b"},"head":{"ref":"refs/pull/1/head"}}]`, `<?page=2>; rel="next"`)
	f.Add(`[{"notes":[{"id":2,"body":"x","author":{"id":3},"position":{"new_path":"a"}}]}]`, "120")
	f.Add(`{"message":"rate limit\u001b[2J","permission":"read","statuses":[{"state":"failure"}],"check_runs":[{"id":4,"conclusion":"failure"}]}`, "0")
	f.Add("\ufeff2026-01-01T00:00:00.1Z ##[error]It failed\nCleaning up", "Thu, 01 Jan 2026 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, body, value string) {
		answer := reply{status: http.StatusOK, body: []byte(body), header: http.Header{}}
		for _, name := range []string{"Link", "Retry-After", "Ratelimit-Reset", "Ratelimit-Remaining"} {
			answer.header.Set(name, value)
		}
		api := API{root: "repos/a/b", transport: func(_ context.Context, _, path string, _ []byte) (reply, error) {
			require.True(t, strings.HasPrefix(path, "repos/a/b"), "the login would go to %s", path)
			return answer, nil
		}}
		for _, server := range []Forge{github{hub{api}}, gitea{hub{api}}, gitlab{api}} {
			_, err := server.OpenPulls(t.Context())
			require.NoError(t, err)
			comments, _ := server.Comments(t.Context(), 1)
			for _, comment := range comments {
				require.NotEmpty(t, comment.Key, "it could not be marked as dealt with")
			}
			failed, _ := server.FailedChecks(t.Context(), Pull{Number: 1})
			for _, check := range failed {
				require.NotEmpty(t, check.Key, "it could not be marked as dealt with")
			}
		}
		require.LessOrEqual(t, len(hub{api}.jobLog(t.Context(), 1)), len(body))
		answer.status = http.StatusForbidden
		_, err := api.ask(t.Context(), http.MethodGet, "/pulls", nil)
		require.ErrorContains(t, err, "403")
		require.NotContains(t, err.Error(), "\n")
	})
}
