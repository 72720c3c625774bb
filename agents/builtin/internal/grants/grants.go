// Package grants stores what a user has allowed for good in a folder. The files are in the
// harness home, so that no repository can bring its own, and they hold no pattern: a grant is matched word for word.
package grants

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/harnessd/harness/internal/text/textfile"
)

const version = 1

// A Grant is a command in a folder, or else all the calls that are described by the same words.
type Grant struct {
	Words   string `json:"words,omitempty"`
	Command string `json:"command,omitempty"`
	Dir     string `json:"dir,omitempty"`
}

// String says what the grant covers, with nothing cut or hidden.
func (g Grant) String() string {
	if g.Words == "" {
		return fmt.Sprintf("the command %q in %s", g.Command, g.Dir)
	}
	quoted := fmt.Sprintf("%q", g.Words)
	return quoted[1 : len(quoted)-1]
}

// A Store has the grants for sessions in Folder, a real path.
type Store struct{ Home, Folder string }

type file struct {
	Version int     `json:"version"`
	Folder  string  `json:"folder"`
	Grants  []Grant `json:"grants"`
}

// Path returns the store's file, which may not exist.
func (s Store) Path() string {
	return filepath.Join(s.Home, "grants", fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(s.Folder))))
}

// Load returns the grants. A file that can't be read allows nothing.
func (s Store) Load() ([]Grant, error) {
	const largest = 8 << 20
	text, _, err := textfile.Read(s.Path(), largest)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var stored file
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	switch {
	case stored.Version > version:
		return nil, fmt.Errorf("%s was written by a newer harness: upgrade to use it", s.Path())
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w; mend or delete it", s.Path(), err)
	}
	return stored.Grants, nil
}

// Update replaces the grants with what change makes of them, whatever other sessions are doing.
func (s Store) Update(change func([]Grant) []Grant) error {
	if err := os.MkdirAll(filepath.Dir(s.Path()), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(s.Path()), "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	old, err := s.Load()
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(file{version, s.Folder, change(old)}, "", "  ")
	if err != nil {
		return err
	}
	return maybe.WriteFile(s.Path(), append(data, '\n'), 0o600)
}
