package tracker

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/loop/tasks"
)

// FuzzBeads takes one text for what bd list prints, and another for bd ready and bd blocked.
func FuzzBeads(f *testing.F) {
	f.Add(`[{"id":"bd-1","title":"One","status":"open","priority":1,"issue_type":"task","acceptance_criteria":"- a\r\n\nVerify: false"},
{"id":"bd-2","title":"Two","status":"closed"},{"id":"bd-3","status":"open","issue_type":"epic"}]`, `[{"id":"bd-1","blocked_by":["bd-2","bd-9"]}]`)
	f.Add(`{"data":{"id":"a","title":"A","status":"in_progress","assignee":"me","defer_until":"2020-01-01T00:00:00Z"}}`, `null`)
	f.Add(`[{"id":"a","status":"open"},{"id":"a","status":"closed"},null]`, `{"id":"a","blocked_by":["a"]}`)
	f.Add(`{"error":"no database"}`, `{"data":[]}`)
	f.Fuzz(func(t *testing.T, listed, others string) {
		all, err := beadsIn("list", []byte(listed))
		if err != nil {
			require.ErrorContains(t, err, "bd list")
			return
		}
		rest, _ := beadsIn("ready", []byte(others))
		closed := map[string]bool{}
		for _, one := range all {
			closed[one.Title] = closed[one.Title] || one.Status == "closed"
		}
		copied, err := copyOfBeads(slices.Clone(all), rest, rest, func() string { return "me" })
		require.NoError(t, err)
		for _, task := range gjson.GetBytes(copied, "tasks").Array() {
			require.True(t, task.Get("status").Str != string(tasks.Done) || closed[task.Get("title").Str], "an issue that is not closed counts as done")
		}
		list, err := tasks.Parse("tracker.json", tasks.JSON, copied)
		if err != nil {
			require.ErrorContains(t, err, "tracker.json")
			return
		}
		require.LessOrEqual(t, len(list.Tasks), len(all))
	})
}
