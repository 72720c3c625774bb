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

	"Depends on https://example.com/a/other/issues/7 and #8":       "8",
	"Depends on https://elsewhere.example/a/b2/issues/7":           "",
	"Depends on [#7](https://example.com/c/d/pull/7#comment-1), 9": "9",
	"Depends on [the schema](https://example.com/A/B2/issues/7)":   "7",
	"Depends on 42/tools#7, a/b-#8 and 3rd parties":                "",
	"Depends on A/b2#7 and ba/b2#8":                                "7",
	"Depends on [it](../issues/7)":                                 "7",
}

func TestOnlyAReferenceToAnIssueIsADependency(t *testing.T) {
	for body, want := range dependencies {
		answer, err := json.Marshal(map[string]any{"body": body, "html_url": "https://example.com/a/B2/issues/1"})
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(issues{}.issue(gjson.ParseBytes(answer)).DependsOn, " "), body)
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
