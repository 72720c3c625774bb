package fleet

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/protocol"
)

func sample(t *testing.T, name string) []byte {
	data, err := os.ReadFile("testdata/" + name + "-v1.json")
	require.NoError(t, err)
	return data
}

func TestTheSamplesAreReadWhole(t *testing.T) {
	for name, value := range map[string]any{"request": &Request{}, "status": &Status{}, "pool": &Pool{}, "parcel": &Parcel{}} {
		require.NoError(t, json.Unmarshal(sample(t, name), value), name)
		again, err := json.Marshal(value)
		require.NoError(t, err)
		var want, got any
		require.NoError(t, json.Unmarshal(sample(t, name), &want))
		require.NoError(t, json.Unmarshal(again, &got))
		requireWithin(t, name, want, got)
	}
}

// requireWithin lets a later release add keys.
func requireWithin(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		for key, value := range want {
			requireWithin(t, path+"."+key, value, got.(map[string]any)[key])
		}
	case []any:
		require.Len(t, got, len(want), path)
		for i, value := range want {
			requireWithin(t, path, value, got.([]any)[i])
		}
	default:
		require.Equal(t, want, got, path)
	}
}

func TestAParcelOfAnotherVersionOrWithoutCommitsIsRefused(t *testing.T) {
	_, err := ParseParcel([]byte(`{"version":2}`))
	require.ErrorContains(t, err, "install the same release")
	_, err = ParseParcel([]byte(`{"version":1,"work":"--output=x"}`))
	require.ErrorContains(t, err, "damaged")
}

func TestARepositoryHasOneKeyByAnyProtocol(t *testing.T) {
	key := RepoKey("https://example.com/team/app")
	for _, same := range []string{"git@example.com:team/app.git", "ssh://git@Example.com:22/team/app.git/", "https://me:token@example.com/team/app.git"} {
		assert.Equal(t, key, RepoKey(same), same)
	}
	for _, other := range []string{"https://example.com/team/app2", "https://example.org/team/app", "/team/app"} {
		assert.NotEqual(t, key, RepoKey(other), other)
	}
}

func TestAWorkerTakesOnlyWhatItHasAllFor(t *testing.T) {
	w := Worker{Version: 1, Repos: []string{"r"}, Agents: []string{"a"}}
	assert.True(t, w.Takes(Ticket{Version: 1, Repo: "r", Agents: []string{"a"}}))
	for _, ticket := range []Ticket{
		{Version: 2, Repo: "r"}, {Version: 1, Repo: "other"}, {Version: 1, Repo: "r", Sandbox: true}, {Version: 1, Repo: "r", Agents: []string{"a", "judge"}},
	} {
		assert.False(t, w.Takes(ticket), "%+v", ticket)
	}
}

func TestAnOrderIsTakenOnceAndALateWorkerCannotBringItsRefBack(t *testing.T) {
	ctx, remote, env := t.Context(), t.TempDir(), append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	require.NoError(t, exec.Command("git", "init", "-q", "--bare", remote).Run())
	clone := func() Post {
		repo, err := git.Init(t.TempDir(), env)
		require.NoError(t, err)
		return Post{repo, remote}
	}
	coordinator := clone()
	parcel, err := ParseParcel(sample(t, "parcel"))
	require.NoError(t, err)
	commit, err := coordinator.Repo.Wrap(nil)
	require.NoError(t, err)
	_, err = coordinator.Send(ctx, "ours/1", Parcel{Order: parcel.Order, Work: commit}, "")
	require.NoError(t, err)

	courier, err := Claim(ctx, clone(), "ours/1", "first")
	require.NoError(t, err)
	_, err = Claim(ctx, clone(), "ours/1", "second")
	require.ErrorIs(t, err, ErrWithdrawn)

	require.NoError(t, coordinator.Sweep(ctx, "ours/", func(string) bool { return false }))
	courier.See(protocol.Envelope{Event: protocol.TextDelta{Text: "late"}})
	require.ErrorIs(t, courier.Send(ctx, "", &Report{}), ErrWithdrawn)
	refs, err := coordinator.Repo.RemoteRefs(ctx, remote, "*")
	require.NoError(t, err)
	assert.Empty(t, refs)
}
