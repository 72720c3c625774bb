package fleet

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

func sample(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name + "-v1.json")
	require.NoError(t, err)
	return data
}

func TestTheSamplesAreReadWhole(t *testing.T) {
	for name, value := range map[string]any{"request": &Request{}, "status": &Status{}, "pool": &Pool{}, "parcel": &Parcel{}, "bill": &LateBill{}, "entered": &Entered{}} {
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
	w := Worker{Version: 1, Name: "w", Repos: []string{"r"}, Agents: []string{"a"}}
	assert.True(t, w.Takes(Ticket{Version: 1, Repo: "r", Agents: []string{"a"}}))
	for _, ticket := range []Ticket{
		{Version: 1, Repo: "r", Avoid: []string{"w"}},
		{Version: 2, Repo: "r"}, {Version: 1, Repo: "other"}, {Version: 1, Repo: "r", Sandbox: true}, {Version: 1, Repo: "r", Agents: []string{"a", "judge"}},
	} {
		assert.False(t, w.Takes(ticket), "%+v", ticket)
	}
}

func TestTheCommandForAWorkerCanBePasted(t *testing.T) {
	assert.Equal(t, `harness-fleet worker --temporal host:1 --queue 'a; it'\''s' --repo URL --agent x,y`, Server{Address: "host:1", Queue: "a; it's"}.WorkerCommand("x", "y"))
	assert.Equal(t, "harness-fleet worker --repo URL", Server{Queue: "harness"}.WorkerCommand())
}

func newRemote(t *testing.T) (clone func() Post) {
	remote, env := t.TempDir(), append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	require.NoError(t, exec.Command("git", "init", "-q", "--bare", remote).Run())
	return func() Post {
		repo, err := git.Init(t.TempDir(), env)
		require.NoError(t, err)
		return Post{repo, remote}
	}
}

func parcelOf(t *testing.T) Parcel {
	parcel, err := ParseParcel(sample(t, "parcel"))
	require.NoError(t, err)
	return parcel
}

func TestAnOrderIsTakenOnceAndALateWorkerSendsOnlyItsBill(t *testing.T) {
	ctx, clone, parcel := t.Context(), newRemote(t), parcelOf(t)
	coordinator := clone()
	commit, err := coordinator.Repo.Wrap(nil)
	require.NoError(t, err)
	ticket := Ticket{ID: "ours/1"}
	ticket.Parcel, err = coordinator.Send(ctx, ticket.ID, Parcel{Order: parcel.Order, Work: commit}, "")
	require.NoError(t, err)

	worker, billFile := clone(), filepath.Join(t.TempDir(), "bill.json")
	courier, err := Claim(ctx, worker, ticket, "first", billFile)
	require.NoError(t, err)
	_, err = Claim(ctx, clone(), ticket, "second", "")
	require.ErrorIs(t, err, ErrWithdrawn)

	spend := func(tokens int64) {
		courier.Meter(records.Spend{Usage: protocol.Usage{InputTokens: &tokens}.Totalled()})
	}
	courier.BeginTurn("agent", "model", protocol.PhaseWorking)
	spend(100)
	assert.FileExists(t, billFile)
	require.NoError(t, courier.Send(ctx, "", nil))
	assert.NoFileExists(t, billFile)

	closed, err := coordinator.Close(ctx, ticket.ID)
	require.NoError(t, err)
	spend(130)
	require.ErrorIs(t, courier.Send(ctx, "", &Report{}), ErrWithdrawn)
	require.NoError(t, coordinator.Delete(ctx, []string{ticket.ID}))
	require.ErrorIs(t, courier.Send(ctx, "", &Report{}), ErrWithdrawn)

	require.NoError(t, worker.SendLate(ctx, billFile))
	assert.NoFileExists(t, billFile)
	tips, err := coordinator.List(ctx, "ours/")
	require.NoError(t, err)
	require.Len(t, tips, 1)
	late, err := coordinator.GetLate(ctx, ticket.ID, tips[ticket.ID+LateSuffix])
	require.NoError(t, err)
	assert.EqualValues(t, 30, Excess(late.Bills, closed.Bills)[0].Tokens())
}

func TestThePassingReportOfAWorkerThatTheServerHasLostIsKept(t *testing.T) {
	for reason, kept := range map[string]bool{"": true, "it was stopped": false} {
		post, parcel := newRemote(t)(), parcelOf(t)
		commit, err := post.Repo.Wrap(nil)
		require.NoError(t, err)
		parcel.Work, parcel.Report = commit, &Report{Result: records.Result{Reason: reason}}
		_, err = post.Send(t.Context(), "ours/1", parcel, "")
		require.NoError(t, err)
		closed, err := post.Close(t.Context(), "ours/1")
		require.NoError(t, err)
		assert.Equal(t, kept, closed.Report != nil, reason)
	}
}

func TestOnlyNewsIsPushed(t *testing.T) {
	ctx, post := t.Context(), newRemote(t)()
	commit, err := post.Repo.Wrap(nil)
	require.NoError(t, err)
	ticket := Ticket{ID: "ours/1"}
	ticket.Parcel, err = post.Send(ctx, ticket.ID, Parcel{Order: parcelOf(t).Order, Work: commit}, "")
	require.NoError(t, err)
	courier, err := Claim(ctx, post, ticket, "first", filepath.Join(t.TempDir(), "bill.json"))
	require.NoError(t, err)
	pushes := func(event protocol.Event) bool {
		before := courier.Status().Tip
		courier.See(protocol.Envelope{Event: event})
		require.NoError(t, courier.Send(ctx, "", nil))
		return courier.Status().Tip != before
	}
	courier.BeginTurn("agent", "model", protocol.PhaseWorking)
	assert.False(t, pushes(protocol.UserMessage{}))
	assert.False(t, pushes(protocol.AgentStarted{}))
	assert.True(t, pushes(protocol.TextDelta{Text: "news"}))
	assert.Equal(t, 3, courier.Status().Events, "the coordinator fetches a parcel only for events that it lacks")

	courier.See(protocol.Envelope{Event: protocol.Notice{Message: "a mere remark"}})
	assert.Empty(t, courier.Waits())
	for range 2 {
		courier.See(protocol.Envelope{Event: protocol.Notice{Until: time.Now().Add(time.Hour)}})
		assert.Len(t, courier.Waits(), 1)
	}

	assert.False(t, courier.TurnEndedWithin(time.Hour))
	courier.EndTurn(protocol.StatusSucceeded)
	assert.True(t, courier.TurnEndedWithin(time.Hour))
	assert.False(t, courier.TurnEndedWithin(0))
}

func FuzzParseParcel(f *testing.F) {
	f.Add(sample(f, "parcel"))
	f.Add([]byte("git@Host:a/b.git"))
	f.Fuzz(func(t *testing.T, data []byte) {
		require.Regexp(t, `^[0-9a-f]{16}$`, RepoKey(string(data)), "it must reveal nothing of the address")
		parcel, err := ParseParcel(data)
		if err != nil {
			return
		}
		require.Regexp(t, `^[0-9a-f]+ [0-9a-f]+$`, parcel.Work+" "+parcel.Order.Base, "git gets these as arguments")
		if spec := parcel.Order.Spec; spec.Parse() == nil {
			require.NotEmpty(t, spec.CommitMessage()+spec.BranchName())
		}
		require.Empty(t, Excess(parcel.Bills, parcel.Bills), "a bill would be entered twice")
	})
}
