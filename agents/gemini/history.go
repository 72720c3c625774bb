package gemini

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A history is the CLI's own record of one session. Its session/load first begins a blank
// record, named by the minute and the id, and that loses the real one in two ways.
type history struct{ configDir, sessionID string }

// records returns the files of the session, oldest first.
func (h history) records() []string {
	const idInName = 8
	if len(h.sessionID) < idInName {
		return nil
	}
	return h.find("session-*-" + h.sessionID[:idInName] + ".jsonl")
}

// subAgents returns the files of the session's sub-agents.
func (h history) subAgents() []string { return h.find(h.sessionID + "/*.jsonl") }

func (h history) find(pattern string) (paths []string) {
	names, _ := fs.Glob(os.DirFS(h.configDir), "tmp/*/chats/"+pattern)
	for _, name := range names {
		paths = append(paths, filepath.Join(h.configDir, name))
	}
	return paths
}

// isEmptied reports whether the CLI has taken back every answer. It takes back a turn that is
// stopped during a model call, and if that was the first, it refuses to resume the session.
func (h history) isEmptied() (emptied bool) {
	answered, beforeAnswers := false, map[string]bool{}
	for _, path := range h.records() {
		data, _ := os.ReadFile(path)
		for line := range bytes.Lines(data) {
			switch id := gjson.GetBytes(line, "id").Str; {
			case holdsAnswer(line):
				answered, emptied = true, false
			case beforeAnswers[gjson.GetBytes(line, "$rewindTo").Str] && answered:
				answered, emptied = false, true
			case id != "" && !answered:
				beforeAnswers[id] = true
			}
		}
	}
	return emptied
}

func holdsAnswer(record []byte) bool { return bytes.Contains(record, []byte(`"type":"gemini"`)) }

// stepAside dates a record of this minute a minute earlier, or the blank one would be written over it.
func (h history) stepAside(now time.Time) {
	const minute = "2006-01-02T15-04"
	h.dropBlanks()
	for _, path := range h.records() {
		dir, name := filepath.Split(path)
		if rest, isNew := strings.CutPrefix(name, "session-"+now.UTC().Format(minute)); isNew {
			if earlier := dir + "session-" + now.UTC().Add(-time.Minute).Format(minute) + rest; !exists(earlier) {
				_ = os.Rename(path, earlier)
			}
		}
	}
}

// dropBlanks removes the later records that hold no answer. At its next start
// the CLI would do so itself, and take every other file of the session with them.
func (h history) dropBlanks() {
	for i, path := range h.records() {
		if i == 0 {
			continue
		}
		data, err := os.ReadFile(path)
		if err == nil && bytes.Contains(data, []byte(h.sessionID)) && !holdsAnswer(data) {
			_ = os.Remove(path)
		}
	}
}
