// Package history keeps what a user has sent from the terminal, for each folder, so that ↑ finds it the next day.
package history

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/text/redact"
)

const (
	version      = 1
	longestEntry = 64 << 10
	largestFile  = 1 << 20 // past this, the older half is dropped
)

type entry struct {
	Version int    `json:"version"`
	Text    string `json:"text"`
}

// A File has one folder's history, an entry a line. Several terminals may add to it at once.
type File struct {
	path    string
	secrets redact.Secrets
}

// Of returns the history of a scope's folder.
func Of(at scope.Scope) File {
	sum := sha256.Sum256([]byte(at.Dir))
	return File{filepath.Join(at.Home, "history", fmt.Sprintf("%x.jsonl", sum[:8])), redact.FromEnv(at.Env)}
}

// Read returns the entries, oldest first. A line that is torn, or of a later version, is passed over.
func (f File) Read() (texts []string) {
	data, _ := os.ReadFile(f.path) // there is none at first, and Add reports any other trouble
	for line := range bytes.Lines(data) {
		var e entry
		if json.Unmarshal(line, &e) == nil && e.Version == version {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

// Add stores text with its secrets masked, unless it is very long.
func (f File) Add(text string) error {
	if len(text) > longestEntry {
		return nil
	}
	line, err := json.Marshal(entry{version, f.secrets.String(text)})
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(f.path), 0o700)); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte("\n"), line...)) // the line break comes first, to part this from a torn line
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return f.trim()
}

func (f File) trim() error {
	if info, err := os.Stat(f.path); err != nil || info.Size() <= largestFile {
		return err
	}
	data, err := os.ReadFile(f.path)
	if err != nil {
		return err
	}
	_, newer, _ := bytes.Cut(data[len(data)/2:], []byte("\n"))
	return maybe.WriteFile(f.path, newer, 0o600)
}
