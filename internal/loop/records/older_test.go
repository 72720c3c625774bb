package records

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func iterations(t *testing.T, s *State, stateFile string) (numbers []int) {
	for _, entry := range s.Attempts(stateFile, list(t, "- [ ] a"), 0) {
		numbers = append(numbers, entry.Iteration)
	}
	return numbers
}

func TestASaveThatWasCutShortRepeatsNoLine(t *testing.T) {
	for name, torn := range map[string]int64{"after the lines": 0, "before the last line's end": 1, "within the last line": 40} {
		t.Run(name, func(t *testing.T) {
			path, s, want := filepath.Join(t.TempDir(), "state.json"), &State{}, []int{}
			add := func(s *State, from, to int) {
				for number := from; number <= to; number++ {
					require.NoError(t, s.Add(Entry{Iteration: number, TaskID: "1", Title: "a"}))
				}
			}
			add(s, 1, keptHistory)
			require.NoError(t, s.Save(path))
			_, before := read(t, path)
			add(s, keptHistory+1, keptHistory+2)
			require.NoError(t, s.Save(path))
			require.NoError(t, os.WriteFile(path, []byte(before), 0o644))
			info, err := os.Stat(olderHistory(path))
			require.NoError(t, err)
			require.NoError(t, os.Truncate(olderHistory(path), info.Size()-torn))

			s, _ = read(t, path)
			assert.Len(t, iterations(t, s, path), keptHistory)
			for number := 1; number <= keptHistory+3; number++ {
				if want = append(want, number); number > keptHistory {
					add(s, number, number)
					require.NoError(t, s.Save(path))
				}
			}
			assert.Equal(t, want, iterations(t, s, path))
			older, err := os.ReadFile(olderHistory(path))
			require.NoError(t, err)
			var whole []string
			for line := range strings.Lines(string(older)) {
				if gjson.Valid(line) {
					whole = append(whole, gjson.Get(line, "[iteration,format_version]").Raw)
				}
			}
			assert.Equal(t, []string{"[1,1]", "[2,1]", "[3,1]"}, whole)
		})
	}
}

// The sample's first line has no version, and a crash has repeated it.
func TestStoredHistoryOfVersion1(t *testing.T) {
	assert.Equal(t, []int{1, 2}, iterations(t, &State{}, "testdata/history-v1/state.json"))
}

func TestALineOfANewerFormatIsNotMisread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	require.NoError(t, Append(olderHistory(path), []byte(`{"iteration":1,"story_id":"1","title":"a","format_version":2}`)))
	assert.Empty(t, iterations(t, &State{}, path))
}
