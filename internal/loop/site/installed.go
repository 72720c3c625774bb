package site

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/pattern"
)

// Installed packages and compiled bytecode decide what the gates do, and no commit holds them.

var (
	installerMark = pattern.New(`(^|/)(\.package-lock\.json|\.modules\.yaml|\.yarn-integrity|\.yarn-state\.yml|[^/]*\.dist-info/RECORD)$`)
	installedCode = pattern.New(`\.([cm]?js|py|pth)$|/\.?bin/[^/]*$`)
)

// PatchedPackages returns the files of installed packages that were changed since the task began, and after their installer last ran.
func (t *Tree) PatchedPackages(end records.Files) (patched []string) {
	for _, entry := range end.Ignored {
		isEnvironment := strings.HasSuffix(entry, "/") && land.Stamp(t.file(entry+"pyvenv.cfg")) != land.Gone
		if path.Base(entry) == "node_modules" || isEnvironment {
			patched = append(patched, t.patchedIn(entry)...)
		}
	}
	return patched
}

func (t *Tree) patchedIn(folder string) (patched []string) {
	since, changed := t.began, map[string]time.Time{}
	_ = filepath.WalkDir(t.file(folder), func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // what can't be read, no gate can read either
		}
		name := entry.Name()
		isCache := name == "__pycache__" || name[0] == '.' && name != ".bin" && name != ".pnpm" && name != path.Base(folder)
		if entry.IsDir() && isCache {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // it has just gone
		}
		at := info.ModTime()
		if filepath.Base(filepath.Dir(file)) == ".bin" { // the packages themselves may be hard links, which any install elsewhere touches
			at = snapshot.Touched(info)
		}
		if at.After(t.began) {
			changed[paths.Inside(t.Root, file)] = at
		}
		return nil
	})
	for file, at := range changed {
		if installerMark.In(file) && at.After(since) {
			since = at
		}
	}
	for file, at := range changed {
		if installedCode.In(file) && at.After(since) {
			patched = append(patched, file)
		}
	}
	return paths.Union(patched)
}

// DropBytecode deletes what Python has compiled since just before the task began. It would use that even where the source says otherwise.
func (t *Tree) DropBytecode(end records.Files) {
	const sameSecond = 2 * time.Second // Python compares times in whole seconds
	for _, entry := range end.Ignored {
		files := []string{t.file(entry)}
		if strings.HasSuffix(entry, "__pycache__/") {
			files = fspath.Glob(t.file(entry), "*.pyc")
		}
		for _, file := range files {
			if !strings.HasSuffix(file, ".pyc") || filepath.Base(filepath.Dir(file)) != "__pycache__" {
				continue
			}
			if info, err := os.Lstat(file); err == nil && snapshot.Touched(info).After(t.began.Add(-sameSecond)) {
				_ = os.Remove(file) // if it stays, it is most likely right
			}
		}
	}
}
