package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/textfile"
)

const (
	trustFile    = "trust.json"
	trustVersion = 1
)

type trustList struct {
	Version int      `json:"version"`
	Folders []string `json:"folders"`
}

// Trusted is the one rule for trust. The settings in at.Dir may run programs and widen permissions if the user
// has trusted that folder, one above it, or the checkout that it is a git worktree of.
// A list that can't be read trusts nothing.
func Trusted(at scope.Scope) bool {
	list, err := readTrust(at.Home)
	return err == nil && len(list.Folders) > 0 && (list.covers(at.Dir) || list.covers(MainCheckout(at.Dir)))
}

func (l trustList) covers(project string) bool {
	folder, err := filepath.EvalSymlinks(project)
	return err == nil && fspath.Within(folder, l.Folders...)
}

// SetTrusted adds project, an absolute path, to the trusted folders, or takes it out.
func SetTrusted(home, project string, trusted bool) error {
	folder, err := filepath.EvalSymlinks(project)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(home, trustFile+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	list, err := readTrust(home)
	if err != nil {
		return err
	}
	list.Folders = slices.DeleteFunc(list.Folders, func(listed string) bool { return listed == folder })
	if trusted {
		list.Folders = append(list.Folders, folder)
	}
	data, err := json.MarshalIndent(list, "", "  ")
	if err != nil {
		return err
	}
	return maybe.WriteFile(filepath.Join(home, trustFile), append(data, '\n'), 0o600)
}

func readTrust(home string) (trustList, error) {
	list := trustList{Version: trustVersion}
	path := filepath.Join(home, trustFile)
	const largest = 8 << 20
	data, _, err := textfile.Read(path, largest)
	if errors.Is(err, fs.ErrNotExist) {
		return list, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	if err != nil {
		return list, fmt.Errorf("reading %s: %w; mend or delete it", path, err)
	}
	if list.Version > trustVersion {
		return list, fmt.Errorf("%s was written by a newer harness: upgrade to use it", path)
	}
	return list, nil
}
