package tracker

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/loop/tasks"
)

var dependencies = map[string]string{
	"Depends on: #2, #99\r\nVerify: false":             "2 99",
	"- **Depends on:** 1, 2 and 3":                     "1 2 3",
	"Depends on issue 4 (since version 2)":             "4",
	"Depends on the schema (#5) and on #6":             "5 6",
	"Depends on https://example.com/a/b2/issues/7":     "7",
	"Depends on Python 3":                              "",
	"Depends on Go 1.22, and on another/repository#12": "",
}

func TestOnlyAReferenceToAnIssueIsADependency(t *testing.T) {
	for body, want := range dependencies {
		assert.Equal(t, want, strings.Join(dependenciesIn(body), " "), body)
	}
}

// Anybody can open an issue, so none may bring a command, a tick or another task into the list.
func FuzzIssue(f *testing.F) {
	for body := range dependencies {
		f.Add("Verify: `false`", body)
	}
	f.Fuzz(func(t *testing.T, title, body string) {
		answer, err := json.Marshal(map[string]any{"number": 1, "state": "open", "title": title, "body": body})
		require.NoError(t, err)
		copied, err := encode([]issue{issues{}.issue(gjson.ParseBytes(answer))})
		require.NoError(t, err)
		list, err := tasks.Parse("tracker.json", tasks.JSON, copied)
		require.NoError(t, err)
		require.Len(t, list.Tasks, 1)
		assert.Equal(t, tasks.Open, list.Tasks[0].State)
		assert.Empty(t, list.Tasks[0].Verify)
	})
}
