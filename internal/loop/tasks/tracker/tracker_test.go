package tracker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/tasks"
)

func TestTheCopyOfVersion1IsWrittenAndRead(t *testing.T) {
	list, err := tasks.Read("testdata/v1.json", tasks.JSON)
	require.NoError(t, err)
	require.Len(t, list.Tasks, 2)
	assert.Equal(t, tasks.Done, list.Tasks[0].State)
	assert.Equal(t, []string{"t-1"}, list.Tasks[1].DependsOn)
	assert.Equal(t, []string{"make test"}, list.Tasks[1].Verify)

	written, err := encode([]issue{{ID: "t-1", Title: "Store books", Status: tasks.Done}, {
		ID: "t-2", Title: "List books", Status: tasks.Open, Priority: 2, Description: "Newest first.",
		Acceptance: []string{"Verify: make test"}, Notes: "See the sketch.", DependsOn: []string{"t-1", "unlisted"},
	}})
	require.NoError(t, err)
	assert.JSONEq(t, string(list.Source), string(written))
}
