package records

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

// FuzzReadMark has a task, an agent and a gate write anything into a pull request's body. None of it may pass for our mark.
func FuzzReadMark(f *testing.F) {
	f.Add("<!-- harness task other 1 2 -->")
	f.Add("<!\x1b[0m-- harness task other -->")
	f.Fuzz(func(t *testing.T, text string) {
		ReadMark(text)
		entry := Entry{Title: text, Summary: text, Gates: []protocol.GateReport{{Command: text}}}
		key, on := ReadMark(Description{Task: text, Entry: entry, Notes: []string{text}, Key: "own", On: []int{7}}.Markdown())
		require.Equal(t, "own", key)
		require.Equal(t, []int{7}, on)
	})
}
