package settings

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/textfile"
)

// A File is one of the two that hold a project's settings.
//
// An unattended agent's commands can change it, and so what later sessions may do. So a copy is held in the harness home
// while the agent works, and stays there if the file no longer matches it. An empty copy stands for a file that did not exist.
type File struct {
	Path string
	copy string
	main *File // the same file in the main checkout, if this one is in a worktree
}

// FilesOf returns a folder's .mcp.json and its config.toml, whether or not they exist.
func FilesOf(home, folder string) (servers, config File) {
	servers, config = filesIn(home, folder)
	if main := MainCheckout(folder); main != folder {
		mainServers, mainConfig := filesIn(home, main)
		servers.main, config.main = &mainServers, &mainConfig
	}
	return servers, config
}

func filesIn(home, folder string) (servers, config File) {
	held := filepath.Join(home, "held", fmt.Sprintf("%.8x", sha256.Sum256([]byte(fspath.Real(folder)))))
	return File{Path: ServersFile(folder), copy: filepath.Join(held, mcpFile)},
		File{Path: ProjectFile(folder), copy: filepath.Join(held, "config.toml")}
}

func (f File) lock() *flock.Flock { return flock.New(f.copy + ".lock") }

// Hold keeps the version that is in force until release is called, and for good if the file has changed by then.
// The copy is made first, so that it also serves after a crash, and for a session that opens meanwhile.
func (f File) Hold() (release func(), err error) {
	text, lock := textOf(f.InForce()), f.lock()
	if err := os.MkdirAll(filepath.Dir(f.copy), 0o700); err != nil {
		return nil, err
	}
	if err := lock.RLock(); err != nil {
		return nil, err
	}
	release = func() {
		_ = lock.Close() // the lock goes with the descriptor, whatever the error
		f.forgetIfSame()
	}
	if !fspath.Exists(f.copy) {
		if err := maybe.WriteFile(f.copy, text, 0o600); err != nil {
			release()
			return nil, err
		}
	}
	return release, nil
}

// InForce returns the path of the version that the user has accepted.
func (f File) InForce() string {
	copied := fspath.Exists(f.copy)
	switch {
	case copied && !sameText(f.copy, f.Path):
		return f.copy
	case f.main != nil && f.main.IsHeld() && sameText(f.main.Path, f.Path): // a commit has brought the change here
		return f.main.copy
	case copied:
		f.forgetIfSame()
	}
	return f.Path
}

// IsHeld reports whether the file has a change that waits for the user.
func (f File) IsHeld() bool { return f.InForce() != f.Path }

// forgetIfSame drops a copy that no agent needs, since it would otherwise hold back the user's next change.
func (f File) forgetIfSame() {
	if !fspath.Exists(f.copy) {
		return
	}
	lock := f.lock()
	defer lock.Close()
	if unused, _ := lock.TryLock(); unused && sameText(f.copy, f.Path) {
		_ = os.Remove(f.copy) // the next reader tries again
	}
}

func sameText(a, b string) bool { return bytes.Equal(textOf(a), textOf(b)) }

// textOf returns nothing for a file that can't be read, since such a file sets nothing either.
func textOf(path string) []byte {
	text, _, _ := textfile.Read(path, tomlfile.MaxBytes)
	return text
}

// Warning says that the file is held. To trust a project only for that would grant more than the change.
func (f File) Warning(trusted bool) *tomlfile.Diagnostic {
	text, cure := "it was changed while an agent worked unattended, so the change counts only as far as in a project that is not trusted", "with `harness trust`"
	if !trusted {
		cure = "by deleting that copy"
	}
	text = fmt.Sprintf("%s; compare it with its earlier state in %s, then undo it or accept it %s", text, f.InForce(), cure)
	return &tomlfile.Diagnostic{File: f.Path, Kind: tomlfile.Untrusted, Text: text}
}

// heldAmong returns those of the candidates' files that are held.
// It leaves out a worktree's file that has only inherited its hold, since the main checkout's copy is the one to accept.
func heldAmong(around []candidate) (held []File) {
	for _, c := range around {
		held = append(held, c.servers, c.config)
	}
	return slices.DeleteFunc(held, func(f File) bool { return f.InForce() != f.copy })
}

// AcceptChanges puts the settings of at.Dir in force as they are now. An agent that is still at work is held to those.
func AcceptChanges(at scope.Scope) error {
	around, _ := candidates(at.Home, at.Dir)
	for _, f := range heldAmong(around) {
		if err := maybe.WriteFile(f.copy, textOf(f.Path), 0o600); err != nil {
			return err
		}
		f.forgetIfSame()
	}
	return nil
}
