// Package history stores conversations. Each file is an append-only tree of
// entries, one JSON line each, in which every fork is a branch.
package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"

	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

const version = 1

// An entry is a message or a summary.
type entry struct {
	Version int    `json:"v"`
	ID      string `json:"id"`
	Parent  string `json:"parent,omitempty"`
	Branch  string `json:"branch"`

	Message *protocol.Message `json:"message,omitempty"`
	Tokens  int64             `json:"tokens,omitempty"` // the size of the context up to here, as the provider counted it
	Summary string            `json:"summary,omitempty"`
	Keep    int               `json:"keep,omitempty"` // the summary replaces all but this many messages
}

// readEntries passes over lines that a crash tore.
func readEntries(path string) ([]entry, error) {
	data, err := os.ReadFile(path)
	var entries []entry
	for line := range bytes.Lines(data) {
		var e entry
		if damage := json.Unmarshal(line, &e); e.Version > version {
			return nil, fmt.Errorf("%s was written by a newer harness: upgrade to use it", path)
		} else if damage == nil && e.ID != "" {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// appendEntry writes one line in one write, so that the branches of several processes don't mix.
func appendEntry(path string, e entry, secrets redact.Secrets) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	data := secrets.Bytes(line.Bytes())
	if endsTorn(file) {
		data = append([]byte("\n"), data...)
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(to, data, 0o600)
}

func endsTorn(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}
