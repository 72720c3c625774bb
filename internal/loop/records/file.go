package records

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// tempSuffix ends the name of a file that is being replaced. The name is fixed,
// so that a crash leaves at most one, which git ignores and the next write takes over.
const tempSuffix = ".harness-tmp"

// A Durability says what a write must outlast.
type Durability bool

// The durabilities.
const (
	Crash     Durability = false // the end of this process
	PowerLoss Durability = true
)

// Replace writes a file whole, by rename. It keeps the file's mode, and follows a link to it.
// Only the holder of the project's lock may call it.
func Replace(path string, data []byte, outlast Durability) error {
	return replace(path, data, 0o644, outlast)
}

func replace(path string, data []byte, mode fs.FileMode, outlast Durability) error {
	old, statErr := os.Lstat(path)
	if statErr == nil && old.Mode()&fs.ModeSymlink != 0 {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		old, statErr = os.Stat(path)
	}
	temp := path + tempSuffix
	file, err := createAnew(temp, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil && statErr == nil {
		err = file.Chmod(old.Mode().Perm())
	}
	if err == nil && outlast == PowerLoss {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// createAnew makes an empty file, with its folder. It replaces one that a crash has left, and never follows a link at path.
func createAnew(path string, mode fs.FileMode) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if file, err := os.OpenFile(path, flags, mode); err == nil {
		return file, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	_ = os.Remove(path) // if something stays, the open says so
	return os.OpenFile(path, flags, mode)
}

// Append adds data to the end of a file.
func Append(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// Version is that of every format that the loop stores, but for an iteration's record.
const Version = 1

// WriteJSON replaces a file with value.
func WriteJSON(path string, value any, outlast Durability) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return Replace(path, append(data, '\n'), outlast)
}

// ReadJSON reads a record that has a "version".
func ReadJSON(path string, value any) error { return readVersioned(path, Version, value) }

func readVersioned(path string, latest int, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if json.Unmarshal(data, &header) == nil && header.Version > latest {
		return fmt.Errorf("%s was written by a newer harness; upgrade to use it", path)
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged (%w); delete it", path, err)
	}
	return nil
}
