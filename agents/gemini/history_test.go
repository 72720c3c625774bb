package gemini

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheSessionsOwnBlankRecordsAreDropped(t *testing.T) {
	h := history{t.TempDir(), "aaaaaaaa-1"}
	chats := filepath.Join(h.configDir, "tmp", "project", "chats")
	require.NoError(t, os.MkdirAll(chats, 0o700))
	path := func(minute string) string {
		return filepath.Join(chats, "session-2026-01-01T10-"+minute+"-aaaaaaaa.jsonl")
	}
	for minute, text := range map[string]string{
		"05": `aaaaaaaa-1 "type":"gemini"`, "06": "aaaaaaaa-1", "07": `aaaaaaaa-1 "type":"gemini"`, "08": "aaaaaaaa-2",
	} {
		require.NoError(t, os.WriteFile(path(minute), []byte(text), 0o600))
	}
	h.stepAside(time.Date(2026, 1, 1, 10, 5, 30, 0, time.UTC))
	assert.Equal(t, []string{path("04"), path("07"), path("08")}, h.records())
}

func TestASessionIsEmptiedOnlyByARewindPastItsFirstAnswer(t *testing.T) {
	const first, second = `{"id":"a","type":"user"} {"id":"b","type":"gemini"} `, `{"id":"c","type":"user"} {"id":"d","type":"gemini"} `
	h := history{t.TempDir(), "aaaaaaaa-1"}
	chats := filepath.Join(h.configDir, "tmp", "project", "chats")
	require.NoError(t, os.MkdirAll(chats, 0o700))
	for lines, want := range map[string]bool{
		first:                                   false,
		first + `{"$rewindTo":"a"} {"$set":{}}`: true,
		first + second + `{"$rewindTo":"c"}`:    false,
		first + `{"$rewindTo":"a"} ` + second:   false,
		first + `{"$rewindTo":"a"} ` + second + `{"$rewindTo":"c"}`: true,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(chats, "session-2026-01-01T10-05-aaaaaaaa.jsonl"), []byte(strings.ReplaceAll(lines, " ", "\n")), 0o600))
		assert.Equal(t, want, h.isEmptied(), lines)
	}
}
