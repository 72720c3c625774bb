package forge

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRemotesAsPeopleWriteThem(t *testing.T) {
	for remote, want := range map[string]string{
		"https://github.com/me/app":                 "https://github.com me/app",
		"https://me:secret@github.com/me/app.git/":  "https://github.com me/app",
		"http://host:3000/git/me/app.git":           "http://host:3000 git/me/app",
		"git@gitlab.com:me/group/app.git":           "ssh://gitlab.com me/group/app",
		"github-work:/me/app":                       "ssh://github-work me/app",
		"ssh://git@gitea.example.com:2222/me/app":   "ssh://gitea.example.com:2222 me/app",
		"/srv/git/me/app.git":                       "",
		"file:///srv/me/app":                        "",
		`C:\repos\me\app`:                           "",
		"https://host/app":                          "",
		"ssh://-oProxyCommand=touch%20owned/me/app": "",
		"-oProxyCommand=true:me/app":                "",
	} {
		got := ""
		if address, project := parseRemote(remote); address != nil {
			got = address.String() + " " + project
		}
		assert.Equal(t, want, got, remote)
	}
}

func answering(asked *[]string, replies ...reply) API {
	return API{name: "Forge", root: "repo", transport: func(_ context.Context, _, path string, _ []byte) (reply, error) {
		*asked = append(*asked, path)
		return replies[min(len(*asked), len(replies))-1], nil
	}}
}

func TestPagesAreAskedForAtOurOwnAddressAndOnlyOnce(t *testing.T) {
	var asked []string
	link := http.Header{"Link": {`<https://elsewhere.example/x?page=9>; rel="last", <https://elsewhere.example/x?page=2>; rel="next"`}}
	items, err := answering(&asked, reply{200, link, []byte(`[1]`)}, reply{200, link, []byte(`[2]`)}).List(t.Context(), "/x", "")
	require.NoError(t, err)
	assert.Len(t, items, 2)
	assert.Equal(t, []string{"repo/x?per_page=100&limit=100", "repo/x?page=2"}, asked)
}

func TestWhatPassesIsToldFromWhatDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hour := time.Now().Add(time.Hour)
		reset := strconv.FormatInt(hour.Unix(), 10)
		for _, limited := range []reply{
			{status: 429, header: http.Header{"Retry-After": {"3600"}}},
			{status: 503, header: http.Header{"Retry-After": {hour.UTC().Format(http.TimeFormat)}}},
			{status: 403, header: http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}}},
			{status: 429, header: http.Header{"Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {reset}}},
		} {
			var asked []string
			_, err := answering(&asked, limited).Get(t.Context(), "")
			away, passes := errors.AsType[*Unavailable](err)
			require.True(t, passes, limited)
			assert.True(t, away.Until.Equal(hour), limited)
			assert.Len(t, asked, 1)
		}

		var asked []string
		_, err := answering(&asked, reply{status: 502}, reply{status: 200}).Get(t.Context(), "")
		require.NoError(t, err)
		asked = nil
		_, err = answering(&asked, reply{status: 502}, reply{status: 200}).Send(t.Context(), http.MethodPost, "", nil)
		require.Error(t, err, "what changes something is not sent twice")
		_, err = answering(&asked, reply{403, http.Header{"X-Ratelimit-Remaining": {"9"}, "X-Ratelimit-Reset": {reset}}, []byte(`{"message": "no"}`)}).Get(t.Context(), "")
		assert.True(t, refusedWith(err, 403), err)
	})
}

func FuzzReplyAndRemote(f *testing.F) {
	f.Add("HTTP/2.0 200 OK\r\nLink: <a?b>; rel=\"next\"\r\n\r\n[]")
	f.Add("git@host:a/b.git")
	f.Fuzz(func(t *testing.T, text string) {
		if got, ok := parseReply([]byte(text)); ok {
			assert.Contains(t, text, string(got.body))
		}
		if address, project := parseRemote(text); address != nil {
			assert.Nil(t, address.User)
			assert.Contains(t, project, "/")
		}
	})
}
