package eval

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBenchIsReadWhole(t *testing.T) {
	tasks := bench()
	assert.GreaterOrEqual(t, len(tasks), 12)
	for _, task := range tasks {
		assert.NotNil(t, task.setOut, task.Name)
		assert.NotEmpty(t, task.needs, task.Name)
	}
}

func TestVerifyCatchesABadTask(t *testing.T) {
	for check, reason := range map[string]string{
		"test -e fixed": "", "true": "its check passes with no fix", "false": "its check fails with the reference fix",
	} {
		task, err := parseArchive("t", "needs: sh\ncheck: "+check+"\n\nDo it.\n-- fix/fixed --\n")
		require.NoError(t, err)
		result := Verify(t.Context(), task)
		if result.Verdict == Skipped {
			t.Skip(result.Reason)
		}
		assert.Equal(t, reason, result.Reason)
		assert.Equal(t, reason == "", result.Verdict == Passed)
	}
}

func TestArchivesAsPeopleSaveThem(t *testing.T) {
	const clean = "check: true\n\nDo it.\n-- start/a --\nshown\n-- hidden/b --\nsecret\n"
	for _, ending := range []string{"\r\n", "\r", " \t\n"} {
		path := filepath.Join(t.TempDir(), "t.txtar")
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(clean, "\n", ending)), 0o600))
		tasks, err := Load([]string{path}, nil, Options{})
		require.NoError(t, err)
		assert.Equal(t, "Do it.", tasks[0].Prompt)
		require.NoError(t, tasks[0].inScratch(t.Context(), func(dir string, _ workplace) error {
			shown, err := os.ReadFile(filepath.Join(dir, "a"))
			assert.Equal(t, "shown", strings.TrimSpace(string(shown)))
			return err
		}))
	}
}

func TestAWrongTypeIsNamed(t *testing.T) {
	for name, text := range map[string]string{"task.toml": "[agent]\ntimeout_sec = '9'", "task.yaml": "instruction: a\nmax_agent_timeout_sec: '9'"} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		_, err := Load([]string{dir}, nil, Options{})
		assert.Regexp(t, "(?s)"+name+".*2: .*a number", err)
	}
}

func TestBadTasksAreRefused(t *testing.T) {
	for _, text := range []string{"", "Do it.", "check: true", "check: true\n\nDo it.\n-- start/../x --\n", "check: true\n\nDo it.\n-- x --\n"} {
		_, err := parseArchive("t", text)
		assert.Error(t, err, text)
	}
	row := `{"instance_id":"a","repo":"o/r","problem_statement":"p","base_commit":"` + strings.Repeat("a", 40) + `"}`
	for text, count := range map[string]int{
		row + "\r\n\r\n" + row: 2, "[" + row + ",\n" + row + "]": 2, row + "{": 0, strings.Replace(row, "o/r", "../r", 1): 0, strings.Replace(row, "aaaa", "--up", 1): 0,
		"[" + row: 0,
	} {
		tasks, err := parseInstances([]byte(text), "")
		assert.Len(t, tasks, count, text)
		assert.Equal(t, count == 0, err != nil, text)
	}
}

func FuzzTasks(f *testing.F) {
	f.Add("check: true\n\nDo it.\n-- start/a --\n")
	f.Add(`[{"instance_id":"a"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		assert.Len(t, causeFirst(text), len(text))
		tasks, _ := parseInstances([]byte(text), "")
		if task, err := parseArchive("t", text); err == nil {
			tasks = append(tasks, task)
		}
		for _, task := range tasks {
			assert.NotEmpty(t, task.Prompt)
		}
	})
}

func TestTerminalBenchVerdicts(t *testing.T) {
	for text, full := range map[string]bool{"1\n": true, "1.0": true, `{"reward": 1}`: true, "0": false, "0.5": false, "": false, "NaN": false} {
		assert.Equal(t, full, isFullReward(text), text)
	}
	assert.True(t, pytestFailed("PASSED t.py::a\nFAILED t.py::b - assert\n"))
	assert.False(t, pytestFailed("ERROR in a log\nPASSED t.py::a\n"))
}

func TestStoredResultsAddUp(t *testing.T) {
	data, err := os.ReadFile("testdata/results-v1.jsonl")
	require.NoError(t, err)
	var results []Result
	for line := range bytes.Lines(data) {
		var result Result
		require.NoError(t, json.Unmarshal(line, &result))
		results = append(results, result)
	}
	assert.Equal(t, []Score{{
		Agent: "claude", Count: map[Verdict]int{Passed: 1, Failed: 1}, Seconds: 5, Tokens: new(int64(100)), CostUSD: new(0.25), Unpriced: true,
	}}, Scores(results))
}
