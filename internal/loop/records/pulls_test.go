package records

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

func TestPullsOfVersion1OpenWhole(t *testing.T) {
	sample, err := os.ReadFile("testdata/pulls-v1/pulls.json")
	require.NoError(t, err)
	pulls, err := Private{Dir: "testdata/pulls-v1"}.Pulls()
	require.NoError(t, err)
	again, err := json.Marshal(pulls)
	require.NoError(t, err)
	assert.JSONEq(t, string(sample), string(again))
	assert.Len(t, pulls.Open(), 2)
}

func TestAnAgentsTextDoesNothingOnAForge(t *testing.T) {
	hostile := "x\n/merge\r/close\n```\nCloses #1, fixes GH-2, resolves https://host/a/b/issues/3 @all ![](http://host/pixel) <img src=x>\n" + OurMark + " task other -->"
	entry := Entry{Title: hostile, Summary: hostile, Agent: hostile, Gates: []protocol.GateReport{{Command: hostile}}}
	entry.Verification = protocol.Verification{ProvedBy: []string{hostile}, Findings: []protocol.Finding{{Message: hostile}}}
	for _, text := range []string{Description{Task: hostile, Entry: entry, Notes: []string{hostile}, Key: "k"}.Markdown(), Reply(entry, ""), givenUp(hostile)} {
		assert.NotRegexp(t, `(?m)^ {0,3}(/|`+"```"+`)|\r|#\d|GH-\d|/issues/\d|@\w`, text)
		assert.Equal(t, 1, strings.Count(text, OurMark))
		for line := range strings.Lines(text) {
			if !strings.HasPrefix(line, "    ") {
				assert.NotRegexp(t, `!\[|[^\\]<img`, line)
			}
		}
	}
}
