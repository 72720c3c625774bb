package settings

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2/maybe"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/textfile"
)

// A File is one of the two that hold a project's settings.
//
// An unattended agent's commands can change it, and so what later sessions may do. Its earlier version is then held in the
// harness home, and is read in its place until the user accepts the change. An empty copy stands for a file that did not exist.
type File struct {
	Path string
	copy string
}

// FilesOf returns a folder's .mcp.json and its config.toml, whether or not they exist.
func FilesOf(home, folder string) (servers, config File) {
	held := filepath.Join(home, "held", fmt.Sprintf("%.8x", sha256.Sum256([]byte(fspath.Real(folder)))))
	return File{filepath.Join(folder, mcpFile), filepath.Join(held, mcpFile)}, File{ProjectFile(folder), filepath.Join(held, "config.toml")}
}

// Watch reads the file. The function that it returns holds that version if the file has changed since, and then says so for the user.
func (f File) Watch() (holdIfChanged func() (warning string, err error)) {
	before, seen := textOf(f.InForce()), textOf(f.Path)
	return func() (string, error) {
		now := textOf(f.Path)
		isNew := !bytes.Equal(now, seen) // one that was seen has been held, and maybe accepted since
		if seen = now; !isNew || f.InForce() == f.copy || bytes.Equal(now, before) {
			return "", nil
		}
		if err := os.MkdirAll(filepath.Dir(f.copy), 0o700); err != nil {
			return "", err
		}
		return f.warning().Error(), maybe.WriteFile(f.copy, before, 0o600)
	}
}

// InForce returns the path to read. It forgets the held version of a file that has been put back.
func (f File) InForce() string {
	if _, err := os.Stat(f.copy); err != nil {
		return f.Path
	}
	if bytes.Equal(textOf(f.copy), textOf(f.Path)) {
		_ = os.Remove(f.copy) // one that stays does no harm while the two are the same
		return f.Path
	}
	return f.copy
}

// textOf returns nothing for a file that can't be read, since such a file sets nothing either.
func textOf(path string) []byte {
	text, _, _ := textfile.Read(path, tomlfile.MaxBytes)
	return text
}

func (f File) warning() *tomlfile.Diagnostic {
	text := "it was changed while an agent worked unattended, so Harness goes by its earlier version, " + f.copy +
		"; check the change, then undo it or accept it with `harness trust`"
	return &tomlfile.Diagnostic{File: f.Path, Kind: tomlfile.Untrusted, Text: text}
}

// heldAround returns the held files that could be those of the project of at.Dir.
func heldAround(at scope.Scope) (held []File) {
	for _, folder := range candidates(at.Dir) {
		servers, config := FilesOf(at.Home, folder)
		held = append(held, servers, config)
	}
	return slices.DeleteFunc(held, func(f File) bool { return f.InForce() == f.Path })
}

// AcceptChanges puts the settings of at.Dir in force as they are now.
func AcceptChanges(at scope.Scope) error {
	for _, f := range heldAround(at) {
		if err := os.Remove(f.copy); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
