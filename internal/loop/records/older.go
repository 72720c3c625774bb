package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
	"github.com/tidwall/sjson"
)

// lineVersion is the key of a line's version in history.jsonl. A line without it is of the first.
// Another tool's entries move there too, and may have a "version" of their own.
const lineVersion = "format_version"

func olderHistory(stateFile string) string {
	return filepath.Join(filepath.Dir(stateFile), "logs", "history.jsonl")
}

// historyLine returns an entry as history.jsonl has it.
func historyLine(entry []byte) []byte {
	line := pretty.Ugly(entry)
	if bytes.HasPrefix(line, []byte("{")) {
		line, _ = sjson.SetBytes(line, lineVersion, Version) // a plain key can't fail
	}
	return append(line, '\n')
}

// moveAside appends the oldest entries to the file at path, but not those that it has from a save which was cut short.
func (s *State) moveAside(path string, count int) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	tail, err := s.readOverlap(file)
	if err != nil {
		return err
	}
	var missing []byte
	if len(tail) > 0 && !bytes.HasSuffix(tail, []byte("\n")) { // the last write was torn
		missing, tail = []byte("\n"), append(tail, '\n')
	}
	for _, entry := range s.history[:count] {
		line, moved := historyLine(entry), false
		if _, tail, moved = bytes.Cut(tail, line); !moved {
			missing = append(missing, line...)
		}
	}
	if _, err := file.Write(missing); err != nil {
		return err
	}
	return file.Sync() // state.json is about to lose them
}

// readOverlap returns as much of the file's end as the state's own entries could fill.
func (s *State) readOverlap(file *os.File) ([]byte, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	const addedToEach = 64 // more than the version and the line's end
	var most int64
	for _, entry := range s.history {
		most += int64(len(entry)) + addedToEach
	}
	tail := make([]byte, min(size, most))
	_, err = file.ReadAt(tail, size-int64(len(tail)))
	return tail, err
}

// wholeHistory returns each entry once, though a crash may have left it in both files. It leaves out a newer harness's lines.
func (s *State) wholeHistory(stateFile string) (entries [][]byte) {
	older, _ := os.ReadFile(olderHistory(stateFile)) // there is none until the history is long
	if len(older) == 0 {
		return s.history
	}
	seen := map[string]bool{}
	add := func(entry []byte) {
		if !json.Valid(entry) || gjson.GetBytes(entry, lineVersion).Int() > Version {
			return
		}
		if line := string(historyLine(entry)); !seen[line] {
			seen[line], entries = true, append(entries, entry)
		}
	}
	for line := range bytes.Lines(older) {
		add(line)
	}
	for _, entry := range s.history {
		add(entry)
	}
	return entries
}
