package tracker

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
)

// standIn returns a tracker whose bd prints the given answer to each command, and exits with 0.
// The answers have the form that bd 1.0 gives.
func standIn(t *testing.T, answers map[string]string) Tracker {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bd"), []byte("#!/bin/sh\ncat \"$1.json\" || true\n"), 0o700))
	for command, answer := range answers {
		require.NoError(t, os.WriteFile(filepath.Join(dir, command+".json"), []byte(answer), 0o600))
	}
	return New(&config.Config{Tracker: config.Tracker{Kind: config.TrackerBeads}}, dir, []string{"PATH=" + dir + ":/usr/bin:/bin", "BEADS_ACTOR=me"})
}

func TestBeadsOffersWhatBdWould(t *testing.T) {
	answers := map[string]string{
		"list": `[{"id": "ready", "status": "open"}, {"id": "next", "status": "open"}, {"id": "closed", "status": "closed"},
			{"id": "epic", "status": "open", "issue_type": "epic"}, {"id": "after-epic", "status": "open"},
			{"id": "not-ready", "status": "open"}, {"id": "on-ice", "status": "deferred"},
			{"id": "later", "status": "in_progress", "defer_until": "2999-01-01T00:00:00Z"},
			{"id": "mine", "status": "in_progress", "assignee": "me"}, {"id": "theirs", "status": "in_progress", "assignee": "you"}]`,
		"ready":   `[{"id": "ready"}, {"id": "epic"}, {"id": "theirs"}]`,
		"blocked": `[{"id": "next", "blocked_by": ["ready"]}, {"id": "after-epic", "blocked_by": ["ready", "epic"]}]`,
	}
	enveloped := map[string]string{}
	for command, answer := range answers {
		enveloped[command] = `{"schema_version": 1, "data": ` + answer + `}`
	}
	for _, answers := range []map[string]string{answers, enveloped} {
		list, err := standIn(t, answers).Fetch(t.Context())
		require.NoError(t, err)
		withStatus := func(status string) string { return gjson.GetBytes(list, `tasks.#(status=="`+status+`")#.id`).Raw }
		assert.JSONEq(t, `["mine", "next", "ready"]`, withStatus("open"))
		assert.JSONEq(t, `["after-epic", "later", "not-ready", "on-ice", "theirs"]`, withStatus("blocked"))
		assert.JSONEq(t, `["closed"]`, withStatus("done"))
		assert.JSONEq(t, `["ready"]`, gjson.GetBytes(list, `tasks.#(id=="next").depends_on`).Raw)
	}
}

func TestBeadsReadsAChangeBack(t *testing.T) {
	const closed = `{"id": "t-1", "status": "closed"}`
	for _, shown := range []string{closed, "[" + closed + "]", `{"schema_version": 1, "data": [` + closed + `]}`} {
		tracker := standIn(t, map[string]string{"show": shown})
		require.NoError(t, tracker.Set(t.Context(), "t-1", tasks.Done, ""))
		assert.ErrorContains(t, tracker.Set(t.Context(), "t-1", tasks.Open, ""), "left t-1 closed")
	}
	refusing := standIn(t, map[string]string{"show": `[{"id": "t-1", "status": "open"}]`})
	assert.ErrorContains(t, refusing.Set(t.Context(), "t-1", tasks.Done, ""), "bd close left t-1 open")
}
