package replica

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	isCache     = pattern.New(`(^|/)(__pycache__|\.\w+_cache|\.(cache|tox|nox|gradle|next|nuxt|turbo|hypothesis|vite(-temp|st)?|eslintcache)|[^/]*\.(pyc|tsbuildinfo))$`)
	isWrittenTo = pattern.New(`(^|/)\.?(dist|build|out|bin|obj|target|coverage|tmp|temp|logs?)$`)
)

// linkModules links to each package, and not to their folder: a workspace's links then lead into the copy, and tools' caches are written there.
func (r *Replica) linkModules(from, to string) error {
	entries, _ := os.ReadDir(from) // what can't be read, no gate can read either
	err := os.MkdirAll(to, 0o755)
	for _, entry := range entries {
		name := entry.Name()
		source, link := filepath.Join(from, name), filepath.Join(to, name)
		info, infoErr := entry.Info()
		switch {
		case infoErr != nil || isCache.In(name):
		case !entry.IsDir():
			err = errors.Join(err, r.copyFile(source, link, info))
		case name[0] == '@' || name == ".bin":
			err = errors.Join(err, r.linkModules(source, link))
		default:
			err = errors.Join(err, r.linkUnlessWritten(source, link))
		}
	}
	return err
}

// linkUnlessWritten links to a folder, but copies the parts that have just been written to, such as a client that is generated among the packages.
func (r *Replica) linkUnlessWritten(from, to string) error {
	written := map[string]bool{}
	_ = filepath.WalkDir(from, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || isCache.In(entry.Name()) {
			return nil //nolint:nilerr // what can't be read, no gate writes to
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() && info.ModTime().After(r.Since) {
			for ; len(file) > len(from); file = filepath.Dir(file) {
				written[filepath.Dir(file)] = true
			}
		}
		return nil
	})
	return r.linkAround(from, to, written)
}

func (r *Replica) linkAround(from, to string, written map[string]bool) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return nil //nolint:nilerr // it has just gone
	case !info.IsDir():
		return r.copyFile(from, to, info)
	case !written[from]:
		return os.Symlink(from, to)
	}
	entries, _ := os.ReadDir(from) // it was read a moment ago
	err = os.MkdirAll(to, 0o755)
	for _, entry := range entries {
		err = errors.Join(err, r.linkAround(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), written))
	}
	return err
}

// linkNeighbours lets a path such as ../library lead where it does from the original.
func (r *Replica) linkNeighbours() {
	const most = 500
	above := filepath.Dir(r.Root)
	entries, _ := os.ReadDir(above) // without them, only such a path fails
	for _, entry := range entries[:min(len(entries), most)] {
		if entry.Name() != ".git" {
			_ = os.Symlink(filepath.Join(above, entry.Name()), filepath.Join(r.parent(), entry.Name())) // the copy has its own name already
		}
	}
}

// BuildCache returns the folder that Cargo builds in.
func (r *Replica) BuildCache() string { return filepath.Join(r.folder, "target") }

// linkBuildCache gives Cargo a folder that lasts for the run. In the original's, it would overwrite what the user has built.
func (r *Replica) linkBuildCache() error {
	if !has(r.ProjectDir(), "Cargo.toml") || has(r.ProjectDir(), "target") {
		return nil
	}
	return errors.Join(os.MkdirAll(r.BuildCache(), 0o755), os.Symlink(r.BuildCache(), filepath.Join(r.ProjectDir(), "target")))
}

// Redirect returns text with each path into the original turned into one into the copy.
func (r *Replica) Redirect(text string) string {
	var out strings.Builder
	for at := 0; ; {
		i := strings.Index(text[at:], r.Root)
		if i < 0 {
			return out.String() + text[at:]
		}
		start, end, root := at+i, at+i+len(r.Root), r.Copy
		if before := text[max(start-1, 0):start]; before == "/" || partOfName.In(before+text[end:min(end+1, len(text))]) {
			root = r.Root
		}
		out.WriteString(text[at:start] + root)
		at = end
	}
}

var partOfName = pattern.New(`[\w.-]`)

// Env returns the environment for a gate in the copy. changed are the files of code that the task changed.
func (r *Replica) Env(env, changed []string) []string {
	env = slices.Clone(env)
	for i := range env {
		env[i] = r.Redirect(env[i])
	}
	// The packages are the original's, so nothing may be installed among them.
	env = proc.Setenv(env, "UV_NO_SYNC=1", "PIP_DRY_RUN=1", "PYTHONDONTWRITEBYTECODE=1",
		"CARGO_TARGET_DIR="+r.BuildCache(), "GIT_CEILING_DIRECTORIES="+r.parent())
	// An editable install points at the original, and PYTHONPATH comes before it.
	roots := filepath.SplitList(proc.Getenv(env, "PYTHONPATH"))
	for _, file := range changed {
		if root := r.importRoot(file); root != "" && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	if len(roots) == 0 {
		return env
	}
	return proc.Setenv(env, "PYTHONPATH="+strings.Join(roots, string(filepath.ListSeparator)))
}

// importRoot returns the folder of the copy from which a file of Python's is imported, or "".
func (r *Replica) importRoot(file string) string {
	if path.Ext(file) != ".py" {
		return ""
	}
	if before, _, found := strings.Cut("/"+file, "/src/"); found {
		return filepath.Join(r.Copy, before, "src")
	}
	folder := path.Dir(file)
	for folder != "." && has(filepath.Join(r.Root, folder), "__init__.py") {
		folder = path.Dir(folder)
	}
	if original := filepath.Join(r.Root, folder); has(original, "pyproject.toml") || has(original, "setup.py") || folder != path.Dir(file) {
		return filepath.Join(r.Copy, folder)
	}
	return ""
}
